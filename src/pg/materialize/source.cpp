#include "pg/materialize/source.h"

#include <algorithm>
#include <cctype>

#include "array/text.h"
#include "materialize/collector.h"
#include "materialize/stored_segments.h"
#include "pg/datums.h"
#include "pg/host.h"
#include "pg/materialize/catalog_queries.h"
#include "pg/store/array_relation.h"
#include "pg/store/definition.h"
#include "pg/store/store.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_collation.h>
#include <catalog/pg_type.h>
#include <utils/builtins.h>
#include <utils/varlena.h>
}

namespace scidb::pg {
namespace {

// Every query has a blank, a bracket or another sign outside its quoted names.
bool is_name(std::string_view text) {
  bool is_quoted = false;
  return !text.empty() && std::all_of(text.begin(), text.end(), [&](unsigned char letter) {
    if (letter == '"') is_quoted = !is_quoted;
    return is_quoted || letter >= 0x80 || std::isalnum(letter) != 0 ||
           std::string_view("\"._$").find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

Oid relation_named(std::string_view source) {
  if (!is_name(source)) return InvalidOid;
  const Datum name = make_text(source);
  return server([&] {
    return RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(DatumGetTextPP(name))), AccessShareLock,
                            false);
  });
}

}  // namespace

MaterializeSource::MaterializeSource(const std::string& text)
    : relation_(relation_named(trim(text))),
      query_(is_query() ? text : "TABLE " + qualified_name(relation_), true),
      columns_(query_.columns()) {
  for (RowColumn& column : columns_) {
    if (is_held_as_text(column.sql_type.oid, column.sql_type.typmod)) column.type = TypeId::String;
  }
}

materializing::Names MaterializeSource::names() const {
  materializing::Names names;
  for (const RowColumn& column : columns_) names.push_back(column.name);
  return names;
}

// Selects only the columns that are read, so a grant on those is enough.
SqlQuery MaterializeSource::narrowed(std::vector<WantedColumn>& wanted) const {
  if (is_query()) return query_;
  std::string list;
  for (size_t place = 0; place < wanted.size(); ++place) {
    list += (place == 0 ? "" : ", ") + quoted_name(columns_[std::exchange(wanted[place].place, place)].name);
  }
  return {fmt::format("SELECT {} FROM {}", list, qualified_name(relation_)), true};
}

materializing::Rows MaterializeSource::read(materializing::Plan& plan, std::span<const WantedColumn> fields) const {
  std::vector<WantedColumn> wanted;
  std::vector<size_t> places;
  for (size_t field = 0; field < fields.size(); ++field) {
    if (!plan.needs(field)) continue;
    wanted.push_back(fields[field]);
    places.push_back(field);
  }
  const SqlQuery query = narrowed(wanted);
  // Rows that are appended are compared with stored ones, and so keep their form.
  materializing::RowCollector rows(plan.fields, !plan.appends);
  // A scan of a large table may start where another is, and workers mix their rows.
  std::vector<Setting> settings{{"synchronize_seqscans", "off"}};
  if (plan.keeps_order) settings.push_back({"max_parallel_workers_per_gather", "0"});
  with_settings(settings, [&] {
    query.read(wanted, [&](Batch given, size_t) {
      Batch batch(fields.size());
      for (size_t place = 0; place < given.size(); ++place) batch[places[place]] = std::move(given[place]);
      rows.add(std::move(batch));
    });
  });
  return rows.finish(plan);
}

materializing::Assignment MaterializeSource::segments() const {
  materializing::Assignment assignment;
  if (!is_array(relation_)) return assignment;
  const std::shared_ptr<StoredArray> array = open_stored_array(relation_, nullptr, Rights::OfCurrentUser);
  if (!array->segmentation()) return assignment;
  const materializing::StoredSegments stored(*array);
  int64_t number = 0;
  for (const auto& extent : stored.extents()) assignment.add(number++, extent.rows);
  return assignment;
}

materializing::Field field_of(const RowColumn& column) {
  materializing::Field field{{column.name, column.type}};
  const SqlType type = column.sql_type;
  const bool sorts_by_bytes = type.collation == DEFAULT_COLLATION_OID || type.collation == C_COLLATION_OID;
  if (column.type.id == TypeId::Sql || (column.type.id == TypeId::String && !sorts_by_bytes)) {
    field.rank = [type](const Column& values) { return rank_values(type, values); };
  }
  field.is_padded = column.type.id == TypeId::String && type.oid == BPCHAROID;
  return field;
}

}  // namespace scidb::pg
