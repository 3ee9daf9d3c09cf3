// The Makefile lets this file fuse multiplications and additions.
#include "numeric/product.h"

#include <algorithm>
#include <cstring>

namespace scidb::numeric {
namespace {

struct Operands {
  const double* left;
  size_t left_panels;
  const double* right;
  size_t right_panels, depth;
  double* result;
};

// Keeps Rows by 2 * Lanes sums in registers while it runs along two panels.
template <class Lanes, size_t Rows>
[[gnu::always_inline]] inline void add_patch(const double* left, const double* right, size_t depth, double* result,
                                             size_t stride) {
  constexpr size_t width = sizeof(Lanes) / sizeof(double);
  Lanes sums[Rows][2] = {};
#pragma GCC unroll 2
  for (size_t step = 0; step < depth; ++step, left += left_panel_lines, right += right_panel_lines) {
    Lanes low, high;
    std::memcpy(&low, right, sizeof low);
    std::memcpy(&high, right + width, sizeof high);
#pragma GCC unroll 8
    for (size_t row = 0; row < Rows; ++row) {
      sums[row][0] += left[row] * low;
      sums[row][1] += left[row] * high;
    }
  }
#pragma GCC unroll 16
  for (size_t part = 0; part < 2 * Rows; ++part) {
    double* target = result + part / 2 * stride + part % 2 * width;
    Lanes total;
    std::memcpy(&total, target, sizeof total);
    total += sums[part / 2][part % 2];
    std::memcpy(target, &total, sizeof total);
  }
}

template <class Lanes, size_t Rows>
[[gnu::always_inline]] inline void add_patches(const Operands& operands) {
  const size_t stride = operands.right_panels * right_panel_lines, depth = operands.depth;
  for (size_t down = 0; down < operands.left_panels; ++down) {
    for (size_t across = 0; across < operands.right_panels; ++across) {
      const double* left = operands.left + down * left_panel_lines * depth;
      const double* right = operands.right + across * right_panel_lines * depth;
      double* result = operands.result + down * left_panel_lines * stride + across * right_panel_lines;
      for (size_t column = 0; column < right_panel_lines; column += 2 * sizeof(Lanes) / sizeof(double)) {
        for (size_t row = 0; row < left_panel_lines; row += Rows) {
          add_patch<Lanes, Rows>(left + row, right + column, depth, result + row * stride + column, stride);
        }
      }
    }
  }
}

using Two = double __attribute__((vector_size(16)));
void add_with_baseline(const Operands& operands) { add_patches<Two, 4>(operands); }

#ifdef __x86_64__
using Four = double __attribute__((vector_size(32)));
using Eight = double __attribute__((vector_size(64)));
[[gnu::target("avx2,fma")]] void add_with_avx2(const Operands& operands) { add_patches<Four, 4>(operands); }
[[gnu::target("avx512f")]] void add_with_avx512(const Operands& operands) { add_patches<Eight, 8>(operands); }
#endif

}  // namespace

void pack_left(const double* block, size_t rows, size_t depth, double* panels) {
  for (size_t first = 0; first < rows; first += left_panel_lines, panels += left_panel_lines * depth) {
    const size_t lines = std::min(left_panel_lines, rows - first);
    if (lines < left_panel_lines) std::fill_n(panels, left_panel_lines * depth, 0.0);
    for (size_t line = 0; line < lines; ++line) {
      const double* row = block + (first + line) * depth;
      for (size_t step = 0; step < depth; ++step) panels[step * left_panel_lines + line] = row[step];
    }
  }
}

void pack_right(const double* block, size_t depth, size_t columns, double* panels) {
  const size_t whole = columns - columns % right_panel_lines;
  for (size_t step = 0; step < depth; ++step, block += columns, panels += right_panel_lines) {
    for (size_t first = 0; first < whole; first += right_panel_lines) {
      std::memcpy(panels + first * depth, block + first, right_panel_lines * sizeof(double));
    }
    if (whole == columns) continue;
    double* last = panels + whole * depth;
    std::fill(std::copy(block + whole, block + columns, last), last + right_panel_lines, 0.0);
  }
}

void add_product(const double* left, size_t left_panels, const double* right, size_t right_panels, size_t depth,
                 double* result) {
  const Operands operands{left, left_panels, right, right_panels, depth, result};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return add_with_avx512(operands);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return add_with_avx2(operands);
#endif
  add_with_baseline(operands);
}

}  // namespace scidb::numeric
