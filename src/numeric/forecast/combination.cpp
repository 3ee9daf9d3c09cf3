#include "numeric/forecast/combination.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "numeric/forecast/smoothing.h"
#include "numeric/forecast/theta.h"

namespace scidb::numeric {
namespace {

// An error in the drift grows with each step, and soon outweighs those of the other coefficients.
void add_drift_variance(const ArimaFit& fit, Values values, Prediction& prediction) {
  const double error = arima_standard_errors(fit, {values}, {}).back();
  for (size_t step = 0; std::isfinite(error) && step < prediction.variance.size(); ++step) {
    prediction.variance[step] += std::pow(error * static_cast<double>(step + 1), 2);
  }
}

Forecast forecast_arima(ArimaFit fit, Values values, size_t horizon, double weight) {
  ArimaModel& model = fit.model;
  const auto points = static_cast<double>(fit.points), freedom = points - static_cast<double>(fit.estimated);
  model.variance *= points / freedom;
  Forecast forecast = {model.form.name(), {}, predict_arima(model, {values}, horizon), model.variance, freedom, weight};
  if (model.form.constant) forecast.model += model.form.is_differenced() ? " with drift" : " with mean";
  if (model.form.constant && model.form.differences > 0) add_drift_variance(fit, values, forecast.prediction);
  const std::vector<std::string> names = model.form.coefficient_names();
  for (size_t i = 0; i < names.size(); ++i) forecast.estimates.push_back({names[i], model.coefficients[i]});
  forecast.estimates.push_back({"VARIANCE", model.variance});
  forecast.estimates.push_back(
      {"AICC", information(Criterion::Aicc, fit.log_likelihood, fit.estimated + 1, fit.points)});
  return forecast;
}

// By their Akaike weights, without the unlikely. Alone that beats the best form; in a combination it gains nothing.
template <class Fit>
void add_likely(const std::vector<Fit>& fits, double Fit::*aicc, const auto& forecast, Forecasts& forecasts) {
  constexpr double least_odds = 0.01;
  for (const Fit& fit : fits) {
    const double odds = &fit == fits.data() ? 1 : std::exp((fits[0].*aicc - fit.*aicc) / 2);
    if (!(odds > least_odds)) break;
    forecasts.push_back(forecast(fit));
    forecasts.back().weight = odds;
  }
}

// The best form, and the best with a damped trend.
void add_best_ets(Values values, size_t period, size_t horizon, Forecasts& forecasts) {
  const std::vector<EtsFit> fits = fit_ets_family(values, period);
  if (fits.empty()) return;
  forecasts.push_back(forecast_ets(fits[0], values, horizon));
  const auto damped =
      std::find_if(fits.begin(), fits.end(), [](const EtsFit& fit) { return fit.model.form.trend == Trend::Damped; });
  if (damped == fits.begin()) {
    forecasts.back().weight = 2;
  } else if (damped != fits.end()) {
    forecasts.push_back(forecast_ets(*damped, values, horizon));
  }
}

// Each weight times a root of the member's likelihood, since none of them is the true model.
std::vector<double> variance_weights(const Forecasts& forecasts, size_t evidence) {
  constexpr double trust = 0.1;
  double least = HUGE_VAL;
  for (const Forecast& it : forecasts) least = std::min(least, it.error_variance);
  std::vector<double> weights;
  for (const Forecast& it : forecasts) {
    const double ratio = it.error_variance > least ? least / it.error_variance : 1;
    weights.push_back(it.weight * std::pow(ratio, trust * static_cast<double>(evidence) / 2));
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

void add_arima(Values values, const ArimaSearch& search, size_t horizon, double weight, Forecasts& forecasts) {
  const std::vector<ScoredArima> fits = search_arima(values, search);
  if (!fits.empty()) forecasts.push_back(forecast_arima(fits[0].fit, values, horizon, weight));
}

Forecasts fit_members(Values values, Method method, size_t period, size_t horizon, double arima_weight) {
  using enum AdjustedMethod;
  Forecasts forecasts;
  if (method == Method::Auto) {
    for (const AdjustedMethod which : {Theta, OptimizedTheta, ComplexSmoothing}) {
      forecasts.push_back(forecast_adjusted(values, which, period, horizon));
    }
    add_best_ets(values, period, horizon, forecasts);
  }
  if (method == Method::Theta) forecasts.push_back(forecast_adjusted(values, Theta, period, horizon));
  if (method == Method::Ets || method == Method::Mstl) {
    const auto forecast = [&](const EtsFit& fit) { return forecast_ets(fit, values, horizon); };
    add_likely(fit_ets_family(values, period), &EtsFit::aicc, forecast, forecasts);
  }
  if (method == Method::Arima) {
    const auto forecast = [&](const ScoredArima& form) { return forecast_arima(form.fit, values, horizon, 1); };
    add_likely(search_arima(values, {.period = period}), &ScoredArima::score, forecast, forecasts);
  }
  if (method == Method::Auto) add_arima(values, {.period = period}, horizon, arima_weight, forecasts);
  return forecasts;
}

bool is_usable(const Forecast& forecast, Values values) {
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  double reach = *high - *low + 1e-9 * magnitude(values);
  for (const double mean : forecast.prediction.mean) {
    reach += *high - *low;
    if (!(mean >= *low - reach && mean <= *high + reach)) return false;
  }
  return forecast.freedom <= 0 || all_finite(forecast.prediction.variance);
}

void weigh(Forecasts& forecasts) {
  double limit = HUGE_VAL, total = 0;
  for (const Forecast& it : forecasts) limit = std::min(limit, it.error_variance * std::max(4.0, 100 / it.freedom));
  std::erase_if(forecasts, [&](const Forecast& forecast) { return forecast.error_variance > limit; });
  for (const Forecast& forecast : forecasts) total += forecast.weight;
  for (Forecast& forecast : forecasts) forecast.weight /= total;
}

Forecast mixture(const Forecasts& forecasts, double floor, size_t evidence) {
  const size_t horizon = forecasts[0].prediction.mean.size();
  const std::vector<double> believed = variance_weights(forecasts, evidence);
  Forecast whole = {.model = {}, .prediction = Prediction(horizon)};
  for (const Forecast& it : forecasts) whole.freedom += it.weight * it.freedom;
  for (size_t step = 0; step < horizon; ++step) {
    const auto mean_of = [&](const Forecast& it) { return std::max(floor, it.prediction.mean[step]); };
    double& centre = whole.prediction.mean[step];
    for (const Forecast& it : forecasts) centre += it.weight * mean_of(it);
    for (size_t i = 0; i < forecasts.size(); ++i) {
      const double distance = mean_of(forecasts[i]) - centre;
      whole.prediction.variance[step] += believed[i] * (forecasts[i].prediction.variance[step] + distance * distance);
    }
  }
  return whole;
}

}  // namespace scidb::numeric
