#include <algorithm>
#include <numeric>

#include "engine/aggregate/group_states.h"
#include "engine/collect/tile_store.h"
#include "engine/running/running.h"
#include "pg/scan/frame_aggregates.h"
#include "pg/scan/on_server.h"

namespace scidb::pg {
namespace {

using Part = SortedRuns::Part;

// The last row of each run that ends in the part.
Vector<Row> run_ends(const Part& part, size_t key_count) {
  Vector<Row> ends;
  part.for_each_run(key_count, [&](const SortedRuns::Run& run) {
    if (run.start + run.length == part.start + static_cast<int64_t>(run.end)) ends.push_back(run.end - 1);
  });
  return ends;
}

int64_t longest_partition(const Partitions& partitions) {
  int64_t longest = 0;
  partitions.for_each_part_in_order([&](const Part& part) {
    part.for_each_run(partitions.partition_keys,
                      [&](const SortedRuns::Run& run) { longest = std::max(longest, run.length); });
  });
  return longest;
}

// The rows along a line, with so many empty cells after each partition.
NodePtr spaced_out(const Partitions& partitions, Schema schema, const Expressions& read, int64_t gap) {
  schema.dimensions = {{"place"}};
  const std::vector<bool> wanted = request_for(schema, read).attributes;
  auto tiles = std::make_shared<TileStore>();
  parallel_for(partitions.runs.part_count(), [&](size_t number) {
    const Part part = partitions.runs.part(number);
    const Column places = part.run_numbers(partitions.partition_keys);
    int64_t row = part.start;
    for (int64_t& place : std::span(places.data<int64_t>(), places.size)) place = row++ + place * gap;
    Batch columns(wanted.size());
    for (size_t place = 0; place < wanted.size(); ++place) {
      if (wanted[place]) columns[place] = part.rows[place];
    }
    Tile tile = Tile::sparse({places}, std::move(columns));
    if (volume(tile.box) == static_cast<double>(tile.size)) {
      tile.coordinates.clear();
    } else if (suits_dense(tile.box, static_cast<double>(tile.size))) {
      tile = assemble_dense({&tile, 1}, tile.box);
    }
    tiles->add(std::move(tile));
  });
  return make_stored_tiles(std::move(schema), std::move(tiles));
}

}  // namespace

FrameAggregate::FrameAggregate(Term call, Operands& operands)
    : aggregate_(call[0]),
      start_(call, Term::FrameStart),
      end_(call, Term::FrameEnd),
      bound_(bind_sql_aggregate(aggregate_, operands)) {
  if (!is_running() || are_folds(bound_.parts)) return;
  // Any other state of ours would have to be copied for each result.
  for (int place = 0; place < aggregate_.size(); ++place)
    server_arguments_.push_back(operands.value(aggregate_[place]));
}

LongColumn FrameAggregate::results(const Partitions& partitions, const Schema& schema) const {
  const auto results = std::make_shared<RowSet>();
  if (is_running()) {
    add_running(partitions, *results);
  } else if (start_.edge == FrameEdge::Partition) {
    add_totals(partitions, *results);
  } else {
    add_moving(partitions, schema, *results);
  }
  return LongColumn(results);
}

void FrameAggregate::add_totals(const Partitions& partitions, RowSet& results) const {
  const AggregateList list(bound_.parts);
  GroupStates states(list);  // the first group may have rows of earlier parts
  partitions.for_each_part_in_order([&](const Part& part) {
    const Column numbers = part.run_numbers(partitions.partition_keys);
    const auto add = [&](size_t first, size_t end) {
      if (first == end) return;
      const std::span<const int64_t> runs(numbers.data<int64_t>() + first, end - first);
      Vector<Row> groups(runs.size());
      std::ranges::transform(runs, groups.begin(), [least = runs.front()](int64_t run) { return run - least; });
      states.resize(groups.back() + 1);
      states.add({{}, groups.size(), {}, {}, slice(part.rows, first, groups.size())}, groups);
    };
    const Vector<Row> ends = run_ends(part, partitions.partition_keys);
    const size_t finished = ends.empty() ? 0 : ends.back() + 1;
    add(0, finished);
    if (finished > 0) results.add({bound_.finish(std::exchange(states, GroupStates(list)).finish())}, 0);
    add(finished, part.size());
  });
}

void FrameAggregate::add_running(const Partitions& partitions, RowSet& results) const {
  const bool is_by_rows = end_.edge == FrameEdge::Row;
  if (!runs_on_server()) {
    const RunScanner scan = scan_runs(bound_.parts, partitions.partition_keys);
    return partitions.for_each_part_in_order([&](const Part& part) {
      Batch parts = scan(part, cells_of(part));
      if (!is_by_rows) parts = take(parts, run_ends(part, partitions.peer_keys));
      if (row_count(parts) > 0) results.add({bound_.finish(parts)}, 0);
    });
  }
  const ServerScanner scan = running_on_server(aggregate_);
  partitions.for_each_part_in_order([&](const Part& part) {
    Batch arguments;
    for (const ExpressionPtr& argument : server_arguments_) arguments.push_back(part.rows[argument->place]);
    Vector<Row> wanted = is_by_rows ? Vector<Row>(part.size()) : run_ends(part, partitions.peer_keys);
    if (is_by_rows) std::iota(wanted.begin(), wanted.end(), 0);
    results.add({scan(arguments, part.places_in_runs(partitions.partition_keys, 0), wanted)}, 0);
  });
}

void FrameAggregate::add_moving(const Partitions& partitions, const Schema& schema, RowSet& results) const {
  const int64_t width = std::max<int64_t>(end_.offset - start_.offset, 0);
  const int64_t preceding = std::clamp<int64_t>(-start_.offset, 0, width);
  // Gaps much longer than the partitions would leave the line too sparse for a window to slide.
  const int64_t farthest = longest_partition(partitions) - 1;
  const int64_t before = std::min(preceding, farthest), after = std::min(width - preceding, farthest);
  const NodePtr windows = make_window(spaced_out(partitions, schema, arguments(), std::max(before, after)),
                                      {{before, after}}, bound_.parts);
  const auto parts = collect_rows(*windows, every_attribute(windows->schema()), TileReader::Order::RowMajor);
  for (size_t number = 0; number < parts->batch_count(); ++number) {
    checkpoint();
    results.add({bound_.finish(parts->batch(number))}, 0);
    parts->drop(number);
  }
}

}  // namespace scidb::pg
