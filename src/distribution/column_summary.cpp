// The passes that find what one column holds: its distinct values, or its range.
#include <algorithm>
#include <array>

#include "array/simd.h"
#include "cluster/plan_format.h"
#include "distribution/counting.h"
#include "distribution/spread_rows.h"
#include "distribution/terms.h"
#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"
#include "engine/collect/rows.h"
#include "engine/runtime.h"

namespace scidb::distribution {
namespace {

constexpr const char *categories_job = "count categories", *extent_job = "find extent";

// Keys outside `least` and `greatest` do not count.
SCIDB_SIMD void widen_extent(std::span<const Key> keys, Key least, Key greatest, Key& low, Key& high) {
  Key lowest = low, highest = high;
  for (const Key key : keys) {
    const bool counts = (key >= least) & (key <= greatest);
    lowest = std::min(lowest, counts ? key : INT64_MAX);
    highest = std::max(highest, counts ? key : INT64_MIN);
  }
  low = lowest;
  high = highest;
}

// The distinct values of one lane, in the order in which they came.
struct CategoryCounter {
  // `weights` may be empty, and then each row counts once.
  void add(const Column& column, std::span<const int64_t> weights) {
    checkpoint();
    Vector<Row> firsts;
    const Vector<Row> numbers = table.insert(std::array{column}, &firsts);
    if (!firsts.empty()) values.push_back(detach(take(column, firsts)));
    counts.resize(table.size());
    for (size_t row = 0; row < numbers.size(); ++row) {
      if (numbers[row] != no_row) counts[numbers[row]] += weights.empty() ? 1 : weights[row];
    }
  }

  KeyTable table;
  std::vector<Column> values;
  Vector<int64_t> counts;
};

TypeId only_type(const Node& rows) {
  if (rows.schema().attributes.size() != 1) throw cluster::malformed("this count needs one column");
  return rows.schema().attributes[0].type.id;
}

CategoryCounter count_categories_of(Node& rows, size_t most) {
  const TypeId type = only_type(rows);
  const auto add = [&](CategoryCounter& counter, const Column& values, std::span<const int64_t> weights) {
    counter.add(values, weights);
    if (counter.table.size() <= most) return;
    throw error(sqlstate::limit_exceeded, "a column has more than {} distinct values, which is too many bins", most);
  };
  CategoryCounter merged;
  ByteWriter description;
  description.put_count(most);
  const auto take = [&](ByteReader& in) {
    while (in.remaining() > 0) {
      const Column values = cluster::read_column(in);
      if (values.type != type) throw cluster::malformed("a category has the wrong type");
      Vector<int64_t> counts(values.size);
      for (int64_t& count : counts) count = in.get_signed();
      add(merged, values, counts);
    }
  };
  if (ask_servers(rows, {categories_job, description.bytes()}, take)) return merged;

  const Regions regions = open_all(rows);
  std::vector<CategoryCounter> lanes(lanes_for(regions));
  for_each_tile_in_lanes(rows, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
    Column column = tile.columns[0];
    column.missing = either(column.missing, tile.absent, tile.size);
    add(lanes[lane], column, {});
  });
  for (const CategoryCounter& lane : std::span(lanes).subspan(1)) {
    size_t first = 0;
    for (const Column& values : lane.values) {
      add(lanes.front(), values,
          std::span(lane.counts).subspan(std::exchange(first, first + values.size), values.size));
    }
  }
  return std::move(lanes.front());
}

void send_categories(ByteReader& description, Node& rows, ByteWriter& out) {
  const CategoryCounter found = count_categories_of(rows, description.get_count());
  if (found.values.empty()) return;
  cluster::write_column(out, concatenate(found.values));
  for (const int64_t count : found.counts) out.put_signed(count);
}
const cluster::JobRegistration categories_registration(categories_job, cluster::in_turn<send_categories>);

struct Extent {
  void merge(const Extent& other) {
    *this = {std::min(low, other.low), std::max(high, other.high), cells + other.cells, values + other.values,
             nans + other.nans};
  }

  Key low = INT64_MAX, high = INT64_MIN;
  uint64_t cells = 0, values = 0, nans = 0;
};

Extent extent_of(Node& rows, bool finite_ends) {
  Extent all;
  ByteWriter description;
  description.put_count(finite_ends);
  if (ask_servers(rows, {extent_job, description.bytes()}, [&](ByteReader& in) { all.merge(in.get<Extent>()); }))
    return all;
  const TypeId type = only_type(rows);
  const bool is_real = has_real_keys(type);
  Key least = is_real ? -infinity_key : INT64_MIN, greatest = is_real ? infinity_key : INT64_MAX;
  if (finite_ends && (is_real || is_time(type))) {
    least = key_of(value_of_key(least, type)) + 1;
    greatest = key_of(value_of_key(greatest, type)) - 1;
  }
  const Regions regions = open_all(rows);
  std::vector<Extent> lanes(lanes_for(regions));
  for_each_tile_in_lanes(rows, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
    Extent extent = lanes[lane];
    extent.cells += tile.cell_count();
    for_each_row_block(tile, tile.columns[0], [&](const RowBlock& block) {
      extent.values += block.size;
      if (!has_keys(type)) return;
      std::array<Key, RowBlock::capacity> keys;
      read_keys(tile.columns[0], block, keys.data());
      widen_extent({keys.data(), block.size}, least, greatest, extent.low, extent.high);
      if (is_real) extent.nans += std::count(keys.begin(), keys.begin() + block.size, nan_key);
    });
    lanes[lane] = extent;
  });
  for (const Extent& lane : lanes) all.merge(lane);
  return all;
}

void send_extent(ByteReader& description, Node& rows, ByteWriter& out) {
  out.put(extent_of(rows, description.get_flag()));
}
const cluster::JobRegistration extent_registration(extent_job, cluster::in_turn<send_extent>);

}  // namespace

Categories count_categories(const Selection& selection, size_t most) {
  const Type& type = selection.node().schema().attributes[0].type;
  const CategoryCounter all = count_categories_of(selection.node(), most);
  if (all.values.empty()) return {Column::allocate(type.id, 0), {}};
  const Column values = concatenate(all.values);
  const Vector<Row> order =
      sorted_order({type.id == TypeId::Sql ? host().rank_sql_values(type, values) : values}, std::array{SortKey{0}});
  Categories categories{take(values, order), {}};
  categories.values.missing = {};
  for (const Row row : order) categories.counts.push_back(all.counts[row]);
  return categories;
}

Statistics scan_statistics(const Selection& selection, bool finite_ends) {
  const TypeId type = selection.node().schema().attributes[0].type.id;
  const Extent all = extent_of(selection.node(), finite_ends);
  const auto end = [&](Key key) { return all.low <= all.high ? value_of_key(key, type) : Value(); };
  return {end(all.low), end(all.high), all.values, all.cells - all.values, all.nans};
}

}  // namespace scidb::distribution
