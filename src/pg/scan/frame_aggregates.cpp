#include <algorithm>
#include <numeric>

#include "engine/aggregate/group_states.h"
#include "engine/running/moving_frames.h"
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

}  // namespace

FrameAggregate::FrameAggregate(Term aggregate, const WindowFrame& frame, Operands& operands)
    : aggregate_(aggregate), bound_(bind_sql_aggregate(aggregate, operands)) {
  if (!frame.is_cumulative() || frame.end.edge == FrameEdge::Partition || are_folds(bound_.parts)) return;
  // Any other state of ours would have to be copied for each result.
  for (int place = 0; place < aggregate_.size(); ++place)
    server_arguments_.push_back(operands.value(aggregate_[place]));
}

LongColumn FrameAggregate::results(const Partitions& partitions, const WindowFrame& frame) const {
  const auto results = std::make_shared<RowSet>();
  if (!frame.is_cumulative()) {
    add_moving(partitions, frame, *results);
  } else if (frame.end.edge == FrameEdge::Partition) {
    add_totals(partitions, *results);
  } else {
    add_running(partitions, frame.end.edge != FrameEdge::Peers, *results);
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

void FrameAggregate::add_running(const Partitions& partitions, bool is_by_rows, RowSet& results) const {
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

void FrameAggregate::add_moving(const Partitions& partitions, const WindowFrame& frame, RowSet& results) const {
  const auto frames_of = [&](const Part& part) { return frame.pieces(part); };
  const auto parts = aggregate_frames(partitions.runs, frames_of, bound_.parts, !bound_.runs_on_server);
  for (size_t number = 0; number < parts->batch_count(); ++number) {
    checkpoint();
    results.add({bound_.finish(parts->batch(number))}, 0);
    parts->drop(number);
  }
}

}  // namespace scidb::pg
