#include <algorithm>

#include "array/declarations.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "engine/runtime.h"
#include "pg/datums.h"
#include "pg/declared_types.h"

#include "pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/namespace.h>
#include <catalog/pg_collation.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/varlena.h>
}

namespace scidb::pg {
namespace {

// Null if it is the type's own.
const char* collation_name(const SqlType& type) {
  return server([&]() -> const char* {
    if (!OidIsValid(type.collation) || type.collation == get_typcollation(type.oid)) return nullptr;
    HeapTuple tuple = SearchSysCache1(COLLOID, ObjectIdGetDatum(type.collation));
    if (!HeapTupleIsValid(tuple)) elog(ERROR, "cache lookup failed for a collation");
    const auto* record = reinterpret_cast<Form_pg_collation>(GETSTRUCT(tuple));
    const char* name = quote_qualified_identifier(get_namespace_name(record->collnamespace), NameStr(record->collname));
    ReleaseSysCache(tuple);
    return name;
  });
}

// Properties can be forged, so those that do not suit the values are ignored.
SqlType declared_type(const Attribute& attribute, SqlType type) {
  if (const std::string* name = find_property(attribute.properties, sql_type_property)) {
    SqlType named = type;
    server([&] { parse_type_name(name->c_str(), &named.oid, &named.typmod); });
    const bool is_text = attribute.type.id == TypeId::String && is_held_as_text(named.oid, named.typmod);
    if (is_text || named.oid == type.oid) type = named;
  }
  const std::string* name = find_property(attribute.properties, sql_collation_property);
  if (!name || !OidIsValid(type.collation)) return type;
  const Datum written = make_text(*name);
  const Oid collation =
      server([&] { return get_collation_oid(textToQualifiedNameList(DatumGetTextPP(written)), true); });
  if (OidIsValid(collation)) type.collation = collation;
  return type;
}

// A value is read as a literal of the column's type, which applies its modifier.
void fit_values(const KernelCall& call) {
  const auto& column = *static_cast<const RowColumn*>(call.state);
  const Column given{TypeId::Sql, call.size, Buffer(Owner(), call.arguments[0]), Buffer(Owner(), call.skip)};
  Column fitted;
  on_backend_thread([&] {
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    std::vector<Datum> values(call.size);
    const Buffer nulls = Buffer::allocate(call.size, sizeof(bool));
    to_datums(given, column.sql_type, values.data(), nulls.as<bool>());
    fitted = from_datums(column.type.id, column.sql_type.oid, values, nulls.as<bool>());
  });
  call.text->keep(fitted.text);
  std::copy_n(fitted.data<std::string_view>(), call.size, call.result<std::string_view>());
}

bool needs_fitting(const Attribute& from, const Attribute& to) {
  const std::string *has = find_property(from.properties, sql_type_property),
                    *wanted = find_property(to.properties, sql_type_property);
  const bool is_text = to.type.id == TypeId::String && (from.type == to.type || from.type.id == TypeId::Char);
  const bool is_decimal = to.type.id == TypeId::Numeric && from.type == to.type;
  return wanted && (is_text || is_decimal) && !(has && *has == *wanted);
}

}  // namespace

void declare(Attribute& attribute, const SqlType& column) {
  forget_declaration(attribute);
  if (attribute.type.id != TypeId::Sql && (column.typmod >= 0 || column.oid == VARCHAROID))
    attribute.properties.emplace_back(sql_type_property, sql_type_name(column));
  if (const char* name = collation_name(column)) attribute.properties.emplace_back(sql_collation_property, name);
}

std::vector<RowColumn> declared_columns(const Schema& schema) {
  std::vector<RowColumn> columns = row_columns(schema);
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    SqlType& type = columns[shown_dimensions(schema) + place].sql_type;
    type = declared_type(schema.attributes[place], type);
  }
  return columns;
}

std::string type_clause(const SqlType& type) {
  const char* collation = collation_name(type);
  return sql_type_name(type) + (collation ? fmt::format(" COLLATE {}", collation) : "");
}

NodePtr fit_to_columns(NodePtr cells, const Schema& array) {
  std::vector<Attribute> attributes = cells->schema().attributes;
  std::vector<ExpressionPtr> values;
  bool changes = false;
  for (size_t place = 0; place < attributes.size(); ++place) {
    ExpressionPtr& value = values.emplace_back(attribute_of(cells->schema(), place));
    if (place < array.attributes.size() && needs_fitting(attributes[place], array.attributes[place])) {
      const Attribute& to = array.attributes[place];
      const auto column =
          std::make_shared<RowColumn>(RowColumn{to.name, to.type, declared_type(to, sql_type_of(to.type))});
      value =
          call({.name = "fit", .parameters = {to.type.id}, .result = to.type.id, .kernel = fit_values, .state = column},
               {cast(value, to.type)});
      attributes[place].type = to.type;
      changes = true;
    }
    // A new array adopts the properties of its first cells, but its columns are what they are.
    forget_declaration(attributes[place]);
  }
  if (changes) return make_compute(std::move(cells), std::move(attributes), std::move(values));
  cells->edit_schema().attributes = std::move(attributes);
  return cells;
}

}  // namespace scidb::pg
