// From a relation to a source of rows, and the functions that index one.
#include "pg/distribution/relation_source.h"

#include "array/calendar.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/datums.h"
#include "pg/progress.h"
#include "pg/sql_source.h"
#include "pg/store/array_relation.h"
#include "pg/store/store.h"
#include "storage/index.h"

#include "pg/compat.h"

extern "C" {
#include <pgtime.h>
#include <utils/lsyscache.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

using distribution::Field;

int32_t session_offset(int64_t microseconds) {
  const pg_time_t seconds = floor_divide(microseconds, microseconds_per_second);
  const pg_tm* local = server([&] { return pg_localtime(&seconds, session_timezone); });
  return local ? static_cast<int32_t>(local->tm_gmtoff) : 0;
}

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

bool may_select(Oid relation, const std::string& column) {
  return server([&] {
    return pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
           pg_attribute_aclcheck(relation, get_attnum(relation, column.c_str()), GetUserId(), ACL_SELECT) ==
               ACLCHECK_OK;
  });
}

// Calls `change` with the attribute once the array's other writers have finished.
void change_index(FunctionCallInfo fcinfo, FunctionRef<void(StoredArray&, size_t, const std::string&)> change) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
    throw error(sqlstate::invalid_parameter, "an index needs a source and a column");
  const Oid relation = PG_GETARG_OID(0);
  const std::string name = relation_name(relation);
  const std::string_view column = varlena_view(PG_GETARG_DATUM(1));
  if (!is_array(relation)) {
    throw error(sqlstate::wrong_object_type, "\"{}\" is neither an array nor a materialized table", name)
        .with_hint(fmt::format("Copy it with scidb.materialize({}, path => 'new_name', indexcols => {}).",
                               quote_text(name), quote_text(column)));
  }
  if (!server([&] { return owns_relation(relation, GetUserId()); })) {
    throw error(sqlstate::insufficient_privilege, "must be owner of array \"{}\"", name);
  }
  report_progress(0, 0);
  take_turn(relation, Rights::OfCurrentUser, [&](const std::shared_ptr<StoredArray>& array, Snapshot) {
    distribution::Source source{name, nullptr, {}};
    for (const RowColumn& each : row_columns(array->schema())) source.fields.push_back({each.name, nullptr});
    const Field* field = source.find(column);
    if (!field) throw source.unknown_column(column);
    const size_t place = field - source.fields.data(), dimensions = shown_dimensions(array->schema());
    if (place >= dimensions) return change(*array, place - dimensions, field->name);
    server([&] { ereport(NOTICE, errmsg("\"%s\" is a dimension, which needs no index", field->name.c_str())); });
  });
}

}  // namespace

std::string relation_name(Oid relation) {
  const char* name = server([&] { return get_rel_name(relation); });
  if (!name) throw error(sqlstate::undefined_array, "relation {} does not exist", relation);
  return name;
}

RelationSource::RelationSource(Oid relation) : relation(relation), source{relation_name(relation), nullptr, {}} {
  const bool may_read_any = server([&] {
    return pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
           pg_attribute_aclcheck_all(relation, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
  });
  if (!may_read_any) throw error(sqlstate::insufficient_privilege, "permission denied for \"{}\"", source.name);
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
  source.time_zone = session_offset;
  source.require = [relation, name = source.name](const Field& field) {
    if (may_select(relation, field.name)) return;
    throw error(sqlstate::insufficient_privilege, "permission denied for column \"{}\" of \"{}\"", field.name, name);
  };
}

bool RelationSource::may_read(const Field& field) const { return may_select(relation, field.name); }

}  // namespace scidb::pg

SCIDB_FUNCTION(scidb_create_index) {
  using namespace scidb;
  pg::change_index(fcinfo,
                   [](StoredArray& array, size_t attribute, const std::string&) { create_index(array, attribute); });
  PG_RETURN_VOID();
}

SCIDB_FUNCTION(scidb_drop_index) {
  using namespace scidb;
  pg::change_index(fcinfo, [](StoredArray& array, size_t attribute, const std::string& column) {
    if (drop_index(array, attribute)) return;
    throw error(sqlstate::undefined_object, "column \"{}\" of \"{}\" has no index", column, array.schema().name);
  });
  PG_RETURN_VOID();
}
