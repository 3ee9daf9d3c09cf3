#include <algorithm>

#include "array/text.h"
#include "engine/read.h"
#include "uaf/lexer.h"

#include "pg/calls.h"
#include "pg/datums.h"
#include "pg/sql_arrays.h"
#include "pg/store/definition.h"
#include "pg/uaf/environment.h"
#include "pg/uaf/result_tables.h"
#include "pg/uaf/tables.h"

#include "pg/compat.h"

extern "C" {
#include <catalog/namespace.h>
#include <nodes/makefuncs.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// The one row of a catalog that has the name in any letter case, and meets the condition, if there is one. Operators
// have their schemas, since the search path is the caller's.
Oid only_match(std::string_view catalog, std::string_view column, const std::string& name, std::string_view condition) {
  const std::string query =
      fmt::format("SELECT oid::bigint FROM pg_catalog.{} WHERE pg_catalog.lower({}) OPERATOR(pg_catalog.=) $1 AND {}",
                  catalog, column, condition);
  const Argument argument{TEXTOID, make_text(to_lower(name)), false};
  const Tile found = read_all(*make_query_source(query, {&argument, 1}));
  if (found.size < 2) return found.size == 0 ? InvalidOid : static_cast<Oid>(found.columns[0].at(0).as<int64_t>());
  throw error(sqlstate::ambiguous_column, "\"{}\" could be several names that differ only in letter case", name)
      .with_hint("Write it as it was made.");
}

// As it is spelled, else in lower case, else in any case.
Oid find_schema(const std::string& name) {
  for (const std::string& spelling : {name, to_lower(name)}) {
    if (const Oid schema = server([&] { return LookupExplicitNamespace(spelling.c_str(), true); })) return schema;
  }
  return only_match("pg_namespace", "nspname", name, "true");
}

// The same for a relation in a schema or, without one, on the search path.
Oid find_in(Oid schema, const std::string& name) {
  char* space = server([&] { return OidIsValid(schema) ? get_namespace_name(schema) : nullptr; });
  const auto find_exactly = [&](const std::string& spelling) {
    return server(
        [&] { return RangeVarGetRelid(makeRangeVar(space, pstrdup(spelling.c_str()), -1), AccessShareLock, true); });
  };
  for (const std::string& spelling : {name, to_lower(name)}) {
    if (const Oid relation = find_exactly(spelling)) return relation;
  }
  const std::string is_there = OidIsValid(schema) ? fmt::format("relnamespace OPERATOR(pg_catalog.=) '{}'", schema)
                                                  : "pg_catalog.pg_table_is_visible(oid)";
  const Oid relation = only_match("pg_class", "relname", name, is_there);
  const char* spelling = server([&] { return get_rel_name(relation); });
  return spelling ? find_exactly(spelling) : InvalidOid;
}

// Teradata keeps a volatile table in the user's own database, so one is found whatever schema its name has.
Oid find_relation(const uaf::TableName& table) {
  if (std::max(table.space.text.size(), table.name.text.size()) >= NAMEDATALEN) return InvalidOid;
  if (table.space.text.empty()) return find_in(InvalidOid, table.name.text);
  for (const std::string& space : {table.space.text, std::string("pg_temp")}) {
    const Oid schema = find_schema(space);
    if (const Oid relation = OidIsValid(schema) ? find_in(schema, table.name.text) : InvalidOid) return relation;
  }
  return InvalidOid;
}

Oid require_relation(const uaf::TableName& name) {
  if (const Oid relation = find_relation(name)) return relation;
  throw error(sqlstate::undefined_array, "table \"{:.200}\" does not exist", name.text());
}

ArrayName new_name(const uaf::Target& target) {
  ArrayName name{target.is_volatile ? "" : target.table.space.folded(), target.table.name.folded()};
  if (name.name.empty()) throw error(sqlstate::syntax_error, "a name cannot be empty");
  range_var_of(name);
  const Oid schema = name.space.empty() ? InvalidOid : find_schema(target.table.space.text);
  if (OidIsValid(schema)) name.space = server([&] { return get_namespace_name(schema); });
  return name;
}

Argument sql_array_of(const Column& column, const SqlType& type) {
  const int length = static_cast<int>(column.size);
  const Datum array = pack_column(column, type, type.oid, {&length, 1});
  return {server([&] { return get_array_type(type.oid); }), array, false};
}

}  // namespace

UafEnvironment::UafEnvironment(afl::Purpose purpose, std::vector<Argument> parameters)
    : purpose_(purpose), parameters_(std::move(parameters)) {}

Value UafEnvironment::parameter(size_t number) {
  if (number == 0 || number > parameters_.size())
    throw error(sqlstate::undefined_parameter, "there is no parameter ${}", number);
  const auto& [type, value, is_null] = parameters_[number - 1];
  server_.add_parameter(type, value, is_null);
  if (const Value* scalar = std::get_if<Value>(&server_.parameters.back())) return *scalar;
  throw error(sqlstate::type_mismatch, "parameter ${} must be a number, text or a time here", number);
}

std::shared_ptr<uaf::Table> UafEnvironment::table(const uaf::TableName& name) {
  const auto known =
      std::find_if(relations.begin(), relations.end(), [&](const auto& pair) { return pair.first == name.text(); });
  const Oid relation =
      known == relations.end() ? relations.emplace_back(name.text(), require_relation(name)).second : known->second;
  return open_relation(relation, purpose_, parameters_);
}

std::shared_ptr<uaf::Table> UafEnvironment::derived_table(const std::string& query, const std::string& alias) {
  return open_query(query, to_lower(alias), parameters_);
}

std::string UafEnvironment::rows_of(std::string_view statement, const Schema& schema) {
  std::string arguments = uaf::sql_literal(statement);
  for (size_t number = 1; number <= parameters_.size(); ++number) arguments += fmt::format(", ${}", number);
  return fmt::format("scidb.uaf_subquery({}) AS {}", arguments, column_list(schema));
}

void UafEnvironment::store(const uaf::Target& target, const uaf::Art& art,
                           FunctionRef<std::vector<NodePtr>()> compute) {
  store_art(new_name(target), target, art, compute);
}

void UafEnvironment::create_table(const uaf::Target& target, const std::string& query, bool with_data) {
  const ArrayName name = new_name(target);
  make_query_source(query, parameters_);  // refuses anything but a query
  run_command(fmt::format("CREATE {}TABLE {}{} AS ({}\n) WITH {}DATA", target.is_volatile ? "TEMPORARY " : "",
                          name.space.empty() ? "" : uaf::sql_name(name.space) + ".", uaf::sql_name(name.name), query,
                          with_data ? "" : "NO "),
              parameters_);
}

void UafEnvironment::drop(const uaf::TableName& name, bool if_exists) {
  const Oid relation = if_exists ? find_relation(name) : require_relation(name);
  if (!OidIsValid(relation)) return;
  run_command(fmt::format("DROP {}TABLE {}", is_array(relation) ? "FOREIGN " : "", qualified_name(relation)));
}

void UafEnvironment::insert(const uaf::TableName& name, Node& rows) {
  const std::string table = qualified_name(require_relation(name));
  const std::vector<SqlType> types = column_types(rows.schema());
  std::string arrays;
  for (size_t number = 1; number <= types.size(); ++number)
    arrays += fmt::format("{}pg_catalog.unnest(${})", number == 1 ? "" : ", ", number);
  TileReader reader(rows, Request::everything(rows.schema()), TileReader::Order::RowMajor);
  while (const std::optional<Tile> tile = reader.next()) {
    const ScratchContext memory;
    const ContextSwitch for_values(memory.get());
    std::vector<Argument> columns;
    for (size_t place = 0; place < types.size(); ++place)
      columns.push_back(sql_array_of(tile->columns[place], types[place]));
    run_command(fmt::format("INSERT INTO {} SELECT {}", table, arrays), columns);
  }
}

}  // namespace scidb::pg
