// Cutting, joining and converting tiles. None of these copies what it can share.
#pragma once

#include <span>
#include <vector>

#include "array/function_ref.h"
#include "array/tile.h"

namespace scidb {

using TileSink = FunctionRef<void(const Tile&)>;

// The rows that fused operators work on at a time: with their outputs they stay in the L2 cache.
inline constexpr size_t piece_rows = 8192;

// Whether `cells` cells are better held densely over `box` than with their coordinates.
bool suits_dense(const Box& box, double cells);

// Passes on the tile in row-major order, in pieces of at most about `rows` rows with disjoint boxes.
void for_each_piece(const Tile& tile, size_t rows, TileSink sink);
// The part of the tile inside the box, which may have no rows.
Tile crop(const Tile& tile, const Box& box);
// The rows whose cells are not empty.
Vector<Row> present_rows(const Tile& tile);
// A sparse tile of these rows, which must rise and not be empty cells.
Tile select_rows(const Tile& tile, std::span<const Row> rows);
Tile to_sparse(const Tile& tile);
// Consecutive rows of a sparse tile; at least one.
Tile sparse_slice(const Tile& tile, size_t first, size_t count);
// One dense tile over `box`, from tiles that lie inside it. Where two hold the same cell, the later one wins.
Tile assemble_dense(std::span<const Tile> tiles, const Box& box);
// The same over the tiles' bounding box, dense or sparse as suits the cells.
Tile assemble(std::span<const Tile> tiles);
// The tile without the cells that `removed` holds.
Tile subtract(const Tile& tile, const Tile& removed);

// The row of the tile that holds each point, or no_row. There is one int64 column for each dimension.
Vector<Row> locate(const Tile& tile, std::span<const Column> coordinates);
// The stable permutation that puts points in row-major order.
Vector<Row> row_major_order(std::span<const Column> coordinates);
// A tile of cells that come in any order. Of cells at one point, the last wins.
Tile tile_of_cells(std::span<const Column> coordinates, std::span<const Column> columns);
// Passes on cells that are distinct and in row-major order as tiles with disjoint boxes, also from those of the cells
// that come before and after them in that order.
void for_each_box_of_run(const Tile& sorted_cells, TileSink sink);

// A dense copy in which row (i, j, ...) is the column's row offsets[0][i] + offsets[1][j] + ...: crops, transposes,
// strides and broadcasts.
using AxisOffsets = std::vector<Vector<size_t>>;
Column take_grid(const Column& column, const AxisOffsets& offsets);
// The same for every column of a dense tile and its empty cells. `box` has the shape of the offsets.
Tile take_grid(const Tile& tile, const AxisOffsets& offsets, Box box);

// The bytewise `or` of two masks, either of which may be null.
Buffer either(const Buffer& a, const Buffer& b, size_t size);
size_t count_zeros(const uint8_t* mask, size_t size);
// Appends `first` plus the place of each zero among the bytes, and returns the end of the list.
Row* list_zeros(const uint8_t* bytes, size_t size, Row first, Row* out);

}  // namespace scidb
