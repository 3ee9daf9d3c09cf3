// The step of an axis, for the functions that describe, check or extend one.
#pragma once

#include <cstdint>

#include "numeric/sums.h"
#include "uaf/series.h"

namespace scidb::uaf {

// Positions are those of numbers_of: on a time axis, microseconds.
struct Spacing {
  // The median step between distinct, finite and sorted positions, or the count of calendar months that fits more of
  // them. A lone position has a step of 1, or of a day.
  static Spacing usual(numeric::Values positions, TypeId axis);

  // Whether `to` is one step after `from`, but for rounding.
  bool separates(double from, double to) const;
  double after(double position, int64_t steps) const;

  double width;
  int64_t months = 0;  // if not zero, this is the step
  double slack = 0;
};

// The reverse of numbers_of.
Column axis_column(TypeId type, numeric::Values positions);

}  // namespace scidb::uaf
