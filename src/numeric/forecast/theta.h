// The methods that smooth a series after a classical seasonal adjustment, where it shows the period.
#pragma once

#include <cstddef>

#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

enum class AdjustedMethod {
  Theta,             // Assimakopoulos and Nikolopoulos's, which keeps half of the trend
  OptimizedTheta,    // the dynamic model of Fiorucci and others, which estimates that share
  ComplexSmoothing,  // Svetunkov's CES, which needs no choice between a level and a trend
};

inline constexpr size_t least_adjusted_points = 4;
Forecast forecast_adjusted(Values values, AdjustedMethod method, size_t period, size_t horizon);

}  // namespace scidb::numeric
