// Finding the cycles of a series, and taking them out of it. A series holds at least two of each period given.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

// Of a classical decomposition: each phase's mean difference from, or ratio to, a centred moving average.
Vector<double> seasonal_indices(Values values, size_t period, bool as_factors);

// The seasonal part of each point of a series, and of each step after it.
struct Seasonality {
  Vector<double> removed_from(Values values) const;
  double restored(double adjusted, size_t point) const {
    return as_factors ? adjusted * parts[point] : adjusted + parts[point];
  }
  // For a prediction of the adjusted series, which has that many points.
  void restore(Prediction& prediction, size_t points) const;

  bool as_factors = false;
  Vector<double> parts = {};
  double noise_share = 0;  // about how much of the series' noise, by variance, the parts took in
};

Seasonality classical_seasonality(Values values, size_t period, size_t horizon);
// By Cleveland's STL, applied in turn for each of the rising periods (MSTL), to the values or to their logarithms. The
// last cycle of each is carried forward. Cross-validation chooses how fast the seasons change and how smooth they are.
Seasonality loess_seasonality(Values values, std::span<const size_t> periods, size_t horizon);
// From 0 to 1: the share of what is not trend that STL finds to be seasonal.
double seasonal_strength(Values values, size_t period);

// Whether the series repeats after so many points, beyond what chance and its short memory explain.
bool has_period(Values values, size_t period);
// The periods that the series shows, rising. Those `expected` are tried first, and need less evidence. So do the
// calendar's usual ones, if none is expected.
std::vector<size_t> find_periods(Values values, std::span<const size_t> expected);

}  // namespace scidb::numeric
