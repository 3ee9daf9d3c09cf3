#include "pg/distribution/relation_source.h"

#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/guard.h"
#include "pg/progress.h"
#include "pg/relations.h"
#include "pg/sql_source.h"
#include "pg/store/array_relation.h"
#include "pg/store/store.h"
#include "storage/index.h"

#include "pg/compat.h"

extern "C" {
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

using distribution::Field;

std::string_view without_padding(std::string_view text) { return text.substr(0, text.find_last_not_of(' ') + 1); }

// A domain counts as its base type, and each of SQL's kinds of text as a string. So does a type without an order.
ExpressionPtr as_plain_type(ExpressionPtr value, Oid relation, const std::string& column) {
  if (value->type.id != TypeId::Sql && value->type.id != TypeId::String) return value;
  const Oid base = server([&] { return getBaseType(get_atttype(relation, get_attnum(relation, column.c_str()))); });
  const bool is_text = base == VARCHAROID || base == BPCHAROID || base == NAMEOID;
  const TypeId type = is_text ? TypeId::String : base == OIDOID ? TypeId::UInt32 : afl_type_of(base).id;
  if (type == TypeId::Sql && !server([&] { return OidIsValid(lookup_type_cache(base, TYPECACHE_LT_OPR)->lt_opr); })) {
    return cast(std::move(value), TypeId::String);
  }
  if (type == TypeId::Sql || type == TypeId::Binary) return value;
  value = cast(std::move(value), TypeId::String);
  if (base == BPCHAROID) return call({"unpadded", {type}, type, row_kernel<without_padding>}, {value});
  return type == TypeId::Bool ? call_function("=", {value, constant(Value::string("t"))}) : cast(value, type);
}

std::vector<Field> fields_of(const Schema& schema, size_t dimensions, Oid relation) {
  const std::vector<RowColumn> columns = row_columns(schema);
  std::vector<Field> fields;
  for (size_t place = 0; place < dimensions; ++place)
    fields.push_back({columns[place].name, dimension_of(schema, place)});
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    const std::string& name = columns[shown_dimensions(schema) + place].name;
    fields.push_back({name, as_plain_type(attribute_of(schema, place), relation, name)});
  }
  return fields;
}

bool may_select_field(Oid relation, const Field& field) {
  return may_select(relation, server([&] { return get_attnum(relation, field.name.c_str()); }));
}

}  // namespace

RelationSource::RelationSource(Oid relation) : relation(relation), source{relation_name(relation), nullptr, {}} {
  require_schema_of(relation);
  if (!may_select_any_column(relation))
    throw error(sqlstate::insufficient_privilege, "permission denied for \"{}\"", source.name);
  report_progress(0, 0);
  if (is_array(relation)) {
    array = open_stored_array(relation, nullptr, Rights::CheckedAlready);
    source.stored = {array->cell_count(),
                     [own = array](size_t attribute, bool of_few) { return indexed_tally(*own, attribute, of_few); },
                     [own = array](size_t attribute) { return attribute_statistics(*own, attribute); }};
  }
  source.cells = array ? array->scan(std::nullopt, true) : make_unnumbered_table_source(relation);
  const Schema& schema = source.cells->schema();
  source.fields = fields_of(schema, array ? shown_dimensions(schema) : 0, relation);
  source.require = [relation, name = source.name](const Field& field) {
    if (may_select_field(relation, field)) return;
    throw error(sqlstate::insufficient_privilege, "permission denied for column \"{}\" of \"{}\"", field.name, name);
  };
}

bool RelationSource::may_read(const Field& field) const { return may_select_field(relation, field); }

}  // namespace scidb::pg
