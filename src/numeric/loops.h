// Loops that can be cancelled, shared among threads, or run in SIMD lanes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "array/read_ahead.h"
#include "array/simd.h"
#include "engine/runtime.h"

namespace scidb::numeric {

// Runs of one length at even distances, as the same points of neighbouring series are. What takes them gives each the
// bits that it would have alone.
template <class T>
struct Runs {
  // That fill the values.
  static Runs of(std::span<T> values, size_t count = 1) {
    return {values.data(), values.size() / count, count, values.size() / count};
  }

  std::span<T> operator[](size_t run) const { return {start + run * stride, length}; }
  // Of each.
  Runs part(size_t first, size_t size) const { return {start + first, size, count, stride}; }
  Runs last(size_t size) const { return part(length - size, size); }
  // With what lies between them.
  std::span<T> all() const { return {start, (count - 1) * stride + length}; }
  operator Runs<const T>() const { return {start, length, count, stride}; }

  T* start;
  size_t length, count, stride;
};
using ValueRuns = Runs<const double>;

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
SCIDB_WIDE_SIMD void visit_runs_in_lanes(size_t runs, size_t first, size_t end, const Visitor visit) {
  for (size_t run = 0; run < runs; ++run) {
#pragma omp simd
    for (size_t index = first; index < end; ++index) visit(run, index);
  }
}

// The same with visit(run, index), for each place of some runs.
template <class T, class Visitor>
void for_each_place(Runs<T> runs, const Visitor& visit) {
  for_each_piece(runs.length,
                 [&](size_t first, size_t count) { visit_runs_in_lanes(runs.count, first, first + count, visit); });
}

template <class Visitor>
SCIDB_WIDE_SIMD void visit_reading_ahead(ValueRuns runs, size_t start, size_t end, const Visitor visit,
                                         const double* other) {
  constexpr size_t step = 32;
  for (size_t run = 0; run < runs.count; ++run) {
    const double* const values = runs[run].data();
    size_t first = start;
    for (; first + step <= end; first += step) {
      read_ahead(values + first, page_bytes, step * sizeof(double));
      if (other) read_ahead(other + first, page_bytes, step * sizeof(double));
#pragma omp simd
      for (size_t index = first; index < first + step; ++index) visit(run, index);
    }
    read_ahead(values + first, page_bytes);
#pragma omp simd
    for (size_t index = first; index < end; ++index) visit(run, index);
  }
}

// The same for a visitor that is the first to read the runs, and beside a single one maybe `other`.
template <class Visitor>
void for_each_place_reading(ValueRuns runs, const Visitor& visit, const double* other = nullptr) {
  for_each_piece(runs.length,
                 [&](size_t first, size_t count) { visit_reading_ahead(runs, first, first + count, visit, other); });
}

}  // namespace scidb::numeric
