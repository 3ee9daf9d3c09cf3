#include "numeric/sums.h"

#include <limits>

#include "array/lanes.h"
#include "array/read_ahead.h"
#include "array/simd.h"

namespace scidb::numeric {
namespace {

using Doubles = simd::VectorOf<double>;
using simd::lanes;

Doubles load(const double* from) { return reinterpret_cast<const simd::Unaligned<Doubles>*>(from)->value; }

// `term` is given a reader, which takes a pointer to the lanes or the single value at the current place.
template <class Term>
double sum_piece(size_t first, size_t end, Term term) {
  Doubles sums[4] = {};
  size_t at = first;
  for (; at + 4 * lanes <= end; at += 4 * lanes) {
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) {
      sums[k] += term([&](const double* from) {
        if (k % 2 == 0) read_ahead(from + at + k * lanes, page_bytes);
        return load(from + at + k * lanes);
      });
    }
  }
  for (; at + lanes <= end; at += lanes) {
    sums[0] += term([&](const double* from) {
      read_ahead(from + at, page_bytes);
      return load(from + at);
    });
  }
  const Doubles merged = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double total = (merged[0] + merged[1]) + (merged[2] + merged[3]);
  for (; at < end; ++at) total += term([&](const double* from) { return from[at]; });
  return total;
}

template <class Term>
SCIDB_SIMD void add_pieces(size_t first, size_t count, size_t stride, std::span<double> totals, Term term) {
  for (double& total : totals) {
    total += sum_piece(first, first + count, term);
    first += stride;
  }
}

// A total for each run of `size` places.
template <class Term>
void add_terms(size_t size, size_t stride, std::span<double> totals, Term term) {
  for_each_piece(size, [&](size_t first, size_t count) { add_pieces(first, count, stride, totals, term); });
}

template <class Term>
double sum_terms(size_t size, Term term) {
  double total = 0;
  add_terms(size, 0, {&total, 1}, term);
  return total;
}

SCIDB_WIDE_SIMD void add_multiple_piece(double* __restrict target, double factor, const double* source, size_t count) {
#pragma GCC unroll 4
  for (size_t at = 0; at < count; ++at) target[at] += factor * source[at];
}

SCIDB_WIDE_SIMD void widen_extremes(const double* values, size_t count, std::pair<double, double>& found) {
  double least = found.first, greatest = found.second;
#pragma omp simd reduction(min : least) reduction(max : greatest)
  for (size_t at = 0; at < count; ++at) {
    least = values[at] < least ? values[at] : least;
    greatest = values[at] > greatest ? values[at] : greatest;
  }
  found = {least, greatest};
}

// The lanes run over the shifts. Fixed values that lie a vector apart meet the same loads, so they are taken together.
template <size_t vectors>
SCIDB_SIMD void add_sliding_group(const double* fixed, size_t count, const double* sliding, double* sums) {
  Doubles partial[vectors] = {};
  size_t at = 0;
  for (; at + 3 * lanes <= count; at += 2 * lanes) {
    for (const size_t end = at + lanes; at < end; ++at) {
      const double first = fixed[at], second = fixed[at + lanes], third = fixed[at + 2 * lanes];
#pragma GCC unroll 12
      for (size_t k = 0; k < vectors + 2; ++k) {
        const auto values = load(sliding + at + k * lanes);
        if (k < vectors) partial[k] += first * values;
        if (k >= 1 && k <= vectors) partial[k - 1] += second * values;
        if (k >= 2) partial[k - 2] += third * values;
      }
    }
  }
  for (; at < count; ++at) {
#pragma GCC unroll 12
    for (size_t k = 0; k < vectors; ++k) partial[k] += fixed[at] * load(sliding + at + k * lanes);
  }
  for (size_t shift = 0; shift < vectors * lanes; ++shift) sums[shift] += partial[shift / lanes][shift % lanes];
}

template <size_t vectors>
void add_sliding_groups(Values fixed, const double*& sliding, std::span<double>& sums) {
  constexpr size_t width = vectors * lanes;
  for (; sums.size() >= width; sliding += width, sums = sums.subspan(width)) {
    for_each_piece(fixed.size(), [&](size_t first, size_t count) {
      add_sliding_group<vectors>(fixed.data() + first, count, sliding + first, sums.data());
    });
  }
}

}  // namespace

double mean(Values values) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  const double origin = values[0];
  const double total = sum_terms(values.size(), [=](auto read) { return read(values.data()) - origin; });
  return origin + total / static_cast<double>(values.size());
}

double dot(Values left, Values right) {
  return sum_terms(left.size(), [=](auto read) { return read(left.data()) * read(right.data()); });
}

double sum_of_squares(Values values, double centre) {
  return sum_terms(values.size(), [=](auto read) {
    const auto deviation = read(values.data()) - centre;
    return deviation * deviation;
  });
}

void add_squares(ValueRuns runs, std::span<double> sums) {
  add_terms(runs.length, runs.stride, sums, [=](auto read) {
    const auto value = read(runs.start);
    return value * value;
  });
}

void add_squared_steps(ValueRuns runs, std::span<double> sums) {
  add_terms(runs.length - 1, runs.stride, sums, [=](auto read) {
    const auto step = read(runs.start + 1) - read(runs.start);
    return step * step;
  });
}

void copy_runs(ValueRuns from, Runs<double> into) {
  for_each_place(into, [=](size_t run, size_t at) { into[run][at] = from[run][at]; });
}

void add_multiple(std::span<double> target, double factor, Values source) {
  for_each_piece(target.size(), [&](size_t first, size_t count) {
    add_multiple_piece(&target[first], factor, &source[first], count);
  });
}

bool all_finite(Values values) {
  return sum_terms(values.size(), [=](auto read) { return read(values.data()) * 0.0; }) == 0;
}

std::pair<double, double> extremes(Values values) {
  std::pair found(values[0], values[0]);
  // Merging the lanes would take longer.
  if (constexpr size_t few = 24; values.size() <= few) {
    for (const double value : values) found = {std::min(found.first, value), std::max(found.second, value)};
    return found;
  }
  for_each_piece(values.size(), [&](size_t first, size_t count) { widen_extremes(&values[first], count, found); });
  return found;
}

void add_sliding_dots(Values fixed, const double* sliding, std::span<double> sums) {
  add_sliding_groups<10>(fixed, sliding, sums);
  add_sliding_groups<4>(fixed, sliding, sums);
  for (double& sum : sums) sum += dot(fixed, {sliding++, fixed.size()});
}

}  // namespace scidb::numeric
