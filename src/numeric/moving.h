// Filters over a window that moves along a series. Result i covers the values from i on, so a window of w values
// leaves values.size() - w + 1 results. A window that holds a NaN gives a NaN.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

void moving_weighted_sum(Values values, Values weights, std::span<double> into);
// In n steps, and without subtracting a departing value.
void moving_average(ValueRuns values, size_t width, Runs<double> into);
Vector<double> moving_average(Values values, size_t width);
// In n log w steps. Of an even count, the mean of the two in the middle.
void moving_median(Values values, size_t width, std::span<double> into);

// Simple exponential smoothing of each run from its level on. Writes the level before each value, and leaves that after
// the last.
void smooth_levels(ValueRuns values, double alpha, std::span<double> levels, Runs<double> before);

// The smoothest weights of an odd length that let a cubic through unchanged. They are not scaled to sum to 1.
std::vector<double> henderson_weights(size_t length);

}  // namespace scidb::numeric
