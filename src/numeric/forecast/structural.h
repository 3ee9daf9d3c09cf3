// Harvey's structural model: a level, a slope and a season that each wander, seen through noise.
#pragma once

#include <cstddef>
#include <optional>

#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

struct StructuralForm {
  size_t state_size() const { return has_slope + period; }

  bool has_slope = true;
  size_t period = 1;
};

struct StructuralFit {
  Prediction prediction;
  Vector<double> errors;  // one step ahead; NaN for a missing point, and until the points have fixed the states
  bool converged;
};

// Estimates the variances by maximum likelihood, with a Kalman filter. A value that is not finite is missing. Gives
// nothing if fewer than two points are left once the states are fixed.
std::optional<StructuralFit> fit_structural(const StructuralForm& form, Values values, size_t horizon);

}  // namespace scidb::numeric
