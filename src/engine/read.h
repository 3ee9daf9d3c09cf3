// The ways to read a node that has been opened.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "engine/node.h"

namespace scidb {

// All the cells inside a box as one tile, which may have no rows. Any thread may call it.
Tile gather(const Node& node, const Box& box);

// Runs the regions in parallel. `visit` gets a region's place in the list and, in turn, each of its tiles.
void for_each_tile(const Node& node, const Regions& regions, FunctionRef<void(size_t, const Tile&)> visit);

// The tiles of the regions, in the regions' order.
std::vector<Tile> read_regions(const Node& node, const Regions& regions);

// Opens a small array and reads all of it, as one sparse tile.
Tile read_all(Node& node);

// The cells at given points, one int64 column for each dimension; a missing coordinate finds nothing. The result has
// a row for each point. Any thread may call it.
struct Fetched {
  // An attribute for each of the points, which is null where there is no cell.
  Column column(size_t attribute, TypeId type, size_t points) const {
    return columns.empty() ? Column::repeat(Value::null(type), points) : columns[attribute];
  }

  Buffer absent;                // 1 where there is no cell; null if all were found
  std::vector<Column> columns;  // empty if none was found
};
Fetched fetch(const Node& node, const RegionIndex& regions, std::span<const Column> points);

// Hands a node's cells to the backend's thread a tile at a time, computing them in parallel batches that start small.
class TileReader {
 public:
  enum class Order { Any, RowMajor };

  // Opens the node, which must outlive the reader.
  TileReader(Node& node, const Request& request, Order order);
  // Each tile has rows, but all its cells may be empty.
  std::optional<Tile> next();

 private:
  Regions next_batch_in_any_order();
  Regions next_batch_in_row_major_order();
  void read_batch();

  const Node& node_;
  Order order_;
  std::vector<Regions> pending_;  // the last comes first
  std::vector<Tile> ready_;       // likewise
  double batch_cells_;
  double last_cells_ = 0;  // of the last batch
  std::chrono::steady_clock::time_point last_ready_;
};

}  // namespace scidb
