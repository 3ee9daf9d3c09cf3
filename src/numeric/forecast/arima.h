// Regression with seasonal ARIMA errors. Moving-average terms take a plus sign.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

// The four polynomials, in the order of their coefficients.
enum ArmaPart : size_t { Ar, Ma, SeasonalAr, SeasonalMa };
inline constexpr std::array<ArmaPart, 4> arma_parts = {Ar, Ma, SeasonalAr, SeasonalMa};
using ArmaOrder = std::array<size_t, 4>;

inline constexpr size_t max_arma_terms = 100;  // in one polynomial
inline constexpr size_t max_arima_lag = 2000;  // of the AR side, of the MA side, and of the differences

struct ArimaForm {
  // Gives each polynomial the lags 1, 2 and so on, or those multiples of the period.
  void set_order(const ArmaOrder& order);
  size_t stride(ArmaPart part) const { return part >= SeasonalAr ? period : 1; }
  // Whether its lags are those that set_order gives.
  bool is_regular(ArmaPart part) const;
  size_t first_of(ArmaPart part) const;
  size_t arma_count() const { return first_of(SeasonalMa) + lags[SeasonalMa].size(); }
  size_t coefficient_count() const { return arma_count() + constant + regressors; }
  // The highest lag of the product of an ordinary polynomial and its seasonal one.
  size_t degree(ArmaPart ordinary) const;
  size_t lost_points() const { return differences + seasonal_differences * period; }
  bool is_differenced() const { return lost_points() > 0; }
  // Lags that rise, within the limits above, and a constant with one difference at most.
  bool is_valid() const;
  // ARIMA(2, 0, 0)(0, 1, 1)[7]
  std::string name() const;
  // AR1, MA1, SAR1, SMA1, MEAN or DRIFT; without the regressors.
  std::vector<std::string> coefficient_names() const;

  std::array<std::vector<size_t>, 4> lags = {};
  size_t differences = 0, seasonal_differences = 0, period = 1;
  bool constant = false;  // the mean or, after one difference, the drift for each step
  size_t regressors = 0;
};

struct ArimaModel {
  ArimaForm form;
  std::vector<double> coefficients = {};  // the four polynomials, the constant, the regressors
  double variance = 0;
  bool conditional = false;  // errors before the first full set of AR lags count as zero
};

// Each regressor has a value for each point, and in a forecast for each step ahead after those.
struct ArimaData {
  Values values;
  std::span<const Values> regressors = {};
};

enum class ArimaMethod { Likelihood, ConditionalThenLikelihood, Conditional };

struct ArimaFitting {
  ArimaMethod method = ArimaMethod::Likelihood;
  size_t max_iterations = 100;
  bool thorough = true;  // from several starts, and to full precision
  // Empty, or one for each coefficient, with NaN where it is not given.
  std::vector<double> initial = {}, fixed = {};
};

struct ArimaFit {
  ArimaModel model;
  double log_likelihood;
  size_t points;     // that it counts
  size_t estimated;  // coefficients that were not fixed
  bool converged;
};

// Gives nothing if there are too few points, the regressors are collinear, or the given values allow no likelihood.
std::optional<ArimaFit> fit_arima(const ArimaForm& form, const ArimaData& data, const ArimaFitting& fitting = {});
// From the curvature of the likelihood. NaN for a fixed coefficient, and where the curvature is not that of a maximum.
std::vector<double> arima_standard_errors(const ArimaFit& fit, const ArimaData& data, const ArimaFitting& fitting);

// One for each point. Both are NaN if the model has no likelihood.
struct ArimaErrors {
  Vector<double> one_step;   // zero for the points lost to differencing
  Vector<double> residuals;  // scaled to the model's variance
};
// There must be more points than differencing takes away.
ArimaErrors arima_errors(const ArimaModel& model, const ArimaData& data);
Prediction predict_arima(const ArimaModel& model, const ArimaData& data, size_t horizon);

// Of the product of the ordinary polynomial and its seasonal one, both regular.
std::vector<std::complex<double>> inverse_roots(const ArimaModel& model, ArmaPart ordinary);

enum class DifferencingTests { KpssAndStrength, DickeyFullerAndOcsb };

// Hyndman and Khandakar's search.
struct ArimaSearch {
  size_t period = 1;
  ArmaOrder largest = {5, 5, 2, 2}, start = {2, 2, 1, 1};
  std::optional<size_t> differences = {}, seasonal_differences = {};  // chosen by the tests if absent
  size_t max_differences = 2, max_seasonal_differences = 1;
  DifferencingTests tests = DifferencingTests::KpssAndStrength;
  bool allows_constant = true;
  bool allows_fixed_season = false;  // a seasonal MA root on the unit circle, which undoes the seasonal difference
  Criterion criterion = Criterion::Aicc;
  bool stepwise = true;  // otherwise every order with at most five terms
  size_t max_models = 94;
  ArimaFitting fitting = {.thorough = false};
};
struct ScoredArima {
  ArimaFit fit;
  double score;  // by the search's criterion
};
// The sound forms that the search has met, the best first.
std::vector<ScoredArima> search_arima(Values values, const ArimaSearch& search);

}  // namespace scidb::numeric
