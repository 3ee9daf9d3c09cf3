// What the planner is told of an array's values: made up from the dimensions, or sampled by ANALYZE.
#include <algorithm>
#include <numeric>

#include "array/labels.h"
#include "pg/scan/planning.h"
#include "pg/scan/rows.h"
#include "pg/scan/statistics.h"
#include "pg/snapshots.h"
#include "pg/store/store.h"

extern "C" {
#include <access/htup_details.h>
#include <access/table.h>
#include <catalog/pg_statistic.h>
#include <common/pg_prng.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/selfuncs.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

get_relation_stats_hook_type next_statistics_hook;

struct Spread {
  double distinct;
  Column bounds;  // of equally full buckets, rising; a place holder if they are not known
};

Spread spread_of_labels(const Column& labels) {
  constexpr size_t most_bounds = 33;
  Spread spread{static_cast<double>(labels.size), {}};
  if (labels.size < 2 || is_bytes(labels.type)) return spread;
  const LabelOrder order = order_of(labels);
  if (order == LabelOrder::Unsorted) return spread;
  std::vector<Row> rows(std::min(labels.size, most_bounds));
  for (size_t bound = 0; bound < rows.size(); ++bound) rows[bound] = bound * (labels.size - 1) / (rows.size() - 1);
  if (order == LabelOrder::Falling) std::reverse(rows.begin(), rows.end());
  spread.bounds = take(labels, rows);
  return spread;
}

Spread spread_of(NamedArray& array, size_t dimension) {
  if (array.schema().dimensions[dimension].is_labelled()) {
    return spread_of_labels(array.scan(std::nullopt, true)->schema().dimensions[dimension].labels);
  }
  const std::optional<Box> box = array.occupied_box();
  if (!box) return {};
  const Range range = (*box)[dimension];
  const Value ends[] = {Value::integer(range.low), Value::integer(range.high)};
  return {static_cast<double>(range.length()),
          range.length() > 1 ? Column::from_values(TypeId::Int64, ends) : Column()};
}

// A row as pg_statistic would have it. A server call.
HeapTuple statistics_row(const Var* column, double distinct, Datum* bounds, int bound_count) {
  Datum values[Natts_pg_statistic] = {};
  bool nulls[Natts_pg_statistic] = {};
  std::fill(nulls + Anum_pg_statistic_stanumbers1 - 1, nulls + Natts_pg_statistic, true);
  values[Anum_pg_statistic_stadistinct - 1] = Float4GetDatum(static_cast<float4>(distinct));
  if (bound_count > 0) {
    const TypeCacheEntry* type = lookup_type_cache(column->vartype, TYPECACHE_LT_OPR);
    values[Anum_pg_statistic_stakind1 - 1] = Int16GetDatum(STATISTIC_KIND_HISTOGRAM);
    values[Anum_pg_statistic_staop1 - 1] = ObjectIdGetDatum(type->lt_opr);
    values[Anum_pg_statistic_stavalues1 - 1] = PointerGetDatum(
        construct_array(bounds, bound_count, column->vartype, type->typlen, type->typbyval, type->typalign));
    nulls[Anum_pg_statistic_stavalues1 - 1] = false;
  }
  Relation catalog = table_open(StatisticRelationId, AccessShareLock);
  HeapTuple row = heap_form_tuple(RelationGetDescr(catalog), values, nulls);
  table_close(catalog, AccessShareLock);
  return row;
}

HeapTuple dimension_statistics(const ScanSource& source, int dimension) {
  const Var* column = list_nth_node(Var, source.columns, dimension);
  Spread spread{};
  with_planning_snapshot([&] { spread = spread_of(*open_array(source.relation), dimension); });
  std::vector<Datum> bounds(spread.bounds.size);
  if (spread.bounds) {
    to_datums(spread.bounds, {column->vartype}, bounds.data(), Buffer::allocate(bounds.size()).as<bool>());
  }
  return server([&] {
    return statistics_row(column, std::min(spread.distinct, source.cells), bounds.data(),
                          static_cast<int>(bounds.size()));
  });
}

// `acl_ok` stays false, so the planner shows these values only to functions that cannot leak them.
bool find_statistics(PlannerInfo* root, RangeTblEntry* entry, AttrNumber number, VariableStatData* found) {
  if (next_statistics_hook && next_statistics_hook(root, entry, number, found)) return true;
  if (!found->rel || !is_array_relation(found->rel)) return false;
  auto& source = *static_cast<ScanSource*>(found->rel->fdw_private);
  if (entry->relid != source.relation || number < 1 || number > source.dimensions) return false;
  if (SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(entry->relid), Int16GetDatum(number),
                            BoolGetDatum(false))) {
    return false;
  }
  MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(&source));
  if (!source.statistics) source.statistics = static_cast<HeapTuple*>(palloc0(sizeof(HeapTuple) * source.dimensions));
  HeapTuple& row = source.statistics[number - 1];
  if (!row) row = entry_point([&] { return dimension_statistics(source, number - 1); });
  MemoryContextSwitchTo(caller);
  found->statsTuple = row;
  found->freefunc = [](HeapTuple /*kept*/) {};
  return true;
}

// Picks one row at random from each of `wanted` equal runs of the rows.
class Strata {
 public:
  Strata(uint64_t rows, int wanted) : rows_(rows), wanted_(std::min<uint64_t>(wanted, rows)) { pick(); }

  // The picks among the next `count` rows.
  std::vector<Row> among_next(size_t count) {
    std::vector<Row> picks;
    for (; stratum_ <= wanted_ && picked_ < passed_ + count; pick()) picks.push_back(picked_ - passed_);
    passed_ += count;
    return picks;
  }

 private:
  uint64_t start_of(uint64_t stratum) const { return static_cast<unsigned __int128>(stratum) * rows_ / wanted_; }
  void pick() {
    if (++stratum_ > wanted_) return;
    picked_ = pg_prng_uint64_range(&pg_global_prng_state, start_of(stratum_ - 1), start_of(stratum_) - 1);
  }

  uint64_t rows_, wanted_;
  uint64_t stratum_ = 0, picked_ = 0, passed_ = 0;
};

class SampledRows final : public RowSource {
 public:
  SampledRows(RowSourcePtr all, Strata strata) : all_(std::move(all)), strata_(strata) {}

  std::optional<Rows> next() override {
    const std::optional<Rows> rows = all_->next();
    if (!rows) return std::nullopt;
    const std::vector<Row> picks = strata_.among_next(rows->size);
    return Rows{picks.size(), take(rows->columns, picks)};
  }

 private:
  RowSourcePtr all_;
  Strata strata_;
};

int sample_rows(Relation relation, int /*message_level*/, HeapTuple* sample, int wanted, double* live, double* dead) {
  return entry_point([&] {
    const auto array = open_array(RelationGetRelid(relation));
    const NodePtr cells = array->scan(std::nullopt, true);
    RowCursor cursor(column_types(cells->schema()));
    cursor.start(std::make_unique<SampledRows>(read_cells(cells, every_field(cells->schema()), TileReader::Order::Any),
                                               Strata(array->cell_count(), wanted)));
    std::vector<Datum> values(RelationGetNumberOfAttributes(relation));
    const Buffer nulls = Buffer::allocate(values.size(), sizeof(bool));
    int count = 0;
    while (cursor.advance()) {
      cursor.copy_row(values.data(), nulls.as<bool>());
      sample[count++] =
          server([&] { return heap_form_tuple(RelationGetDescr(relation), values.data(), nulls.as<bool>()); });
    }
    *live = static_cast<double>(array->cell_count());
    *dead = 0;
    return count;
  });
}

}  // namespace

bool analyze_array(Relation /*relation*/, AcquireSampleRowsFunc* sampler, BlockNumber* pages) {
  *sampler = sample_rows;
  *pages = 1;
  return true;
}

void install_dimension_statistics() { next_statistics_hook = std::exchange(get_relation_stats_hook, find_statistics); }

}  // namespace scidb::pg
