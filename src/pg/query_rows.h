// The rows of a SQL query, as batches of columns. The query runs as the current user and under the active snapshot, so
// grants and row security apply as they do to any query.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/collect/batch_store.h"
#include "pg/types.h"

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

// What is wanted of one of a query's columns. If the SQL types differ, it is converted as by an assignment.
struct WantedColumn {
  size_t place;
  RowColumn as;
};

class SqlQuery {
 public:
  // Parses the text, which must be one SELECT or the like. Unless it `may_write`, it must neither change nor lock rows.
  SqlQuery(std::string text, bool may_write, std::span<const Argument> parameters = {});

  // Each has the type, the type modifier and the collation of the query's result.
  const std::vector<RowColumn>& columns() const { return columns_; }
  // Runs it once. Each batch has a column for each wanted one, and there is also the count of its rows.
  void read(const std::vector<WantedColumn>& wanted, FunctionRef<void(Batch, size_t)> sink) const;
  // With every column as it is.
  void read(FunctionRef<void(Batch, size_t)> sink) const;

 private:
  std::string text_;
  bool may_write_;
  std::vector<Argument> parameters_;
  std::vector<RowColumn> columns_;
};

// Calls `use` with the query as it is after parse analysis and rewriting.
void with_analysed_query(const std::string& query, std::span<const Argument> parameters, FunctionRef<void(Query*)> use);
// Any one statement. It sees what earlier ones did, and later ones see what it did.
void run_command(const std::string& command, std::span<const Argument> parameters = {});

// Of a row type, without the dropped ones.
std::vector<RowColumn> columns_of(TupleDesc descriptor);
void check_same_types(const std::vector<RowColumn>& bound, const std::vector<RowColumn>& found);

}  // namespace scidb::pg
