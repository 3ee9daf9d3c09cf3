#include "engine/aggregate/group_states.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "array/simd.h"
#include "array/tile_ops.h"
#include "engine/aggregate/fold.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// Calls `visit(group, first, count)` for each block of a stripe's row.
template <class Visit>
void for_each_block(const Stripe& stripe, const Visit& visit) {
  for (size_t first = 0, end = stripe.block - stripe.phase, group = stripe.group; first < stripe.width; ++group) {
    const size_t count = std::min(end, stripe.width) - first;
    visit(group, first, count);
    first += count;
    end += stripe.block;
  }
}

SCIDB_SIMD void divert(std::span<const Row> groups, const uint8_t* skip, Row spare, Row* __restrict targets) {
  for (size_t row = 0; row < groups.size(); ++row) {
    const Row group = groups[row];
    targets[row] = skip[row] != 0 ? spare : group;
  }
}

// One fold's states for all groups.
class FoldColumn {
 public:
  explicit FoldColumn(const Fold& fold) : fold_(&fold) {}

  const Fold& fold() const { return *fold_; }
  Planes planes() const { return states_.planes(); }
  void resize(size_t size) {
    if (size > capacity_ || !states_) {
      capacity_ = std::max(size, 2 * capacity_);
      FoldStates grown(*fold_, capacity_);
      copy_states(*fold_, grown.planes(), planes(), size_);
      states_ = std::move(grown);
    }
    fold_->clear(planes() + size_, size - size_);
    size_ = size;
  }
  FoldColumn copy() const {
    FoldColumn other(*fold_);
    other.resize(size_);
    copy_states(*fold_, other.planes(), planes(), size_);
    return other;
  }

  void add(Values values, std::span<const Row> groups) const {
    if (!values.data && size_ <= few_groups && groups.size() >= 4 * few_groups) return count_few(values.skip, groups);
    if (!values.skip) return fold_->add_scattered(planes(), values, groups.data(), groups.size());
    // A branch on each skipped value would be mispredicted, so those go to the spare state past the last.
    const Buffer targets = Buffer::allocate(groups.size(), sizeof(Row));
    divert(groups, std::exchange(values.skip, nullptr), size_, targets.as<Row>());
    fold_->clear(planes() + size_, 1);
    fold_->add_scattered(planes(), values, targets.as<Row>(), groups.size());
  }
  void add(Values values, std::span<const Stripe> stripes) const {
    FoldStates line;
    size_t line_size = 0;
    for (const Stripe& stripe : stripes) {
      const Values first = values + stripe.first;
      if (stripe.block == 1 && stripe.width < long_row && stripe.stride == stripe.width &&
          stripe.rows >= 8 * long_row) {
        add_short_rows(planes() + stripe.group, first, stripe.width, stripe.rows);
      } else if (stripe.block == 1) {
        fold_->add_rows(planes() + stripe.group, first, stripe.width, stripe.rows, stripe.stride);
      } else if (!values.data && !values.skip) {
        count_all(stripe);
      } else if (stripe.rows == 1 || std::min(stripe.block, stripe.width) >= 16 * stripe.rows) {
        for (size_t row = 0; row < stripe.rows; ++row) add_across(first + row * stripe.stride, stripe);
      } else {
        // Narrow blocks are first added down the rows, where whole vectors apply, and only then across.
        if (stripe.width > line_size) {
          line_size = stripe.width;
          line = FoldStates(*fold_, line_size);
        }
        fold_->clear(line.planes(), stripe.width);
        fold_->add_rows(line.planes(), first, stripe.width, stripe.rows, stripe.stride);
        fold_->merge_blocks(planes() + stripe.group, line.planes(), stripe.width, stripe.block, stripe.phase);
      }
    }
  }
  void merge(const FoldColumn& other, std::span<const Row> groups, bool are_alike) const {
    if (are_alike) return fold_->merge_blocks(planes(), other.planes(), groups.size(), 1, 0);
    fold_->merge_scattered(planes(), other.planes(), groups.data(), groups.size());
  }
  void merge_frames(Frames frames) {
    FoldStates merged(*fold_, frames.size());
    fold_->combine_frames(merged.planes(), planes(), frames);
    states_ = std::move(merged);
    size_ = capacity_ = frames.size();
  }

 private:
  static constexpr size_t few_groups = 255, long_row = 32;

  void add_across(Values row, const Stripe& stripe) const {
    constexpr size_t long_block = 72;
    if (stripe.block < long_block)
      return fold_->add_blocks(planes() + stripe.group, row, stripe.width, stripe.block, stripe.phase);
    for_each_block(
        stripe, [&](size_t group, size_t cell, size_t count) { fold_->add_run(planes() + group, row + cell, count); });
  }

  // Rows that follow each other are taken several at a time as one, which fills the vectors.
  void add_short_rows(Planes states, Values values, size_t width, size_t rows) const {
    const size_t joined = long_row * width, rest = rows % long_row;
    const FoldStates line(*fold_, joined);
    fold_->clear(line.planes(), joined);
    fold_->add_rows(line.planes(), values, joined, rows / long_row, joined);
    for (size_t first = 0; first < joined; first += width) fold_->combine(states, states, line.planes() + first, width);
    fold_->add_rows(states, values + (rows - rest) * width, width, rest, width);
  }

  // Neighbouring rows often share a group, so they are counted apart. no_row comes to the last place.
  void count_few(const uint8_t* skip, std::span<const Row> groups) const {
    constexpr size_t ways = 4;
    std::array<std::array<uint32_t, ways>, few_groups + 1> counts{};
    const auto count = [&](auto amount) {
      size_t row = 0;
      for (; row + ways <= groups.size(); row += ways) {
#pragma GCC unroll 4
        for (size_t way = 0; way < ways; ++way)
          counts[static_cast<uint8_t>(groups[row + way])][way] += amount(row + way);
      }
      for (; row < groups.size(); ++row) counts[static_cast<uint8_t>(groups[row])][0] += amount(row);
    };
    skip ? count([skip](size_t row) { return skip[row] == 0; }) : count([](size_t) { return 1; });
    for (size_t group = 0; group < size_; ++group) {
      planes().data[group] += std::accumulate(counts[group].begin(), counts[group].end(), 0.0);
    }
  }

  void count_all(const Stripe& stripe) const {
    double* counts = planes().data + stripe.group;
    const auto rows = static_cast<double>(stripe.rows);
    const size_t blocks = (stripe.phase + stripe.width + stripe.block - 1) / stripe.block;
    const double in_whole_block = rows * static_cast<double>(stripe.block);
    std::for_each_n(counts, blocks, [=](double& count) { count += in_whole_block; });
    counts[0] -= rows * static_cast<double>(stripe.phase);
    counts[blocks - 1] -= rows * static_cast<double>(blocks * stripe.block - stripe.phase - stripe.width);
  }

  const Fold* fold_;
  FoldStates states_;
  size_t size_ = 0, capacity_ = 0;
};

Vector<Row> groups_of_rows(std::span<const Row> groups) { return {groups.begin(), groups.end()}; }

Vector<Row> groups_of_rows(std::span<const Stripe> stripes) {
  size_t size = 0;
  for (const Stripe& stripe : stripes) size += stripe.rows * stripe.width;
  Vector<Row> groups(size);
  for (const Stripe& stripe : stripes) {
    for (size_t row = 0; row < stripe.rows; ++row) {
      Row* line = groups.data() + stripe.first + row * stripe.stride;
      if (stripe.block == 1) {
        std::iota(line, line + stripe.width, stripe.group);
        continue;
      }
      for_each_block(stripe,
                     [&](size_t group, size_t first, size_t count) { std::fill_n(line + first, count, group); });
    }
  }
  return groups;
}

Vector<GroupRun> long_runs(std::span<const Row> /*groups*/) { return {}; }

// In the order of the rows. None unless all are long enough to be worth a call.
Vector<GroupRun> long_runs(std::span<const Stripe> stripes) {
  constexpr size_t shortest = 16;
  Vector<GroupRun> runs;
  for (const Stripe& stripe : stripes) {
    if (std::min(stripe.block, stripe.width) < shortest) return {};
    for (size_t row = 0, start = stripe.first; row < stripe.rows; ++row, start += stripe.stride) {
      for_each_block(stripe, [&](size_t group, size_t first, size_t count) {
        runs.push_back({static_cast<Row>(group), start + first, start + first + count});
      });
    }
  }
  std::ranges::sort(runs, {}, &GroupRun::first);
  return runs;
}

bool added_by_rows(Accumulator&, std::span<const Column>, std::span<const Row> /*groups*/) { return false; }

bool added_by_rows(Accumulator& accumulator, std::span<const Column> arguments, std::span<const Stripe> stripes) {
  constexpr size_t fewest_rows = 3, least_width = 8;
  const auto suits = [](const Stripe& one) {
    return one.block == 1 && one.rows >= fewest_rows && one.width >= least_width;
  };
  // A group that two stripes share would get its rows out of order.
  const auto may_share = [](const Stripe& one, const Stripe& next) { return next.group < one.group + one.width; };
  if (!accumulator.takes_rows() || !std::ranges::all_of(stripes, suits) ||
      std::ranges::adjacent_find(stripes, may_share) != stripes.end()) {
    return false;
  }
  for (const Stripe& stripe : stripes) accumulator.add_rows(arguments, stripe);
  return true;
}

template <class Grouping>
void accumulate(Accumulator& accumulator, std::span<const Column> arguments, const uint8_t* skip, Grouping grouping) {
  if (!skip && added_by_rows(accumulator, arguments, grouping)) return;
  const Vector<GroupRun> runs = accumulator.takes_runs() && !skip ? long_runs(grouping) : Vector<GroupRun>();
  for (const GroupRun run : runs) accumulator.add_run(arguments, run);
  if (!runs.empty()) return;
  Vector<Row> groups = groups_of_rows(grouping);
  for (size_t row = 0; skip && row < groups.size(); ++row) groups[row] = skip[row] ? no_row : groups[row];
  accumulator.add(arguments, groups);
}

struct AggregateState {
  std::optional<FoldColumn> fold;
  std::optional<FoldColumn> counts;  // until a value is missing, those of the cells serve
  std::unique_ptr<Accumulator> accumulator;
};

}  // namespace

AggregateList::AggregateList(std::vector<Aggregate> aggregates) : aggregates_(std::move(aggregates)) {
  for (const Aggregate& aggregate : aggregates_) {
    evaluators_.emplace_back(aggregate.arguments.begin(), aggregate.arguments.end());
  }
}

std::vector<Column> AggregateList::arguments(size_t aggregate, const Tile& tile) const {
  std::vector<Column> columns;
  columns.reserve(evaluators_[aggregate].size());
  for (const Evaluator& evaluator : evaluators_[aggregate]) columns.push_back(evaluator.evaluate(tile));
  return columns;
}

void AggregateList::mark_attributes(std::vector<bool>& attributes) const {
  for (const Aggregate& aggregate : aggregates_) {
    for (const ExpressionPtr& argument : aggregate.arguments) scidb::mark_attributes(*argument, attributes);
  }
}

Column finish_fold(const Aggregate& aggregate, Planes states, const double* counts, size_t size) {
  Column column = aggregate.fold->finish(states, counts, size);
  if (aggregate.type.id != TypeId::DateTime) return cast_column(column, aggregate.type.id);
  column.type = TypeId::DateTime;
  return column;
}

struct GroupStates::States {
  template <class Grouping>
  void add(const Tile& tile, Grouping grouping) {
    checkpoint();
    for (size_t a = 0; a < aggregates.size(); ++a) {
      auto& [fold, counts, accumulator] = aggregates[a];
      const std::vector<Column> arguments = list.arguments(a, tile);
      if (arguments.empty()) continue;
      Buffer skip = tile.absent;
      for (const Column& argument : arguments) skip = either(skip, argument.missing, tile.size);
      if (accumulator) {
        accumulate(*accumulator, arguments, skip.as<uint8_t>(), grouping);
        continue;
      }
      if (!counts && arguments[0].missing) counts = settled_cells().copy();
      if (counts) counts->add({{}, skip}, grouping);
      if (fold) fold->add({arguments[0], skip}, grouping);
    }
    count_cells(tile, grouping);
  }

  void count_cells(const Tile& tile, std::span<const Stripe> stripes) { cells.add({{}, tile.absent}, stripes); }
  void count_cells(const Tile& tile, std::span<const Row> groups) {
    const auto needs_counts = [](const Aggregate& one) {
      return !one.make_accumulator && (!one.fold || one.fold->needs_counts);
    };
    if (tile.absent || std::any_of(list.aggregates().begin(), list.aggregates().end(), needs_counts)) {
      return cells.add({{}, tile.absent}, groups);
    }
    if (seen.size() <= size) seen.resize(std::max(size + 1, 2 * seen.size()));
    uint8_t* flags = seen.data();
    for (const Row group : groups) flags[static_cast<Row>(group + 1)] = 1;
  }

  void merge(States& other, std::span<const Row> groups, bool are_alike) {
    checkpoint();
    for (size_t a = 0; a < aggregates.size(); ++a) {
      auto& [fold, counts, accumulator] = aggregates[a];
      const AggregateState& theirs = other.aggregates[a];
      if (!counts && theirs.counts) counts = settled_cells().copy();
      if (counts) counts->merge(theirs.counts ? *theirs.counts : other.settled_cells(), groups, are_alike);
      if (fold) fold->merge(*theirs.fold, groups, are_alike);
      if (accumulator) accumulator->merge(*theirs.accumulator, groups);
    }
    cells.merge(other.settled_cells(), groups, are_alike);
  }

  FoldColumn& settled_cells() {
    double* counts = cells.planes().data;
    for (size_t group = 0; group + 1 < seen.size() && group < size; ++group) counts[group] += seen[group + 1];
    seen.clear();
    return cells;
  }

  const AggregateList& list;
  FoldColumn cells{fold_of(FoldKind::Count)};
  std::vector<AggregateState> aggregates = {};
  size_t size = 0;
  // Where it only matters whether a group got a cell, scattered ones set a byte, which spares the cache. The first is
  // for no_row.
  Vector<uint8_t> seen = {};
};

GroupStates::GroupStates(const AggregateList& list, size_t groups) : states_(new States{list}) {
  for (const Aggregate& aggregate : list.aggregates()) {
    AggregateState& state = states_->aggregates.emplace_back();
    if (aggregate.fold) state.fold.emplace(*aggregate.fold);
    if (aggregate.make_accumulator) state.accumulator = aggregate.make_accumulator();
  }
  resize(groups);
}

GroupStates::GroupStates(GroupStates&&) noexcept = default;
GroupStates& GroupStates::operator=(GroupStates&&) noexcept = default;
GroupStates::~GroupStates() = default;

size_t GroupStates::size() const { return states_->size; }

void GroupStates::resize(size_t groups) {
  states_->size = groups = std::max(groups, size());
  states_->cells.resize(groups);
  for (auto& [fold, counts, accumulator] : states_->aggregates) {
    if (fold) fold->resize(groups);
    if (counts) counts->resize(groups);
    if (accumulator) accumulator->resize(groups);
  }
}

void GroupStates::add(const Tile& tile, std::span<const Row> groups) { states_->add(tile, groups); }
void GroupStates::add(const Tile& tile, std::span<const Stripe> stripes) { states_->add(tile, stripes); }

void GroupStates::merge(const GroupStates& other, std::span<const Row> groups) {
  states_->merge(*other.states_, groups, false);
}

void GroupStates::merge(const GroupStates& other) {
  Vector<Row> same(other.size());
  std::iota(same.begin(), same.end(), 0);
  states_->merge(*other.states_, same, true);
}

void GroupStates::merge_frames(Frames frames) {
  for (auto& [fold, counts, accumulator] : states_->aggregates) {
    checkpoint();
    if (fold) fold->merge_frames(frames);
    if (counts) counts->merge_frames(frames);
    if (accumulator) accumulator->merge_frames(frames);
  }
  states_->settled_cells().merge_frames(frames);
  states_->size = frames.size();
}

Buffer GroupStates::absent() const { return mark_fewer(states_->settled_cells().planes().data, 1, size()); }

std::vector<Column> GroupStates::finish() {
  std::vector<Column> columns;
  for (size_t a = 0; a < states_->aggregates.size(); ++a) {
    const auto& [fold, own_counts, accumulator] = states_->aggregates[a];
    const FoldColumn& counts = own_counts ? *own_counts : states_->settled_cells();
    if (accumulator) {
      columns.push_back(accumulator->finish());
    } else if (fold) {
      columns.push_back(finish_fold(states_->list.aggregates()[a], fold->planes(), counts.planes().data, size()));
    } else {
      columns.push_back(counts.fold().finish(counts.planes(), nullptr, size()));
    }
  }
  return columns;
}

}  // namespace scidb
