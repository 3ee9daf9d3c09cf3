// From the arguments of our SQL functions to a plan.
#pragma once

#include <memory>
#include <string>

#include "afl/statement.h"
#include "pg/environment.h"
#include "pg/sql_source.h"
#include "pg/types.h"

extern "C" {
#include <nodes/primnodes.h>
}

namespace scidb::pg {

struct BoundCall {
  std::unique_ptr<ServerEnvironment> environment;
  NodePtr node;  // null if the call gives no cells
};

using CallBinder = BoundCall (*)(FunctionCallInfo, afl::Purpose);

// A literal query, as the parser needs it.
struct DescribedLiteral {
  BoundCall bound;
  std::vector<std::string> settings = {};  // the arguments that follow the statement once it is rewritten
  std::vector<std::pair<std::string, Oid>> relations = {};  // and after those, what each of its names stands for
};

// The arguments from `first` on, where an array after the word VARIADIC stands for its elements.
std::vector<Argument> arguments_from(FunctionCallInfo fcinfo, int first);
// The same for the pairs of a name and a regclass that a rewritten call ends in.
std::vector<std::pair<std::string, Oid>> pinned_relations(FunctionCallInfo fcinfo, int first);
// For such a call with arguments that no rewriting gives.
Error not_rewritten(FunctionCallInfo fcinfo);
// For a function that we call in the executor's place.
void require_execution_of(Oid function);
// The body of a function that returns cells as a set.
Datum next_row(FunctionCallInfo fcinfo, CallBinder bind);
// The end of one that has none to return.
Datum no_rows(FunctionCallInfo fcinfo);

// Whether the function is one of ours that return cells as a set. A server call.
bool returns_cells(Oid function);
// Whether the arguments are known before the query runs, and no file among them would be read twice.
bool is_describable(const FuncExpr* call);
// Binds a call of such a function. The arguments must outlive the result.
BoundCall bind_call(FuncExpr* call, afl::Purpose purpose, FunctionRef<NullableDatum(int)> argument);

// Refuses a caller's column list that does not have the types of the result.
void check_column_list(const Schema& schema, const List* listed);
// `t(x bigint, ...)`
std::string column_list(const Schema& schema);
// `afl_rows('...') AS t(x bigint, ...)`, for the language `afl`.
std::string rows_form(std::string_view language, std::string_view statement, const Schema& schema);
// What `afl` and `uaf` raise for a query that is not a literal.
Error not_a_literal(std::string_view language, std::string_view statement, const Schema& schema);

}  // namespace scidb::pg
