// The step of an axis, for the functions that describe, check or extend one. Each takes a sorted axis.
#pragma once

#include <cstdint>
#include <optional>

#include "numeric/axis/times.h"

namespace scidb::numeric {

struct Spacing {
  // The median step between the distinct values of a finite axis, on its calendar, or the count of months that fits
  // more of them. A lone value has a step of 1, or of a day.
  static Spacing usual(const Column& axis);

  // Whether `to` is one step after `from`, but for rounding. They are as numbers_of gives them, but that
  // integers count from one of the axis's own.
  bool separates(double from, double to) const;

  double width;
  int64_t months = 0;  // if not zero, this is the step
  double slack = 0;
};

// The first row whose step from the row before differs from the first step, if any. Equal numbers of calendar months
// are equal steps, and so are doubles that differ only by rounding.
std::optional<size_t> first_uneven_step(const Column& axis);

// The `count` values that follow an axis at its usual step, or that lead up to it.
Column continue_axis(const Column& axis, size_t count);
Column precede_axis(const Column& axis, size_t count);

}  // namespace scidb::numeric
