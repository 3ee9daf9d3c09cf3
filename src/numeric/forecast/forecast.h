// What the forecasting models have in common.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

// A value for each step ahead.
struct Prediction {
  explicit Prediction(size_t horizon = 0) : mean(horizon), variance(horizon) {}

  Vector<double> mean, variance;
};

struct Estimate {
  std::string name;
  double value;
};

// A model that was fitted to a series, and what it expects.
struct Forecast {
  // Widens the variances for values that were estimated before the model saw the series.
  void spend_freedom(double estimated) {
    const double left = std::max(1.0, freedom - estimated), growth = freedom / left;
    for (double& variance : prediction.variance) variance *= growth;
    error_variance *= growth;
    freedom = left;
  }

  std::string model;
  std::vector<Estimate> estimates = {};
  Prediction prediction = Prediction();
  double error_variance = NAN;  // of its one-step errors over the history, allowing for what was estimated
  double freedom = 0;           // points less estimates
  double weight = 1;            // in a combination
};

// fill(step) gives the mean, and the variance as a multiple of that of the errors.
template <class Fill>
Forecast make_forecast(Forecast forecast, size_t horizon, const Fill& fill) {
  forecast.prediction = Prediction(horizon);
  for (size_t step = 0; step < horizon; ++step) {
    const auto [mean, growth] = fill(step);
    forecast.prediction.mean[step] = mean;
    forecast.prediction.variance[step] = growth * forecast.error_variance;
  }
  forecast.estimates.push_back({"VARIANCE", forecast.error_variance});
  return forecast;
}

enum class Criterion { Aic, Aicc, Bic };

// `estimated` counts the variance too.
inline double information(Criterion criterion, double log_likelihood, size_t estimated, size_t points) {
  const auto k = static_cast<double>(estimated), n = static_cast<double>(points);
  if (criterion == Criterion::Bic) return -2 * log_likelihood + k * std::log(n);
  if (criterion == Criterion::Aic) return -2 * log_likelihood + 2 * k;
  return n > k + 1 ? -2 * log_likelihood + 2 * k * n / (n - k - 1) : HUGE_VAL;
}

// The largest absolute value, or 1 if all are zero. Models divide by it, so that no square overflows.
double magnitude(Values values);
Vector<double> divided(Values values, double divisor);
Vector<double> differenced(Values values, size_t lag, size_t times = 1);
// The root mean square of the differences, or the magnitude if there are none.
double typical_change(Values values);
// But for rounding.
bool is_constant(Values values);
bool all_positive(Values values);

// The least-squares line through values at 0, 1, 2 and so on.
struct Line {
  explicit Line(Values values);
  double at(double place) const { return intercept + slope * place; }
  Vector<double> removed_from(Values values) const;

  double intercept, slope = 0;
};

}  // namespace scidb::numeric
