// Aggregates over a frame for each of some sorted rows. A frame may be longer than memory holds.
#pragma once

#include <memory>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "engine/collect/sorting.h"

namespace scidb {

// For each row of a part, as int64 places among all the rows. Neither ever falls. A frame is empty if its last place
// is before its first.
struct FramePlaces {
  Range at(size_t row) const { return {firsts.data<int64_t>()[row], lasts.data<int64_t>()[row]}; }

  Column firsts, lasts;
};
// A frame with gaps has several pieces, in the order of their rows.
using FramePieces = std::vector<FramePlaces>;
using FindFrames = FunctionRef<FramePieces(const SortedRuns::Part&)>;

// A row of results for each row. The aggregates' arguments read the rows' columns. Unless their states `can_merge`,
// each frame is added up anew.
std::shared_ptr<RowSet> aggregate_frames(const SortedRuns& rows, FindFrames find, std::vector<Aggregate> aggregates,
                                         bool can_merge);

}  // namespace scidb
