#pragma once

#include "array/tile.h"

namespace scidb {

// The cells of the tile where the column is true. It has no rows if there are none.
Tile cells_where(const Tile& tile, const Column& truth);

}  // namespace scidb
