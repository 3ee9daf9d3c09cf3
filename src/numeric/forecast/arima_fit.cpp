// Estimating the coefficients of one ARIMA form.
#include <algorithm>

#include "numeric/decompositions.h"
#include "numeric/forecast/arma_filter.h"
#include "numeric/forecast/minimize.h"

namespace scidb::numeric {
namespace {

double given(const std::vector<double>& values, size_t place) { return values.empty() ? NAN : values[place]; }

// The differenced series less its least-squares fit, and orthogonal terms, all scaled to a mean square of 1. The
// optimizer then finds corrections to the slopes that are small and independent, whatever the units of the data.
class Regression {
 public:
  Regression(const ArimaForm& form, const ArimaData& data, const std::vector<double>& fixed)
      : response_(differenced(data.values, form)) {
    std::vector<Vector<double>> terms = regression_terms(form, data, data.values.size());
    for (size_t term = 0; term < terms.size(); ++term) {
      const double slope = given(fixed, form.arma_count() + term);
      if (std::isnan(slope)) {
        add_term(std::move(terms[term]));
      } else {
        add_multiple(response_, -slope, terms[term]);
      }
    }
    const double largest = magnitude(response_);
    projections_ = orthogonalize(response_);
    scale_ = std::max(projections_.back(), 1e-12 * largest);
    response_ = divided(response_, scale_);
  }

  bool is_collinear() const { return collinear_; }
  size_t size() const { return basis_.size(); }
  double scale() const { return scale_; }
  ArmaInput input(std::span<const Lanes> corrections) const { return {response_, basis_, corrections}; }

  std::vector<double> slopes(Values corrections) const {
    std::vector<double> along(size());
    for (size_t i = 0; i < size(); ++i) along[i] = projections_[i] + scale_ * corrections[i];
    return in_given_terms(along);
  }

  std::vector<double> corrections(Values slopes) const {
    std::vector<double> result(size());
    for (size_t i = 0; i < size(); ++i) {
      for (size_t term = i; term < size(); ++term) result[i] += triangle_[term][i] * slopes[term];
      result[i] = (result[i] - projections_[i]) / scale_;
    }
    return result;
  }

  // From multiples of the basis.
  std::vector<double> in_given_terms(std::vector<double> along) const {
    for (size_t term = size(); term-- > 0;) {
      along[term] /= triangle_[term][term];
      for (size_t i = 0; i < term; ++i) along[i] -= triangle_[term][i] * along[term];
    }
    return along;
  }

 private:
  // Gives the multiple of each basis vector that it took away, and then the root mean square of the rest.
  std::vector<double> orthogonalize(Vector<double>& values) const {
    const auto count = static_cast<double>(values.size());
    std::vector<double> taken;
    for (const Vector<double>& direction : basis_) {
      taken.push_back(dot(values, direction) / count);
      add_multiple(values, -taken.back(), direction);
    }
    const double largest = magnitude(values);
    taken.push_back(largest * std::sqrt(sum_of_squares(divided(values, largest)) / count));
    return taken;
  }

  void add_term(Vector<double> term) {
    const double largest = magnitude(term);
    triangle_.push_back(orthogonalize(term));
    collinear_ |= !(triangle_.back().back() > 1e-11 * largest);
    basis_.push_back(divided(term, triangle_.back().back()));
  }

  Vector<double> response_;
  std::vector<Vector<double>> basis_;
  std::vector<std::vector<double>> triangle_;  // each term in multiples of the basis
  std::vector<double> projections_;
  double scale_ = 1;
  bool collinear_ = false;
};

// A point is the free ARMA coefficients, then the corrections to the free slopes.
class Estimation {
 public:
  Estimation(const ArimaForm& form, const ArimaData& data, const ArimaFitting& fitting)
      : form_(form), fitting_(fitting), regression_(form, data, fitting.fixed), arma_(form.arma_count()) {
    for (size_t place = 0; place < form.coefficient_count(); ++place) {
      if (std::isnan(given(fitting.fixed, place))) free_.push_back(place);
    }
    free_arma_ = free_.size() - regression_.size();
  }

  std::optional<ArimaFit> fit() {
    if (regression_.is_collinear()) return {};
    const bool conditional = fitting_.method == ArimaMethod::Conditional;
    ArmaFilter filter(form_, conditional);
    const Minimum best = conditional ? minimize_conditional(filter, fitting_.thorough) : maximize_likelihood(filter);
    if (!std::isfinite(best.value)) return {};
    const double value = evaluate(filter, std::vector<Lanes>(best.point.begin(), best.point.end()), false)[0];
    if (!std::isfinite(value)) return {};
    const double scale = regression_.scale();
    const size_t points = regression_.input({}).response.size();
    return ArimaFit{
        .model = {form_, coefficients_at(best.point), filter.mean_square()[0] * scale * scale, conditional},
        .log_likelihood = log_likelihood_of(value, points, scale),
        .points = filter.counted(),
        .estimated = free_.size(),
        .converged = best.converged,
    };
  }

  std::vector<double> standard_errors(const ArimaFit& fit) {
    const size_t size = free_.size();
    ArmaFilter filter(form_, fit.model.conditional);
    std::vector<double> covariance = hessian([&](std::span<const Lanes> at) { return evaluate(filter, at, false); },
                                             point_at(fit.model.coefficients));
    std::vector<double> errors(form_.coefficient_count(), NAN);
    if (size == 0 || !all_finite(covariance) || !invert(covariance.data(), size)) return errors;
    // Twice, with a transposition between, to carry both the rows and the columns over to the given terms.
    for (int side = 0; side < 2; ++side) {
      std::vector<double> transposed(covariance.size());
      for (size_t row = 0; row < size; ++row) {
        const double* entries = &covariance[row * size];
        const std::vector<double> slopes = regression_.in_given_terms({entries + free_arma_, entries + size});
        for (size_t i = 0; i < size; ++i) {
          transposed[i * size + row] = i < free_arma_ ? entries[i] : slopes[i - free_arma_] * regression_.scale();
        }
      }
      covariance = transposed;
    }
    for (size_t i = 0; i < size; ++i) {
      errors[free_[i]] = std::sqrt(covariance[i * size + i] / static_cast<double>(fit.points));
    }
    return errors;
  }

 private:
  // The place in a point of a polynomial's coefficients, if it is regular and none of them is fixed.
  template <class Number>
  std::span<Number> whole(ArmaPart part, std::span<Number> point) const {
    const size_t first = form_.first_of(part), count = form_.lags[part].size();
    const auto begin = std::lower_bound(free_.begin(), free_.end(), first);
    const auto end = std::lower_bound(begin, free_.end(), first + count);
    if (static_cast<size_t>(end - begin) != count || !form_.is_regular(part)) return {};
    return point.subspan(begin - free_.begin(), count);
  }

  // The optimizer sees an AR polynomial as its partial autocorrelations, stretched over all numbers, so that every
  // point is stationary. A moving average needs nothing: each has an invertible twin of the same likelihood.
  void unstretch(std::span<Lanes> point) const {
    for (const ArmaPart part : {Ar, SeasonalAr}) {
      const std::span<Lanes> terms = whole(part, point);
      for (size_t order = 1; order <= terms.size(); ++order) {
        terms[order - 1] = terms[order - 1].map([](double value) { return value / std::sqrt(1 + value * value); });
        step_up(terms.data(), order);
      }
    }
  }

  // A start that is not stationary is pulled in.
  void stretch(std::span<double> point) const {
    for (const ArmaPart part : {Ar, SeasonalAr}) {
      const std::span<double> terms = whole(part, point);
      while (!has_roots_beyond(terms, part, 1 + 1e-9)) {
        double factor = 1;
        for (double& term : terms) term *= factor *= 0.9;
      }
      to_partials(terms.data(), terms.size());
      for (double& term : terms) term /= std::sqrt(1 - term * term);
    }
  }

  Lanes evaluate(ArmaFilter& filter, std::span<const Lanes> point, bool stretched) {
    trial_.assign(point.begin(), point.end());
    if (stretched) unstretch(trial_);
    if (!fitting_.fixed.empty()) std::copy_n(fitting_.fixed.begin(), arma_.size(), arma_.begin());
    for (size_t i = 0; i < free_arma_; ++i) arma_[free_[i]] = trial_[i];
    filter.start(arma_);
    filter.run(regression_.input(point.subspan(free_arma_)));
    return filter.objective();
  }

  Minimum descend(ArmaFilter& filter, std::vector<double> start, bool stretched, bool precise) {
    if (stretched) stretch(start);
    std::vector<Variable> variables(start.size());
    for (size_t i = 0; i < start.size(); ++i) variables[i].start = start[i];
    Minimum found = minimize([&](std::span<const Lanes> at) { return evaluate(filter, at, stretched); }, variables,
                             {fitting_.max_iterations, precise});
    if (!stretched) return found;
    trial_.assign(found.point.begin(), found.point.end());
    unstretch(trial_);
    for (size_t i = 0; i < start.size(); ++i) found.point[i] = trial_[i][0];
    for (const ArmaPart part : {Ma, SeasonalMa}) make_invertible(whole<double>(part, found.point));
    return found;
  }

  Minimum minimize_conditional(ArmaFilter& filter, bool precise) {
    if (regression_.input({}).response.size() <= form_.degree(Ar) + free_.size()) return {};
    return descend(filter, first_point(), false, precise);
  }

  Minimum maximize_likelihood(ArmaFilter& filter) {
    Minimum best;
    for (const std::vector<double>& start : starts()) {
      Minimum found = descend(filter, start, true, false);
      constexpr double same_optimum = 1e-6;
      if (found.value < best.value - same_optimum) best = std::move(found);
    }
    if (!fitting_.thorough || !std::isfinite(best.value)) return best;
    const Minimum polished = descend(filter, best.point, true, true);
    best.converged |= polished.converged;
    return polished.value <= best.value ? Minimum{polished.point, polished.value, best.converged} : best;
  }

  std::vector<std::vector<double>> starts() {
    std::vector<std::vector<double>> points;
    const bool explores = fitting_.thorough && fitting_.initial.empty();
    if (fitting_.method == ArimaMethod::ConditionalThenLikelihood || explores) {
      ArmaFilter filter(form_, true);
      Minimum rough = minimize_conditional(filter, false);
      if (std::isfinite(rough.value)) points.push_back(std::move(rough.point));
    }
    if (points.empty() || fitting_.thorough) points.push_back(first_point());
    if (!explores) return points;
    // A mixed model has further optima where an AR factor nearly cancels an MA one.
    for (const auto& [ar, ma] : {std::pair(Ar, Ma), std::pair(SeasonalAr, SeasonalMa)}) {
      for (const double sign : {1, -1}) {
        std::vector<double> point = first_point();
        const std::span<double> ar_terms = whole<double>(ar, point), ma_terms = whole<double>(ma, point);
        if (ar_terms.empty() || ma_terms.empty()) break;
        ar_terms[0] = 0.85 * sign;
        ma_terms[0] = -0.9 * sign;
        points.push_back(std::move(point));
      }
    }
    return points;
  }

  std::vector<double> first_point() const {
    std::vector<double> coefficients = coefficients_at(std::vector<double>(free_.size()));
    if (fitting_.initial.empty()) return std::vector<double>(free_.size());
    for (const size_t place : free_) {
      if (!std::isnan(fitting_.initial[place])) coefficients[place] = fitting_.initial[place];
    }
    return point_at(coefficients);
  }

  std::vector<double> coefficients_at(Values point) const {
    std::vector<double> coefficients = fitting_.fixed;
    coefficients.resize(form_.coefficient_count());
    const std::vector<double> slopes = regression_.slopes(point.subspan(free_arma_));
    for (size_t i = 0; i < free_.size(); ++i) {
      coefficients[free_[i]] = i < free_arma_ ? point[i] : slopes[i - free_arma_];
    }
    return coefficients;
  }

  std::vector<double> point_at(Values coefficients) const {
    std::vector<double> point(free_.size());
    for (size_t i = 0; i < free_.size(); ++i) point[i] = coefficients[free_[i]];
    const std::vector<double> corrections = regression_.corrections(Values(point).subspan(free_arma_));
    std::copy(corrections.begin(), corrections.end(), point.data() + free_arma_);
    return point;
  }

  const ArimaForm& form_;
  const ArimaFitting& fitting_;
  Regression regression_;
  std::vector<size_t> free_;  // the places of the coefficients that are estimated
  size_t free_arma_;
  std::vector<Lanes> arma_, trial_;
};

}  // namespace

std::optional<ArimaFit> fit_arima(const ArimaForm& form, const ArimaData& data, const ArimaFitting& fitting) {
  const auto fixed = static_cast<size_t>(
      std::count_if(fitting.fixed.begin(), fitting.fixed.end(), [](double value) { return !std::isnan(value); }));
  if (data.values.size() <= form.lost_points() + form.coefficient_count() - fixed) return {};
  return Estimation(form, data, fitting).fit();
}

std::vector<double> arima_standard_errors(const ArimaFit& fit, const ArimaData& data, const ArimaFitting& fitting) {
  return Estimation(fit.model.form, data, fitting).standard_errors(fit);
}

}  // namespace scidb::numeric
