// A value between two operators would be compressed only to be read again. So the planner puts a call that is another's
// input among that one's arguments, as its function, the count of what follows, and its own arguments. SQL cannot
// write those where it wants an array.
#include "pg/operator_calls.h"

#include <algorithm>
#include <deque>

#include "afl/parser.h"
#include "afl/registry.h"
#include "engine/array_value.h"
#include "pg/afl_calls.h"
#include "pg/array_type.h"
#include "pg/datums.h"
#include "pg/results.h"
#include "pg/scan/trees.h"
#include "pg/symbols.h"

extern "C" {
#include <catalog/pg_type.h>
#include <nodes/makefuncs.h>
#include <nodes/supportnodes.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

using afl::Purpose;

std::optional<std::string_view> text_in(const Argument& argument) {
  if (argument.is_null) return std::nullopt;
  if (argument.type == UNKNOWNOID) return DatumGetCString(argument.value);
  if (argument.type == TEXTOID || argument.type == VARCHAROID) return varlena_view(argument.value);
  return std::nullopt;
}

// Text is AFL: a name, an expression, an aggregate or a schema.
std::string spell_argument(const Argument& argument, ServerEnvironment& environment) {
  if (argument.is_null) return "null";
  if (const std::optional<std::string_view> text = text_in(argument)) return std::string(*text);
  switch (argument.type) {
    case INT2OID: return std::to_string(DatumGetInt16(argument.value));
    case INT4OID: return std::to_string(DatumGetInt32(argument.value));
    case INT8OID: return std::to_string(DatumGetInt64(argument.value));
    case BOOLOID: return DatumGetBool(argument.value) ? "true" : "false";
    default:
      environment.add_parameter(argument.type, argument.value, false);
      return "$" + std::to_string(environment.parameters.size());
  }
}

struct OperatorCall {
  bool operator==(const OperatorCall&) const = default;

  std::string name;
  size_t aliases;  // so many of the first arguments are called a, b and so on
  std::vector<std::string> arguments;
};

// Each argument is parsed alone first, so it stays one argument.
std::string text_of(const OperatorCall& call) {
  std::string text = call.name + "(";
  for (size_t place = 0; place < call.arguments.size(); ++place) {
    const std::string& argument = call.arguments[place];
    try {
      afl::parse_argument(argument);
    } catch (Error& failure) {
      failure.statement = argument;
      throw;
    }
    const bool may_end_in_comment = argument.find("--") != argument.npos || argument.find("//") != argument.npos;
    text += (place == 0 ? "" : ", ") + argument + (may_end_in_comment ? "\n" : "");
    if (place < call.aliases) text += fmt::format(" as {}", static_cast<char>('a' + place));
  }
  return text + ")";
}

// A query makes the same few calls for each of its rows, and parsing one takes longer than running it on a small value.
std::shared_ptr<const afl::Statement> parse_call(OperatorCall call, ServerEnvironment& environment) {
  constexpr size_t most_kept = 16, longest_kept = 1024;
  static std::deque<std::pair<OperatorCall, std::shared_ptr<const afl::Statement>>> recent;
  const bool depends_on_macros = !environment.module_macros().empty();
  for (const auto& [known, statement] : recent) {
    if (known == call && !depends_on_macros) return statement;
  }
  const std::string text = text_of(call);
  auto statement = std::make_shared<const afl::Statement>(afl::Statement::parse(text, environment));
  if (text.size() <= longest_kept && !depends_on_macros) recent.emplace_front(std::move(call), statement);
  if (recent.size() > most_kept) recent.pop_back();
  return statement;
}

struct OperatorFunction {
  explicit OperatorFunction(Oid function) : name(server([&] { return get_func_name(function); })) {
    takes_names = name.starts_with("afl_");
    if (takes_names) name.remove_prefix(std::string_view("afl_").size());
    const afl::Operator* record = afl::find_operator(name);
    if (!record) throw error(sqlstate::undefined_function, "there is no operator {}", name);
    inputs = record->value_inputs;
    order_varies = record->order_varies;
  }

  std::string_view name;
  bool takes_names, order_varies;
  size_t inputs;
};

// Text or a macro could name the parameter once more, and a plan can have only one reader. And a view may repeat a
// call for two readers, which must then find each cell at the same place.
afl::ArrayParameter result_of(BoundCall inner, std::span<const Argument> beside, bool order_varies) {
  const auto may_name_it = [](const Argument& argument) {
    const std::optional<std::string_view> text = text_in(argument);
    return text && text->find('$') != text->npos;
  };
  if (std::ranges::any_of(beside, may_name_it) || !inner.environment->module_macros().empty() || order_varies)
    return afl::ArrayParameter(make_array_value(*inner.node));
  inner.node->edit_schema() = schema_as_value(inner.node->schema());
  return afl::ArrayParameter([kept = std::make_shared<BoundCall>(std::move(inner))] {
    if (!kept->node) throw error(sqlstate::wrong_state, "the result of an operator was taken twice");
    return std::move(kept->node);
  });
}

BoundCall bind_function(Oid oid, std::span<const Argument> arguments, Purpose purpose);

// Makes a parameter of the input that `arguments` start with, and drops it from them. False if it is null.
bool take_input(std::span<const Argument>& arguments, ServerEnvironment& environment) {
  const auto [type, value, is_null] = arguments.front();
  if (is_null) return false;
  if (type != REGPROCOID) {
    environment.add_parameter(type, value, false);
    arguments = arguments.subspan(1);
    return true;
  }
  const std::span own = arguments.subspan(2, DatumGetInt32(arguments[1].value));
  arguments = arguments.subspan(2 + own.size());
  require_execution_of(DatumGetObjectId(value));
  BoundCall inner = bind_function(DatumGetObjectId(value), own, Purpose::Execute);
  if (!inner.node) return false;
  const bool order_varies = OperatorFunction(DatumGetObjectId(value)).order_varies;
  environment.parameters.emplace_back(result_of(std::move(inner), arguments, order_varies));
  return true;
}

BoundCall bind_function(Oid oid, std::span<const Argument> arguments, Purpose purpose) {
  const OperatorFunction function(oid);
  auto environment = std::make_unique<ServerEnvironment>();
  OperatorCall call{std::string(function.name), !function.takes_names && function.inputs > 1 ? function.inputs : 0, {}};
  while (!function.takes_names && call.arguments.size() < function.inputs && !arguments.empty()) {
    if (!take_input(arguments, *environment)) return {};
    call.arguments.push_back("$" + std::to_string(environment->parameters.size()));
  }
  for (const Argument& argument : arguments) {
    if (argument.is_null && call.arguments.size() < function.inputs) return {};
    call.arguments.push_back(spell_argument(argument, *environment));
  }
  NodePtr node = bind_statement(*parse_call(std::move(call), *environment), *environment, purpose);
  return {std::move(environment), std::move(node)};
}

// A server call. Null if no input is a call, or they have been taken in already.
FuncExpr* with_inner_calls(const FuncExpr* outer, size_t inputs) {
  List* arguments = NIL;
  for (::Node* argument : Each<::Node*>(outer->args)) {
    const bool is_input = inputs > 0;
    inputs -= is_input;
    if (is_input && exprType(argument) == REGPROCOID) return nullptr;
    const FuncExpr* inner = is_input && IsA(argument, FuncExpr) ? castNode(FuncExpr, argument) : nullptr;
    if (!inner || inner->funcvariadic || c_symbol_of(inner->funcid) != "scidb_operator_value") {
      arguments = lappend(arguments, argument);
      continue;
    }
    for (const auto& [type, number] : {std::pair<Oid, Datum>(REGPROCOID, ObjectIdGetDatum(inner->funcid)),
                                       std::pair<Oid, Datum>(INT4OID, Int32GetDatum(list_length(inner->args)))}) {
      arguments = lappend(arguments, makeConst(type, -1, InvalidOid, sizeof(int32), number, false, true));
    }
    arguments = list_concat(arguments, inner->args);
  }
  if (list_length(arguments) == list_length(outer->args) || list_length(arguments) > FUNC_MAX_ARGS) return nullptr;
  FuncExpr* whole = makeNode(FuncExpr);
  *whole = *outer;
  whole->args = arguments;
  return whole;
}

}  // namespace

BoundCall bind_operator(FunctionCallInfo fcinfo, Purpose purpose) {
  return bind_function(fcinfo->flinfo->fn_oid, arguments_from(fcinfo, 0), purpose);
}

BoundCall bind_cells(FunctionCallInfo fcinfo, Purpose purpose) {
  const std::vector<Argument> all = arguments_from(fcinfo, 0);
  std::span arguments(all);
  BoundCall bound{std::make_unique<ServerEnvironment>(), nullptr};
  // An inner call can only be bound to run.
  if ((purpose == Purpose::Describe && all.size() > 1) || !take_input(arguments, *bound.environment)) return {};
  bound.node = std::get<afl::ArrayParameter>(bound.environment->parameters.front()).cells();
  return bound;
}

// Calling it also loads the library, as the scan of `cells` needs.
SCIDB_FUNCTION(scidb_plan_operator) {
  const auto* request = reinterpret_cast<const SupportRequestSimplify*>(PG_GETARG_POINTER(0));
  if (!IsA(request, SupportRequestSimplify) || request->fcall->funcvariadic) PG_RETURN_POINTER(nullptr);
  const Oid function = request->fcall->funcid;
  const size_t inputs = request->fcall->funcretset ? 1 : OperatorFunction(function).inputs;
  PG_RETURN_POINTER(server([&] { return with_inner_calls(request->fcall, inputs); }));
}

SCIDB_FUNCTION(scidb_cells) { return next_row(fcinfo, bind_cells); }
SCIDB_FUNCTION(scidb_operator_rows) { return next_row(fcinfo, bind_operator); }

SCIDB_FUNCTION(scidb_operator_value) {
  const BoundCall bound = bind_operator(fcinfo, Purpose::Execute);
  if (!bound.node) PG_RETURN_NULL();
  return array_datum(make_array_value(*bound.node));
}

// For the extension's script, which declares a function for each.
SCIDB_FUNCTION(scidb_value_operators) {
  ResultRows rows(fcinfo);
  for (const afl::Operator& record : afl::operators()) {
    if (record.value_inputs == 0) continue;
    rows.add({make_text(record.name), Int32GetDatum(record.value_inputs), make_text(record.signature),
              make_text(record.summary)});
  }
  return 0;
}

}  // namespace scidb::pg
