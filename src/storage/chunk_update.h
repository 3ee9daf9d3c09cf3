// Changing one chunk.
#pragma once

#include <vector>

#include "storage/chunk_set.h"

namespace scidb {

class IndexUpkeep;

// The version that is being written.
struct NewVersion {
  // Takes a row out of the new version, and out of the table if no other version has it.
  void retire(ChunkTable& table, const StoredRow& row) const;

  int64_t number;
  int64_t last_kept;               // the newest version that stays beside it, or 0
  IndexUpkeep* indexes = nullptr;  // null for labels
};

// In the order in which they apply. A tile may have no rows.
struct ChunkChange {
  Tile inherited;  // from a larger chunk that was split; the chunk then has no fragments
  Tile erased;
  Tile overwritten;
  Tile inserted;  // into cells that must be empty
};

struct ChunkOutcome {
  int64_t added_cells = 0;  // negative if more were erased
  int64_t added_fragments = 0;
  bool erased_any = false;
  Box box = {};  // of what was stored, if anything was
};

// Adds a fragment to the chunk, merged with those of like size. Any thread may call it. `refuse_occupied` must throw.
ChunkOutcome update_chunk(const ChunkSet& set, const Chunk& chunk, const ChunkChange& change, const NewVersion& version,
                          FunctionRef<void(const Point&)> refuse_occupied);

}  // namespace scidb
