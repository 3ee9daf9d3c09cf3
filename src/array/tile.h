#pragma once

#include <span>
#include <vector>

#include "array/box.h"
#include "array/column.h"

namespace scidb {

// The cells of an array that lie in one box: what operators pass on, and what a stored chunk decodes to.
//
// A dense tile has a row for each position of the box, and `absent` marks the empty ones. A sparse tile has a row for
// each cell, with its coordinates; its box may be vast. Either way the rows are in row-major order.
struct Tile {
  static Tile dense(Box box, std::vector<Column> columns = {});
  // The cells must be distinct and in row-major order; there must be at least one. Finds the box.
  static Tile sparse(std::vector<Column> coordinates, std::vector<Column> columns);

  bool is_sparse() const { return !coordinates.empty(); }
  // Null when no row is empty.
  uint8_t* absent_bytes() const { return absent.as<uint8_t>(); }
  bool is_absent(size_t row) const { return absent && absent_bytes()[row] != 0; }
  size_t cell_count() const;
  // Each row's coordinate on one dimension, as int64.
  Column coordinate_column(size_t dimension) const;
  Point point_at(size_t row) const;
  size_t byte_size() const;

  Box box;
  size_t size = 0;                  // rows; a tile without rows stands for no cells
  Buffer absent;                    // dense only: a byte for each row, 1 where the cell is empty
  std::vector<Column> coordinates;  // sparse only
  std::vector<Column> columns;      // one for each attribute; place holders for those nobody asked for
};

}  // namespace scidb
