// The stored form of a tile: a header, a directory with statistics, then one encoded block for the cells' positions
// and one for each attribute. Every read checks its bounds and throws sqlstate::corrupt_data.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "array/coded.h"
#include "array/schema.h"

namespace scidb {

struct BlockExtent {
  uint64_t offset = 0, size = 0;  // in bytes, from the start of the chunk
};

// Over the cells that are not empty. `min` and `max` leave out NaN, and are null where they are not known.
struct Statistics {
  Value min, max;
  uint64_t values = 0, nulls = 0, nans = 0;  // a NaN is one of the values
};

struct ChunkDirectory {
  struct Entry {
    TypeId type;
    Statistics statistics;
    BlockExtent block;
  };

  Box box;
  bool sparse = false;
  uint64_t rows = 0, cells = 0;
  BlockExtent positions;  // of size 0 for a full dense chunk
  std::vector<Entry> attributes;
};

struct EncodedChunk {
  Bytes bytes;
  size_t header_size;  // the first bytes, which are all that read_directory needs
};

// Every column must be there; a tile may have none. The attributes give the compression asked for, and hints such as
// scale_factor and add_offset. Any thread may encode and decode.
EncodedChunk encode_chunk(const Tile& tile, std::span<const Attribute> attributes);

ChunkDirectory read_directory(std::string_view header);
// The tile without its columns. What is decoded may share the block's bytes, if they are aligned to 8.
Tile decode_positions(const ChunkDirectory& directory, const Bytes& block);
// A column with `directory.rows` rows. `positions` is what decode_positions gave.
Column decode_attribute(const ChunkDirectory& directory, const Tile& positions, size_t attribute, const Bytes& block);
CodedColumn decode_coded_attribute(const ChunkDirectory& directory, const Tile& positions, size_t attribute,
                                   const Bytes& block);
Tile decode_chunk(const Bytes& chunk);
// With place holders for the attributes that are not flagged.
Tile decode_chunk(const Bytes& chunk, const ChunkDirectory& directory, const std::vector<bool>& attributes);
// Refuses a chunk that cannot be part of an array with this schema.
void check_directory(const ChunkDirectory& directory, const Schema& schema);

}  // namespace scidb
