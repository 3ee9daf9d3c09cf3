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
  Column firsts, lasts;
};
using FindFrames = FunctionRef<FramePlaces(const SortedRuns::Part&)>;

// A row of results for each row. The aggregates' arguments read the rows' columns. Unless their states `can_merge`,
// each frame is added up anew.
std::shared_ptr<RowSet> aggregate_frames(const SortedRuns& rows, FindFrames find, std::vector<Aggregate> aggregates,
                                         bool can_merge);

}  // namespace scidb
