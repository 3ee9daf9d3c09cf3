#include "uaf/functions/fit_columns.h"

#include <cmath>
#include <string>

#include "numeric/probability.h"

namespace scidb::uaf {
namespace {

using numeric::Values;

size_t add_sample_counts(Layer& layer) {
  const size_t first = layer.add("NUM_SAMPLES", TypeId::Int64);
  layer.add("VAR_COUNT", TypeId::Int64);
  return first;
}

struct MeanErrors {
  double absolute = 0, percentage = 0, absolute_percentage = 0;
};

MeanErrors mean_errors(Values actual, Values residuals) {
  MeanErrors sums;
  numeric::for_each_index(residuals.size(), [&](size_t point) {
    const double share = residuals[point] / actual[point];
    sums.absolute += std::abs(residuals[point]);
    sums.percentage += share;
    sums.absolute_percentage += std::abs(share);
  });
  const auto count = static_cast<double>(residuals.size());
  return {sums.absolute / count, 100 * sums.percentage / count, 100 * sums.absolute_percentage / count};
}

double positive_or_null(double value) { return value > 0 ? value : null_real; }

}  // namespace

double finite_or_null(double value) { return std::isfinite(value) ? value : null_real; }

Cell verdict(double p_value, double significance) {
  if (std::isnan(p_value)) return null_real;
  return p_value < significance ? "REJECT" : "ACCEPT";
}

size_t add_residual_columns(Layer& layer) {
  const size_t first = layer.add("ACTUAL_VALUE");
  layer.add("CALC_VALUE");
  layer.add("RESIDUAL");
  return first;
}

void write_residuals(const Rows& rows, size_t first_column, Values actual, Values residuals) {
  const std::span<double> actual_out = rows.reals(first_column), fitted_out = rows.reals(first_column + 1),
                          residual_out = rows.reals(first_column + 2);
  numeric::for_each_index(rows.size(), [&](size_t point) {
    actual_out[point] = actual[point];
    fitted_out[point] = or_null(actual[point] - residuals[point]);
    residual_out[point] = or_null(residuals[point]);
  });
}

size_t add_fit_columns(Layer& layer, const FitColumns& set) {
  const size_t first = add_sample_counts(layer);
  for (const char* name : {"R_SQUARE", "R_ADJ_SQUARE", "STD_ERROR"}) layer.add(name);
  layer.add("STD_ERROR_DF", TypeId::Int64);
  for (const char* name : {"ME", "MAE", "MSE", "MPE", "MAPE"}) layer.add(name);
  for (const std::string_view name : {set.statistic_name, set.p_value_name}) layer.add(std::string(name));
  for (const char* name : {"NUM_DF", "DENOM_DF"}) layer.add(name, TypeId::Int64);
  for (const char* name : {"SIGNIFICANCE_LEVEL", "F_CRITICAL", "F_CRITICAL_P"}) layer.add(name);
  layer.add("NULL_HYPOTH", TypeId::String);
  return first;
}

void write_fit(const Rows& row, size_t first_column, Values actual, Values residuals, size_t coefficients,
               const FitColumns& set) {
  const auto count = static_cast<double>(residuals.size()), terms = static_cast<double>(coefficients);
  const double squares = numeric::sum_of_squares(residuals);
  const double unexplained = squares / positive_or_null(numeric::sum_of_squares(actual, numeric::mean(actual)));
  const double model_freedom = std::max(terms - 1, 0.0), residual_freedom = std::max(count - terms, 0.0);
  const MeanErrors errors = mean_errors(actual, residuals);
  const std::initializer_list<Cell> measures = {
      count,
      terms,
      or_null(1 - unexplained),
      or_null(1 - unexplained * (count - 1) / positive_or_null(count - terms)),
      or_null(std::sqrt(squares / positive_or_null(count - 2))),
      std::max(count - 2, 0.0),
      or_null(numeric::mean(residuals)),
      or_null(errors.absolute),
      or_null(squares / count),
      finite_or_null(errors.percentage),
      finite_or_null(errors.absolute_percentage)};
  row.set(0, first_column, measures);
  if (!set.has_f_test) return;
  const double statistic =
      (1 - unexplained) / unexplained * positive_or_null(residual_freedom) / positive_or_null(model_freedom);
  const double p_value = numeric::f_upper_tail(statistic, model_freedom, residual_freedom);
  row.set(0, first_column + measures.size(),
          {or_null(statistic), or_null(p_value), model_freedom, residual_freedom, set.significance,
           or_null(numeric::f_critical(set.significance, model_freedom, residual_freedom)), set.significance,
           verdict(p_value, set.significance)});
}

size_t add_selection_columns(Layer& layer) {
  const size_t first = add_sample_counts(layer);
  for (const char* name : {"AIC", "SBIC", "HQIC", "MLR", "MSE"}) layer.add(name);
  return first;
}

void write_selection(const Rows& row, size_t first_column, Values residuals, size_t coefficients) {
  const auto count = static_cast<double>(residuals.size());
  const double mean_square = numeric::sum_of_squares(residuals) / count;
  const auto criterion = [&](double penalty) {
    return or_null(std::log(mean_square) + penalty * static_cast<double>(coefficients) / count);
  };
  row.set(0, first_column,
          {count, coefficients, criterion(2), criterion(std::log(count)),
           criterion(2 * std::log(positive_or_null(std::log(count)))), or_null(-count * criterion(2) / 2),
           or_null(mean_square)});
}

void write_likelihood_selection(const Rows& row, size_t first_column, double log_likelihood, size_t samples,
                                size_t coefficients, double mean_squared_error) {
  const double log_count = std::log(static_cast<double>(samples));
  const auto criterion = [&](double penalty) {
    return or_null(penalty * static_cast<double>(coefficients + 1) - 2 * log_likelihood);
  };
  row.set(0, first_column,
          {samples, coefficients, criterion(2), criterion(log_count),
           criterion(2 * std::log(positive_or_null(log_count))), or_null(log_likelihood), or_null(mean_squared_error)});
}

Parameter Bands::parameter() {
  return choice("PREDICTION_INTERVALS", {"NONE", "80", "95", "BOTH"}, "Which bands to give, in per cent.")
      .or_else("BOTH");
}

Bands Bands::chosen(const Arguments& arguments) {
  const std::string levels = arguments.text("PREDICTION_INTERVALS");
  return {levels == "80" || levels == "BOTH", levels == "95" || levels == "BOTH"};
}

size_t Bands::add_columns(Layer& layer, std::string_view prefix) const {
  const size_t first = layer.columns.size();
  const auto add_pair = [&](int level) {
    for (const char* side : {"LO", "HI"}) layer.add(fmt::format("{}{}_{}", prefix, side, level));
  };
  if (eighty) add_pair(80);
  if (ninety_five) add_pair(95);
  return first;
}

void Bands::write(const Rows& rows, size_t first_column, Values forecasts, Values variances, double freedom) const {
  static const std::array normal_reaches = {numeric::normal_quantile(1 - 0.2 / 2),
                                            numeric::normal_quantile(1 - 0.05 / 2)};
  const auto find_reaches = [&] {
    return std::array{numeric::student_t_two_sided_critical(0.2, freedom),
                      numeric::student_t_two_sided_critical(0.05, freedom)};
  };
  std::array reaches = normal_reaches;
  if (column_count() == 0) return;
  if (freedom >= 1 && freedom <= UINT32_MAX && freedom == std::floor(freedom)) {
    student_reaches.with(static_cast<size_t>(freedom), find_reaches, [&](const auto& found) { reaches = found; });
  } else if (!std::isinf(freedom)) {
    reaches = find_reaches();
  }
  const auto write_pair = [&](double reach) {
    for (const double signed_reach : {-reach, reach}) {
      const size_t column = first_column++;
      if (!rows.wants(column)) continue;
      const numeric::Runs<double> bound = rows.runs(column);
      numeric::for_each_place(bound, [=](size_t run, size_t step) {
        const size_t at = run * bound.length + step;
        bound[run][step] = or_null(forecasts[at] + signed_reach * std::sqrt(variances[at]));
      });
    }
  };
  if (eighty) write_pair(reaches[0]);
  if (ninety_five) write_pair(reaches[1]);
}

}  // namespace scidb::uaf
