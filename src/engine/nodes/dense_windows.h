// Windows of folds over cells that fill much of their box.
#pragma once

#include <span>

#include "engine/aggregate/group_states.h"
#include "engine/nodes/mosaic.h"
#include "engine/nodes/nodes.h"

namespace scidb {

inline Range widened(Range range, Reach reach) {
  return {clamp_coordinate(static_cast<__int128>(range.low) - reach.before),
          clamp_coordinate(static_cast<__int128>(range.high) + reach.after)};
}

// Passes on the windows around the cells in `box`. The mosaic holds just what they reach.
void slide_windows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list,
                   TileSink sink);

}  // namespace scidb
