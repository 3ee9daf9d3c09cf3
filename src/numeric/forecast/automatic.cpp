#include "numeric/forecast/automatic.h"

#include <fmt/format.h>

#include <algorithm>

#include "numeric/forecast/combination.h"
#include "numeric/forecast/seasons.h"
#include "numeric/forecast/simple.h"
#include "numeric/forecast/theta.h"
#include "numeric/probability.h"

namespace scidb::numeric {
namespace {

// Older points would change no estimate enough to pay for their time.
constexpr size_t most_points = 10'000, most_cycles = 8;
// Longer cycles are taken out by a decomposition, since a model would need a state for each phase.
constexpr size_t longest_combined_period = 13, longest_modelled_period = 24;

Vector<double> interpolated(Values values) {
  Vector<double> filled(values.begin(), values.end());
  size_t left = 0;
  for_each_index(values.size(), [&](size_t right) {
    if (std::isnan(values[right])) return;
    const double slope = (values[right] - values[left]) / static_cast<double>(right - left);
    for (size_t gap = left + 1; gap < right; ++gap) {
      filled[gap] = values[left] + slope * static_cast<double>(gap - left);
    }
    left = right;
  });
  return filled;
}

std::string joined(std::span<const size_t> periods) { return fmt::format("{}", fmt::join(periods, ", ")); }

class Forecaster {
 public:
  Forecaster(Values values, const ForecastRequest& request) : request_(request), horizon_(request.horizon) {
    const std::vector<size_t>& known = request.periods.empty() ? request.expected_periods : request.periods;
    if (std::none_of(values.begin(), values.end(), [](double value) { return value < 0; })) floor_ = 0;
    const bool fits = request.method <= Method::Mstl;
    const size_t kept = fits ? std::max(most_points, known.empty() ? 0 : most_cycles * known.back()) : values.size();
    given_ = values.last(std::min(kept, values.size()));
    filled_ = interpolated(values);
    values_ = Values(filled_).last(given_.size());
    if (kept < values.size()) result_.notes.push_back(fmt::format("fitted to the last {} points", kept));
  }

  AutomaticForecast run() {
    Forecasts forecasts = fit();
    std::erase_if(forecasts, [&](const Forecast& forecast) { return !is_usable(forecast, values_); });
    if (forecasts.empty()) forecasts = {fall_back()};
    weigh(forecasts);
    combine(forecasts);
    result_.model = name_of(forecasts);
    for (Forecast& forecast : forecasts) {
      forecast.estimates.push_back({"WEIGHT", forecast.weight});
      result_.members.push_back({std::move(forecast.model), std::move(forecast.estimates)});
    }
    return std::move(result_);
  }

 private:
  Forecasts fit() {
    const Method method = request_.method;
    if (method == Method::Naive) return {forecast_naive(values_, 1, horizon_)};
    if (method == Method::Mean) return {forecast_mean(values_, horizon_)};
    if (method == Method::Croston) return {forecast_croston(values_, horizon_)};
    if (values_.size() < 2) return {};
    if (method == Method::Drift) return {forecast_drift(values_, horizon_)};
    if (is_constant(values_)) {
      result_.notes.emplace_back("constant, so fell back to MEAN");
      return {forecast_mean(values_, horizon_)};
    }
    choose_periods();
    refill_by_season();
    const size_t period = result_.periods.empty() ? 1 : result_.periods.back();
    if (period == 1 && (method == Method::SeasonalNaive || method == Method::Mstl)) {
      result_.notes.emplace_back("no period");
    }
    if (method == Method::SeasonalNaive) return {forecast_naive(values_, period, horizon_)};
    if (values_.size() < least_adjusted_points) return {};
    if (method == Method::Auto && is_intermittent(values_) && (period == 1 || !has_period(values_, period))) {
      result_.periods.clear();
      return {forecast_intermittent(values_, horizon_)};
    }
    const size_t longest = method == Method::Mstl   ? 1
                           : method == Method::Auto ? longest_combined_period
                                                    : longest_modelled_period;
    is_adjusted_ = period > longest || result_.periods.size() > 1;
    return is_adjusted_ ? fit_adjusted() : fit_members(values_, method, period, horizon_);
  }

  void choose_periods() {
    std::vector<size_t>& periods = result_.periods;
    const size_t cycles_needed = request_.method == Method::SeasonalNaive ? 1 : 2;
    const auto fits = [&](size_t period) { return period * cycles_needed <= values_.size(); };
    for (const size_t period : request_.periods) {
      if (!fits(period)) result_.notes.push_back(fmt::format("too short for period {}", period));
      if (period > 1 && fits(period)) periods.push_back(period);
    }
    if (!request_.periods.empty()) return;
    const std::vector<size_t>& expected = request_.expected_periods;
    periods = find_periods(values_, expected);
    // The models judge a short period of the calendar for themselves, and it covers its divisors.
    const bool takes_calendar = !expected.empty() && fits(expected[0]) &&
                                (expected[0] <= longest_combined_period || request_.method == Method::SeasonalNaive);
    if (takes_calendar && (periods.empty() || expected[0] % periods.back() == 0)) periods = {expected[0]};
    if (periods.size() == 2 && periods[1] % periods[0] == 0 && periods[1] <= longest_modelled_period) {
      periods = {periods[1]};
    }
  }

  // A line across a gap flattens the season there. So the gaps are filled again in the adjusted series.
  void refill_by_season() {
    const std::vector<size_t>& periods = result_.periods;
    if (periods.empty() || 2 * periods.back() > values_.size() || all_finite(given_)) return;
    const std::span<double> values = std::span(filled_).last(values_.size());
    for (int round = 0; round < 3; ++round) {
      const Seasonality seasonality = loess_seasonality(values_, periods, 0);
      Vector<double> adjusted = seasonality.removed_from(values_);
      for (size_t point = 1; point < values.size(); ++point) {
        adjusted[point] = std::isnan(given_[point]) ? NAN : adjusted[point];
      }
      adjusted = interpolated(adjusted);
      for (size_t point = 0; point < values.size(); ++point) {
        if (std::isnan(given_[point])) values[point] = bounded(seasonality.restored(adjusted[point], point));
      }
    }
  }

  // Series with long cycles also have a short memory, which of the members only ARIMA can model. So it gets half of the
  // weight, and shares that with a seasonal ARIMA of the series itself where the period allows one.
  Forecasts fit_adjusted() {
    const std::vector<size_t>& periods = result_.periods;
    const bool adds_seasonal_arima =
        request_.method == Method::Auto && periods.size() == 1 && periods[0] <= longest_modelled_period;
    const double arima_weight = members_beside_arima / (adds_seasonal_arima ? 2 : 1);
    const Seasonality seasonality = loess_seasonality(values_, periods, horizon_);
    const Vector<double> adjusted = seasonality.removed_from(values_);
    const Values recent = Values(adjusted).last(std::min(most_points, adjusted.size()));
    Forecasts forecasts = fit_members(recent, request_.method, 1, horizon_, arima_weight);
    for (Forecast& forecast : forecasts) {
      // The errors lack the noise that the seasons took in, and the forecast bears it once more.
      const double taken = forecast.error_variance * seasonality.noise_share / (1 - seasonality.noise_share);
      for (double& variance : forecast.prediction.variance) variance += 2 * taken;
      forecast.error_variance += 2 * taken;
      seasonality.restore(forecast.prediction, values_.size());
      forecast.model = fmt::format("{}[{}] + {}", periods.size() > 1 ? "MSTL" : "STL", joined(periods), forecast.model);
    }
    if (adds_seasonal_arima) {
      add_arima(values_, {.period = periods[0], .largest = {3, 3, 1, 1}}, horizon_, arima_weight, forecasts);
    }
    return forecasts;
  }

  // The forms of ETS or ARIMA come the likeliest first.
  std::string name_of(const Forecasts& forecasts) const {
    if (forecasts.size() == 1 || request_.method != Method::Auto) return forecasts[0].model;
    const std::string& first = forecasts[0].model;
    if (const size_t plus = first.find('+'); plus != std::string::npos) return first.substr(0, plus) + "+ COMBINATION";
    return result_.periods.empty() ? "COMBINATION" : fmt::format("COMBINATION[{}]", joined(result_.periods));
  }

  Forecast fall_back() {
    const size_t points = values_.size();
    const std::string reason =
        points < 10 ? fmt::format("only {} point{}", points, points == 1 ? "" : "s") : "no model fits";
    result_.notes.push_back(reason + ", so fell back to NAIVE");
    result_.periods.clear();
    return forecast_naive(values_, 1, horizon_);
  }

  // Behind STL the noise often has a short memory. The smoothers take it for a random walk and give wide bands.
  void combine(const Forecasts& forecasts) {
    const Forecast whole = mixture(forecasts, floor_, is_adjusted_ ? values_.size() : 0);
    const std::array<double, 2> widths = {student_t_two_sided_critical(0.2, whole.freedom),
                                          student_t_two_sided_critical(0.05, whole.freedom)};
    result_.mean = whole.prediction.mean;
    for (size_t end = 0; end < result_.bounds.size(); ++end) {
      const double reach = (end % 2 ? 1 : -1) * widths[end / 2];
      for (size_t step = 0; step < horizon_; ++step) {
        result_.bounds[end].push_back(bounded(result_.mean[step] + reach * std::sqrt(whole.prediction.variance[step])));
      }
    }
  }

  double bounded(double value) const { return value <= floor_ ? floor_ : value; }

  const ForecastRequest& request_;
  size_t horizon_;
  Vector<double> filled_;
  Values given_, values_;  // what is fitted, with its gaps and without
  double floor_ = -HUGE_VAL;
  bool is_adjusted_ = false;
  AutomaticForecast result_ = {};
};

}  // namespace

AutomaticForecast forecast_automatically(Values values, const ForecastRequest& request) {
  // Squares of extreme values would leave the range of a double.
  const double scale = magnitude(values);
  if (scale > 1e-60 && scale < 1e60) return Forecaster(values, request).run();
  AutomaticForecast result = Forecaster(divided(values, scale), request).run();
  result.members.push_back({"SCALE", {{"DIVISOR", scale}}});
  for (double& value : result.mean) value *= scale;
  for (Vector<double>& bound : result.bounds) {
    for (double& value : bound) value *= scale;
  }
  return result;
}

}  // namespace scidb::numeric
