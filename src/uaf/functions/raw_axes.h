// For the functions that look at an input as it is, flaws and all.
#pragma once

#include <string>

#include "uaf/series.h"

namespace scidb::uaf {

// As numbers_of on the axis's calendar, but an infinite time is infinite, and integers count from the first, since
// doubles might not tell them apart.
Vector<double> positions_of(const Column& axis);
// The finite values of an axis, rising and each once.
Column distinct_values(const Column& axis);
// In the largest unit that leaves a whole number, or for a mean one of at least 1.
std::string step_text(const numeric::Spacing& step, TypeId axis, bool is_mean = false);

}  // namespace scidb::uaf
