#include "uaf/catalog.h"
#include "uaf/statement.h"

#include "pg/datums.h"
#include "pg/snapshots.h"
#include "pg/store/array_relation.h"
#include "pg/uaf/calls.h"
#include "pg/uaf/environment.h"
#include "pg/uaf/result_tables.h"

extern "C" {
#include <storage/lmgr.h>
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

using afl::Purpose;

std::string_view statement_text(FunctionCallInfo fcinfo) { return varlena_view(PG_GETARG_DATUM(0)); }

// The node keeps the environment alive.
BoundCall bind_query(const uaf::Statement& statement, std::shared_ptr<UafEnvironment> environment) {
  struct Bound {
    std::shared_ptr<UafEnvironment> environment;
    NodePtr node = {};
  };
  const auto bound = std::make_shared<Bound>(Bound{std::move(environment)});
  bound->node = uaf::bind_query(statement, *bound->environment);
  return {nullptr, NodePtr(bound, bound->node.get())};
}

void execute(const uaf::Statement& statement, const std::vector<Argument>& parameters) {
  push_new_snapshot();
  UafEnvironment environment(Purpose::Execute, parameters);
  uaf::execute(statement, environment);
  pop_snapshot();
}

BoundCall bind_uaf_rows(FunctionCallInfo fcinfo, Purpose purpose) {
  if (PG_ARGISNULL(0)) return {};
  const uaf::Statement statement = uaf::parse_statement(statement_text(fcinfo));
  const std::vector<Argument> parameters = arguments_from(fcinfo, 1);
  if (statement.returns_rows()) return bind_query(statement, std::make_shared<UafEnvironment>(purpose, parameters));
  if (purpose == Purpose::Execute) execute(statement, parameters);
  return {};
}

// What uaf('...') is rewritten into: the statement, then a name and a regclass for each table.
BoundCall bind_uaf_rows_bound(FunctionCallInfo fcinfo, Purpose purpose) {
  const auto environment = std::make_shared<UafEnvironment>(purpose);
  environment->relations = pinned_relations(fcinfo, 1);
  const uaf::Statement statement = uaf::parse_statement(statement_text(fcinfo));
  if (!statement.returns_rows()) throw not_rewritten(fcinfo);
  return bind_query(statement, environment);
}

BoundCall bind_art_layer(FunctionCallInfo fcinfo, Purpose /*purpose*/) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) return {};
  return {nullptr, scan_layer(PG_GETARG_OID(0), PG_GETARG_INT32(1))};
}

BoundCall bind_art_fields(FunctionCallInfo fcinfo, Purpose /*purpose*/) {
  const Oid relation = PG_GETARG_OID(0);
  server([&] { LockRelationOid(relation, AccessShareLock); });
  const std::shared_ptr<const uaf::Art> art =
      is_array(relation) && is_known_to_user(relation) ? load_art(relation) : nullptr;
  return {nullptr, uaf::list_fields(art.get(), [](const Type& type) -> std::string {
            const SqlType shown = sql_type_of(type);
            return server([&] { return format_type_with_typemod(shown.oid, shown.typmod); });
          })};
}

}  // namespace

DescribedLiteral describe_uaf(std::string_view text) {
  const uaf::Statement statement = uaf::parse_statement(text);
  if (!statement.returns_rows()) return {};
  const auto environment = std::make_shared<UafEnvironment>(Purpose::Describe);
  BoundCall bound = bind_query(statement, environment);
  return {std::move(bound), {}, environment->relations};
}

CallBinder find_uaf_binder(std::string_view symbol) {
  if (symbol == "scidb_uaf_rows") return bind_uaf_rows;
  if (symbol == "scidb_uaf_rows_bound") return bind_uaf_rows_bound;
  return symbol == "scidb_art_layer" ? bind_art_layer : nullptr;
}

// A query in a literal never gets here: it is rewritten into uaf_rows_bound.
SCIDB_FUNCTION(scidb_uaf) {
  const std::string_view text = statement_text(fcinfo);
  const uaf::Statement statement = uaf::parse_statement(text);
  if (statement.returns_rows()) throw not_a_literal("uaf", text, describe_uaf(text).bound.node->schema());
  execute(statement, {});
  return no_rows(fcinfo);
}

SCIDB_FUNCTION(scidb_uaf_rows) { return next_row(fcinfo, bind_uaf_rows); }
SCIDB_FUNCTION(scidb_uaf_rows_bound) { return next_row(fcinfo, bind_uaf_rows_bound); }
SCIDB_FUNCTION(scidb_art_layer) { return next_row(fcinfo, bind_art_layer); }

SCIDB_FUNCTION(scidb_uaf_exec) {
  if (PG_ARGISNULL(0)) PG_RETURN_VOID();
  const std::vector<Argument> parameters = arguments_from(fcinfo, 1);
  for (const uaf::Statement& statement : uaf::parse_script(statement_text(fcinfo))) execute(statement, parameters);
  PG_RETURN_VOID();
}

SCIDB_FUNCTION(scidb_series_functions) {
  return next_row(fcinfo, [](FunctionCallInfo, Purpose) { return BoundCall{nullptr, uaf::list_functions()}; });
}

SCIDB_FUNCTION(scidb_series_parameters) {
  return next_row(fcinfo, [](FunctionCallInfo, Purpose) { return BoundCall{nullptr, uaf::list_parameters()}; });
}

SCIDB_FUNCTION(scidb_art_fields) { return next_row(fcinfo, bind_art_fields); }

}  // namespace scidb::pg
