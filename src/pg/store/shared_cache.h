// Decoded chunks in dynamic shared memory, which the first connection to need it sets up.
#pragma once

#include <cstdint>
#include <memory>

#include "storage/chunk_table.h"

namespace scidb::pg {

// A table's file, which is another one after TRUNCATE, VACUUM FULL, or a drop and a new table of the same name.
struct TableFile {
  bool operator==(const TableFile&) const = default;

  uint64_t database, tablespace, number;
};

void define_cache_setting();
// What the cache may hold under this connection's setting. 0 if it is off, or shared memory is too scarce for it.
size_t cache_capacity();
std::unique_ptr<ChunkCache> open_cache(TableFile file);

}  // namespace scidb::pg
