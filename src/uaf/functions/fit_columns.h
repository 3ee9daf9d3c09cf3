// The sets of result columns that models and forecasters share. An `add_` function appends a set to a layer and returns
// its first column; the `write_` function fills it. A residual is the actual value less the fitted one.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <string_view>

#include "numeric/per_thread.h"
#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {

// A statistic that is undefined is null, not NaN.
inline double or_null(double value) { return std::isnan(value) ? null_real : value; }
double finite_or_null(double value);
// ACCEPT or REJECT, of the null hypothesis. Null if the p-value is.
Cell verdict(double p_value, double significance);

// ACTUAL_VALUE, CALC_VALUE and RESIDUAL, for as many points as there are rows.
size_t add_residual_columns(Layer& layer);
void write_residuals(const Rows& rows, size_t first_column, numeric::Values actual, numeric::Values residuals);

// NUM_SAMPLES, VAR_COUNT, R_SQUARE and so on to NULL_HYPOTH, in one row.
struct FitColumns {
  std::string_view statistic_name = "FSTAT_CALC", p_value_name = "P_VALUE";
  bool has_f_test = true;  // else the columns after MAPE stay null
  double significance = 0.05;
};
size_t add_fit_columns(Layer& layer, const FitColumns& set = {});
void write_fit(const Rows& row, size_t first_column, numeric::Values actual, numeric::Values residuals,
               size_t coefficients, const FitColumns& set = {});

// NUM_SAMPLES, VAR_COUNT, AIC, SBIC, HQIC, MLR and MSE, in one row.
size_t add_selection_columns(Layer& layer);
// On the scale of the logarithm of the mean squared error.
void write_selection(const Rows& row, size_t first_column, numeric::Values residuals, size_t coefficients);
// On the scale of -2 times the log likelihood, which is MLR. The variance counts as one more coefficient.
void write_likelihood_selection(const Rows& row, size_t first_column, double log_likelihood, size_t samples,
                                size_t coefficients, double mean_squared_error);

// LO_80, HI_80, LO_95 and HI_95, or those of them that PREDICTION_INTERVALS asks for.
struct Bands {
  static Parameter parameter();
  static Bands chosen(const Arguments& arguments);

  size_t add_columns(Layer& layer, std::string_view prefix = {}) const;
  // Normal bands around a forecast for each row, or Student's where the errors have few degrees of freedom.
  void write(const Rows& rows, size_t first_column, numeric::Values forecasts, numeric::Values variances,
             double freedom) const;

  size_t column_count() const { return 2 * (size_t{eighty} + ninety_five); }

  bool eighty = true, ninety_five = true;
  // Series of one length share Student's quantiles, which take longer than the rest of a short one.
  numeric::PerThread<std::array<double, 2>> student_reaches = {};
};

}  // namespace scidb::uaf
