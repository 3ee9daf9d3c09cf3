// The rows of a SQL query as an array over one dimension. The query runs when the node is opened, as the current user
// and under the active snapshot, so grants and row security apply as they do to any query.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/node.h"
#include "pg/query_rows.h"

namespace scidb::pg {

NodePtr make_query_source(std::string query, std::span<const Argument> parameters = {});
// Runs the query of such a node, and passes on its rows in batches instead of keeping them.
void stream_query(const Node& source, FunctionRef<void(std::vector<Column>)> sink);
// Selects only the columns that are read, so a grant on those is enough.
NodePtr make_table_source(Oid relation);
// The same for a reader that takes no notice of positions. The server then applies the bounds of a request, as
// parameters, and so can use the table's indexes and skip its partitions.
NodePtr make_unnumbered_table_source(Oid relation);

}  // namespace scidb::pg
