// From fragments to cells, and back. Any thread may call these.
#pragma once

#include <span>
#include <vector>

#include "array/coded.h"
#include "storage/chunk_set.h"

namespace scidb {

// Cells to lay over others.
struct Overlay {
  Tile tile;
  bool erases = false;  // if so, the tile has one more column, which is true for each cell that is taken away
};

// Neighbouring fragments of one chunk, laid over each other. The attributes that are not wanted are place holders, and
// those that a fragment lacks get their fill value.
Overlay read_overlay(const ChunkSet& set, std::span<const Fragment> fragments, const std::vector<bool>& wanted);
// The cells that they leave, with text and decimals as they are stored.
CodedTile read_coded(const ChunkSet& set, std::span<const Fragment> fragments, const std::vector<bool>& wanted);
// Gets ready for those calls. On the backend's thread.
void expect_overlay(const ChunkSet& set, std::span<const Fragment> fragments, const std::vector<bool>& wanted);
// Takes away the cells of the tile. It has a column for each attribute.
Overlay erasure_of(Tile cells, std::span<const Attribute> attributes);
// Later ones win.
Overlay combine(std::vector<Overlay> overlays);
// What is left where nothing lies below. It may have no rows.
Tile flatten(Overlay overlay);

// The same cells in their smallest box, dense or sparse as suits them. It has no rows if there are none.
Tile tighten(Tile tile);
// The cells that subtract would take away.
Tile shared_with(const Tile& tile, const Tile& others);

}  // namespace scidb
