// Windows of folds over cells that fill much of their box.
#pragma once

#include <span>
#include <vector>

#include "engine/aggregate/group_states.h"
#include "engine/nodes/nodes.h"

namespace scidb {

inline Range widened(Range range, Reach reach) {
  return {clamp_coordinate(static_cast<__int128>(range.low) - reach.before),
          clamp_coordinate(static_cast<__int128>(range.high) + reach.after)};
}

// Tiles with disjoint boxes, which are copied together only a part at a time.
struct Mosaic {
  void add(const Tile& tile);
  // A dense tile over any box. It has no columns if no tile reaches into that box.
  Tile part(const Box& wanted) const;

  std::vector<Tile> tiles;
  Box box;
  size_t count = 0;  // of cells
};

// Passes on the windows around the cells in `box`. The mosaic holds just what they reach.
void slide_windows(Mosaic cells, const Box& box, std::span<const Reach> reach, const AggregateList& list,
                   TileSink sink);

}  // namespace scidb
