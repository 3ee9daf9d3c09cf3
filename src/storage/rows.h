// What the rows of a chunk table say. docs/stored-arrays.md describes the same bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/error.h"
#include "array/format/chunk_format.h"
#include "array/labels.h"
#include "storage/chunk_table.h"
#include "storage/segments.h"

namespace scidb {

// How one set of chunks, an array's cells or an axis's labels, stands in one version.
struct Layout {
  std::vector<int64_t> edge_bits = {};  // the logarithm of each edge at level 0; none until the first write
  uint64_t levels = 0;                  // a bit for each level that may have a chunk
  uint64_t cells = 0;
  uint64_t fragments = 0;
  Box box = {};          // holds every cell; has no ranges if there is none
  bool is_tight = true;  // no smaller box does
};

struct AxisState {
  Layout labels = {};
  LabelOrder order = LabelOrder::Rising;
  bool has_late_labels = false;  // so slots and positions differ
};

struct VersionRecord {
  int64_t number = 0;  // 0 until the first write
  int64_t time = 0;
  bool by_sql = false;
  int64_t previous = 0;  // the version before it, when it was made
  size_t attribute_count = 0;
  Layout cells = {};
  std::vector<AxisState> axes = {};  // one for each dimension
  std::optional<Segmentation> segmentation = {};
};

// A chunk's base, or a change to the fragments below it.
struct Fragment {
  struct Block {
    size_t number;       // 0 for the positions, and then the attributes
    BlockExtent extent;  // in the payload
    uint64_t hash;
  };

  // Those that have bytes.
  std::vector<Block> blocks() const;
  size_t attribute_count() const { return directory.attributes.size() - (erases ? 1 : 0); }

  StoredRow row;
  int64_t below;                       // the first version of the next fragment down, or 0
  uint64_t chunk_cells;                // in the chunk, once this is applied
  bool erases;                         // if so, one more attribute is true for each cell that is taken away
  std::vector<uint64_t> block_hashes;  // of the positions, then of each attribute
  size_t header_size;                  // the payload is the encoded chunk from here on
  ChunkDirectory directory;
};

struct NewRow {
  StoredRow row;
  Bytes payload;
};

uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);
Error damaged(const ChunkTable& table, std::string_view what);
// Gives the row its checksum first.
void insert_row(ChunkTable& table, StoredRow row, std::string_view payload);
// Sets the row's last version, with the checksum to match.
void retire_after(ChunkTable& table, StoredRow row, int64_t last_version);
// The cursor's next row, if its checksum is right.
std::optional<StoredRow> next_row(const ChunkTable& table, RowCursor& cursor);
void for_each_row(ChunkTable& table, const RowRange& range, FunctionRef<void(StoredRow)> visit);

// Reads parts of payloads together, and checks them against their hashes. Any thread may use one.
class PayloadReader {
 public:
  explicit PayloadReader(ChunkTable& table) : table_(table) {}
  // The bytes are there once `finish` has returned, and must be held until then.
  Bytes add(const StoredRow& row, BlockExtent extent, uint64_t hash);
  void finish();

 private:
  ChunkTable& table_;
  std::vector<PayloadRead> reads_;
  bool is_intact_ = true;
};

std::optional<StoredRow> find_head(ChunkTable& table);
Schema read_schema(ChunkTable& table, const StoredRow& head);
// Writes the head row, in place of the one that is there.
void write_schema(ChunkTable& table, const Schema& schema);

// The newest version up to that number.
std::optional<StoredRow> find_version(ChunkTable& table, int64_t at_most);
VersionRecord read_version(const ChunkTable& table, const StoredRow& row, const Schema& schema);
void write_version(ChunkTable& table, const VersionRecord& version, const Schema& schema);

Fragment read_fragment(const ChunkTable& table, StoredRow row);
struct FragmentPlace {
  RowKind kind;
  std::string key;
  int64_t version, below;
  uint64_t chunk_cells;
  bool erases;
};
NewRow make_fragment(const FragmentPlace& place, const EncodedChunk& chunk);

}  // namespace scidb
