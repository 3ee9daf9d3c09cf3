// Linear regression.
#include <algorithm>
#include <cmath>

#include "numeric/probability.h"
#include "uaf/functions/fit_columns.h"
#include "uaf/functions/linear_model.h"
#include "uaf/functions/residuals.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::LinearFit;
using numeric::Values;

// What there is to explain: the weighted squares about the mean, or about zero.
double total_squares(const Observations& observations, bool about_mean) {
  const Values response = observations.response, weights = observations.weights;
  if (weights.empty()) return numeric::sum_of_squares(response, about_mean ? numeric::mean(response) : 0);
  const double weight = numeric::mean(weights) * static_cast<double>(weights.size());
  const double centre = about_mean ? numeric::dot(weights, response) / weight : 0;
  double squares = 0;
  for_each_index(response.size(),
                 [&](size_t row) { squares += weights[row] * (response[row] - centre) * (response[row] - centre); });
  return squares;
}

Cell significance_rating(double p_value) {
  if (std::isnan(p_value)) return null_real;
  return p_value < 0.001 ? "***" : p_value < 0.01 ? "**" : p_value < 0.05 ? "*" : p_value < 0.1 ? "." : "";
}

struct Regression {
  void operator()(Instance& instance) const {
    const Observations observations = fields.observe(instance);
    const LinearFit fit = model.fit(observations, 0, observations.response.size(), solver);
    write_coefficients(instance.add_rows(primary, model.terms.size()), fit);
    if (instance.wants(statistics)) write_statistics(instance, observations, fit);
    if (!instance.wants(residuals)) return;
    const Rows rows = instance.add_rows(residuals, observations.response.size());
    for (size_t place = 0; place < fields.variables.size(); ++place)
      rows.copy(place, observations.variables.columns[place]);
    write_residuals(rows, fields.variables.size(), observations.response,
                    model.residuals(observations, fit.coefficients));
  }

  void write_coefficients(const Rows& rows, const LinearFit& fit) const {
    const auto freedom = static_cast<double>(fit.residual_freedom);
    const double reach = confidence ? numeric::student_t_two_sided_critical(1 - *confidence, freedom) : 0;
    for (size_t term = 0; term < rows.size(); ++term) {
      const double value = fit.coefficients[term], deviation = fit.standard_errors[term];
      rows.set(term, 0, {model.terms[term].coefficient, value});
      if (!confidence) continue;
      const double p_value = numeric::student_t_two_sided_tail(value / deviation, freedom);
      rows.set(term, 2,
               {or_null(deviation), or_null(value / deviation), or_null(p_value), significance_rating(p_value),
                or_null(value - reach * deviation), or_null(value + reach * deviation)});
    }
  }

  void write_statistics(Instance& instance, const Observations& observations, const LinearFit& fit) const {
    const bool has_constant = model.has_constant();
    const double total = total_squares(observations, has_constant);
    const double unexplained = total > 0 ? std::min(fit.residual_squares / total, 1.0) : NAN;
    const double model_freedom = std::max(static_cast<double>(fit.rank) - (has_constant ? 1 : 0), 0.0);
    const auto freedom = static_cast<double>(fit.residual_freedom);
    const double per_freedom = freedom > 0 ? 1 / freedom : NAN;
    const double statistic = model_freedom > 0 ? (1 - unexplained) / model_freedom / (unexplained * per_freedom) : NAN;
    instance.add_row(
        statistics, {or_null(1 - unexplained), or_null(1 - unexplained * (model_freedom + freedom) * per_freedom),
                     or_null(statistic), or_null(std::sqrt(fit.residual_squares * per_freedom)), freedom, model_freedom,
                     freedom, or_null(numeric::f_upper_tail(statistic, model_freedom, freedom))});
  }

  RegressionFields fields;
  LinearModel model;
  numeric::Solver solver;
  std::optional<double> confidence = {};  // if the coefficients have statistics
  LayerId statistics = no_layer, residuals = no_layer;
};

Layer statistics_layer() {
  Layer layer{.name = "ARTFITMETADATA"};
  for (const char* name : {"MULTIPLE_R_SQUARED", "ADJUSTED_R_SQUARED", "FSTATISTIC", "STD_ERROR2"}) layer.add(name);
  for (const char* name : {"STD_ERROR_DF", "EXPLAINED_DF", "UNEXPLAINED_DF"}) layer.add(name, TypeId::Int64);
  layer.add("PROB_VALUE");
  return layer;
}

Layer residual_layer(size_t variables) {
  Layer layer{.name = std::string(residuals_layer)};
  for (size_t number = 1; number <= variables; ++number) layer.add(fmt::format("X{}", number));
  add_residual_columns(layer);
  return layer;
}

Kernel bind_regression(Call& call) {
  call.set_reading(Reading::WithoutAxis);
  const Arguments& arguments = call.arguments();
  if (arguments.has("VARIABLES_COUNT") && arguments.count("VARIABLES_COUNT") != call.input().fields.size()) {
    throw error(sqlstate::invalid_parameter, "VARIABLES_COUNT must be {}, the number of FIELDS, or be left out",
                call.input().fields.size());
  }
  const RegressionFields fields = RegressionFields::of(call);
  Regression kernel{fields, LinearModel::of(arguments, fields.variables), chosen_solver(arguments)};
  Layer& layer = call.layer();
  layer.add("COEFF_NAME", TypeId::String);
  layer.add("COEFF_VALUE");
  if (arguments.flag("COEFF_STATS")) {
    kernel.confidence = arguments.real("CONF_INT_LEVEL");
    for (const char* name : {"STD_ERROR", "TSTAT_VALUE", "TSTAT_PROB"}) layer.add(name);
    layer.add("SIGNIF_RATING", TypeId::String);
    for (const char* name : {"CONF_INT_LOW", "CONF_INT_HIGH"}) layer.add(name);
  }
  if (arguments.flag("MODEL_STATS")) kernel.statistics = call.add_layer(statistics_layer());
  if (arguments.flag("RESIDUALS")) kernel.residuals = call.add_layer(residual_layer(fields.variables.size()));
  call.set_property("coefficients", std::to_string(kernel.model.terms.size()));
  if (kernel.model.has_constant()) call.set_property(std::string(constant_property), "1");
  return kernel;
}

Kernel bind_simple_regression(Call& call) {
  if (RegressionFields::of(call).variables.size() == 1) return bind_regression(call);
  throw error(sqlstate::invalid_parameter,
              "the FIELDS must be the response, one explanatory field and, with WEIGHTS(1), a weight")
      .with_hint("TD_MULTIVAR_REGR takes more.");
}

Function regression(std::string_view name, int id, std::string_view summary, const Parameter& field_count,
                    std::string_view example, Kernel (*bind)(Call&)) {
  return {
      .name = name,
      .id = id,
      .family = Family::Estimation,
      .summary = summary,
      .results =
          "A row for each term: `coeff_name` and `coeff_value`; with COEFF_STATS `std_error`, `tstat_value`, "
          "`tstat_prob`, `signif_rating` (`***` below 0.001, `**` 0.01, `*` 0.05, `.` 0.1), `conf_int_low` and "
          "`conf_int_high`. "
          "ARTFITMETADATA: `multiple_r_squared` (about zero if there is no constant), `adjusted_r_squared`, "
          "`fstatistic`, `std_error2` (the residuals' standard error), `std_error_df`, `explained_df`, "
          "`unexplained_df` and "
          "`prob_value`. ARTFITRESIDUALS: `x1` and so on, `actual_value`, `calc_value` and `residual`.",
      .inputs = {{.description =
                      "The response, the explanatory fields, and perhaps a weight. A NaN or an infinity counts as "
                      "a null.",
                  .contents = MultivarReal,
                  .nulls = OnFlaw::Skip,
                  .duplicates = OnFlaw::Accept}},
      .parameters =
          {
              text("FORMULA", "The [model](formulas.md#models), such as `Y = a + b*X1`.").required(),
              solver_parameter().required(),
              flag("WEIGHTS", "Whether the last field weights the squared residuals.").required(),
              field_count,
              flag("COEFF_STATS", "Whether to test each coefficient."),
              real("CONF_INT_LEVEL", "The confidence of the coefficients' intervals.").above(0).below(1).or_else("0.9"),
              flag("MODEL_STATS", "Whether to make ARTFITMETADATA."),
              flag("RESIDUALS", "Whether to make ARTFITRESIDUALS."),
          },
      .example = example,
      .bind = bind,
  };
}

Parameter field_count() { return integer("VARIABLES_COUNT", "The number of FIELDS. It may be left out."); }

constexpr std::string_view simple_example = R"(EXECUTE FUNCTION TD_LINEAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = a + b*X1'), ALGORITHM(QR), WEIGHTS(0), COEFF_STATS(1))))";

constexpr std::string_view multiple_example = R"(EXECUTE FUNCTION TD_MULTIVAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price, promo), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = base + elasticity*LN(X1) + lift*X2'), ALGORITHM(QR), WEIGHTS(0))))";

const Registration simple_regression(regression("TD_LINEAR_REGR", 405,
                                                "Least squares on one explanatory field, or on functions of it.",
                                                field_count().between(2, 3), simple_example, bind_simple_regression));

const Registration multiple_regression(
    regression("TD_MULTIVAR_REGR", 406, "Least squares on several explanatory fields, or on functions of them.",
               field_count().at_least(3), multiple_example, bind_regression));

}  // namespace
}  // namespace scidb::uaf
