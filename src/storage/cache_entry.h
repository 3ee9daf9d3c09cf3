// Decoded cells as entries of the shared cache: plain bytes that hold no pointer.
#pragma once

#include <optional>

#include "array/coded.h"
#include "storage/chunk_table.h"

namespace scidb {

// On the backend's thread.
void cache_positions(ChunkCache& cache, const CacheKey& key, const Tile& tile);
void cache_column(ChunkCache& cache, const CacheKey& key, const CodedColumn& column);

// These share the entry's bytes, and give nothing if it is not of the kind expected.
std::optional<Tile> cached_positions(const Bytes& entry, size_t rank);
std::optional<CodedColumn> cached_column(const Bytes& entry, TypeId type, size_t size);

}  // namespace scidb
