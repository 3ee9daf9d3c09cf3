#include "engine/running/moving_frames.h"

#include <algorithm>

#include "array/tile_ops.h"
#include "engine/aggregate/group_states.h"

namespace scidb {
namespace {

class FrameMerger {
 public:
  FrameMerger(const SortedRuns& rows, const AggregateList& list) : rows_(rows), list_(list) {}

  // In stretches within which each piece of the frames starts in one part, and ends in one.
  void merge(const FramePieces& pieces, FunctionRef<void(Batch)> visit) const {
    for (size_t row = 0, count = 0, size = pieces.front().firsts.size; row < size; row += count) {
      // Short stretches stay in the cache, but each takes a frame's length of steps to start.
      int64_t most = piece_rows;
      count = size - row;
      for (const FramePlaces& piece : pieces) {
        const auto [front, back] = parts_of(piece.at(row));
        most = std::max(most, 2 * (piece.at(row).high - piece.at(row).low));
        count = count_within(edges_of(piece.firsts, row, count), front);
        count = count_within(edges_of(piece.lasts, row, count), back);
      }
      count = std::min<size_t>(count, most);
      const auto states_of = [&](const FramePlaces& piece) {
        return merge_stretch(edges_of(piece.firsts, row, count), edges_of(piece.lasts, row, count));
      };
      GroupStates states = states_of(pieces.front());
      for (const FramePlaces& piece : std::span(pieces).subspan(1)) states.merge(states_of(piece));
      visit(states.finish());
    }
  }

  Batch add_up_each(const FramePieces& pieces) const {
    GroupStates states(list_, pieces.front().firsts.size);
    for (size_t frame = 0; frame < states.size(); ++frame) {
      for (const FramePlaces& piece : pieces) {
        const auto [front, back] = parts_of(piece.at(frame));
        for (size_t part = front; part <= back; ++part) add(states, part, piece.at(frame), frame, true);
      }
    }
    return states.finish();
  }

  void total_each_part() {
    while (totals_.size() < rows_.part_count()) totals_.emplace_back(list_, 1);
    parallel_for(totals_.size(), [&](size_t part) { add(totals_[part], part, rows_.places_of(part), 0, true); });
  }

 private:
  using Edges = std::span<const int64_t>;

  static Edges edges_of(const Column& places, size_t first, size_t count) {
    return {places.data<int64_t>() + first, count};
  }

  // Where it starts, and where it ends.
  std::pair<size_t, size_t> parts_of(Range frame) const {
    const size_t front = rows_.part_at(frame.low);
    return {front, std::max(front, rows_.part_at(frame.high))};
  }

  size_t count_within(Edges edges, size_t part) const {
    if (part + 1 == rows_.part_count()) return edges.size();
    return std::ranges::upper_bound(edges, rows_.places_of(part).high) - edges.begin();
  }

  // Those of a part's rows that lie in the range, each to a group of its own unless they go `together`.
  void add(GroupStates& states, size_t part, Range range, size_t group, bool together) const {
    range = intersect(range, rows_.places_of(part));
    if (range.empty()) return;
    const auto size = static_cast<size_t>(range.length());
    const Stripe stripe{0, 1, size, size, group, together ? size : 1, 0};
    states.add({{}, size, {}, {}, rows_.rows_at(part, range)}, {&stripe, 1});
  }

  // The parts between `front` and `back` lie in every frame, and so are one state.
  GroupStates merge_stretch(Edges firsts, Edges lasts) const {
    const auto [front, back] = parts_of({firsts.front(), lasts.front()});
    const Range all{firsts.front(), std::max(lasts.back(), firsts.back() - 1)};
    const int64_t middle = rows_.places_of(front).high + 1 - all.low;
    const int64_t origin = front == back ? all.low : rows_.places_of(back).low - middle - 1;
    GroupStates states(list_, all.high + 1 - origin);
    add(states, front, all, 0, false);
    if (front < back) {
      const auto group = static_cast<Row>(middle);
      for (size_t part = front + 1; part < back; ++part) states.merge(totals_[part], {&group, 1});
      add(states, back, all, group + 1, false);
    }
    Vector<Row> starts(firsts.size()), ends(firsts.size());
    for (size_t frame = 0; frame < firsts.size(); ++frame) {
      starts[frame] = static_cast<Row>(firsts[frame] - all.low);
      ends[frame] = static_cast<Row>(std::max(lasts[frame] + 1, firsts[frame]) - origin);
    }
    states.merge_frames({starts, ends});
    return states;
  }

  const SortedRuns& rows_;
  const AggregateList& list_;
  std::vector<GroupStates> totals_;
};

}  // namespace

std::shared_ptr<RowSet> aggregate_frames(const SortedRuns& rows, FindFrames find, std::vector<Aggregate> aggregates,
                                         bool can_merge) {
  const AggregateList list(std::move(aggregates));
  FrameMerger merger(rows, list);
  if (can_merge) merger.total_each_part();
  auto results = std::make_shared<RowSet>();
  parallel_for(rows.part_count(), [&](size_t part) {
    const FramePieces pieces = find(rows.part(part));
    const auto keep = [&](Batch batch) { results->add(std::move(batch), part); };
    can_merge ? merger.merge(pieces, keep) : keep(merger.add_up_each(pieces));
  });
  results->close();
  return results;
}

}  // namespace scidb
