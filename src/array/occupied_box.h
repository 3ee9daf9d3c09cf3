#pragma once

#include "array/tile.h"

namespace scidb {

// The smallest box that holds the tile's cells. It has no dimensions if there are none.
Box occupied_box(const Tile& tile);

}  // namespace scidb
