// The rows of a SQL query as an array over one dimension. The query runs when the node is opened, as the current user
// and under the active snapshot, so grants and row security apply as they do to any query.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/node.h"

#include "pg/postgres.h"

extern "C" {
#include <nodes/parsenodes.h>
}

namespace scidb::pg {

// An argument of a function, whose value is borrowed. In SQL text it is $1, $2 and so on, and acts as a literal would.
struct Argument {
  Oid type;
  Datum value;
  bool is_null;
};

NodePtr make_query_source(std::string query, std::span<const Argument> parameters = {});
// Runs the query of such a node, and passes on its rows in batches instead of keeping them.
void stream_query(const Node& source, FunctionRef<void(std::vector<Column>)> sink);
// Calls `use` with the query as it is after parse analysis and rewriting.
void with_analysed_query(const std::string& query, std::span<const Argument> parameters, FunctionRef<void(Query*)> use);
// Any one statement. It sees what earlier ones did, and later ones see what it did.
void run_command(const std::string& command, std::span<const Argument> parameters = {});
// Selects only the columns that are read, so a grant on those is enough.
NodePtr make_table_source(Oid relation);

}  // namespace scidb::pg
