// Windows of medians, without listing the values of each.
#pragma once

#include <optional>

#include "engine/nodes/dense_windows.h"

namespace scidb {

// The windows around the cells in `box`. Nothing unless all the aggregates are medians, and the cells close together.
std::optional<Tile> median_windows(const Mosaic& cells, const Box& box, std::span<const Reach> reach,
                                   const AggregateList& list);

}  // namespace scidb
