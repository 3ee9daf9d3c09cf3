#include "engine/nodes/mosaic.h"

#include <algorithm>

#include "array/tile_ops.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

bool is_worth_a_cut(const Tile& tile) {
  constexpr size_t fewest_rows = 1024, shortest_line = 128;
  return !tile.is_sparse() && tile.size >= std::max(fewest_rows, shortest_line * tile.box[0].length());
}

// Cuts a box on one axis, at the edges of the large tiles that are as long as it is on all later axes.
std::vector<Box> cut_along(size_t axis, const Box& box, std::span<const Tile> tiles) {
  std::vector<Coordinate> cuts = {box[axis].low, box[axis].high + 1};
  const auto later = static_cast<ptrdiff_t>(axis + 1);
  for (const Tile& tile : tiles) {
    if (is_worth_a_cut(tile) && std::equal(box.begin() + later, box.end(), tile.box.begin() + later)) {
      cuts.insert(cuts.end(), {tile.box[axis].low, tile.box[axis].high + 1});
    }
  }
  std::sort(cuts.begin(), cuts.end());
  std::vector<Box> parts;
  for (size_t i = 1; i < cuts.size(); ++i) {
    if (cuts[i - 1] < cuts[i]) parts.emplace_back(box)[axis] = {cuts[i - 1], cuts[i] - 1};
  }
  return parts;
}

}  // namespace

void Mosaic::add(const Tile& tile) {
  tiles.push_back(tile);
  extend(box, tile.box);
  count += tile.cell_count();
}

Tile Mosaic::part(const Box& wanted) const {
  std::vector<Tile> inside;
  for (const Tile& tile : tiles) {
    if (!overlaps(tile.box, wanted)) continue;
    if (Tile cropped = crop(tile, wanted); cropped.size > 0) inside.push_back(std::move(cropped));
  }
  return assemble_dense(inside, wanted);
}

std::vector<std::vector<Tile>> Mosaic::strips() const {
  std::vector<std::vector<Tile>> all;
  for (const Box& strip : cut_along(1, box, tiles)) {
    std::vector<Tile>& blocks = all.emplace_back();
    for (const Box& block : cut_along(0, strip, tiles)) {
      checkpoint();
      blocks.push_back(part(block));
    }
  }
  return all;
}

}  // namespace scidb
