// Sums over runs of doubles, in SIMD lanes and in an order that depends on the length alone. All can be cancelled.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "numeric/loops.h"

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
// These two add to a sum for each run.
void add_squares(ValueRuns runs, std::span<double> sums);
// Of the differences between neighbours. There must be some values.
void add_squared_steps(ValueRuns runs, std::span<double> sums);
void copy_runs(ValueRuns from, Runs<double> into);
// target += factor * source
void add_multiple(std::span<double> target, double factor, Values source);
bool all_finite(Values values);
// The least and the greatest. There must be some values, and no NaN.
std::pair<double, double> extremes(Values values);

// Adds to each sums[shift] the dot product of `fixed` with the run that starts at sliding[shift].
void add_sliding_dots(Values fixed, const double* sliding, std::span<double> sums);

}  // namespace scidb::numeric
