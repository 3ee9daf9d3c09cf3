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
