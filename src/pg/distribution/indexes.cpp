// scidb.create_index and scidb.drop_index.
#include "array/text.h"
#include "distribution/source.h"
#include "pg/datums.h"
#include "pg/messages.h"
#include "pg/progress.h"
#include "pg/relations.h"
#include "pg/store/array_relation.h"
#include "pg/store/store.h"
#include "storage/index.h"

#include "pg/compat.h"

namespace scidb::pg {
namespace {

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
    const distribution::Field* field = source.find(column);
    if (!field) throw source.unknown_column(column);
    const size_t place = field - source.fields.data(), dimensions = shown_dimensions(array->schema());
    if (place >= dimensions) return change(*array, place - dimensions, field->name);
    notify(fmt::format("\"{}\" is a dimension, which needs no index", field->name));
  });
}

}  // namespace

SCIDB_FUNCTION(scidb_create_index) {
  change_index(fcinfo,
               [](StoredArray& array, size_t attribute, const std::string&) { create_index(array, attribute); });
  PG_RETURN_VOID();
}

SCIDB_FUNCTION(scidb_drop_index) {
  change_index(fcinfo, [](StoredArray& array, size_t attribute, const std::string& column) {
    if (drop_index(array, attribute)) return;
    throw error(sqlstate::undefined_object, "column \"{}\" of \"{}\" has no index", column, array.schema().name);
  });
  PG_RETURN_VOID();
}

}  // namespace scidb::pg
