// The measures of a fit as a whole, and the test of its residuals' mean.
#include <cmath>
#include <numbers>

#include "numeric/probability.h"
#include "uaf/functions/fit_columns.h"
#include "uaf/functions/residuals.h"
#include "uaf/functions/stored_arima.h"

namespace scidb::uaf {
namespace {

using numeric::Values;

Kernel bind_residual_mean(Call& call) {
  choose_residuals(call, ResidualsWith::Nothing);
  const double level = call.arguments().real("SIGNIFICANCE_LEVEL");
  Layer& layer = call.layer();
  layer.add("NUM_SAMPLES", TypeId::Int64);
  for (const char* name : {"SIGNIFICANCE_LEVEL", "RESID_MEAN", "RESID_VARIANCE", "TSTAT_CALC", "P_VALUE",
                           "TSTAT_CRITICAL", "TSTAT_CRITICAL_P"})
    layer.add(name);
  layer.add("NULL_HYPOTH", TypeId::String);
  return [=](Instance& instance) {
    const Values residuals = instance.input().field();
    require_points(residuals, 2);
    const auto count = static_cast<double>(residuals.size());
    const double mean = numeric::mean(residuals), variance = numeric::sum_of_squares(residuals, mean) / (count - 1);
    if (!(variance > 0 && std::isfinite(variance))) throw failure("its variance is {}", variance);
    const double statistic = mean / std::sqrt(variance / count);
    const double p_value = numeric::student_t_two_sided_tail(statistic, count - 1);
    instance.add_row(primary,
                     {count, level, mean, variance, statistic, p_value,
                      numeric::student_t_two_sided_critical(level, count - 1), level, verdict(p_value, level)});
  };
}

const Registration residual_mean({
    .name = "TD_SIGNIF_RESIDMEAN",
    .id = 610,
    .family = Family::Diagnostics,
    .summary = "Student's two-sided test that the residuals have a mean of zero.",
    .results = "`num_samples`, `significance_level`, `resid_mean`, `resid_variance` (divided by N - 1), `tstat_calc`, "
               "`p_value`, `tstat_critical`, `tstat_critical_p` and `null_hypoth`.",
    .inputs = {unordered_residuals("Residuals, or a model's ART.", Real)},
    .parameters = {significance_level().required()},
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(changes) TD_DIFF(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(LAG(7), DIFFERENCES(1), SEASONAL_MULTIPLIER(0)));
EXECUTE FUNCTION TD_SIGNIF_RESIDMEAN(ART_SPEC(TABLE_NAME(changes)), FUNC_PARAMS(SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_residual_mean,
});

constexpr size_t actual_field = 0, residual_field = 2;

// Binds an input of actual, fitted and residual values. The result gives an instance's VAR_COUNT.
std::function<size_t(const Instance&)> bind_fitted_model(Call& call) {
  choose_residuals(call, ResidualsWith::ActualAndFitted);
  if (call.input().fields.size() != 3)
    throw error(sqlstate::invalid_parameter,
                "the three FIELDS must be the actual value, the fitted one and the residual");
  if (const auto model = ModelCoefficients::unless_given(call, "VAR_COUNT"))
    return [=](const Instance& instance) { return model->count(instance).all; };
  return [given = call.arguments().count("VAR_COUNT")](const Instance&) { return given; };
}

InputRule fitted_model_input() {
  return unordered_residuals("The actual value, the fitted one and the residual; or a model's ART.", MultivarReal);
}

Parameter coefficient_count() {
  return integer("VAR_COUNT", "The model's coefficients, a constant among them. A model's ART needs none.")
      .between(1, 1e9);
}

Kernel bind_fit_metrics(Call& call) {
  const auto coefficients = bind_fitted_model(call);
  FitColumns set{.has_f_test = call.arguments().flag("FSTAT")};
  if (set.has_f_test) {
    if (!call.arguments().has("SIGNIFICANCE_LEVEL"))
      throw error(sqlstate::invalid_parameter, "FSTAT(1) needs SIGNIFICANCE_LEVEL, above 0 and below 1");
    set.significance = call.arguments().real("SIGNIFICANCE_LEVEL");
  }
  add_fit_columns(call.layer(), set);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    write_fit(instance.add_rows(primary, 1), 0, series.field(actual_field), series.field(residual_field),
              coefficients(instance), set);
  };
}

const Registration fit_metrics({
    .name = "TD_FITMETRICS",
    .id = 611,
    .family = Family::Diagnostics,
    .summary = "Measures how well a model fits. R squared is 1 - RSS/TSS, and so is negative for a model that is worse "
               "than the mean. The standard error is sqrt(RSS / (N - 2)).",
    .results =
        "`num_samples`, `var_count`, `r_square`, `r_adj_square`, `std_error`, `std_error_df`, `me`, `mae`, `mse`, "
        "and `mpe` and `mape`, which are null if an actual value is 0. Null without FSTAT(1): `fstat_calc`, "
        "`p_value`, `num_df`, `denom_df`, `significance_level`, `f_critical`, `f_critical_p` and `null_hypoth`.",
    .inputs = {fitted_model_input()},
    .parameters = {coefficient_count(), flag("FSTAT", "Whether to test that the model explains nothing."),
                   significance_level()},
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(model) TD_LINEAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = a + b*X1'), ALGORITHM(QR), WEIGHTS(0), RESIDUALS(1)));
EXECUTE FUNCTION TD_FITMETRICS(ART_SPEC(TABLE_NAME(model), LAYER(ARTFITRESIDUALS)),
  FUNC_PARAMS(FSTAT(1), SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_fit_metrics,
});

double gaussian_log_likelihood(double count, double mean_square) {
  return -count / 2 * (std::log(2 * std::numbers::pi * mean_square) + 1);
}

// Unlike that of the residuals, it knows that the first ones are less certain, and that differencing loses some.
double arima_log_likelihood(const StoredArima& stored) {
  std::vector<Values> fields;
  for (const Vector<double>& field : stored.fields) fields.push_back(Values(field).first(stored.fitted));
  const numeric::ArimaFitting nothing_free{
      .method = stored.model.conditional ? numeric::ArimaMethod::Conditional : numeric::ArimaMethod::Likelihood,
      .fixed = stored.model.coefficients};
  const auto fit = numeric::fit_arima(stored.model.form, {fields[0], std::span(fields).subspan(1)}, nothing_free);
  if (!fit) throw failure("its model has no likelihood");
  return fit->log_likelihood;
}

bool names_arima_estimate(const Input& input) {
  return input.by_name && input.art->find_layer("ARTMODEL") && input.art->layers.front().find("COEFF_NAME");
}

Kernel bind_selection_criteria(Call& call) {
  const bool uses_likelihood = call.arguments().flag("USE_LIKELIHOOD");
  std::optional<ModelInput> arima;
  if (uses_likelihood && names_arima_estimate(call.input())) arima.emplace(call, 0);
  const auto coefficients = bind_fitted_model(call);
  add_selection_columns(call.layer());
  return [=](Instance& instance) {
    const Values residuals = instance.input().field(residual_field);
    const Rows row = instance.add_rows(primary, 1);
    if (!uses_likelihood) return write_selection(row, 0, residuals, coefficients(instance));
    const auto count = static_cast<double>(residuals.size());
    const double mean_square = numeric::sum_of_squares(residuals) / count;
    const double log_likelihood =
        arima ? arima_log_likelihood(arima->read(instance)) : gaussian_log_likelihood(count, mean_square);
    write_likelihood_selection(row, 0, log_likelihood, residuals.size(), coefficients(instance), mean_square);
  };
}

const Registration selection_criteria({
    .name = "TD_SELECTION_CRITERIA",
    .id = 612,
    .family = Family::Diagnostics,
    .summary =
        "Information criteria for choosing among models with k coefficients: ln MSE + c k / N, where c is 2 (AIC), "
        "ln N (SBIC) or 2 ln ln N (HQIC), and MLR = -N AIC / 2. With USE_LIKELIHOOD(1), MLR is the log likelihood of "
        "an ARIMA's ART, or else the Gaussian one of the residuals, and the criteria are -2 MLR + c (k + 1).",
    .results = "`num_samples`, `var_count`, `aic`, `sbic`, `hqic`, `mlr` and `mse`.",
    .inputs = {fitted_model_input()},
    .parameters = {coefficient_count(),
                   flag("CONSTANT", "Whether the model has a constant. It changes nothing, as VAR_COUNT counts that."),
                   flag("USE_LIKELIHOOD", "Whether to give the criteria on the scale of the likelihood.")},
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(model) TD_MULTIVAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price, promo), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = a + b*X1 + c*X2'), ALGORITHM(QR), WEIGHTS(0), RESIDUALS(1)));
EXECUTE FUNCTION TD_SELECTION_CRITERIA(ART_SPEC(TABLE_NAME(model))))",
    .bind = bind_selection_criteria,
});

}  // namespace
}  // namespace scidb::uaf
