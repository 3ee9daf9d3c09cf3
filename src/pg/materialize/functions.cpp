// scidb.materialize, scidb.segments and scidb.table_attributes.
#include <algorithm>

#include "materialize/stored_segments.h"
#include "pg/datums.h"
#include "pg/materialize/columns.h"
#include "pg/materialize/materialize.h"
#include "pg/materialize/source.h"
#include "pg/results.h"
#include "pg/store/store.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_type.h>
#include <funcapi.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace scidb::pg {
namespace {

using materializing::StoredSegments;

constexpr int source_argument = 0, element_argument = 1;

// The arguments after the element are named after their attributes.
materializing::Options options_in(FunctionCallInfo fcinfo) {
  char** names = server([&] {
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
    Oid* types = nullptr;
    char **found = nullptr, *modes = nullptr;
    get_func_arg_info(function, &types, &found, &modes);
    ReleaseSysCache(function);
    return found;
  });
  materializing::Options options;
  for (int place = element_argument; place < PG_NARGS(); ++place) {
    if (PG_ARGISNULL(place)) continue;
    const std::string_view value = varlena_view(PG_GETARG_DATUM(place));
    if (place == element_argument) {
      options.set_from_element(value);
    } else {
      options.set(names[place], std::string(value));
    }
  }
  return options;
}

Datum describe_table(Oid table, FunctionCallInfo fcinfo) {
  int64_t rows = 0, segments = 0, bytes = 0;
  with_new_snapshot([&](Snapshot) {
    const StoredSegments stored(*open_materialized(table, Rights::CheckedAlready));
    segments = std::ssize(stored.extents());
    for (const StoredSegments::Extent& extent : stored.extents()) {
      rows += extent.rows;
      bytes += extent.bytes;
    }
  });
  return result_row(fcinfo,
                    {ObjectIdGetDatum(table), Int64GetDatum(rows), Int64GetDatum(segments), Int64GetDatum(bytes)});
}

// One value as SQL prints it, or several as `(a, b)`.
DatumOrNull key_text(const Batch& row, const AttributeList& key, const std::vector<RowColumn>& columns) {
  std::string text;
  for (const size_t place : key) {
    Datum value = 0;
    bool is_null = false;
    to_datums(row[place], columns[place].sql_type, &value, &is_null);
    if (is_null && key.size() == 1) return std::nullopt;
    if (place != key.front()) text += ", ";
    text += is_null ? "NULL" : server([&] {
      Oid output = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(columns[place].sql_type.oid, &output, &is_varlena);
      return OidOutputFunctionCall(output, value);
    });
  }
  return make_text(key.size() == 1 ? text : "(" + text + ")");
}

Datum text_array(const std::vector<std::string>& texts) {
  std::vector<Datum> elements(texts.size());
  std::transform(texts.begin(), texts.end(), elements.begin(), make_text);
  return server([&] {
    return PointerGetDatum(
        construct_array(elements.data(), static_cast<int>(elements.size()), TEXTOID, -1, false, TYPALIGN_INT));
  });
}

// The columns of `segby` or `sortseg`, or else of `sort`.
AttributeList key_of(StoredArray& table, const materializing::Fields& fields) {
  const materializing::Options options = options_of(table);
  const std::string_view attribute = options.has("sortseg") ? "sortseg" : options.has("segby") ? "segby" : "sort";
  AttributeList key;
  for (const std::string& name : options.names(attribute)) {
    const size_t place = materializing::find_column(materializing::names_of(fields), name, attribute);
    if (std::find(key.begin(), key.end(), place) == key.end()) key.push_back(place);
  }
  return key;
}

void list_segments(Oid relation, ResultRows& result) {
  const std::shared_ptr<StoredArray> table = open_materialized(relation, Rights::OfCurrentUser);
  const StoredSegments stored(*table);
  const std::vector<RowColumn> columns = table_columns(relation, table->schema());
  materializing::Fields fields;
  for (const RowColumn& column : columns) fields.push_back(field_of(column));
  const AttributeList key = key_of(*table, fields);
  ScratchContext scratch;
  for (int64_t segment = 0; segment < std::ssize(stored.extents()); ++segment) {
    scratch.reset();
    const ContextSwitch in_scratch(scratch.get());
    const StoredSegments::Extent& extent = stored.extents()[segment];
    const Batch range = key.empty() || extent.rows == 0 ? Batch() : stored.key_range(segment, fields, key);
    const auto end_of_range = [&](size_t row) {
      return range.empty() ? std::nullopt : key_text(slice(range, row, 1), key, columns);
    };
    result.add({Int64GetDatum(segment), Int64GetDatum(extent.rows), Int64GetDatum(extent.bytes),
                text_array(extent.servers), end_of_range(0), end_of_range(1),
                BoolGetDatum(!stored.segmentation().order.empty() && stored.is_sorted(segment))});
  }
}

void list_attributes(Oid relation, FunctionCallInfo fcinfo) {
  ResultRows result(fcinfo);
  if (!is_array(relation)) return;
  const std::shared_ptr<StoredArray> table = open_stored_array(relation, nullptr, Rights::OfCurrentUser);
  table->relation().require(ArrayRelation::Right::SeeVersions);
  if (!table->segmentation()) return;
  for (const auto& [name, value] : options_of(*table).settings(column_names(table->schema()))) {
    result.add({make_text(name), make_text(value)});
  }
}

}  // namespace

SCIDB_FUNCTION(scidb_materialize) {
  if (PG_ARGISNULL(source_argument)) throw error(SqlState{"22004"}, "the source of materialize cannot be null");
  const std::string source(varlena_view(PG_GETARG_DATUM(source_argument)));
  return describe_table(materialize(source, options_in(fcinfo)), fcinfo);
}

SCIDB_FUNCTION(scidb_segments) {
  ResultRows result(fcinfo);
  list_segments(PG_GETARG_OID(0), result);
  return 0;
}

SCIDB_FUNCTION(scidb_table_attributes) {
  list_attributes(PG_GETARG_OID(0), fcinfo);
  return 0;
}

}  // namespace scidb::pg
