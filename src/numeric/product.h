// The product of blocks of two matrices, on a kernel that is chosen for the CPU.
//
// Operands are packed into panels, so that the kernel reads memory in order. A panel holds a few lines side by side:
// rows of the left matrix, or columns of the right one. It runs along the inner dimension, whose length is `depth`.
#pragma once

#include <cstddef>

namespace scidb::numeric {

inline constexpr size_t left_panel_lines = 6;
inline constexpr size_t right_panel_lines = 16;

constexpr size_t panels_for(size_t lines, size_t panel_lines) { return (lines + panel_lines - 1) / panel_lines; }

// Pack row-major blocks. The last panel is filled up with zeros.
void pack_left(const double* block, size_t rows, size_t depth, double* panels);
void pack_right(const double* block, size_t depth, size_t columns, double* panels);

// Adds the product to `result`, whose rows are `stride` apart. It has a row and a column for each line of the panels.
void add_product(const double* left, size_t left_panels, const double* right, size_t right_panels, size_t depth,
                 double* result, size_t stride);

}  // namespace scidb::numeric
