// Cuts any node into the chunks of a set, in bounded memory.
#pragma once

#include <functional>
#include <optional>

#include "engine/node.h"
#include "storage/chunk_update.h"

namespace scidb {

// The nodes have the set's coordinates and have not been opened; any may be null. Those that write have its attributes.
struct SetChange {
  NodePtr erased = {};
  NodePtr overwritten = {};
  NodePtr inserted = {};
  // Throws, for a cell of `inserted` that is occupied. Any thread may call it.
  std::function<void(const Point&)> refuse_occupied = {};
  // If set, a chunk that is erased or overwritten must be as that version had it, or it is error 40001.
  std::optional<int64_t> unchanged_since = {};
  // The cells are laid out as segments, which share no chunk however few cells they have.
  bool is_segmented = false;
  // What a cell takes with its text, if that is known. A new grid is finer for large cells.
  size_t cell_bytes = 0;
};

// Throws 2202E for a position outside the dimension's declared range.
void check_position(const Dimension& dimension, Coordinate position, std::string_view array);
// Error 40001.
Error concurrent_update(std::string_view array);

// The set must be of the newest version. Returns its layout in the new one.
Layout write_chunks(ChunkSet set, const SetChange& change, const NewVersion& version);

}  // namespace scidb
