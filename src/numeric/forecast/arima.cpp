// An ARIMA form, and what a model says of a series: its errors and its forecast.
#include "numeric/forecast/arima.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numbers>

#include "numeric/forecast/arma_filter.h"

namespace scidb::numeric {
namespace {

// Calls visit(lag) for each factor (1 - B^lag).
template <class Visitor>
void for_each_difference(const ArimaForm& form, const Visitor& visit) {
  for (size_t pass = 0; pass < form.seasonal_differences; ++pass) visit(form.period);
  for (size_t pass = 0; pass < form.differences; ++pass) visit(1);
}

// These two take the values before the first as zero, so each undoes the other.
void difference_in_place(std::span<double> values, const ArimaForm& form) {
  for_each_difference(form, [&](size_t lag) {
    for (size_t point = values.size(); point-- > lag;) values[point] -= values[point - lag];
  });
}

void integrate_in_place(std::span<double> values, const ArimaForm& form) {
  for_each_difference(form, [&](size_t lag) {
    for (size_t point = lag; point < values.size(); ++point) values[point] += values[point - lag];
  });
}

// What the constant and the regressors add to the differenced series.
Vector<double> regression_part(const ArimaModel& model, const ArimaData& data, size_t points) {
  Vector<double> sum(points - model.form.lost_points());
  size_t place = model.form.arma_count();
  for (const Vector<double>& term : regression_terms(model.form, data, points)) {
    add_multiple(sum, model.coefficients[place++], term);
  }
  return sum;
}

ArmaFilter started_filter(const ArimaModel& model) {
  ArmaFilter filter(model.form, model.conditional);
  filter.start(std::vector<Lanes>(model.coefficients.begin(), model.coefficients.end()));
  return filter;
}

// The residuals of the points lost to differencing, where the values before the series have a prior of a million
// times the error variance. It is widened for a series so far from zero that they would not be small.
void fill_diffuse_residuals(const ArimaModel& model, const ArimaData& data, std::span<double> residuals) {
  const ArimaForm& form = model.form;
  const size_t size = residuals.size();
  std::copy_n(data.values.begin(), size, residuals.begin());
  for (size_t i = 0; i < form.regressors; ++i) {
    add_multiple(residuals, -model.coefficients[form.arma_count() + form.constant + i], data.regressors[i].first(size));
  }
  difference_in_place(residuals, form);

  // Point t now depends on the unseen values through the differencing weights from t + 1 on. Givens rotations turn
  // those weights into a lower triangle, a row at a time.
  std::vector<double> weights(size + 1);
  weights[0] = 1;
  difference_in_place(weights, form);
  Vector<double> factor(size * size);
  for (size_t column = 0; column < size; ++column) {
    std::copy(weights.data() + column + 1, weights.data() + size + 1, &factor[column * size]);
  }
  for (size_t row = 0; row < size; ++row) {
    double* const pivot = &factor[row * size];
    for (size_t column = row + 1; column < size; ++column) {
      double* const other = &factor[column * size];
      if (other[row] == 0) continue;
      checkpoint();
      const double length = std::hypot(pivot[row], other[row]), cos = pivot[row] / length, sin = other[row] / length;
      for (size_t i = row; i < size; ++i) {
        const double kept = pivot[i];
        pivot[i] = cos * kept + sin * other[i];
        other[i] = cos * other[i] - sin * kept;
      }
    }
    const double solved = residuals[row] / pivot[row];
    for (size_t i = row + 1; i < size; ++i) residuals[i] -= pivot[i] * solved;
    residuals[row] /= std::abs(pivot[row]);
  }
  const double shrink = std::min(1e-3, std::sqrt(model.variance) / magnitude(residuals));
  for (double& residual : residuals) residual *= shrink;
}

}  // namespace

void ArimaForm::set_order(const ArmaOrder& order) {
  for (const ArmaPart part : arma_parts) {
    lags[part].resize(order[part]);
    for (size_t term = 0; term < order[part]; ++term) lags[part][term] = (term + 1) * stride(part);
  }
}

bool ArimaForm::is_regular(ArmaPart part) const {
  for (size_t term = 0; term < lags[part].size(); ++term) {
    if (lags[part][term] != (term + 1) * stride(part)) return false;
  }
  return true;
}

size_t ArimaForm::first_of(ArmaPart part) const {
  size_t first = 0;
  for (size_t earlier = 0; earlier < part; ++earlier) first += lags[earlier].size();
  return first;
}

size_t ArimaForm::degree(ArmaPart ordinary) const {
  const auto last = [&](size_t part) { return lags[part].empty() ? 0 : lags[part].back(); };
  return last(ordinary) + last(ordinary + SeasonalAr);
}

bool ArimaForm::is_valid() const {
  for (const std::vector<size_t>& terms : lags) {
    if (terms.empty()) continue;
    const bool rises = std::adjacent_find(terms.begin(), terms.end(), std::greater_equal()) == terms.end();
    if (!rises || terms.size() > max_arma_terms || terms.front() == 0 || terms.back() > max_arima_lag) return false;
  }
  return period > 0 && std::max({period, differences, seasonal_differences}) <= max_arima_lag &&
         std::max({degree(Ar), degree(Ma), lost_points()}) <= max_arima_lag &&
         (!constant || differences + seasonal_differences <= 1);
}

std::string ArimaForm::name() const {
  std::string text = fmt::format("ARIMA({}, {}, {})", lags[Ar].size(), differences, lags[Ma].size());
  if (lags[SeasonalAr].size() + seasonal_differences + lags[SeasonalMa].size() == 0) return text;
  return text + fmt::format("({}, {}, {})[{}]", lags[SeasonalAr].size(), seasonal_differences, lags[SeasonalMa].size(),
                            period);
}

std::vector<std::string> ArimaForm::coefficient_names() const {
  static constexpr std::array prefixes = {"AR", "MA", "SAR", "SMA"};
  std::vector<std::string> names;
  for (const ArmaPart part : arma_parts) {
    for (size_t term = 1; term <= lags[part].size(); ++term) names.push_back(fmt::format("{}{}", prefixes[part], term));
  }
  if (constant) names.emplace_back(is_differenced() ? "DRIFT" : "MEAN");
  return names;
}

ArimaErrors arima_errors(const ArimaModel& model, const ArimaData& data) {
  const size_t points = data.values.size(), lost = model.form.lost_points();
  Vector<double> process = differenced(data.values, model.form);
  add_multiple(process, -1, regression_part(model, data, points));
  ArimaErrors errors = {Vector<double>(points), Vector<double>(points)};
  ArmaFilter filter = started_filter(model);
  for (size_t point = lost; point < points; ++point) {
    const double value = process[point - lost];
    errors.one_step[point] = filter.is_warming_up() ? 0 : value - filter.predicted();
    errors.residuals[point] = errors.one_step[point] / std::sqrt(filter.variance());
    filter.observe(value);
  }
  if (!model.conditional) fill_diffuse_residuals(model, data, std::span(errors.residuals).first(lost));
  return errors;
}

Prediction predict_arima(const ArimaModel& model, const ArimaData& data, size_t horizon) {
  const ArimaForm& form = model.form;
  const size_t points = data.values.size(), lost = form.lost_points();
  const Vector<double> regression = regression_part(model, data, points + horizon);
  Vector<double> process = differenced(data.values, form);
  add_multiple(process, -1, Values(regression).first(process.size()));
  ArmaFilter filter = started_filter(model);
  filter.run({.response = process});

  Vector<double> path(data.values.end() - static_cast<ptrdiff_t>(lost), data.values.end());
  difference_in_place(path, form);
  Prediction prediction(horizon);
  Vector<double> response(horizon), steady_terms(horizon);
  // Each error to come adds its own response to the variance. Once the filter is steady, all responses are the same.
  constexpr size_t most_responses = 500;
  bool steady = false;
  for (size_t step = 0; step < horizon; ++step) {
    if (!steady) {
      steady = filter.is_steady() || step == most_responses;
      const std::span<double> ahead = std::span(response).subspan(step);
      filter.impulse_response(ahead);
      integrate_in_place(ahead, form);
      Vector<double>& into = steady ? steady_terms : prediction.variance;
      for (size_t later = step; later < horizon; ++later) {
        into[later] += model.variance * filter.variance() * response[later] * response[later];
      }
    }
    path.push_back(filter.predicted() + regression[process.size() + step]);
    filter.observe(filter.predicted());
  }
  integrate_in_place(path, form);
  double steady_sum = 0;
  for (size_t step = 0; step < horizon; ++step) {
    prediction.mean[step] = path[lost + step];
    prediction.variance[step] += steady_sum += steady_terms[step];
  }
  return prediction;
}

std::vector<std::complex<double>> inverse_roots(const ArimaModel& model, ArmaPart ordinary) {
  std::vector<std::complex<double>> roots;
  for (const ArmaPart part : {ordinary, ordinary == Ar ? SeasonalAr : SeasonalMa}) {
    const Values terms = Values(model.coefficients).subspan(model.form.first_of(part), model.form.lags[part].size());
    const auto stride = static_cast<double>(model.form.stride(part));
    for (const std::complex<double> root : inverse_roots(terms, part)) {
      for (size_t turn = 0; turn < model.form.stride(part); ++turn) {
        const double angle = (std::arg(root) + 2 * std::numbers::pi * static_cast<double>(turn)) / stride;
        roots.push_back(std::polar(std::pow(std::abs(root), 1 / stride), angle));
      }
    }
  }
  return roots;
}

}  // namespace scidb::numeric
