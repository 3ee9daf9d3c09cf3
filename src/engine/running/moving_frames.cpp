#include "engine/running/moving_frames.h"

#include <algorithm>

#include "array/tile_ops.h"
#include "engine/aggregate/group_states.h"

namespace scidb {
namespace {

class FrameMerger {
 public:
  FrameMerger(const SortedRuns& rows, const AggregateList& list) : rows_(rows), list_(list) {}

  // In stretches of frames that all start in one part, and all end in one.
  void merge(const FramePlaces& places, FunctionRef<void(Batch)> visit) const {
    const std::span<const int64_t> firsts(places.firsts.data<int64_t>(), places.firsts.size),
        lasts(places.lasts.data<int64_t>(), places.lasts.size);
    for (size_t row = 0, count = 0; row < firsts.size(); row += count) {
      const size_t front = rows_.part_at(firsts[row]), back = std::max(front, rows_.part_at(lasts[row]));
      const auto count_within = [&](std::span<const int64_t> edges, size_t part) -> size_t {
        return part + 1 == rows_.part_count()
                   ? edges.size()
                   : std::ranges::upper_bound(edges, rows_.places_of(part).high) - edges.begin();
      };
      // Short stretches stay in the cache, but each takes a frame's length of steps to start.
      const auto most = static_cast<size_t>(std::max<int64_t>(piece_rows, 2 * (lasts[row] - firsts[row])));
      count = std::min({most, count_within(firsts.subspan(row), front), count_within(lasts.subspan(row), back)});
      visit(merge_stretch(firsts.subspan(row, count), lasts.subspan(row, count), front, back));
    }
  }

  Batch add_up_each(const FramePlaces& places) const {
    GroupStates states(list_, places.firsts.size);
    for (size_t frame = 0; frame < places.firsts.size; ++frame) {
      const Range range{places.firsts.data<int64_t>()[frame], places.lasts.data<int64_t>()[frame]};
      for (size_t part = rows_.part_at(range.low); part <= rows_.part_at(range.high); ++part)
        add(states, part, range, frame, true);
    }
    return states.finish();
  }

  void total_each_part() {
    while (totals_.size() < rows_.part_count()) totals_.emplace_back(list_, 1);
    parallel_for(totals_.size(), [&](size_t part) { add(totals_[part], part, rows_.places_of(part), 0, true); });
  }

 private:
  // Those of a part's rows that lie in the range, each to a group of its own unless they go `together`.
  void add(GroupStates& states, size_t part, Range range, size_t group, bool together) const {
    range = intersect(range, rows_.places_of(part));
    if (range.empty()) return;
    const auto size = static_cast<size_t>(range.length());
    const Stripe stripe{0, 1, size, size, group, together ? size : 1, 0};
    states.add({{}, size, {}, {}, rows_.rows_at(part, range)}, {&stripe, 1});
  }

  // The parts between `front` and `back` lie in every frame, and so are one state.
  Batch merge_stretch(std::span<const int64_t> firsts, std::span<const int64_t> lasts, size_t front,
                      size_t back) const {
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
    return states.finish();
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
    const FramePlaces places = find(rows.part(part));
    const auto keep = [&](Batch batch) { results->add(std::move(batch), part); };
    can_merge ? merger.merge(places, keep) : keep(merger.add_up_each(places));
  });
  results->close();
  return results;
}

}  // namespace scidb
