#include "numeric/autocorrelation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "array/simd.h"
#include "engine/runtime.h"
#include "numeric/fourier.h"
#include "numeric/least_squares.h"
#include "numeric/probability.h"

namespace scidb::numeric {
namespace {

// With more, a Fourier transform is quicker than the products themselves.
constexpr size_t most_direct_lags = 250;

SCIDB_SIMD void subtract_centre(const double* values, double centre, std::span<double> into) {
  for (size_t at = 0; at < into.size(); ++at) into[at] = values[at] - centre;
}

SCIDB_SIMD void take_steps(const double* values, std::span<double> into) {
  for (size_t at = 0; at < into.size(); ++at) into[at] = values[at + 1] - values[at];
}

// Each piece is centred into a window that also holds the values its lags reach, and zeros past the end.
Vector<double> lagged_sums(Values values, double centre, size_t max_lag) {
  const size_t piece = std::min<size_t>(values.size(), 2048);
  Vector<double> sums(max_lag + 1), window(piece + max_lag);
  const auto add_piece = [&](size_t first, size_t count) {
    const size_t present = std::min(window.size(), values.size() - first);
    subtract_centre(&values[first], centre, {window.data(), present});
    std::fill(window.begin() + present, window.end(), 0.0);
    add_sliding_dots({window.data(), count}, window.data(), sums);
  };
  for_each_piece(values.size(), add_piece, piece);
  return sums;
}

// The deviations are padded with zeros, so that no lag wraps around.
Vector<double> lagged_sums_by_transform(Values values, double centre, size_t max_lag) {
  Vector<double> padded(fast_fourier_length(values.size() + max_lag));
  for_each_index(values.size(), [&](size_t point) { padded[point] = values[point] - centre; });
  RealFourier transform(padded.size());
  Vector<double> real(transform.bins()), imaginary(transform.bins());
  transform.forward(padded.data(), real.data(), imaginary.data());
  for_each_index(real.size(), [&](size_t bin) {
    real[bin] = real[bin] * real[bin] + imaginary[bin] * imaginary[bin];
    imaginary[bin] = 0;
  });
  transform.inverse(real.data(), imaginary.data(), padded.data());
  padded.resize(max_lag + 1);
  return padded;
}

// MacKinnon's (1994) response surfaces: the p-value is the normal distribution of a polynomial in the statistic.
struct ResponseSurface {
  double lowest, middle, highest;
  std::array<double, 4> below_middle, above_middle;
};

constexpr double unbounded = std::numeric_limits<double>::infinity();
constexpr std::array<ResponseSurface, 4> response_surfaces{{
    {-19.04, -1.04, unbounded, {0.6344, 1.2378, 0.032496}, {0.4797, 0.93557, -0.06999, 0.033066}},
    {-18.83, -1.61, 2.74, {2.1659, 1.4412, 0.038269}, {1.7339, 0.93202, -0.12745, -0.010368}},
    {-16.18, -2.89, 0.7, {3.2512, 1.6047, 0.049588}, {2.5261, 0.61654, -0.37956, -0.060285}},
    {-17.17, -3.21, 0.54, {4.0003, 1.658, 0.048288}, {3.0778, 0.49529, -0.41477, -0.059359}},
}};

double unit_root_p_value(double statistic, const ResponseSurface& surface) {
  if (statistic < surface.lowest) return 0;
  if (statistic > surface.highest) return 1;
  const auto& weights = statistic <= surface.middle ? surface.below_middle : surface.above_middle;
  return normal_cdf(weights[0] + statistic * (weights[1] + statistic * (weights[2] + statistic * weights[3])));
}

// Time runs from -1 to 1, which keeps its powers far from collinear.
void write_time_power(size_t power, size_t first, size_t length, std::span<double> into) {
  std::fill(into.begin(), into.end(), 1.0);
  const double step = 2 / static_cast<double>(length), start = static_cast<double>(first) * step - 1;
  for (; power > 0; --power) {
    for (int at = 0; at < static_cast<int>(into.size()); ++at) into[at] *= start + at * step;
  }
}

}  // namespace

Vector<double> autocovariance(Values values, size_t max_lag, CovarianceRule rule) {
  const double centre = rule.demean ? mean(values) : 0;
  Vector<double> sums = (max_lag > most_direct_lags ? lagged_sums_by_transform : lagged_sums)(values, centre, max_lag);
  for_each_index(sums.size(),
                 [&](size_t lag) { sums[lag] /= static_cast<double>(values.size() - (rule.unbiased ? lag : 0)); });
  return sums;
}

Vector<double> autocorrelation(Values values, size_t max_lag, CovarianceRule rule) {
  Vector<double> result = autocovariance(values, max_lag, rule);
  const double variance = result[0];
  for_each_index(result.size(), [&](size_t lag) { result[lag] /= variance; });
  return result;
}

Vector<double> partial_autocorrelation(Values correlations) {
  const size_t size = correlations.size();
  // The predictor's weights, and the same from the last to the first, which grow from the end of their vector.
  Vector<double> partial(size, 1.0), weights(size), reversed(size), earlier;
  double variance = correlations[0];
  for (size_t lag = 1; lag < size; ++lag) {
    const std::span forward(weights.data(), lag - 1), backward = std::span(reversed).last(lag - 1);
    const double reflection = (correlations[lag] - dot(backward, correlations.subspan(1))) / variance;
    earlier.assign(forward.begin(), forward.end());
    add_multiple(forward, -reflection, backward);
    add_multiple(backward, -reflection, earlier);
    partial[lag] = weights[lag - 1] = reversed[size - lag] = reflection;
    variance *= 1 - reflection * reflection;
  }
  return partial;
}

// One factorization serves all orders: each lower one has a term fewer and a row more.
Vector<double> partial_autocorrelation_by_regression(Values values, size_t max_lag) {
  Vector<double> partial(max_lag + 1, std::numeric_limits<double>::quiet_NaN());
  partial[0] = 1;
  const size_t highest = std::min(max_lag, (values.size() - 1) / 2);
  const double centre = mean(values);
  const auto source = [&](size_t column, size_t first, std::span<double> into) {
    const size_t lag = column > highest ? 0 : column;
    if (column == 0 || lag > first) return std::fill(into.begin(), into.end(), 1.0);
    subtract_centre(&values[first - lag], centre, into);
  };
  LeastSquares problem(highest + 1);
  for (size_t lag = highest; lag > 0; --lag) {
    problem.add_rows(lag, lag == highest ? values.size() : lag + 1, source);
    partial[lag] = problem.last_coefficient_of_leading(lag + 1);
  }
  return partial;
}

Harmonics harmonics(Values values) {
  const double centre = mean(values), scale = 2 / static_cast<double>(values.size());
  Vector<double> deviations(values.size());
  for_each_index(values.size(), [&](size_t point) { deviations[point] = (values[point] - centre) * scale; });
  RealFourier transform(values.size());
  Harmonics result{Vector<double>(transform.bins()), Vector<double>(transform.bins())};
  transform.forward(deviations.data(), result.cosines.data(), result.sines.data());
  for_each_index(transform.bins(), [&](size_t bin) { result.sines[bin] = 0 - result.sines[bin]; });
  return result;
}

std::optional<UnitRootTest> dickey_fuller(Values values, DeterministicTerms deterministic, size_t lags) {
  const auto powers = static_cast<size_t>(deterministic);
  const size_t level = powers + lags, terms = level + 1;
  if (values.size() < dickey_fuller_least_length(deterministic, lags)) return std::nullopt;
  // Row t explains the step from t to t + 1. A constant term absorbs the origin.
  const double origin = powers > 0 ? values[0] : 0;
  LeastSquares problem(terms);
  problem.add_rows(lags, values.size() - 1, [&](size_t column, size_t first, std::span<double> into) {
    if (column < powers) return write_time_power(column, first, values.size(), into);
    if (column == level) return subtract_centre(&values[first], origin, into);
    take_steps(&values[first - (column < level ? column - powers + 1 : 0)], into);
  });
  const std::optional<LinearFit> fit = problem.solve();
  constexpr double rounding = 1e-28;
  if (!fit || !(fit->residual_squares > rounding * problem.residual_squares_of_leading(0))) return std::nullopt;
  const double statistic = fit->coefficients[level] / fit->standard_errors[level];
  return UnitRootTest{statistic, unit_root_p_value(statistic, response_surfaces[powers])};
}

}  // namespace scidb::numeric
