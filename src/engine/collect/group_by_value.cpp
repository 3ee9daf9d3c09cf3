#include <algorithm>
#include <bit>
#include <numeric>

#include "array/simd.h"
#include "engine/aggregate/group_states.h"
#include "engine/collect/by_value.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/key_table.h"
#include "engine/nodes/nodes.h"

namespace scidb {
namespace {

constexpr size_t most_lanes = 8;
// On the high side, for one key or one aggregate of one group.
constexpr size_t state_bytes = 32;

struct Grouping {
  Grouping(const NodePtr& input, const Expressions& keys, std::vector<Aggregate> aggregates) : key_count(keys.size()) {
    node = with_arguments_as_attributes(input, keys, aggregates);
    for (const Aggregate& aggregate : aggregates) keeps_values = keeps_values || aggregate.make_accumulator;
    list = AggregateList(std::move(aggregates));
  }

  Regions open() const { return node->open(Request::everything(node->schema())); }
  // An accumulator may hold every value that it is given, as a median's does.
  bool values_fit(const Regions& regions) const {
    const auto bytes = static_cast<double>(node->schema().attributes.size() * state_bytes);
    return !keeps_values || total_cells(regions) * bytes < static_cast<double>(memory_limit());
  }

  size_t key_count;
  NodePtr node;
  AggregateList list;
  bool keeps_values = false;
};

class Groups {
 public:
  explicit Groups(const Grouping& grouping) : key_count_(grouping.key_count), states_(grouping.list) {}

  size_t size() const { return table_.size(); }

  // `keys` are the columns that are compared, in place of the batch's first ones.
  void add(const Batch& batch, const Batch& keys) {
    Tile rows;
    rows.size = row_count(batch);
    rows.columns = batch;
    states_.add(rows, number({batch.begin(), batch.begin() + static_cast<ptrdiff_t>(key_count_)}, keys));
  }

  void merge(const Groups& later) {
    if (later.size() == 0) return;
    const Batch keys = concatenate(later.shown_);
    states_.merge(later.states_, number(keys, keys));
  }

  Batch finish() {
    if (size() == 0) return {};
    Batch result = concatenate(shown_);
    for (Column& column : states_.finish()) result.push_back(std::move(column));
    return result;
  }

 private:
  Vector<Row> number(const Batch& shown, const Batch& keys) {
    Vector<Row> firsts;
    Vector<Row> groups = table_.insert(keys, &firsts);
    if (!firsts.empty()) shown_.push_back(take_detached(shown, firsts));
    states_.resize(table_.size());
    return groups;
  }

  size_t key_count_;
  KeyTable table_;
  std::vector<Batch> shown_;
  GroupStates states_;
};

// Aggregates as the cells stream by. Gives up, and returns false, when the groups are too many for the caches.
bool group_few(const Grouping& grouping, RowSet& result) {
  struct TooManyGroups {};
  const std::vector<Attribute>& columns = grouping.node->schema().attributes;
  const auto is_sql = [](const Attribute& key) { return key.type.id == TypeId::Sql; };
  if (std::any_of(columns.begin(), columns.begin() + static_cast<ptrdiff_t>(grouping.key_count), is_sql)) return false;
  const Regions regions = grouping.open();
  if (!grouping.values_fit(regions)) return false;

  const size_t group_bytes = state_bytes * (2 * grouping.key_count + grouping.list.aggregates().size());
  const size_t most_groups = std::min<size_t>(memory_limit() / 8 / most_lanes / group_bytes, 1 << 16);
  std::deque<Groups> lanes;
  while (lanes.size() < most_lanes) lanes.emplace_back(grouping);
  try {
    for_each_tile_in_lanes(*grouping.node, regions, lanes.size(), [&](size_t lane, const Tile& tile) {
      Batch keys(tile.columns.begin(), tile.columns.begin() + static_cast<ptrdiff_t>(grouping.key_count));
      keys[0].missing = either(keys[0].missing, tile.absent, tile.size);
      lanes[lane].add(tile.columns, keys);
      if (lanes[lane].size() > most_groups) throw TooManyGroups();
    });
  } catch (const TooManyGroups&) {
    return false;
  }
  for (size_t lane = 1; lane < lanes.size(); ++lane) lanes[0].merge(lanes[lane]);
  result.add(lanes[0].finish(), 0);
  return true;
}

void group_many(const Grouping& grouping, RowSet& result) {
  const Schema& schema = grouping.node->schema();
  const auto rows = collect_rows(*grouping.node, attributes_of(schema, Request::everything(schema).attributes),
                                 TileReader::Order::Any);
  std::vector<size_t> keys(grouping.key_count);
  std::iota(keys.begin(), keys.end(), 0);
  for (size_t& key : keys) make_comparable(schema.attributes[key].type, {{{rows.get(), &key}}});
  const size_t count = bucket_count(rows->size(), rows->bytes());
  const Buckets buckets = hash_buckets(*rows, keys, count);
  parallel_for(count, [&](size_t bucket) {
    Groups groups(grouping);
    buckets.for_each_batch(bucket, [&](const Batch& batch) { groups.add(batch, pick_columns(batch, keys)); });
    result.add(groups.finish(), bucket);
  });
}

std::shared_ptr<RowSet> group_rows(const Grouping& grouping) {
  auto result = std::make_shared<RowSet>();
  if (!group_few(grouping, *result)) group_many(grouping, *result);
  result->close();
  return result;
}

// Appends one dimension to the offsets. Returns whether every position lay in the range.
SCIDB_SIMD bool add_dimension(const Coordinate* positions, size_t size, Range range, Row* offsets) {
  const int64_t last = range.high - range.low;
  const auto length = static_cast<Row>(last + 1);
  int64_t outside = 0;
  for (size_t row = 0; row < size; ++row) {
    const int64_t offset = positions[row] - range.low;
    outside |= offset | (last - offset);
    offsets[row] = offsets[row] * length + static_cast<Row>(offset);
  }
  return outside >= 0;
}

void add_to_grid(const Tile& tile, const Schema& schema, GroupStates& states) {
  Tile rows;
  rows.columns = tile.columns;
  rows.columns[0].missing = either(rows.columns[0].missing, tile.absent, tile.size);
  rows.columns = without_missing(std::move(rows.columns), schema.rank());
  rows.size = row_count(rows.columns);
  if (rows.size == 0) return;
  Vector<Row> offsets(rows.size);
  for (size_t place = 0; place < schema.rank(); ++place) {
    const Dimension& dimension = schema.dimensions[place];
    if (!add_dimension(rows.columns[place].data<Coordinate>(), rows.size, dimension.usable_range(), offsets.data())) {
      checked_extent(rows.columns[place], dimension);
    }
  }
  states.add(rows, offsets);
}

// Keeps a state for every position of the result. Returns null if there are too many.
NodePtr group_on_grid(const Grouping& grouping, const Schema& schema) {
  const Box box = schema.box();
  const double positions = volume(box);
  const double lanes_that_fit = static_cast<double>(memory_limit()) / 4 /
                                (positions * static_cast<double>(state_bytes * grouping.list.aggregates().size()));
  // Past this, a merge would keep a cancel waiting.
  constexpr double most_positions = 1 << 22;
  if (positions == 0 || positions > most_positions || lanes_that_fit < 1) return nullptr;
  const Regions regions = grouping.open();
  const double cells = total_cells(regions);
  if (positions > 4 * cells + piece_rows || !grouping.values_fit(regions)) return nullptr;

  const double useful_lanes = std::clamp(std::min(cells / positions / 3, lanes_that_fit), 1.0, double{most_lanes});
  const auto groups = static_cast<size_t>(positions);
  std::vector<std::optional<GroupStates>> lanes(std::bit_floor(static_cast<size_t>(useful_lanes)));
  parallel_for(lanes.size(), [&](size_t lane) { lanes[lane].emplace(grouping.list, groups); });
  for_each_tile_in_lanes(*grouping.node, regions, lanes.size(),
                         [&](size_t lane, const Tile& tile) { add_to_grid(tile, schema, lanes[lane].value()); });
  GroupStates& states = lanes[0].value();
  Vector<Row> same(groups);
  std::iota(same.begin(), same.end(), 0);
  for (size_t lane = 1; lane < lanes.size(); ++lane) {
    checkpoint();
    states.merge(lanes[lane].value(), same);
  }
  Tile whole = Tile::dense(box);
  whole.absent = states.absent();
  whole.columns = states.finish();
  std::vector<Tile> tiles;
  for_each_piece(whole, static_cast<size_t>(chunk_cells), [&](const Tile& tile) { tiles.push_back(tile); });
  return make_tiles(schema, std::move(tiles));
}

}  // namespace

std::shared_ptr<RowSet> group_by_value(const NodePtr& input, const Expressions& keys,
                                       std::vector<Aggregate> aggregates) {
  return group_rows(Grouping(input, keys, std::move(aggregates)));
}

NodePtr group_at_positions(const NodePtr& input, const Expressions& positions, std::vector<Aggregate> aggregates,
                           const Schema& schema) {
  const Grouping grouping(input, positions, std::move(aggregates));
  if (NodePtr result = group_on_grid(grouping, schema)) return result;
  const std::shared_ptr<RowSet> groups = group_rows(grouping);
  CellCollector cells(schema, CellCollector::Collisions::Error);
  parallel_for(groups->batch_count(), [&](size_t batch) {
    cells.add_rows(groups->batch(batch), batch);
    groups->drop(batch);
  });
  return cells.finish();
}

}  // namespace scidb
