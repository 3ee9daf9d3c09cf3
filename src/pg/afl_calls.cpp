#include "pg/afl_calls.h"

#include "afl/parser.h"
#include "array/text.h"
#include "engine/array_value.h"
#include "formats/export.h"
#include "pg/array_type.h"
#include "pg/datums.h"
#include "pg/materialize/materialize.h"
#include "pg/operator_calls.h"
#include "pg/snapshots.h"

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

SCIDB_FUNCTION(scidb_quote_name) { return make_text(quote_name(text_argument(fcinfo, 0))); }

}  // namespace scidb::pg
