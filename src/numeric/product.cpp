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
  size_t stride;
};

// A right panel is two strips, one after the other, so that a kernel with short vectors can keep one in the L1 cache.
constexpr size_t strip_lines = right_panel_lines / 2;
// As many as stay in the L2 cache.
constexpr size_t left_panels_at_once = 16;

// Keeps some vectors of sums for each row in registers, while it runs along the panels.
template <class Lanes, size_t vectors>
[[gnu::always_inline]] inline void add_patch(const double* left, const double* right, size_t depth, double* result,
                                             size_t stride) {
  constexpr size_t width = sizeof(Lanes) / sizeof(double);
  const size_t to_next = width == strip_lines ? strip_lines * depth : width;
  Lanes sums[left_panel_lines][vectors] = {};
#pragma GCC unroll 6
  for (size_t row = 0; row < left_panel_lines; ++row) __builtin_prefetch(result + row * stride);
#pragma GCC unroll 4
  for (size_t step = 0; step < depth; ++step, left += left_panel_lines, right += strip_lines) {
    Lanes across[vectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; ++v) std::memcpy(&across[v], right + v * to_next, sizeof(Lanes));
#pragma GCC unroll 24
    for (size_t part = 0; part < vectors * left_panel_lines; ++part)
      sums[part / vectors][part % vectors] += left[part / vectors] * across[part % vectors];
  }
#pragma GCC unroll 24
  for (size_t part = 0; part < vectors * left_panel_lines; ++part) {
    double* target = result + part / vectors * stride + part % vectors * width;
    Lanes total;
    std::memcpy(&total, target, sizeof total);
    total += sums[part / vectors][part % vectors];
    std::memcpy(target, &total, sizeof total);
  }
}

// The columns from `column` on, as far as they fill patches. Returns the first that is left.
template <class Lanes, size_t vectors = 2>
[[gnu::always_inline]] inline size_t add_patches(const Operands& operands, size_t column = 0) {
  constexpr size_t width = vectors * sizeof(Lanes) / sizeof(double);
  const size_t columns = operands.right_panels * right_panel_lines, stride = operands.stride, depth = operands.depth;
  const size_t last = columns - (columns - column) % width;
  for (size_t first = 0; first < operands.left_panels; first += left_panels_at_once) {
    const size_t end = std::min(first + left_panels_at_once, operands.left_panels);
    for (size_t at = column; at < last; at += width) {
      const double* right = operands.right + (at - at % strip_lines) * depth + at % strip_lines;
      for (size_t row = first * left_panel_lines; row < end * left_panel_lines; row += left_panel_lines) {
        add_patch<Lanes, vectors>(operands.left + row * depth, right, depth, operands.result + row * stride + at,
                                  stride);
      }
    }
  }
  return last;
}

using Two = double __attribute__((vector_size(16)));
void add_with_baseline(const Operands& operands) { add_patches<Two>(operands); }

#ifdef __x86_64__
using Four = double __attribute__((vector_size(32)));
using Eight = double __attribute__((vector_size(64)));
[[gnu::target("avx2,fma")]] void add_with_avx2(const Operands& operands) { add_patches<Four>(operands); }
// Its 32 registers hold the sums of two right panels.
[[gnu::target("avx512f")]] void add_with_avx512(const Operands& operands) {
  add_patches<Eight>(operands, add_patches<Eight, 4>(operands));
}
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
  const size_t whole = columns - columns % strip_lines,
               padded = panels_for(columns, right_panel_lines) * right_panel_lines;
  std::fill(panels + whole * depth, panels + padded * depth, 0.0);
  for (size_t first = 0; first < whole; first += strip_lines) {
    for (size_t step = 0; step < depth; ++step) {
      std::memcpy(panels + first * depth + step * strip_lines, block + step * columns + first,
                  strip_lines * sizeof(double));
    }
  }
  for (size_t step = 0; whole < columns && step < depth; ++step) {
    std::copy_n(block + step * columns + whole, columns - whole, panels + whole * depth + step * strip_lines);
  }
}

void add_product(const double* left, size_t left_panels, const double* right, size_t right_panels, size_t depth,
                 double* result, size_t stride) {
  const Operands operands{left, left_panels, right, right_panels, depth, result, stride};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return add_with_avx512(operands);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return add_with_avx2(operands);
#endif
  add_with_baseline(operands);
}

}  // namespace scidb::numeric
