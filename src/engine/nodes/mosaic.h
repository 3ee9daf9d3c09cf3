// The cells around a window's region, which come as several tiles.
#pragma once

#include <vector>

#include "array/tile.h"

namespace scidb {

// Tiles with disjoint boxes.
struct Mosaic {
  void add(const Tile& tile);
  // A dense tile over any box. It has no columns if no tile reaches into that box.
  Tile part(const Box& wanted) const;
  // The whole box as dense tiles: cut along the second axis into strips, and each strip along the first. The cuts
  // follow the large tiles, so that those need not be copied.
  std::vector<std::vector<Tile>> strips() const;

  std::vector<Tile> tiles;
  Box box;
  size_t count = 0;  // of cells
};

}  // namespace scidb
