// What the rows of an index say. docs/stored-arrays.md describes the same bytes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "engine/bins/tally.h"
#include "storage/chunk_set.h"

namespace scidb {

// The codes below these two rise with the values.
inline constexpr uint8_t nan_code = 254, null_code = 255;
// A smaller fragment is read as fast as its sketch would be.
inline constexpr uint64_t fewest_sketched_rows = 256;

using CodeCounts = std::array<uint64_t, 256>;
// A count stops at the greatest.
using SmallCodeCounts = std::array<uint16_t, 256>;

struct IndexHead {
  size_t attribute;
  Bins code_map;            // a value's bin is its code
  CodeCounts first_counts;  // of all the values or a sample, when the map was made
  Tally pending;            // changes that the row of the tally lacks
  int64_t version = 0;      // the one that it describes
  uint64_t cells = 0;
  uint64_t changes_left = 0;    // cells that may be written before the map is made again
  uint64_t room = 0;            // values that may be added without looking at the tally
  bool has_few_values = false;  // as the tally said when it was last looked at
};

// A fragment's codes, one for each of its rows.
class Sketch {
 public:
  // The column is one of the tile that `fragment` was made from. Any thread may call it.
  static NewRow make(const IndexHead& head, const Fragment& fragment, const Tile& tile);

  explicit Sketch(StoredRow row) : row_(std::move(row)) {}
  const StoredRow& row() const { return row_; }
  // Nothing if it was made from other values than the fragment's.
  std::optional<SmallCodeCounts> counts(const Fragment& fragment, size_t attribute) const;
  // Any thread may call it.
  Column codes(ChunkTable& table, const Fragment& fragment) const;

 private:
  StoredRow row_;
};

// The key of an index's head and tally, which the chunk's key follows in a sketch's.
std::string index_key(size_t attribute);
// Rising.
std::vector<size_t> find_indexes(ChunkTable& table);
// Nothing if the attribute has no index.
std::optional<IndexHead> read_index_head(const ChunkSet& cells, size_t attribute);
Bytes read_tally(ChunkTable& table, const IndexHead& head);
// With what is pending. Any thread may call it.
Tally decode_tally(const ChunkTable& table, const IndexHead& head, const Bytes& stored);
// These replace the row that is there.
void write_index_head(ChunkTable& table, const IndexHead& head);
void write_tally(ChunkTable& table, const IndexHead& head, const Tally& tally);
void for_each_index_row(ChunkTable& table, size_t attribute, FunctionRef<void(StoredRow)> visit);

}  // namespace scidb
