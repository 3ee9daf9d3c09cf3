#include "numeric/forecast/automatic.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "numeric/forecast/arima.h"
#include "numeric/forecast/seasons.h"
#include "numeric/forecast/simple.h"
#include "numeric/forecast/smoothing.h"
#include "numeric/forecast/theta.h"
#include "numeric/probability.h"

namespace scidb::numeric {
namespace {

// Older points would change no estimate enough to pay for their time.
constexpr size_t most_points = 10'000, most_cycles = 8;
// Longer cycles are taken out by a decomposition, since a model would need a state for each phase.
constexpr size_t longest_combined_period = 13, longest_modelled_period = 24;

using Forecasts = std::vector<Forecast>;

// Seasonal factors can explode after a spike. No sound forecast moves by the history's whole range at every step.
bool is_usable(const Forecast& forecast, Values values) {
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  double reach = *high - *low + 1e-9 * magnitude(values);
  for (const double mean : forecast.prediction.mean) {
    reach += *high - *low;
    if (!(mean >= *low - reach && mean <= *high + reach)) return false;
  }
  return forecast.freedom <= 0 || all_finite(forecast.prediction.variance);
}

// An error in the drift grows with each step, and soon outweighs those of the other coefficients.
void add_drift_variance(const ArimaFit& fit, Values values, Prediction& prediction) {
  const double error = arima_standard_errors(fit, {values}, {}).back();
  for (size_t step = 0; std::isfinite(error) && step < prediction.variance.size(); ++step) {
    prediction.variance[step] += std::pow(error * static_cast<double>(step + 1), 2);
  }
}

void add_arima(Values values, const ArimaSearch& search, size_t horizon, double weight, Forecasts& forecasts) {
  std::optional<ArimaFit> fit = search_arima(values, search);
  if (!fit) return;
  ArimaModel& model = fit->model;
  const auto points = static_cast<double>(fit->points), freedom = points - static_cast<double>(fit->estimated);
  model.variance *= points / freedom;
  Forecast forecast = {model.form.name(), {}, predict_arima(model, {values}, horizon), model.variance, freedom, weight};
  if (model.form.constant) forecast.model += model.form.is_differenced() ? " with drift" : " with mean";
  if (model.form.constant && model.form.differences > 0) add_drift_variance(*fit, values, forecast.prediction);
  const std::vector<std::string> names = model.form.coefficient_names();
  for (size_t i = 0; i < names.size(); ++i) forecast.estimates.push_back({names[i], model.coefficients[i]});
  forecast.estimates.push_back({"VARIANCE", model.variance});
  forecast.estimates.push_back(
      {"AICC", information(Criterion::Aicc, fit->log_likelihood, fit->estimated + 1, fit->points)});
  forecasts.push_back(std::move(forecast));
}

// Adds to each form's weight its Akaike weight among the forms that `counts`, leaving out the unlikely.
template <class Filter>
void add_akaike_weights(const std::vector<EtsFit>& fits, const Filter& counts, std::vector<double>& weights) {
  const auto best = std::find_if(fits.begin(), fits.end(), counts);
  if (best == fits.end()) return;
  std::vector<double> odds(fits.size());
  for (size_t i = 0; i < fits.size(); ++i) {
    const double relative = counts(fits[i]) ? std::exp((best->aicc - fits[i].aicc) / 2) : 0;
    odds[i] = relative > 0.01 ? relative : 0;
  }
  add_multiple(weights, 1 / std::accumulate(odds.begin(), odds.end(), 0.0), odds);
}

// The weights add up to 1, and the damped forms may get another 1 among themselves.
void add_ets(Values values, size_t period, size_t horizon, bool also_damped, Forecasts& forecasts) {
  const std::vector<EtsFit> fits = fit_ets_family(values, period);
  std::vector<double> weights(fits.size());
  add_akaike_weights(
      fits, [](const EtsFit&) { return true; }, weights);
  if (also_damped) {
    add_akaike_weights(
        fits, [](const EtsFit& it) { return it.model.form.trend == Trend::Damped; }, weights);
  }
  for (size_t i = 0; i < fits.size(); ++i) {
    if (weights[i] == 0) continue;
    forecasts.push_back(forecast_ets(fits[i], values, horizon));
    forecasts.back().weight = weights[i];
  }
}

// `arima_weight` is against 1 for each of the five others.
Forecasts fit_models(Values values, Method method, size_t period, size_t horizon, double arima_weight = 1) {
  Forecasts forecasts;
  const bool all = method == Method::Auto;
  const auto add = [&](AdjustedMethod which) {
    forecasts.push_back(forecast_adjusted(values, which, period, horizon));
  };
  if (all || method == Method::Theta) add(AdjustedMethod::Theta);
  if (all) add(AdjustedMethod::OptimizedTheta);
  if (all) add(AdjustedMethod::ComplexSmoothing);
  if (all || method == Method::Ets || method == Method::Mstl) add_ets(values, period, horizon, all, forecasts);
  if (all || method == Method::Arima) add_arima(values, {.period = period}, horizon, arima_weight, forecasts);
  return forecasts;
}

// Leaves out a member whose errors are twice another's: it has missed something plain, such as a steady trend. Errors
// from few points must be smaller still to count.
void weigh(Forecasts& forecasts) {
  double limit = HUGE_VAL, total = 0;
  for (const Forecast& it : forecasts) limit = std::min(limit, it.error_variance * std::max(4.0, 100 / it.freedom));
  std::erase_if(forecasts, [&](const Forecast& forecast) { return forecast.error_variance > limit; });
  for (const Forecast& forecast : forecasts) total += forecast.weight;
  for (Forecast& forecast : forecasts) forecast.weight /= total;
}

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

std::string joined(std::span<const size_t> periods) {
  std::string text;
  for (const size_t period : periods) text += fmt::format("{}{}", text.empty() ? "" : ", ", period);
  return text;
}

class Forecaster {
 public:
  Forecaster(Values values, const ForecastRequest& request) : request_(request), horizon_(request.horizon) {
    const std::vector<size_t>& known = request.periods.empty() ? request.expected_periods : request.periods;
    is_never_negative_ = std::none_of(values.begin(), values.end(), [](double value) { return value < 0; });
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
    if (period > longest || result_.periods.size() > 1) return fit_adjusted();
    return fit_models(values_, method, period, horizon_);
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
    const double arima_weight = adds_seasonal_arima ? 2.5 : 5;
    const Seasonality seasonality = loess_seasonality(values_, periods, horizon_);
    const Vector<double> adjusted = seasonality.removed_from(values_);
    const Values recent = Values(adjusted).last(std::min(most_points, adjusted.size()));
    Forecasts forecasts = fit_models(recent, request_.method, 1, horizon_, arima_weight);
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

  // The forms of ETS come the likeliest first.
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

  // The mean and the variance of the mixture, so that members who disagree widen the interval.
  void combine(const Forecasts& forecasts) {
    double freedom = 0;
    for (const Forecast& forecast : forecasts) freedom += forecast.weight * forecast.freedom;
    const std::array<double, 2> widths = {student_t_two_sided_critical(0.2, freedom),
                                          student_t_two_sided_critical(0.05, freedom)};
    for (size_t step = 0; step < horizon_; ++step) {
      const auto mean_of = [&](const Forecast& forecast) { return bounded(forecast.prediction.mean[step]); };
      double centre = 0, variance = 0;
      for (const Forecast& it : forecasts) centre += it.weight * mean_of(it);
      for (const Forecast& it : forecasts) {
        variance += it.weight * (it.prediction.variance[step] + (mean_of(it) - centre) * (mean_of(it) - centre));
      }
      result_.mean.push_back(centre);
      for (size_t end = 0; end < result_.bounds.size(); ++end) {
        result_.bounds[end].push_back(bounded(centre + (end % 2 ? 1 : -1) * widths[end / 2] * std::sqrt(variance)));
      }
    }
  }

  double bounded(double value) const { return is_never_negative_ && value <= 0 ? 0 : value; }

  const ForecastRequest& request_;
  size_t horizon_;
  Vector<double> filled_;
  Values given_, values_;  // what is fitted, with its gaps and without
  bool is_never_negative_;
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
