// The one-step errors of an ARMA process of unit variance, and the polynomials behind them.
#pragma once

#include <complex>
#include <cstddef>
#include <span>
#include <vector>

#include "numeric/forecast/arima.h"
#include "numeric/forecast/lanes.h"

namespace scidb::numeric {

// The process is response - terms * slopes.
struct ArmaInput {
  Values response;
  std::span<const Vector<double>> terms = {};
  std::span<const Lanes> slopes = {};
};

// The exact filter uses the Chandrasekhar recursions of Morf, Sidhu and Kailath. They carry the change of the state's
// covariance, which has rank one, so a step is linear in the order and not quadratic. Once that change has died out,
// only the state moves. Nothing is allocated after construction.
class ArmaFilter {
 public:
  ArmaFilter(const ArimaForm& form, bool conditional);

  // In the exact filter, a lane whose AR side is not stationary gives NaN.
  void start(std::span<const Lanes> coefficients);
  void run(const ArmaInput& input);
  // See log_likelihood_of.
  Lanes objective() const;
  Lanes mean_square() const { return squares_ / static_cast<double>(counted()); }
  size_t counted() const { return seen_ - std::min(seen_, skipped_); }

  // The rest is about the first lane and the next point.
  void observe(double value) { run({.response = {&value, 1}}); }
  double predicted() const { return state_[0][0]; }
  bool is_warming_up() const { return seen_ < skipped_; }
  double variance() const { return variance_[0]; }
  bool is_steady() const { return steady_; }
  // What a unit error at that point adds to it and to the predictions after it.
  void impulse_response(std::span<double> into) const;

 private:
  void expand(ArmaPart ordinary, std::span<const Lanes> coefficients, std::vector<Lanes>& into) const;
  void start_exact();
  void find_ar_autocovariances();
  void run_exact(const ArmaInput& input, size_t first, size_t count);
  void run_conditional(const ArmaInput& input, size_t first, size_t count);
  Lanes extrapolate(const Lanes* end) const;
  bool has_settled();

  const ArimaForm& form_;
  bool conditional_;
  size_t ar_degree_, ma_degree_, size_, skipped_;
  std::vector<size_t> ar_lags_, ma_lags_;  // at which the products can be other than zero; ma_lags_ has 0 too
  std::vector<Lanes> ar_, ma_;             // by lag
  std::vector<Lanes> state_;               // in the exact filter, the predictions of the next points
  std::vector<Lanes> gain_, change_;
  std::vector<Lanes> partials_, predictor_, ar_covariances_, ma_covariances_;
  Lanes variance_, squares_;
  LogSum log_variances_;
  size_t seen_ = 0;
  bool steady_ = false;
};

// Levinson's step, in place: from the first `order - 1` coefficients of an autoregression and the next partial
// autocorrelation, which follows them, to `order` coefficients.
template <class Number>
void step_up(Number* coefficients, size_t order) {
  const Number partial = coefficients[order - 1];
  for (size_t low = 0; 2 * low + 2 <= order; ++low) {
    const Number near = coefficients[low], far = coefficients[order - 2 - low];
    coefficients[low] = near - partial * far;
    coefficients[order - 2 - low] = far - partial * near;
  }
}

// Replaces the coefficients of an autoregression by its partial autocorrelations.
template <class Number>
void to_partials(Number* coefficients, size_t order) {
  for (; order > 1; --order) {
    const Number partial = coefficients[order - 1], scale = 1.0 / (1.0 - partial * partial);
    for (size_t low = 0; 2 * low + 2 <= order; ++low) {
      const Number near = coefficients[low], far = coefficients[order - 2 - low];
      coefficients[low] = (near + partial * far) * scale;
      coefficients[order - 2 - low] = (far + partial * near) * scale;
    }
  }
}

constexpr bool is_moving_average(ArmaPart part) { return part == Ma || part == SeasonalMa; }

// These take the coefficients of one regular polynomial.
bool has_roots_beyond(Values coefficients, ArmaPart part, double radius);
std::vector<std::complex<double>> inverse_roots(Values coefficients, ArmaPart part);
// Reflects the roots of a moving average that lie inside the unit circle, which keeps its likelihood.
void make_invertible(std::span<double> coefficients);

Vector<double> differenced(Values values, const ArimaForm& form);
// The differenced terms of the constant and of the regressors, over `points` of the series.
std::vector<Vector<double>> regression_terms(const ArimaForm& form, const ArimaData& data, size_t points);

}  // namespace scidb::numeric
