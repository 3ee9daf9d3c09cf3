// How a series depends on its own past. Results are indexed by lag from 0, and `max_lag` is below the length.
#pragma once

#include <cstddef>
#include <optional>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

struct CovarianceRule {
  bool demean = true;
  bool unbiased = false;  // divide by the count of products, not by the length
};

Vector<double> autocovariance(Values values, size_t max_lag, CovarianceRule rule = {});
// All NaN for a constant series.
Vector<double> autocorrelation(Values values, size_t max_lag, CovarianceRule rule = {});

// By Levinson and Durbin's recursion, from autocorrelations or autocovariances.
Vector<double> partial_autocorrelation(Values correlations);
// The last coefficient of a regression on a constant and that many lags. NaN where too few rows are left.
Vector<double> partial_autocorrelation_by_regression(Values values, size_t max_lag);

// What a lag adds to Ljung and Box's statistic.
inline double ljung_box_term(double correlation, size_t lag, size_t length) {
  const auto count = static_cast<double>(length);
  return count * (count + 2) * correlation * correlation / (count - static_cast<double>(lag));
}

// 2 / N times the sums of a series' deviations against the cosine and the sine of k whole cycles, for k up to N / 2.
struct Harmonics {
  double squared_amplitude(size_t cycles) const {
    return cosines[cycles] * cosines[cycles] + sines[cycles] * sines[cycles];
  }

  Vector<double> cosines, sines;
};
Harmonics harmonics(Values values);

// The value is the count of such terms.
enum class DeterministicTerms { None, Constant, Linear, Quadratic };

struct UnitRootTest {
  double statistic;
  double p_value;  // small values speak against a unit root
};

constexpr size_t dickey_fuller_least_length(DeterministicTerms deterministic, size_t lags) {
  return static_cast<size_t>(deterministic) + 2 * lags + 3;
}

// The augmented test, with `lags` lagged differences. Gives nothing for a series that is too short, or whose
// regression is singular or leaves no residual.
std::optional<UnitRootTest> dickey_fuller(Values values, DeterministicTerms deterministic, size_t lags);

}  // namespace scidb::numeric
