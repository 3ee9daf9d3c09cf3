#include "numeric/lines.h"

#include <algorithm>
#include <cstring>

#include "array/simd.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

constexpr size_t side = simd::lanes;

// Rows of `from` become columns of `to`. Two squares are taken together, so that they fill cache lines of `to`: rows
// whose length is a power of two would push each other out of the cache before the second came.
SCIDB_SIMD void copy_transposed(const double* from, size_t from_stride, size_t rows, size_t columns, double* to,
                                size_t to_stride) {
  const size_t whole_rows = rows - rows % side, whole_columns = columns - columns % side;
  for (size_t band = 0; band < whole_rows; band += 2 * side) {
    for (size_t column = 0; column < whole_columns; column += side) {
      for (size_t row = band; row < std::min(band + 2 * side, whole_rows); row += side) {
        SquareRow square[side];
#pragma GCC unroll 4
        for (size_t at = 0; at < side; ++at)
          std::memcpy(&square[at], from + (row + at) * from_stride + column, sizeof(SquareRow));
        transpose(square);
#pragma GCC unroll 4
        for (size_t at = 0; at < side; ++at)
          std::memcpy(to + (column + at) * to_stride + row, &square[at], sizeof(SquareRow));
      }
    }
  }
  for (size_t row = whole_columns < columns ? 0 : whole_rows; row < rows; ++row) {
    for (size_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
      to[column * to_stride + row] = from[row * from_stride + column];
  }
}

}  // namespace

Shape shape_of(const Box& box) {
  Shape shape;
  for (const Range range : box) shape.push_back(range.length());
  return shape;
}

Lines Lines::along(const Shape& shape, size_t axis) {
  Lines lines = {1, shape[axis], 1};
  for (size_t other = 0; other < shape.size(); ++other) {
    if (other != axis) (other < axis ? lines.outer : lines.inner) *= shape[other];
  }
  return lines;
}

void gather_lines(const double* spread, size_t length, size_t stride, size_t count, double* packed) {
  for_each_piece(length, [&](size_t first, size_t size) {
    copy_transposed(spread + first * stride, stride, size, count, packed + first, length);
  });
}

// In short pieces, so that the cache lines of `spread` are written soon after their neighbours.
void scatter_lines(const double* packed, size_t length, size_t stride, size_t count, double* spread) {
  for_each_piece(length, [&](size_t first, size_t size) {
    for (size_t at = first; at < first + size; at += 2 * side)
      copy_transposed(packed + at, length, count, std::min(2 * side, first + size - at), spread + at * stride, stride);
  });
}

}  // namespace scidb::numeric
