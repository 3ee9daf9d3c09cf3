#include <algorithm>
#include <unordered_set>

#include "array/counts.h"
#include "pg/types.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <catalog/pg_collation.h>
#include <catalog/pg_type.h>
#include <mb/pg_wchar.h>
#include <parser/parse_type.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

struct TypePair {
  TypeId afl;
  Oid sql;
};

// Where several of AFL's types show as one SQL type, the first is what that type becomes.
constexpr TypePair type_pairs[] = {
    {TypeId::Bool, BOOLOID},      {TypeId::Int16, INT2OID},         {TypeId::Int8, INT2OID},
    {TypeId::UInt8, INT2OID},     {TypeId::Int32, INT4OID},         {TypeId::UInt16, INT4OID},
    {TypeId::Int64, INT8OID},     {TypeId::UInt32, INT8OID},        {TypeId::Numeric, NUMERICOID},
    {TypeId::UInt64, NUMERICOID}, {TypeId::Float, FLOAT4OID},       {TypeId::Double, FLOAT8OID},
    {TypeId::String, TEXTOID},    {TypeId::Char, TEXTOID},          {TypeId::Void, TEXTOID},
    {TypeId::Binary, BYTEAOID},   {TypeId::DateTime, TIMESTAMPOID}, {TypeId::DateTimeTz, TIMESTAMPTZOID},
    {TypeId::Date, DATEOID},      {TypeId::Uuid, UUIDOID},
};

SqlType look_up_type(const std::string& name) {
  return server([&] {
    SqlType type;
    parse_type_name(name.c_str(), &type.oid, &type.typmod);
    if (OidIsValid(type.oid)) type.collation = get_typcollation(type.oid);
    return type;
  });
}

// The name cut so that it fits a SQL name together with the suffix.
std::string clipped_name(const std::string& name, const std::string& suffix) {
  const int room = NAMEDATALEN - 1 - static_cast<int>(suffix.size());
  return name.substr(0, pg_mbcliplen(name.c_str(), static_cast<int>(name.size()), room)) + suffix;
}

void fit_sql_names(std::vector<std::string>& names) {
  const auto too_long = [](const std::string& name) { return name.size() >= NAMEDATALEN; };
  if (std::none_of(names.begin(), names.end(), too_long)) return;
  std::unordered_set<std::string> taken(names.begin(), names.end());
  for (std::string& name : names) {
    if (!too_long(name)) continue;
    std::string fitted = clipped_name(name, "");
    for (int repeat = 2; !taken.insert(fitted).second; ++repeat) {
      fitted = clipped_name(name, "_" + std::to_string(repeat));
    }
    name = fitted;
  }
}

}  // namespace

SqlType sql_type_of(const Type& type) {
  for (const TypePair& pair : type_pairs) {
    if (pair.afl == type.id) return {pair.sql, -1, pair.sql == TEXTOID ? Oid{DEFAULT_COLLATION_OID} : InvalidOid};
  }
  const SqlType found = look_up_type(type.sql_name);
  if (!OidIsValid(found.oid)) throw error(sqlstate::undefined_object, "type {} does not exist", type.sql_name);
  // The name may come from a forged value, and must not reach the input function of a type such as `internal`.
  afl_type_of(found.oid);
  return found;
}

Type afl_type_of(Oid type, int32 typmod) {
  for (const TypePair& pair : type_pairs) {
    if (pair.sql == type) return pair.afl;
  }
  std::string name = sql_type_name({type, typmod});
  if (server([&] { return get_typtype(type); }) == TYPTYPE_PSEUDO) {
    throw error(sqlstate::not_supported, "an array cannot hold values of type {}", name);
  }
  return {TypeId::Sql, std::move(name)};
}

bool is_held_as_text(Oid type, int32 typmod) { return type == VARCHAROID || (type == BPCHAROID && typmod >= 0); }

std::optional<Type> find_sql_type(std::string_view name) {
  const SqlType found = look_up_type(std::string(name));
  if (!OidIsValid(found.oid)) return std::nullopt;
  return afl_type_of(found.oid, found.typmod);
}

std::string sql_type_name(const SqlType& type) {
  constexpr int flags = FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY;
  return server([&] { return format_type_extended(type.oid, type.typmod, flags); });
}

std::vector<RowColumn> row_columns(const Schema& schema) {
  std::vector<std::string> names = column_names(schema);
  fit_sql_names(names);
  const size_t dimensions = shown_dimensions(schema);
  std::vector<RowColumn> columns;
  columns.reserve(names.size());
  for (size_t place = 0; place < names.size(); ++place) {
    const Type type =
        place < dimensions ? Type(schema.dimensions[place].value_type()) : schema.attributes[place - dimensions].type;
    const bool counts = place >= dimensions && is_count(schema.attributes[place - dimensions]);
    columns.push_back({std::move(names[place]), type, sql_type_of(counts ? TypeId::Int64 : type)});
  }
  return columns;
}

std::vector<SqlType> column_types(const Schema& schema) {
  const std::vector<RowColumn> columns = row_columns(schema);
  std::vector<SqlType> types(columns.size());
  std::transform(columns.begin(), columns.end(), types.begin(),
                 [](const RowColumn& column) { return column.sql_type; });
  return types;
}

TupleDesc make_descriptor(const std::vector<RowColumn>& columns) {
  TupleDesc descriptor = CreateTemplateTupleDesc(static_cast<int>(columns.size()));
  AttrNumber number = 0;
  for (const RowColumn& column : columns) {
    TupleDescInitEntry(descriptor, ++number, column.name.c_str(), column.sql_type.oid, column.sql_type.typmod, 0);
    TupleDescInitEntryCollation(descriptor, number, column.sql_type.collation);
  }
  return descriptor;
}

}  // namespace scidb::pg
