#include "numeric/forecast/simple.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace scidb::numeric {
namespace {

// `errors` are measured from `centre`, and `estimated` values came from them.
Forecast with_errors(std::string model, std::vector<Estimate> estimates, Values errors, double centre,
                     size_t estimated) {
  const auto freedom = static_cast<double>(errors.size()) - static_cast<double>(estimated);
  const double variance = freedom > 0 ? sum_of_squares(errors, centre) / freedom : NAN;
  return {std::move(model), std::move(estimates), Prediction(), variance, freedom};
}

constexpr double demand_smoothing = 0.1;

struct Demands {
  explicit Demands(Values values) {
    for (const double value : values) {
      ++silence;
      if (value == 0) continue;
      sizes.push_back(value);
      intervals.push_back(std::exchange(silence, 0));
    }
  }

  Vector<double> sizes, intervals;
  double silence = 0;  // steps since the last
};

double smoothed(Values values, double start) {
  for (const double value : values) start += demand_smoothing * (value - start);
  return start;
}

Values from_first_demand(Values values) {
  return {std::find_if(values.begin(), values.end(), [](double value) { return value != 0; }), values.end()};
}

Forecast flat_demand(std::string model, Values values, double size, double chance, size_t horizon) {
  std::vector<Estimate> estimates = {{"ALPHA", demand_smoothing}, {"SIZE", size}, {"PROBABILITY", chance}};
  return make_forecast(with_errors(std::move(model), std::move(estimates), values, size * chance, 1), horizon,
                       [&](size_t) { return std::pair(size * chance, 1.0); });
}

}  // namespace

double magnitude(Values values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest > 0 ? largest : 1;
}

Vector<double> divided(Values values, double divisor) {
  Vector<double> result(values.size());
  for_each_index(values.size(), [&](size_t point) { result[point] = values[point] / divisor; });
  return result;
}

Vector<double> differenced(Values values, size_t lag, size_t times) {
  Vector<double> result(values.begin(), values.end());
  for (size_t pass = 0; pass < times; ++pass) {
    const size_t left = result.size() - std::min(lag, result.size());
    for_each_index(left, [&](size_t point) { result[point] = result[point + lag] - result[point]; });
    result.resize(left);
  }
  return result;
}

double typical_change(Values values) {
  const double squares = sum_of_squares(differenced(values, 1));
  return squares > 0 ? std::sqrt(squares / static_cast<double>(values.size())) : magnitude(values);
}

bool is_constant(Values values) {
  const double tolerance = 1e-13 * magnitude(values);
  return std::all_of(values.begin(), values.end(),
                     [&](double value) { return std::abs(value - values[0]) <= tolerance; });
}

bool all_positive(Values values) {
  return std::all_of(values.begin(), values.end(), [](double value) { return value > 0; });
}

Line::Line(Values values) : intercept(mean(values)) {
  const auto count = static_cast<double>(values.size());
  const double middle = (count - 1) / 2;
  if (count < 2) return;
  for (size_t point = 0; point < values.size(); ++point) {
    slope += (static_cast<double>(point) - middle) * (values[point] - intercept);
  }
  slope /= count * (count * count - 1) / 12;
  intercept -= slope * middle;
}

Vector<double> Line::removed_from(Values values) const {
  Vector<double> rest(values.size());
  for (size_t point = 0; point < rest.size(); ++point) rest[point] = values[point] - at(static_cast<double>(point));
  return rest;
}

Forecast forecast_naive(Values values, size_t period, size_t horizon) {
  const std::string name = period == 1 ? "NAIVE" : fmt::format("SEASONAL_NAIVE[{}]", period);
  return make_forecast(with_errors(name, {}, differenced(values, period), 0, 0), horizon, [&](size_t step) {
    const size_t cycles = step / period + 1;
    return std::pair(values.last(period)[step % period], static_cast<double>(cycles));
  });
}

Forecast forecast_mean(Values values, size_t horizon) {
  const double centre = mean(values), growth = 1 + 1 / static_cast<double>(values.size());
  return make_forecast(with_errors("MEAN", {{"MEAN", centre}}, values, centre, 1), horizon,
                       [&](size_t) { return std::pair(centre, growth); });
}

Forecast forecast_drift(Values values, size_t horizon) {
  const Vector<double> changes = differenced(values, 1);
  const double drift = mean(changes);
  return make_forecast(with_errors("DRIFT", {{"DRIFT", drift}}, changes, drift, 1), horizon, [&](size_t step) {
    const auto ahead = static_cast<double>(step + 1);
    return std::pair(values.back() + ahead * drift, ahead * (1 + ahead / static_cast<double>(changes.size())));
  });
}

bool is_intermittent(Values values) {
  const Values active = from_first_demand(values);
  const auto demands =
      static_cast<double>(std::count_if(active.begin(), active.end(), [](double it) { return it != 0; }));
  const bool is_demand = std::none_of(active.begin(), active.end(), [](double value) { return value < 0; });
  return is_demand && demands > 0 && static_cast<double>(demands > 2 ? active.size() : values.size()) >= 1.32 * demands;
}

Forecast forecast_croston(Values values, size_t horizon) {
  const Demands demands(values);
  if (demands.sizes.empty()) return flat_demand("CROSTON", values, 0, 0, horizon);
  return flat_demand("CROSTON", values, smoothed(demands.sizes, demands.sizes[0]),
                     1 / smoothed(demands.intervals, demands.intervals[0]), horizon);
}

Forecast forecast_intermittent(Values values, size_t horizon) {
  const Demands demands(values);
  // The wait for the first demand may be the time before a launch, so it counts only where little else is known.
  const bool has_few = demands.sizes.size() <= 2;
  const Values intervals = Values(demands.intervals).subspan(has_few ? 0 : 1);
  const Values active = has_few ? values : from_first_demand(values);
  const double size = smoothed(demands.sizes, mean(demands.sizes));
  const double usual_interval = static_cast<double>(active.size()) / static_cast<double>(demands.sizes.size());
  const double chance = (1 - demand_smoothing / 2) / smoothed(intervals, usual_interval);
  const bool has_ceased = std::pow(1 - 1 / mean(intervals), demands.silence) < 0.005 && !has_few;
  if (!has_ceased) return flat_demand("CROSTON_SBA", active, size, chance, horizon);
  return flat_demand("CROSTON_TSB", active, size, chance * std::pow(1 - demand_smoothing, demands.silence), horizon);
}

}  // namespace scidb::numeric
