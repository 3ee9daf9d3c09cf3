#include "pg/afl_calls.h"

#include <algorithm>
#include <deque>

#include "afl/parser.h"
#include "afl/registry.h"
#include "array/text.h"
#include "engine/array_value.h"
#include "formats/export.h"
#include "pg/array_type.h"
#include "pg/datums.h"
#include "pg/materialize/materialize.h"
#include "pg/results.h"
#include "pg/snapshots.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

using afl::Purpose;

std::unique_ptr<ServerEnvironment> environment_with_parameters(FunctionCallInfo fcinfo, int first) {
  auto environment = std::make_unique<ServerEnvironment>();
  for (const auto& [type, value, is_null] : arguments_from(fcinfo, first)) {
    environment->add_parameter(type, value, is_null);
  }
  return environment;
}

std::string_view text_argument(FunctionCallInfo fcinfo, int place) { return varlena_view(PG_GETARG_DATUM(place)); }

NodePtr bind_statement(const afl::Statement& statement, ServerEnvironment& environment, Purpose purpose) {
  if (purpose == Purpose::Describe) return statement.bind(environment, purpose);
  if (statement.returns_cells()) {
    NodePtr result = statement.bind(environment, purpose);
    for (const auto& array : environment.catalog().arrays_in_use()) check_download_limit(*array, *result);
    return result;
  }
  push_new_snapshot();
  statement.bind(environment, purpose);
  pop_snapshot();
  return nullptr;
}

BoundCall bind_text(std::string_view text, std::unique_ptr<ServerEnvironment> environment, Purpose purpose) {
  NodePtr node = bind_statement(afl::Statement::parse(text, *environment), *environment, purpose);
  return {std::move(environment), std::move(node)};
}

BoundCall bind_afl_rows(FunctionCallInfo fcinfo, Purpose purpose) {
  if (PG_ARGISNULL(0)) return {};
  return bind_text(text_argument(fcinfo, 0), environment_with_parameters(fcinfo, 1), purpose);
}

// What afl('...') is rewritten into: the statement, its dialect, then a name and a regclass for each array.
BoundCall bind_afl_rows_bound(FunctionCallInfo fcinfo, Purpose purpose) {
  const auto relations = pinned_relations(fcinfo, 2);
  auto environment = std::make_unique<ServerEnvironment>();
  environment->dialect = text_argument(fcinfo, 1) == "modern" ? Dialect::Modern : Dialect::Classic;
  for (const auto& [name, relation] : relations) {
    const afl::Syntax parsed = afl::parse_argument(name);
    environment->pin({parsed.qualifier, parsed.text}, relation);
  }
  const afl::Statement statement = afl::Statement::parse(text_argument(fcinfo, 0), *environment);
  if (!statement.returns_cells()) throw not_rewritten(fcinfo);
  NodePtr node = bind_statement(statement, *environment, purpose);
  return {std::move(environment), std::move(node)};
}

// Text is AFL: a name, an expression, an aggregate or a schema.
std::string spell_argument(const Argument& argument, ServerEnvironment& environment) {
  if (argument.is_null) return "null";
  switch (argument.type) {
    case UNKNOWNOID: return DatumGetCString(argument.value);
    case TEXTOID:
    case VARCHAROID: return std::string(varlena_view(argument.value));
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

// The operator is the one that the function is named after.
BoundCall bind_operator(FunctionCallInfo fcinfo, Purpose purpose) {
  std::string_view name = server([&] { return get_func_name(fcinfo->flinfo->fn_oid); });
  const bool takes_names = name.starts_with("afl_");
  if (takes_names) name.remove_prefix(std::string_view("afl_").size());
  const afl::Operator* record = afl::find_operator(name);
  if (!record) throw error(sqlstate::undefined_function, "there is no operator {}", name);

  auto environment = std::make_unique<ServerEnvironment>();
  const std::vector<Argument> arguments = arguments_from(fcinfo, 0);
  const size_t inputs = std::min<size_t>(record->value_inputs, arguments.size());
  OperatorCall call{std::string(name), !takes_names && inputs > 1 ? inputs : 0, {}};
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (place < inputs && arguments[place].is_null) return {};
    call.arguments.push_back(spell_argument(arguments[place], *environment));
  }
  NodePtr node = bind_statement(*parse_call(std::move(call), *environment), *environment, purpose);
  return {std::move(environment), std::move(node)};
}

BoundCall bind_cells(FunctionCallInfo fcinfo, Purpose /*purpose*/) {
  if (PG_ARGISNULL(0)) return {};
  BoundCall bound{environment_with_parameters(fcinfo, 0), nullptr};
  bound.node = scan_array_value(std::get<afl::ArrayParameter>(bound.environment->parameters.front()).bytes);
  return bound;
}

// Runs the statement in the first argument, and makes one value of its cells. Null if it returns none.
Datum value_of_cells(FunctionCallInfo fcinfo, int first_parameter, FunctionRef<Datum(const BoundCall&)> make) {
  for (int place = 0; place < first_parameter; ++place) {
    if (PG_ARGISNULL(place)) PG_RETURN_NULL();
  }
  push_calling_snapshot();
  const BoundCall bound =
      bind_text(text_argument(fcinfo, 0), environment_with_parameters(fcinfo, first_parameter), Purpose::Execute);
  fcinfo->isnull = !bound.node;
  const Datum value = bound.node ? make(bound) : 0;
  pop_snapshot();
  return value;
}

}  // namespace

DescribedLiteral describe_afl(std::string_view statement) {
  DescribedLiteral literal{bind_text(statement, std::make_unique<ServerEnvironment>(), Purpose::Describe)};
  literal.settings = {literal.bound.environment->dialect == Dialect::Modern ? "modern" : "classic"};
  for (const auto& [name, relation] : literal.bound.environment->resolved()) {
    literal.relations.emplace_back((name.space.empty() ? "" : quote_name(name.space) + ".") + quote_name(name.name),
                                   relation);
  }
  return literal;
}

CallBinder find_afl_binder(std::string_view symbol) {
  if (symbol == "scidb_afl_rows") return bind_afl_rows;
  if (symbol == "scidb_afl_rows_bound") return bind_afl_rows_bound;
  if (symbol == "scidb_operator_rows") return bind_operator;
  return symbol == "scidb_cells" ? bind_cells : nullptr;
}

// A query in a literal never gets here: it is rewritten into afl_rows_bound.
SCIDB_FUNCTION(scidb_afl) {
  const std::string_view text = text_argument(fcinfo, 0);
  ServerEnvironment environment;
  const afl::Statement statement = afl::Statement::parse(text, environment);
  if (statement.returns_cells()) {
    throw not_a_literal("afl", text, statement.bind(environment, Purpose::Describe)->schema());
  }
  bind_statement(statement, environment, Purpose::Execute);
  return no_rows(fcinfo);
}

SCIDB_FUNCTION(scidb_afl_rows) { return next_row(fcinfo, bind_afl_rows); }
SCIDB_FUNCTION(scidb_afl_rows_bound) { return next_row(fcinfo, bind_afl_rows_bound); }
SCIDB_FUNCTION(scidb_operator_rows) { return next_row(fcinfo, bind_operator); }
SCIDB_FUNCTION(scidb_cells) { return next_row(fcinfo, bind_cells); }

SCIDB_FUNCTION(scidb_afl_exec) {
  if (PG_ARGISNULL(0)) PG_RETURN_VOID();
  const auto environment = environment_with_parameters(fcinfo, 1);
  push_new_snapshot();
  afl::Statement::run_script(text_argument(fcinfo, 0), *environment, [] {
    pop_snapshot();
    push_new_snapshot();
  });
  pop_snapshot();
  PG_RETURN_VOID();
}

SCIDB_FUNCTION(scidb_afl_array) {
  return value_of_cells(fcinfo, 1, [](const BoundCall& bound) { return array_datum(make_array_value(*bound.node)); });
}

SCIDB_FUNCTION(scidb_afl_text) {
  return value_of_cells(fcinfo, 2, [&](const BoundCall& bound) {
    VarlenaBuilder text;
    formats::print_array(*bound.node, text_argument(fcinfo, 1), bound.environment->dialect,
                         [&](std::string_view piece) { text.append(piece); });
    return text.finish_text();
  });
}

SCIDB_FUNCTION(scidb_afl_export) {
  return value_of_cells(fcinfo, 2, [&](const BoundCall& bound) {
    VarlenaBuilder file;
    formats::export_array(*bound.node, text_argument(fcinfo, 1), {bound.environment->dialect},
                          [&](std::string_view piece) { file.append(piece); });
    return file.finish_bytes();
  });
}

SCIDB_FUNCTION(scidb_operator_value) {
  const BoundCall bound = bind_operator(fcinfo, Purpose::Execute);
  if (!bound.node) PG_RETURN_NULL();
  return array_datum(make_array_value(*bound.node));
}

SCIDB_FUNCTION(scidb_quote_name) { return make_text(quote_name(text_argument(fcinfo, 0))); }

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
