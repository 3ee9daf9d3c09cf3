#include "numeric/forecast/theta.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "array/simd.h"
#include "numeric/autocorrelation.h"
#include "numeric/forecast/minimize.h"
#include "numeric/forecast/seasons.h"

namespace scidb::numeric {
namespace {

// The least-squares line through values at 1, 2, 3 and so on, as they come.
struct RunningLine {
  void add(double value) {
    ++count;
    slope = count == 1 ? 0 : ((count - 2) * slope + 6 / count * (value - mean)) / (count + 1);
    mean += (value - mean) / count;
  }
  double intercept() const { return mean - (count + 1) / 2 * slope; }

  double count = 0, mean = 0, slope = 0;
};

// Simple smoothing, plus a share of what it misses of a line.
struct ThetaFilter {
  Lanes expected(const RunningLine& line) const {
    return level + share * (forgotten * line.intercept() + lag * line.slope);
  }

  void observe(double value) {
    level += alpha * (value - level);
    forgotten *= 1 - alpha;
    lag += forgotten;
  }

  Lanes alpha, share, level;
  Lanes forgotten = 1, lag = 1;  // (1 - alpha)^t, and the sum of those powers
};

// lines[t] is the line by which point t is predicted.
SCIDB_SIMD Lanes theta_squares(ThetaFilter& filter, Values values, const RunningLine* lines, size_t first_scored) {
  Lanes squares;
  for (size_t point = 0; point < values.size(); ++point) {
    const Lanes error = values[point] - filter.expected(lines[point]);
    if (point >= first_scored) squares += error * error;
    filter.observe(values[point]);
    if (point % 64 == 63) filter.forgotten = filter.forgotten.map([](double left) { return left > 1e-30 ? left : 0; });
  }
  return squares;
}

Forecast forecast_theta(Values values, bool optimized, size_t horizon) {
  // The model ignores the origin and the unit, so they are chosen to suit the optimizer.
  const double origin = values[0], unit = magnitude(differenced(values, 1));
  Vector<double> scaled(values.size());
  Vector<RunningLine> lines(values.size());
  RunningLine line;
  for (size_t point = 0; point < values.size(); ++point) {
    lines[point] = line;
    line.add(scaled[point] = (values[point] - origin) / unit);
  }
  if (!optimized) std::fill(lines.begin(), lines.end(), line);

  const size_t first_scored = optimized ? 2 : 0, scored = values.size() - first_scored;
  ThetaFilter filter;
  Lanes squares;
  const auto objective = [&](std::span<const Lanes> point) {
    filter = {.alpha = point[0], .share = optimized ? point[2] : 0.5, .level = point[1]};
    squares = theta_squares(filter, scaled, lines.data(), first_scored);
    return log_deviation(squares, scored);
  };
  std::vector<Variable> variables = {{0.5, 0.1, 0.99}, {0}};
  if (optimized) variables.push_back({0.5, 0, 1});
  const Minimum best = minimize(objective, variables);
  objective(std::vector<Lanes>(best.point.begin(), best.point.end()));

  const double alpha = filter.alpha[0], freedom = static_cast<double>(values.size() - variables.size() - !optimized);
  Forecast forecast = {
      .model = optimized ? "OPTIMIZED_THETA" : "THETA",
      .estimates = {{"ALPHA", alpha}, {"SLOPE", line.slope * unit}, {"SLOPE_SHARE", filter.share[0]}},
      .error_variance = squares[0] * unit * unit / freedom,
      .freedom = freedom,
  };
  return make_forecast(std::move(forecast), horizon, [&](size_t step) {
    const double next = filter.expected(line)[0];
    filter.observe(next);
    if (optimized) line.add(next);
    return std::pair(origin + unit * next, 1 + static_cast<double>(step) * alpha * alpha);
  });
}

struct ComplexFilter {
  void step(const Lanes& error) {
    const Lanes next = level - (1 - imaginary) * potential + (real - imaginary) * error;
    potential = level + (1 - real) * potential + (real + imaginary) * error;
    level = next;
  }

  // Its levels without further errors. They may grow exponentially, so after `trusted` steps they speed up no more.
  Vector<double> path(size_t horizon, size_t trusted) {
    Vector<double> levels(horizon, level[0]);
    double change = 0;
    for (size_t ahead = 1; ahead < horizon; ++ahead) {
      const double before = level[0];
      step(0);
      if (ahead <= trusted || std::abs(level[0] - before) < std::abs(change)) change = level[0] - before;
      levels[ahead] = levels[ahead - 1] + change;
    }
    return levels;
  }

  Lanes real, imaginary, level, potential;
};

SCIDB_SIMD Lanes complex_squares(ComplexFilter& filter, Values values) {
  Lanes squares;
  for (const double value : values) {
    const Lanes error = value - filter.level;
    squares += error * error;
    filter.step(error);
  }
  return squares;
}

Forecast forecast_complex(Values values, size_t horizon) {
  // An imaginary part of 1 means no growth, and a series far from zero allows little else.
  const double unit = magnitude(differenced(values, 1)), growth_unit = std::min(1.0, unit / magnitude(values));
  const Vector<double> scaled = divided(values, unit);
  const double first_level = mean(Values(scaled).first(least_adjusted_points));
  ComplexFilter filter;
  Lanes squares;
  const auto objective = [&](std::span<const Lanes> point) {
    const Lanes level = first_level + point[2];
    filter = {point[0], 1 + growth_unit * point[1], level, level / point[0]};
    squares = complex_squares(filter, scaled);
    return log_deviation(squares, values.size());
  };
  const std::array<Variable, 3> variables = {{{1.3, 0.01, 1.8}, {0, -0.9 / growth_unit, 0.9 / growth_unit}, {0}}};
  const Minimum best = minimize(objective, variables);
  objective(std::vector<Lanes>(best.point.begin(), best.point.end()));

  const auto freedom = static_cast<double>(values.size() - variables.size());
  Forecast forecast = {
      .model = "CES",
      .estimates = {{"ALPHA_REAL", filter.real[0]}, {"ALPHA_IMAGINARY", filter.imaginary[0]}},
      .error_variance = squares[0] * unit * unit / freedom,
      .freedom = freedom,
  };
  ComplexFilter impulse = {filter.real, filter.imaginary, 0, 0};
  impulse.step(1);
  const Vector<double> levels = filter.path(horizon, values.size() / 2);
  const Vector<double> responses = impulse.path(horizon, values.size() / 2);
  double growth = 1;
  return make_forecast(std::move(forecast), horizon, [&](size_t step) {
    if (step > 0) growth += responses[step - 1] * responses[step - 1];
    return std::pair(unit * levels[step], growth);
  });
}

Forecast forecast_as_it_is(Values values, AdjustedMethod method, size_t horizon) {
  if (method == AdjustedMethod::ComplexSmoothing) return forecast_complex(values, horizon);
  return forecast_theta(values, method == AdjustedMethod::OptimizedTheta, horizon);
}

// Theta's authors test the autocorrelation at the period, at 10%. That misses a season beside a steep trend.
bool shows_period(Values values, size_t period) {
  if (period < 2 || values.size() < 2 * period) return false;
  const Vector<double> correlations = autocorrelation(values, period);
  const double variance =
      (2 * sum_of_squares(Values(correlations).first(period)) - 1) / static_cast<double>(values.size());
  return std::abs(correlations[period]) > 1.645 * std::sqrt(variance) || has_period(values, period);
}

}  // namespace

Forecast forecast_adjusted(Values values, AdjustedMethod method, size_t period, size_t horizon) {
  if (!shows_period(values, period)) return forecast_as_it_is(values, method, horizon);
  const Seasonality seasonality = classical_seasonality(values, period, horizon);
  Forecast forecast = forecast_as_it_is(seasonality.removed_from(values), method, horizon);
  forecast.spend_freedom(static_cast<double>(period - 1));
  seasonality.restore(forecast.prediction, values.size());
  forecast.model += fmt::format("[{}]", period);
  return forecast;
}

}  // namespace scidb::numeric
