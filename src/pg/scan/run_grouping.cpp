#include "pg/scan/run_grouping.h"

#include <algorithm>
#include <deque>

#include "engine/aggregate/group_states.h"
#include "engine/collect/key_table.h"

namespace scidb::pg {
namespace {

// As many partial results are held at once, whatever the count of threads.
constexpr size_t lanes = 8;
// On the high side, for one key or one aggregate of one group.
constexpr double state_bytes = 32;

// How many of the first dimensions decide the value. One more than there are, if an attribute does.
size_t leading_dimensions(const Expression& key, size_t rank) {
  if (key.kind == Expression::Kind::Attribute) return rank + 1;
  size_t count = key.kind == Expression::Kind::Coordinate ? key.place + 1 : 0;
  for (const ExpressionPtr& argument : key.arguments) count = std::max(count, leading_dimensions(*argument, rank));
  return count;
}

// The box with one position on each of these dimensions.
Box collapsed(Box box, size_t first, size_t end) {
  for (size_t axis = first; axis < end; ++axis) box[axis].high = box[axis].low;
  return box;
}

// Numbers the distinct keys of runs. In a sparse tile each cell is a run.
class RunKeys {
 public:
  RunKeys(const std::vector<Evaluator>& keys, size_t leading) : keys_(keys), leading_(leading) {}

  size_t size() const { return table_.size(); }
  // There must be at least one.
  Batch found() const { return concatenate(found_); }

  // A run without cells gets no_row, and its keys raise no error.
  Vector<Row> number_runs(const Tile& tile) {
    const Tile runs = tile.is_sparse() ? tile : runs_of(tile);
    Batch keys;
    keys.reserve(keys_.size());
    for (const Evaluator& key : keys_) keys.push_back(key.evaluate(runs));
    keys.front().missing = runs.absent;
    return number(keys);
  }

  Vector<Row> number(const Batch& keys) {
    Vector<Row> firsts;
    Vector<Row> numbers = table_.insert(keys, &firsts);
    if (!firsts.empty()) found_.push_back(take_detached(keys, firsts));
    return numbers;
  }

 private:
  Tile runs_of(const Tile& tile) const {
    Tile runs = Tile::dense(collapsed(tile.box, leading_, tile.box.size()));
    if (!tile.absent) return runs;
    const size_t length = tile.size / runs.size;
    runs.absent = Buffer::allocate(runs.size);
    for (size_t run = 0; run < runs.size; ++run) {
      runs.absent_bytes()[run] = count_zeros(tile.absent_bytes() + run * length, length) == 0;
    }
    return runs;
  }

  const std::vector<Evaluator>& keys_;
  size_t leading_;
  KeyTable table_;
  std::vector<Batch> found_;
};

// A group for each key, into which each of its runs is folded whole.
class WholeRuns {
 public:
  WholeRuns(RunKeys keys, const AggregateList& aggregates) : keys_(std::move(keys)), states_(aggregates) {}

  void add(const Tile& tile) {
    const Vector<Row> groups = keys_.number_runs(tile);
    if (keys_.size() == 0) return;
    states_.resize(keys_.size());
    if (tile.is_sparse()) return states_.add(tile, groups);
    const size_t length = tile.size / groups.size();
    std::vector<Stripe> stripes(groups.size());
    for (size_t run = 0; run < groups.size(); ++run) {
      // An empty run adds nothing to whichever group it is given to.
      stripes[run] = {run * length, 1, 0, length, groups[run] == no_row ? 0 : groups[run], length, 0};
    }
    states_.add(tile, stripes);
  }

  void merge(const WholeRuns& later) {
    if (later.keys_.size() == 0) return;
    const Vector<Row> groups = keys_.number(later.keys_.found());
    states_.resize(keys_.size());
    states_.merge(later.states_, groups);
  }

  Batch finish() {
    if (keys_.size() == 0) return {};
    Batch rows = keys_.found();
    for (Column& column : states_.finish()) rows.push_back(std::move(column));
    return rows;
  }

 private:
  RunKeys keys_;
  GroupStates states_;
};

// A group for each key and each position in one patch of the other dimensions.
class RunsByPosition {
 public:
  RunsByPosition(RunKeys keys, size_t leading, const Box& patch, const AggregateList& aggregates)
      : keys_(std::move(keys)), leading_(leading), patch_(Tile::dense(patch)), states_(aggregates) {}

  void add(const Tile& tile) {
    const Vector<Row> numbers = keys_.number_runs(tile);
    states_.resize(keys_.size() * patch_.size);
    const Vector<Row> offsets =
        offsets_in_patch(tile.is_sparse() ? tile : Tile::dense(collapsed(tile.box, 0, leading_)));
    const size_t length = tile.size / numbers.size();
    Vector<Row> groups(tile.size, no_row);
    for (size_t run = 0; run < numbers.size(); ++run) {
      if (numbers[run] == no_row) continue;
      const Row* places = offsets.data() + (tile.is_sparse() ? run : 0);
      const auto first = static_cast<Row>(numbers[run] * patch_.size);
      std::transform(places, places + length, &groups[run * length], [first](Row place) { return first + place; });
    }
    states_.add(tile, groups);
  }

  // `position_keys` has an evaluator for each key that is one of the other dimensions.
  Batch finish(const std::vector<std::optional<Evaluator>>& position_keys) {
    if (keys_.size() == 0) return {};
    const Buffer absent = states_.absent();
    Vector<Row> groups, numbers, places;
    for (size_t group = 0; group < states_.size(); ++group) {
      if (absent && absent.as<uint8_t>()[group]) continue;
      groups.push_back(group);
      numbers.push_back(group / patch_.size);
      places.push_back(group % patch_.size);
    }
    const Batch found = keys_.found();
    auto run_key = found.begin();
    Batch rows;
    for (const std::optional<Evaluator>& key : position_keys) {
      rows.push_back(key ? take(key->evaluate(patch_), places) : take(*run_key++, numbers));
    }
    for (const Column& column : states_.finish()) rows.push_back(take(column, groups));
    return rows;
  }

 private:
  Vector<Row> offsets_in_patch(const Tile& cells) const {
    std::vector<Column> points(cells.box.size());
    for (size_t axis = 0; axis < points.size(); ++axis) {
      points[axis] = axis < leading_ ? Column::repeat(Value::integer(patch_.box[axis].low), cells.size)
                                     : cells.coordinate_column(axis);
    }
    return locate(patch_, points);
  }

  RunKeys keys_;
  size_t leading_;
  Tile patch_;
  GroupStates states_;
};

class RunGrouping {
 public:
  RunGrouping(Node& cells, std::vector<Aggregate> aggregates) : cells_(cells), aggregates_(std::move(aggregates)) {}

  // Returns whether the keys are of our kind.
  bool sort_out(const Expressions& keys, const std::vector<std::optional<size_t>>& dimensions) {
    const size_t rank = cells_.schema().rank();
    size_t all = 0;
    for (size_t key = 0; key < keys.size(); ++key) {
      const size_t count = leading_dimensions(*keys[key], rank);
      all = std::max(all, count);
      if (!dimensions[key]) leading_ = std::max(leading_, count);
    }
    by_position_ = all == rank;
    if (!by_position_) leading_ = all;
    size_t kept = 0;
    for (size_t key = 0; key < keys.size(); ++key) {
      const bool is_position = by_position_ && dimensions[key] >= leading_;
      position_keys_.push_back(is_position ? std::optional(Evaluator(keys[key])) : std::nullopt);
      if (!is_position) run_keys_.emplace_back(keys[key]);
      kept += is_position;
    }
    return leading_ < rank && !run_keys_.empty() && (!by_position_ || leading_ + kept == rank);
  }

  std::shared_ptr<RowSet> run() {
    constexpr double smallest_patch = 64, sparsest = 64;
    const Box whole = cells_.schema().box();
    const auto columns = static_cast<double>(run_keys_.size() + aggregates_.aggregates().size());
    const double most_runs = std::max(1.0, volume(collapsed(whole, leading_, whole.size())));
    const double room = static_cast<double>(memory_limit()) / 2 / lanes / (most_runs * columns * state_bytes);
    if (room < (by_position_ ? smallest_patch : 1)) return nullptr;
    if (by_position_ && volume(whole) > sparsest * cells_.estimated_cells() + chunk_cells) return nullptr;

    Request request{whole, std::vector<bool>(cells_.schema().attributes.size())};
    aggregates_.mark_attributes(request.attributes);
    const Regions regions = cells_.open(std::move(request));
    auto rows = std::make_shared<RowSet>();
    by_position_ ? group_by_position(regions, std::min<double>(room, piece_rows), *rows) : group_whole(regions, *rows);
    rows->close();
    return rows;
  }

 private:
  void group_whole(const Regions& regions, RowSet& rows) const {
    std::deque<WholeRuns> partial;
    while (partial.size() < lanes) partial.emplace_back(RunKeys(run_keys_, leading_), aggregates_);
    for_each_tile_in_lanes(cells_, regions, lanes, [&](size_t lane, const Tile& tile) { partial[lane].add(tile); });
    for (size_t lane = 1; lane < lanes; ++lane) partial.front().merge(partial[lane]);
    rows.add(partial.front().finish(), 0);
  }

  void group_by_position(const Regions& regions, double patch_cells, RowSet& rows) const {
    Regions shadows;
    for (const Region& region : regions) {
      Box shadow = region.box;
      std::fill_n(shadow.begin(), leading_, Range{0, 0});
      shadows.push_back({shadow, volume(shadow)});
    }
    const auto by_corner = [](const Region& a, const Region& b) { return low_corner(a.box) < low_corner(b.box); };
    std::sort(shadows.begin(), shadows.end(), by_corner);
    shadows.erase(std::unique(shadows.begin(), shadows.end(), [](auto& a, auto& b) { return a.box == b.box; }),
                  shadows.end());

    const Regions patches = partition(std::move(shadows), patch_cells);
    const RegionIndex index(regions);
    parallel_for(patches.size(), [&](size_t patch) {
      RunsByPosition groups(RunKeys(run_keys_, leading_), leading_, patches[patch].box, aggregates_);
      Box column = patches[patch].box;
      std::fill_n(column.begin(), leading_, Range{});
      index.for_each_part(column, [&](size_t /*region*/, const Box& part) {
        cells_.produce(part, [&](const Tile& tile) { groups.add(tile); });
      });
      rows.add(groups.finish(position_keys_), patch);
    });
  }

  Node& cells_;
  AggregateList aggregates_;
  size_t leading_ = 0;
  bool by_position_ = false;
  std::vector<Evaluator> run_keys_;
  std::vector<std::optional<Evaluator>> position_keys_;
};

}  // namespace

std::shared_ptr<RowSet> group_runs(Node& cells, const Expressions& keys,
                                   const std::vector<std::optional<size_t>>& dimensions,
                                   std::vector<Aggregate> aggregates) {
  RunGrouping grouping(cells, std::move(aggregates));
  return grouping.sort_out(keys, dimensions) ? grouping.run() : nullptr;
}

}  // namespace scidb::pg
