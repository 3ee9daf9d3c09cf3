// From the arguments of our SQL functions to a plan.
#pragma once

#include <memory>
#include <string>

#include "afl/statement.h"
#include "pg/environment.h"
#include "pg/types.h"

extern "C" {
#include <nodes/primnodes.h>
}

namespace scidb::pg {

struct BoundCall {
  std::unique_ptr<ServerEnvironment> environment;
  NodePtr node;  // null if the call gives no cells
};

// Whether the function is one of ours that return cells as a set. A server call.
bool returns_cells(Oid function);
// Whether the arguments are known before the query runs, and no file among them would be read twice.
bool is_describable(const FuncExpr* call);
// Binds a call of such a function. The arguments must outlive the result.
BoundCall bind_call(FuncExpr* call, afl::Purpose purpose, FunctionRef<NullableDatum(int)> argument);

// Refuses a caller's column list that does not have the types of the result.
void check_column_list(const Schema& schema, const List* listed);
// `afl_rows('...') AS t(x bigint, ...)`
std::string afl_rows_form(std::string_view statement, const Schema* schema);
// A name as afl_rows_bound takes it.
std::string pinned_name_text(const ArrayName& name);

}  // namespace scidb::pg
