#include "array/tile.h"

#include <algorithm>
#include <numeric>

#include "array/error.h"
#include "array/simd.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

SCIDB_SIMD Range range_of(const Coordinate* values, size_t size) {
  Range range{values[0], values[0]};
  for (size_t i = 0; i < size; ++i) range = {std::min(range.low, values[i]), std::max(range.high, values[i])};
  return range;
}

SCIDB_SIMD void count_from(Coordinate first, Coordinate* out, size_t size) { std::iota(out, out + size, first); }

SCIDB_SIMD void or_bytes(const uint8_t* a, const uint8_t* b, uint8_t* out, size_t size) {
  for (size_t i = 0; i < size; ++i) out[i] = a[i] | b[i];
}

SCIDB_SIMD size_t count_zero_bytes(const uint8_t* mask, size_t size) {
  // A byte can count a block this long, which keeps the loop on the narrowest lanes.
  constexpr size_t block = 224;
  size_t total = 0;
  for (size_t first = 0; first < size; first += block) {
    uint8_t count = 0;
    for (size_t i = first, end = std::min(size, first + block); i < end; ++i) count += mask[i] == 0;
    total += count;
  }
  return total;
}

}  // namespace

Tile Tile::dense(Box box, std::vector<Column> columns) {
  const double rows = volume(box);
  if (rows >= no_row) throw error(sqlstate::limit_exceeded, "cannot hold {:.0f} cells in one tile", rows);
  return {std::move(box), static_cast<size_t>(rows), {}, {}, std::move(columns)};
}

Tile Tile::sparse(std::vector<Column> coordinates, std::vector<Column> columns) {
  Box box;
  box.reserve(coordinates.size());
  for (const Column& column : coordinates) box.push_back(range_of(column.data<Coordinate>(), column.size));
  const size_t size = coordinates.front().size;
  return {std::move(box), size, {}, std::move(coordinates), std::move(columns)};
}

size_t Tile::cell_count() const { return count_zeros(absent_bytes(), size); }

Column Tile::coordinate_column(size_t dimension) const {
  if (is_sparse()) return coordinates[dimension];
  Column line = Column::allocate(TypeId::Int64, size == 0 ? 0 : box[dimension].length());
  count_from(box[dimension].low, line.data<Coordinate>(), line.size);
  return line.size == size ? line : repeat_values(line, strides_of(box)[dimension], size);
}

Point Tile::point_at(size_t row) const {
  Point point(box.size());
  for (size_t d = box.size(); d-- > 0;) {
    if (is_sparse()) {
      point[d] = coordinates[d].data<Coordinate>()[row];
    } else {
      point[d] = box[d].low + static_cast<Coordinate>(row % box[d].length());
      row /= box[d].length();
    }
  }
  return point;
}

size_t Tile::byte_size() const {
  size_t bytes = (absent ? size : 0) + coordinates.size() * size * sizeof(Coordinate);
  for (const Column& column : columns) bytes += column.byte_size();
  return bytes;
}

Buffer either(const Buffer& a, const Buffer& b, size_t size) {
  if (!a || !b) return a ? a : b;
  Buffer both = Buffer::allocate(size);
  or_bytes(a.as<uint8_t>(), b.as<uint8_t>(), both.as<uint8_t>(), size);
  return both;
}

size_t count_zeros(const uint8_t* mask, size_t size) { return mask ? count_zero_bytes(mask, size) : size; }

}  // namespace scidb
