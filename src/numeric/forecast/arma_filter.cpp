#include "numeric/forecast/arma_filter.h"

#include <algorithm>
#include <numbers>

#include "array/simd.h"

namespace scidb::numeric {
namespace {

ArmaPart seasonal_of(ArmaPart ordinary) { return ordinary == Ar ? SeasonalAr : SeasonalMa; }

// From 0.
std::vector<size_t> lags_of_product(const ArimaForm& form, ArmaPart ordinary) {
  std::vector<char> present(form.degree(ordinary) + 1);
  const auto mark_from = [&](size_t base) {
    present[base] = 1;
    for (const size_t lag : form.lags[ordinary]) present[base + lag] = 1;
  };
  mark_from(0);
  for (const size_t lag : form.lags[seasonal_of(ordinary)]) mark_from(lag);
  std::vector<size_t> lags;
  for (size_t lag = 0; lag < present.size(); ++lag) {
    if (present[lag]) lags.push_back(lag);
  }
  return lags;
}

Lanes process_at(const ArmaInput& input, size_t point) {
  Lanes value = input.response[point];
  for (size_t term = 0; term < input.slopes.size(); ++term) value -= input.slopes[term] * input.terms[term][point];
  return value;
}

}  // namespace

ArmaFilter::ArmaFilter(const ArimaForm& form, bool conditional)
    : form_(form),
      conditional_(conditional),
      ar_degree_(form.degree(Ar)),
      ma_degree_(form.degree(Ma)),
      size_(std::max(ar_degree_, ma_degree_ + 1)),
      skipped_(conditional ? ar_degree_ : 0),
      ar_lags_(lags_of_product(form, Ar)),
      ma_lags_(lags_of_product(form, Ma)),
      ar_(size_ + 1),
      ma_(size_ + 1),
      state_(size_ + 1),
      gain_(size_ + 1),
      change_(size_ + 1),
      partials_(ar_degree_),
      predictor_(ar_degree_),
      ar_covariances_(size_ + ma_degree_ + 1),
      ma_covariances_(ma_degree_ + 1) {
  ar_lags_.erase(ar_lags_.begin());
}

void ArmaFilter::expand(ArmaPart ordinary, std::span<const Lanes> coefficients, std::vector<Lanes>& into) const {
  const ArmaPart seasonal = seasonal_of(ordinary);
  const std::vector<size_t>&short_lags = form_.lags[ordinary], &long_lags = form_.lags[seasonal];
  const Lanes* short_terms = coefficients.data() + form_.first_of(ordinary);
  const Lanes* long_terms = coefficients.data() + form_.first_of(seasonal);
  std::fill(into.begin(), into.end(), Lanes());
  into[0] = 1;
  for (size_t i = 0; i < short_lags.size(); ++i) into[short_lags[i]] = short_terms[i];
  for (size_t j = 0; j < long_lags.size(); ++j) {
    into[long_lags[j]] += long_terms[j];
    const Lanes factor = ordinary == Ar ? -long_terms[j] : long_terms[j];
    for (size_t i = 0; i < short_lags.size(); ++i) into[long_lags[j] + short_lags[i]] += factor * short_terms[i];
  }
}

Lanes ArmaFilter::extrapolate(const Lanes* end) const {
  Lanes sum;
  for (const size_t lag : ar_lags_) sum += ar_[lag] * *(end - lag);
  return sum;
}

// Down Levinson's recursion to the partial autocorrelations and up again, which needs no linear system.
void ArmaFilter::find_ar_autocovariances() {
  std::copy_n(ar_.begin() + 1, ar_degree_, partials_.begin());
  to_partials(partials_.data(), ar_degree_);
  Lanes unexplained = 1;
  for (const Lanes& partial : partials_) {
    unexplained *= (1 - partial * partial).map([](double share) { return share > 0 ? share : NAN; });
  }
  ar_covariances_[0] = 1 / unexplained;
  for (size_t lag = 1; lag <= ar_degree_; ++lag) {
    predictor_[lag - 1] = partials_[lag - 1];
    step_up(predictor_.data(), lag);
    Lanes sum;
    for (size_t back = 1; back <= lag; ++back) sum += predictor_[back - 1] * ar_covariances_[lag - back];
    ar_covariances_[lag] = sum;
  }
  for (size_t lag = ar_degree_ + 1; lag < ar_covariances_.size(); ++lag) {
    ar_covariances_[lag] = extrapolate(&ar_covariances_[lag]);
  }
}

// The first gain is the process's autocovariances: those of its AR side convolved with those of its MA side.
SCIDB_SIMD void ArmaFilter::start_exact() {
  find_ar_autocovariances();
  std::fill(ma_covariances_.begin(), ma_covariances_.end(), Lanes());
  for (size_t i = 0; i < ma_lags_.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) ma_covariances_[ma_lags_[i] - ma_lags_[j]] += ma_[ma_lags_[i]] * ma_[ma_lags_[j]];
  }
  for (size_t lag = 0; lag <= size_; ++lag) {
    Lanes sum = ma_covariances_[0] * ar_covariances_[lag];
    for (size_t shift = 1; shift <= ma_degree_; ++shift) {
      const size_t back = lag > shift ? lag - shift : shift - lag;
      sum += ma_covariances_[shift] * (ar_covariances_[lag + shift] + ar_covariances_[back]);
    }
    if (lag == 0) {
      variance_ = sum;
    } else {
      gain_[lag - 1] = change_[lag - 1] = sum;
    }
  }
}

void ArmaFilter::start(std::span<const Lanes> coefficients) {
  expand(Ar, coefficients, ar_);
  expand(Ma, coefficients, ma_);
  std::fill(state_.begin(), state_.end(), Lanes());
  squares_ = 0;
  log_variances_ = {};
  seen_ = 0;
  variance_ = 1;
  steady_ = conditional_;
  if (!conditional_) start_exact();
}

// Also clears what is too small to matter, before it becomes subnormal and slow.
bool ArmaFilter::has_settled() {
  Lanes size;
  for (size_t i = 0; i < size_; ++i) size += change_[i] * change_[i];
  const Lanes active = (size / (variance_ * variance_)).map([](double share) { return share > 1e-17 ? 1.0 : 0.0; });
  for (size_t i = 0; i < size_; ++i) change_[i] *= active;
  for (size_t lane = 0; lane < Lanes::count; ++lane) {
    if (active[lane] != 0) return false;
  }
  return true;
}

SCIDB_SIMD void ArmaFilter::run_exact(const ArmaInput& input, size_t first, size_t count) {
  constexpr size_t points_between_checks = 16;
  Lanes *const state = state_.data(), *const gain = gain_.data(), *const change = change_.data();
  const size_t size = size_;
  Lanes variance = variance_, precision = 1 / variance, squares = squares_;
  LogSum log_variances = log_variances_;
  for (size_t point = first; point < first + count; ++point) {
    const Lanes error = process_at(input, point) - state[0], weighted = error * precision;
    squares += error * weighted;
    log_variances.add_log_of(variance);
    state[size] = extrapolate(state + size);
    ++seen_;
    if (steady_) {
      for (size_t i = 0; i < size; ++i) state[i] = state[i + 1] + gain[i] * weighted;
      continue;
    }
    change[size] = extrapolate(change + size);
    const Lanes reflection = change[0] * precision;
    variance -= change[0] * reflection;
    precision = 1 / variance;
    for (size_t i = 0; i < size; ++i) {
      const Lanes old_gain = gain[i], shifted = change[i + 1];
      state[i] = state[i + 1] + old_gain * weighted;
      gain[i] = old_gain - reflection * shifted;
      change[i] = shifted - reflection * old_gain;
    }
    variance_ = variance;
    if (seen_ % points_between_checks == 0) steady_ = has_settled();
  }
  squares_ = squares;
  log_variances_ = log_variances;
}

SCIDB_SIMD void ArmaFilter::run_conditional(const ArmaInput& input, size_t first, size_t count) {
  Lanes squares = squares_;
  for (size_t point = first; point < first + count; ++point) {
    const Lanes value = process_at(input, point), error = seen_++ < skipped_ ? Lanes() : value - state_[0];
    squares += error * error;
    for (size_t i = 0; i < size_; ++i) state_[i] = state_[i + 1] + ar_[i + 1] * value + ma_[i + 1] * error;
  }
  squares_ = squares;
}

void ArmaFilter::run(const ArmaInput& input) {
  const auto run_piece = [&](size_t first, size_t count) {
    conditional_ ? run_conditional(input, first, count) : run_exact(input, first, count);
  };
  for_each_piece(input.response.size(), run_piece, 512);
}

Lanes ArmaFilter::objective() const {
  return log_deviation(squares_, counted()) + log_variances_.total() / (2.0 * static_cast<double>(counted()));
}

void ArmaFilter::impulse_response(std::span<double> into) const {
  for_each_index(into.size(), [&](size_t step) {
    if (!conditional_ && step <= size_) {
      into[step] = step == 0 ? 1 : gain_[step - 1][0] / variance_[0];
      return;
    }
    double sum = step <= ma_degree_ ? ma_[step][0] : 0;
    for (const size_t lag : ar_lags_) sum += lag <= step ? ar_[lag][0] * into[step - lag] : 0;
    into[step] = sum;
  });
}

bool has_roots_beyond(Values coefficients, ArmaPart part, double radius) {
  std::vector<double> partials(coefficients.begin(), coefficients.end());
  double factor = is_moving_average(part) ? -1 : 1;
  for (double& coefficient : partials) coefficient *= factor *= radius;
  to_partials(partials.data(), partials.size());
  return std::all_of(partials.begin(), partials.end(), [](double partial) { return std::abs(partial) < 1; });
}

// By Durand and Kerner's iteration, as the degrees are small.
std::vector<std::complex<double>> inverse_roots(Values coefficients, ArmaPart part) {
  const double sign = is_moving_average(part) ? 1 : -1;
  std::vector<std::complex<double>> roots(coefficients.size());
  for (size_t i = 0; i < roots.size(); ++i) {
    roots[i] = std::polar(1.0, 0.4 + 2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(roots.size()));
  }
  for (int round = 0; round < 1000; ++round) {
    checkpoint();
    double moved = 0;
    for (std::complex<double>& root : roots) {
      std::complex<double> value = 1, others = 1;
      for (const double coefficient : coefficients) value = value * root + sign * coefficient;
      for (const std::complex<double>& other : roots) others *= &other == &root ? 1 : root - other;
      root -= value / others;
      moved += std::norm(value / others);
    }
    if (!(moved > 1e-28)) break;
  }
  return roots;
}

void make_invertible(std::span<double> coefficients) {
  if (has_roots_beyond(coefficients, Ma, 1)) return;
  std::vector<std::complex<double>> product(coefficients.size() + 1);
  product[0] = 1;
  for (std::complex<double> root : inverse_roots(coefficients, Ma)) {
    if (std::norm(root) > 1) root /= std::norm(root);
    for (size_t power = coefficients.size(); power > 0; --power) product[power] -= root * product[power - 1];
  }
  for (size_t i = 0; i < coefficients.size(); ++i) coefficients[i] = product[i + 1].real();
}

Vector<double> differenced(Values values, const ArimaForm& form) {
  return differenced(differenced(values, form.period, form.seasonal_differences), 1, form.differences);
}

std::vector<Vector<double>> regression_terms(const ArimaForm& form, const ArimaData& data, size_t points) {
  std::vector<Vector<double>> terms;
  if (form.constant) {
    terms.emplace_back(points - form.lost_points(), static_cast<double>(std::max<size_t>(form.lost_points(), 1)));
  }
  for (const Values regressor : data.regressors) terms.push_back(differenced(regressor.first(points), form));
  return terms;
}

}  // namespace scidb::numeric
