#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "array/simd.h"
#include "engine/aggregate/fold.h"
#include "engine/aggregate/group_states.h"
#include "engine/collect/by_value.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/key_grid.h"
#include "engine/collect/key_table.h"
#include "engine/nodes/nodes.h"

namespace scidb {
namespace {

constexpr size_t most_lanes = 8;
// On the high side, for one key or one aggregate of one group.
constexpr size_t state_bytes = 32;

struct Grouping {
  Grouping(const NodePtr& input, const Expressions& keys, std::vector<Aggregate> aggregates,
           const GroupingWays& given = {})
      : key_count(keys.size()), ways(given) {
    for (const ExpressionPtr& key : keys) ways.on_grid &= KeyGrid::takes(key->type.id);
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

  // What one of that many lanes can afford.
  size_t most_hashed(size_t lanes) const {
    return memory_limit() / 8 / lanes / (state_bytes * (2 * key_count + list.aggregates().size()));
  }
  size_t most_places(size_t lanes, double cells) const {
    size_t bytes = sizeof(double);
    for (const Aggregate& aggregate : list.aggregates()) {
      bytes += aggregate.make_accumulator ? 4 * state_bytes
                                          : sizeof(double) * (aggregate.fold ? aggregate.fold->planes + 1 : 1);
    }
    // Past this, a merge would keep a cancel waiting.
    constexpr size_t largest_grid = size_t{1} << 22;
    const auto worthwhile = static_cast<size_t>(std::min<double>(2 * cells / lanes + piece_rows, largest_grid));
    return ways.on_grid ? std::min(memory_limit() / 2 / (lanes + 1) / bytes, worthwhile) : 0;
  }

  size_t key_count;
  GroupingWays ways;
  NodePtr node;
  AggregateList list;
  bool keeps_values = false;
};

SCIDB_SIMD size_t count_changes(std::span<const Row> groups) {
  Row changes = 0;
  for (size_t row = 1; row < groups.size(); ++row) changes += groups[row] != groups[row - 1];
  return changes;
}

// Rows that are sorted on their keys come in long runs, which are folded whole.
void add_to_groups(GroupStates& states, const Tile& rows, std::span<const Row> groups) {
  constexpr size_t shortest_run = 48;
  if ((count_changes(groups) + 1) * shortest_run > groups.size()) return states.add(rows, groups);
  std::vector<Stripe> runs;
  for (auto first = groups.begin(); first != groups.end();) {
    const auto end = std::find_if(first, groups.end(), [group = *first](Row other) { return other != group; });
    const auto length = static_cast<size_t>(end - first);
    runs.push_back({static_cast<size_t>(first - groups.begin()), 1, 0, length, *first, length, 0});
    first = end;
  }
  states.add(rows, runs);
}

// The groups lie on a grid of their keys while that has at most `most_places`, and from then on in a hash table.
class Groups {
 public:
  explicit Groups(const Grouping& grouping, size_t most_places = 0)
      : grouping_(grouping), most_places_(most_places), states_(grouping.list) {
    if (most_places > 0) grid_.emplace();
  }

  size_t hashed() const { return table_.size(); }
  // The size of the grid that was given up, if one was.
  double places_refused() const { return places_refused_; }

  void add(Tile tile) {
    Batch keys = keys_of(tile.columns);
    for (const Column& key : keys) tile.absent = either(tile.absent, key.missing, tile.size);
    if (grid_ && tile.cell_count() == 0) return;
    if (const std::optional<Column> places = place(keys, tile.absent_bytes())) {
      return add_to_groups(states_, tile, {places->data<Row>(), places->size});
    }
    keys[0].missing = tile.absent;
    add(tile.columns, keys);
  }

  // `keys` are the columns that are compared, in place of the batch's first ones.
  void add(const Batch& batch, const Batch& keys) {
    Tile rows;
    rows.size = row_count(batch);
    rows.columns = batch;
    states_.add(rows, number(keys_of(batch), keys));
  }

  void merge(const Groups& later) {
    const auto [keys, groups] = later.contents();
    if (groups.empty()) return;
    const std::optional<Column> places = place(keys, nullptr);
    const Vector<Row> numbers = places ? Vector<Row>() : number(keys, keys);
    take_over(later.states_, groups, places ? places->data<Row>() : numbers.data());
  }

  Batch finish() {
    auto [result, groups] = contents();
    if (groups.empty()) return {};
    for (Column& column : states_.finish()) result.push_back(grid_ ? take(column, groups) : std::move(column));
    return std::move(result);
  }

 private:
  Batch keys_of(const Batch& batch) const {
    return {batch.begin(), batch.begin() + static_cast<ptrdiff_t>(grouping_.key_count)};
  }

  // The keys that were met, and their places among the states.
  std::pair<Batch, Vector<Row>> contents() const {
    if (states_.size() == 0) return {};
    Vector<Row> groups = present_rows({{}, states_.size(), grid_ ? states_.absent() : Buffer(), {}, {}});
    return {grid_ ? grid_->keys_at(groups) : concatenate(shown_), std::move(groups)};
  }

  // Merges the state groups[i] of the others into our targets[i].
  void take_over(const GroupStates& others, std::span<const Row> groups, const Row* targets) {
    Vector<Row> all(others.size(), no_row);
    for (const Row group : groups) all[group] = *targets++;
    states_.merge(others, all);
  }

  // Nothing if the groups are not, or no longer, on a grid.
  std::optional<Column> place(const Batch& keys, const uint8_t* absent) {
    if (!grid_) return std::nullopt;
    if (std::optional<Column> places = grid_->places_of(keys, absent)) return places;
    const KeyGrid wider = grid_->widened(keys, absent);
    const auto [old_keys, old_groups] = contents();
    const GroupStates old_states = std::exchange(states_, GroupStates(grouping_.list));
    if (wider.size() > static_cast<double>(most_places_)) {
      places_refused_ = wider.size();
      grid_.reset();
      if (!old_groups.empty()) take_over(old_states, old_groups, number(old_keys, old_keys).data());
      return std::nullopt;
    }
    grid_ = wider;
    states_.resize(static_cast<size_t>(wider.size()));
    if (!old_groups.empty()) take_over(old_states, old_groups, wider.places_of(old_keys, nullptr).value().data<Row>());
    return wider.places_of(keys, absent);
  }

  Vector<Row> number(const Batch& shown, const Batch& keys) {
    Vector<Row> firsts;
    Vector<Row> groups = table_.insert(keys, &firsts);
    if (!firsts.empty()) shown_.push_back(take_detached(shown, firsts));
    states_.resize(table_.size());
    return groups;
  }

  const Grouping& grouping_;
  size_t most_places_;
  double places_refused_ = 0;
  std::optional<KeyGrid> grid_;
  KeyTable table_;
  std::vector<Batch> shown_;
  GroupStates states_;
};

struct TooManyGroups {
  double places;  // that a grid would need at least
};

void add_within(size_t most_hashed, Groups& groups, const Tile& tile) {
  groups.add(tile);
  if (groups.hashed() > most_hashed) throw TooManyGroups{groups.places_refused()};
}

Batch group_in_lanes(const Grouping& grouping, const Regions& regions, size_t count, size_t most_places) {
  // More than the caches hold are better divided first.
  const size_t most_hashed = std::min<size_t>(grouping.most_hashed(count), 1 << 16);
  std::deque<Groups> lanes;
  while (lanes.size() < count) lanes.emplace_back(grouping, most_places);
  for_each_tile_in_lanes(*grouping.node, regions, count,
                         [&](size_t lane, const Tile& tile) { add_within(most_hashed, lanes[lane], tile); });
  for (size_t step = 1; step < count; step *= 2) {
    parallel_for(count / step / 2, [&](size_t pair) { lanes[2 * step * pair].merge(lanes[2 * step * pair + step]); });
  }
  return lanes.front().finish();
}

// Null if one part has too many groups, or so many of the cells that the threads would wait for it.
std::shared_ptr<RowSet> group_parts(const Grouping& grouping, const Regions& regions) {
  std::map<int64_t, Regions> by_part;
  for (const Region& region : regions) {
    const int64_t part = grouping.ways.part_of(region.box[0].low);
    if (part != grouping.ways.part_of(region.box[0].high)) return nullptr;
    by_part[part].push_back(region);
  }
  const double most_cells = std::max(total_cells(regions) / 4, 32 * chunk_cells);
  std::vector<const Regions*> parts;
  for (const auto& [number, part] : by_part) {
    if (total_cells(part) > most_cells) return nullptr;
    parts.push_back(&part);
  }
  auto result = std::make_shared<RowSet>();
  try {
    parallel_for(parts.size(), [&](size_t part) {
      Groups groups(grouping, grouping.most_places(most_lanes, most_lanes * total_cells(*parts[part])));
      for_each_tile_in_lanes(*grouping.node, *parts[part], 1, [&](size_t /*lane*/, const Tile& tile) {
        add_within(grouping.most_hashed(most_lanes / 4), groups, tile);
      });
      result->add(groups.finish(), part);
    });
  } catch (const TooManyGroups&) {
    return nullptr;
  }
  return result;
}

// Aggregates as the cells stream by. Gives up, and returns null, when the groups are too many.
std::shared_ptr<RowSet> group_few(const Grouping& grouping) {
  const std::vector<Attribute>& columns = grouping.node->schema().attributes;
  const auto is_sql = [](const Attribute& key) { return key.type.id == TypeId::Sql; };
  if (std::any_of(columns.begin(), columns.begin() + static_cast<ptrdiff_t>(grouping.key_count), is_sql))
    return nullptr;
  const Regions regions = grouping.open();
  if (!grouping.values_fit(regions)) return nullptr;
  if (auto result = grouping.ways.part_of ? group_parts(grouping, regions) : nullptr) return result;

  // Each lane has a grid of its own, so a large one gets fewer lanes.
  constexpr size_t small_grid = size_t{1} << 18;
  double places_needed = 0;
  for (size_t lanes = most_lanes; lanes > 1; lanes /= 2) {
    size_t most_places = grouping.most_places(lanes, total_cells(regions));
    if (lanes == most_lanes) most_places = std::min(most_places, small_grid);
    if (lanes < most_lanes && (!grouping.ways.on_grid || places_needed > static_cast<double>(most_places))) continue;
    try {
      auto result = std::make_shared<RowSet>();
      result->add(group_in_lanes(grouping, regions, lanes, most_places), 0);
      return result;
    } catch (const TooManyGroups& failure) {
      places_needed = failure.places;
    }
  }
  return nullptr;
}

std::shared_ptr<RowSet> group_many(const Grouping& grouping) {
  const Schema& schema = grouping.node->schema();
  const auto rows = collect_rows(*grouping.node, every_attribute(schema),
                                 grouping.ways.in_order ? TileReader::Order::RowMajor : TileReader::Order::Any);
  std::vector<size_t> keys(grouping.key_count);
  std::iota(keys.begin(), keys.end(), 0);
  for (size_t& key : keys) make_comparable(schema.attributes[key].type, {{{rows.get(), &key}}});
  const size_t count = bucket_count(rows->size(), rows->bytes());
  const Buckets buckets = hash_buckets(*rows, keys, count);
  auto result = std::make_shared<RowSet>();
  parallel_for(count, [&](size_t bucket) {
    Groups groups(grouping);
    buckets.for_each_batch(bucket, [&](const Batch& batch) { groups.add(batch, pick_columns(batch, keys)); });
    result->add(groups.finish(), bucket);
  });
  return result;
}

std::shared_ptr<RowSet> group_rows(const Grouping& grouping) {
  std::shared_ptr<RowSet> result = grouping.ways.in_order ? nullptr : group_few(grouping);
  if (!result) result = group_many(grouping);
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
  for (size_t lane = 1; lane < lanes.size(); ++lane) states.merge(lanes[lane].value());
  Tile whole = Tile::dense(box);
  whole.absent = states.absent();
  whole.columns = states.finish();
  std::vector<Tile> tiles;
  for_each_piece(whole, static_cast<size_t>(chunk_cells), [&](const Tile& tile) { tiles.push_back(tile); });
  return make_tiles(schema, std::move(tiles));
}

}  // namespace

std::shared_ptr<RowSet> group_by_value(const NodePtr& input, const Expressions& keys, std::vector<Aggregate> aggregates,
                                       const GroupingWays& ways) {
  return group_rows(Grouping(input, keys, std::move(aggregates), ways));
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
