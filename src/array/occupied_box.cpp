#include "array/occupied_box.h"

#include <algorithm>
#include <cstring>

namespace scidb {

Box occupied_box(const Tile& tile) {
  if (tile.size == 0) return {};
  if (tile.is_sparse()) return Tile::sparse(tile.coordinates, {}).box;
  if (!tile.absent) return tile.box;
  const size_t last = tile.box.size() - 1, width = tile.box[last].length();
  Box box(tile.box.size(), Range{max_coordinate, min_coordinate});
  const auto include = [&](size_t dimension, Coordinate at) {
    box[dimension] = {std::min(box[dimension].low, at), std::max(box[dimension].high, at)};
  };
  Point point = low_corner(tile.box);
  const uint8_t* line = tile.absent_bytes();
  do {
    if (const auto* first = static_cast<const uint8_t*>(std::memchr(line, 0, width))) {
      const uint8_t* final = line + width - 1;
      while (*final != 0) --final;
      for (size_t dimension = 0; dimension < last; ++dimension) include(dimension, point[dimension]);
      include(last, point[last] + (first - line));
      include(last, point[last] + (final - line));
    }
    line += width;
  } while (next_point(std::span(point).first(last), tile.box));
  return box[last].empty() ? Box() : box;
}

}  // namespace scidb
