// Sums over runs of doubles, in SIMD lanes and in an order that depends on the length alone. All can be cancelled.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "array/read_ahead.h"
#include "array/simd.h"
#include "engine/runtime.h"

namespace scidb::numeric {

using Values = std::span<const double>;

// NaN if there are none. That of equal values is exactly their value.
double mean(Values values);
// Of values that come in parts, none of them empty.
struct RunningMean {
  void add(Values values, double unit = 1) {
    count += values.size();
    value += (mean(values) * unit - value) * (static_cast<double>(values.size()) / static_cast<double>(count));
  }

  size_t count = 0;
  double value = 0;
};
// Over the length of `left`; `right` may be longer.
double dot(Values left, Values right);
double sum_of_squares(Values values, double centre = 0);
// Of the differences between neighbours. There must be some values.
double sum_of_squared_steps(Values values);
// target += factor * source
void add_multiple(std::span<double> target, double factor, Values source);
bool all_finite(Values values);
// The least and the greatest. There must be some values, and no NaN.
std::pair<double, double> extremes(Values values);

// Calls visit(first, count) for consecutive pieces of [0, size), with a checkpoint before each.
template <class Visitor>
void for_each_piece(size_t size, const Visitor& visit, size_t piece = 4096) {
  for (size_t first = 0; first < size; first += piece) {
    checkpoint();
    visit(first, std::min(piece, size - first));
  }
}

// Enough work for a task of its own, and little enough for the L2 cache.
inline constexpr size_t task_values = 32768;

template <class Visitor>
void for_each_piece_in_parallel(size_t size, const Visitor& visit, size_t piece = task_values) {
  if (size <= piece) return visit(0, size);
  parallel_for((size + piece - 1) / piece,
               [&](size_t task) { visit(task * piece, std::min(piece, size - task * piece)); });
}

// A loop over [0, size) that can be cancelled, and that the compiler can still vectorize.
template <class Visitor>
void for_each_index(size_t size, const Visitor& visit) {
  for_each_piece(size, [&](size_t first, size_t count) {
    for (size_t index = first; index < first + count; ++index) visit(index);
  });
}

template <class Visitor>
SCIDB_WIDE_SIMD void visit_in_lanes(size_t first, size_t end, const Visitor visit) {
#pragma omp simd
  for (size_t index = first; index < end; ++index) visit(index);
}

// The same on the CPU's widest vectors, for a visitor that cannot throw and whose steps do not depend on each other.
template <class Visitor>
void for_each_index_in_lanes(size_t size, const Visitor& visit) {
  for_each_piece(size, [&](size_t first, size_t count) { visit_in_lanes(first, first + count, visit); });
}

template <class Visitor>
SCIDB_WIDE_SIMD void visit_reading_ahead(size_t first, size_t end, const Visitor visit, const double* a,
                                         const double* b) {
  constexpr size_t step = 32;
  for (; first + step <= end; first += step) {
    read_ahead(a + first, page_bytes, step * sizeof(double));
    if (b) read_ahead(b + first, page_bytes, step * sizeof(double));
#pragma omp simd
    for (size_t index = first; index < first + step; ++index) visit(index);
  }
#pragma omp simd
  for (size_t index = first; index < end; ++index) visit(index);
}

// The same for a visitor that is the first to read `a`, and `b` if there is one, at each index.
template <class Visitor>
void for_each_index_reading(size_t size, const Visitor& visit, const double* a, const double* b = nullptr) {
  for_each_piece(size, [&](size_t first, size_t count) { visit_reading_ahead(first, first + count, visit, a, b); });
}

// Adds to each sums[shift] the dot product of `fixed` with the run that starts at sliding[shift].
void add_sliding_dots(Values fixed, const double* sliding, std::span<double> sums);

}  // namespace scidb::numeric
