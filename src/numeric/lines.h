// Dense arrays of doubles in row-major order, seen as lines along one axis.
#pragma once

#include <cstddef>
#include <vector>

#include "array/box.h"
#include "array/lanes.h"

namespace scidb::numeric {

using Shape = std::vector<size_t>;
Shape shape_of(const Box& box);

// `outer` slabs, each of `length` rows of `inner` values.
struct Lines {
  static Lines along(const Shape& shape, size_t axis);
  size_t size() const { return outer * length * inner; }

  size_t outer, length, inner;
};

// How many neighbouring lines to take out of an array together, so that whole cache lines are read.
inline constexpr size_t lines_at_once = 16;

// Copies `count` neighbouring lines, whose values are `stride` apart, to lie one after the other, and back.
void gather_lines(const double* spread, size_t length, size_t stride, size_t count, double* packed);
void scatter_lines(const double* packed, size_t length, size_t stride, size_t count, double* spread);

using SquareRow = simd::VectorOf<double>;

[[gnu::always_inline]] inline void transpose(SquareRow (&square)[simd::lanes]) {
  const SquareRow even_top = __builtin_shufflevector(square[0], square[1], 0, 4, 2, 6),
                  odd_top = __builtin_shufflevector(square[0], square[1], 1, 5, 3, 7),
                  even_bottom = __builtin_shufflevector(square[2], square[3], 0, 4, 2, 6),
                  odd_bottom = __builtin_shufflevector(square[2], square[3], 1, 5, 3, 7);
  square[0] = __builtin_shufflevector(even_top, even_bottom, 0, 1, 4, 5);
  square[1] = __builtin_shufflevector(odd_top, odd_bottom, 0, 1, 4, 5);
  square[2] = __builtin_shufflevector(even_top, even_bottom, 2, 3, 6, 7);
  square[3] = __builtin_shufflevector(odd_top, odd_bottom, 2, 3, 6, 7);
}

}  // namespace scidb::numeric
