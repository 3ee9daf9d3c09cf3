// Finding chunks. Each lies in one block of a grid that is anchored at 0, and whose edges double from level to level.
// Dense cells are kept at level 0 and scattered ones higher up. No chunk's block lies inside another's.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/regions.h"
#include "storage/rows.h"

namespace scidb {

inline constexpr int highest_level = 62;

struct GridBlock {
  // From a chunk's key, without its prefix.
  static GridBlock of_key(std::string_view key);

  int level;
  Point place;  // counted in that level's edges
};

struct Chunk {
  uint64_t cells() const { return fragments.back().chunk_cells; }

  GridBlock block;
  std::vector<Fragment> fragments;  // the base first
};

// Holds all that the fragments say.
Box bounding_box(std::span<const Fragment> fragments);

// The chunks of an array's cells, or of an axis's labels, in one version. It borrows the table.
class ChunkSet {
 public:
  // `schema` has the attributes that the chunks hold, and the bounds of their cells.
  ChunkSet(ChunkTable& table, RowKind kind, std::string key_prefix, Schema schema, Layout layout, int64_t version,
           bool is_newest);

  ChunkTable& table() const { return *table_; }
  RowKind kind() const { return kind_; }
  const Schema& schema() const { return schema_; }
  const Layout& layout() const { return layout_; }
  // Forgets the chunks, and takes a new grid.
  void start_over(std::vector<int64_t> edge_bits) { layout_ = {std::move(edge_bits)}; }
  // From now on a search by box finds among these chunks alone, whose keys mean nothing. Each has its base first.
  void use_only(std::vector<std::vector<StoredRow>> chunks);

  int edge_bits(int level, size_t dimension) const;
  GridBlock block_at(int level, const Point& point) const;
  Box box_of(const GridBlock& block) const;
  std::string key_of(const GridBlock& block) const;

  // The chunks whose blocks overlap the box, by level and then in row-major order.
  std::vector<Chunk> find(const Box& box) const;
  // Only those of them that are wanted.
  std::vector<Chunk> find(const Box& box, FunctionRef<bool(const Chunk&)> is_wanted) const;
  // These two are for the newest version.
  std::optional<Chunk> find(const GridBlock& block) const;
  std::optional<GridBlock> find_any_inside(const GridBlock& block) const;

 private:
  bool uses(int level) const { return (layout_.levels >> level & 1) != 0; }
  Box places_in(int level, const Box& box) const;
  RowRange rows_between(int level, const Box& places) const;
  GridBlock block_of(const StoredRow& row) const;
  Fragment checked_fragment(StoredRow row, const Box& room) const;
  Chunk read_down(RowCursor& cursor, StoredRow top, GridBlock block) const;
  // Visits the top row of each current chunk, backward, until `visit` gives false. Else it must read_down.
  void visit_current(RowCursor& cursor, int level, const Box& box, FunctionRef<bool(StoredRow, GridBlock)> visit) const;
  std::vector<Chunk> find_past(int level, const Box& box) const;
  void check_complete(uint64_t cells, uint64_t fragments) const;

  ChunkTable* table_;
  RowKind kind_;
  std::string key_prefix_;
  Schema schema_;
  Layout layout_;
  int64_t version_;
  bool is_newest_;
  std::shared_ptr<const std::vector<Chunk>> given_;
};

}  // namespace scidb
