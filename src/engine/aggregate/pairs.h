// The aggregates of two doubles.
#pragma once

#include "engine/aggregate/aggregate.h"

namespace scidb {

// What `slide` and `finish` would give for a group of each row, without holding their states. Rows that the first
// argument misses are left out. Gives a place holder for any other aggregate than a slope, a correlation or a
// covariance.
Column moving_pairs(const Accumulator& kind, std::span<const Column> arguments, size_t width, size_t stride);

}  // namespace scidb
