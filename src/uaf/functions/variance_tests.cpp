// Tests that a regression's errors have one variance throughout.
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
using numeric::Solver;
using numeric::Values;

Vector<double> squares_of(Values residuals) {
  Vector<double> squares(residuals.size());
  for_each_index(squares.size(), [&](size_t point) { squares[point] = residuals[point] * residuals[point]; });
  return squares;
}

// How much of the squared residuals' variation a regression with a constant explains.
struct Explanation {
  Explanation(Values squares, const LinearFit& fit)
      : total(numeric::sum_of_squares(squares, numeric::mean(squares))),
        explained(std::max(total - fit.residual_squares, 0.0)),
        freedom(static_cast<double>(fit.rank) - 1) {
    if (fit.residual_freedom == 0) throw failure("it has {} points, and needs more than it has terms", squares.size());
    if (freedom < 1) throw failure("its regressors are constant");
    if (!(total > 0 && std::isfinite(total))) throw failure("the variance of its squared residuals is {}", total);
  }

  double total, explained, freedom;
};

RegressorFields bind_regressors(Call& call, RegressorFields::UsualPlace residual) {
  RegressorFields fields = RegressorFields::bind(call, ResidualsWith::RegressorsOrFitted, residual, "VARIABLES_COUNT");
  if (!fields.regressors.empty()) return fields;
  throw error(sqlstate::invalid_parameter, "the FIELDS must be a residual and at least one regressor");
}

Parameter variables_count() {
  return integer("VARIABLES_COUNT", "The number of regressors or of all FIELDS. It may be left out.").at_least(1);
}

Kernel bind_breusch_pagan(Call& call) {
  const RegressorFields fields = bind_regressors(call, RegressorFields::UsualPlace::Last);
  std::vector<Field> variables;
  for (const size_t field : fields.regressors) variables.push_back(call.input().fields[field]);
  const LinearModel model = LinearModel::of(call.arguments(), variables);
  if (!model.has_constant() || model.terms.size() < 2)
    throw error(sqlstate::invalid_parameter, "FORMULA must have a constant and another term");
  const bool studentizes = call.arguments().flag("STUDENTIZE");
  const double level = call.arguments().real("SIGNIFICANCE_LEVEL");
  Layer& layer = call.layer();
  for (const char* name : {"NUM_SAMPLES", "EXPLANATORY_COUNT"}) layer.add(name, TypeId::Int64);
  for (const char* name : {"RSS_ORIG", "MLE_VARIANCE", "AUX_ESS"}) layer.add(name);
  layer.add("DEGREES_FREEDOM", TypeId::Int64);
  for (const char* name : {"BPG_VALUE", "P_VALUE", "CHISQUARE_VALUE", "CRITICAL_P"}) layer.add(name);
  layer.add("NULL_HYPOTHESIS", TypeId::String);

  return [=](Instance& instance) {
    const Series& series = instance.input();
    std::vector<Column> regressors;
    for (const size_t field : fields.regressors) regressors.push_back(series.columns[field]);
    const Vector<double> squares = squares_of(series.field(fields.residual));
    const Explanation auxiliary(
        squares, model.fit({{regressors, instance.number()}, squares}, 0, series.size, Solver::PseudoInverse));
    const auto count = static_cast<double>(series.size);
    const double variance = numeric::mean(squares), explained = auxiliary.explained / variance / variance;
    const double statistic = studentizes ? count * auxiliary.explained / auxiliary.total : explained / 2;
    const double p_value = numeric::chi_square_upper_tail(statistic, auxiliary.freedom);
    instance.add_row(primary,
                     {count, model.terms.size(), variance * count, variance, explained, auxiliary.freedom, statistic,
                      p_value, numeric::chi_square_critical(level, auxiliary.freedom), level, verdict(p_value, level)});
  };
}

const Registration breusch_pagan({
    .name = "TD_BREUSCH_PAGAN_GODFREY",
    .id = 604,
    .family = Family::Diagnostics,
    .summary =
        "Tests that the variance does not depend on the regressors. It regresses the squared residuals, divided by "
        "their mean, on a constant and the regressors, and takes half the explained sum of squares.",
    .results = "`num_samples`, `explanatory_count` (with the constant), `rss_orig`, `mle_variance`, `aux_ess`, "
               "`degrees_freedom`, `bpg_value`, `p_value`, `chisquare_value` (the critical one), `critical_p` and "
               "`null_hypothesis`.",
    .inputs = {unordered_residuals(
        "The regressors and then the residual, unless a field is named RESIDUAL; or a model's "
        "ART, whose fitted value serves if it has no regressors.",
        MultivarReal)},
    .parameters =
        {
            variables_count(),
            text("FORMULA",
                 "Another [model](formulas.md#models) for the squared residuals. X1 is the first regressor."),
            flag("STUDENTIZE", "Whether to take N times R squared, which does not assume normal errors."),
            significance_level().or_else("0.05"),
        },
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(model) TD_LINEAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = a + b*X1'), ALGORITHM(QR), WEIGHTS(0), RESIDUALS(1)));
EXECUTE FUNCTION TD_BREUSCH_PAGAN_GODFREY(ART_SPEC(TABLE_NAME(model)), FUNC_PARAMS(STUDENTIZE(1))))",
    .bind = bind_breusch_pagan,
});

// The products of each two among 1 and the regressors. Standardizing those spans the same terms, and keeps a square
// from looking like a multiple of the regressor itself.
class QuadraticTerms {
 public:
  QuadraticTerms(const Series& series, std::span<const size_t> regressors) : factors_(1) {
    for (const size_t field : regressors) {
      const Values values = series.field(field);
      const double centre = numeric::mean(values), squares = numeric::sum_of_squares(values, centre);
      factors_.push_back({values, centre, squares > 0 ? std::sqrt(static_cast<double>(values.size()) / squares) : 0});
    }
    for (size_t first = 0; first < factors_.size(); ++first) {
      for (size_t second = first; second < factors_.size(); ++second) pairs_.emplace_back(first, second);
    }
  }

  size_t size() const { return pairs_.size(); }

  void write(size_t term, size_t first_row, std::span<double> into) const {
    std::fill(into.begin(), into.end(), 1.0);
    for (const size_t place : {pairs_[term].first, pairs_[term].second}) {
      if (place == 0) continue;
      const Factor factor = factors_[place];
      for (size_t row = 0; row < into.size(); ++row)
        into[row] *= (factor.values[first_row + row] - factor.centre) * factor.scale;
    }
  }

 private:
  struct Factor {
    Values values;
    double centre, scale;
  };

  std::vector<Factor> factors_;
  std::vector<std::pair<size_t, size_t>> pairs_;
};

Kernel bind_white(Call& call) {
  constexpr size_t most_regressors = 40;
  const RegressorFields fields = bind_regressors(call, RegressorFields::UsualPlace::First);
  if (fields.regressors.size() > most_regressors)
    throw error(sqlstate::limit_exceeded, "the FIELDS may hold at most {} regressors", most_regressors);
  const double level = call.arguments().real("SIGNIFICANCE_LEVEL");
  Layer& layer = call.layer();
  for (const char* name : {"NUM_SAMPLES", "AUX_COUNT"}) layer.add(name, TypeId::Int64);
  layer.add("AUX_RSS");
  layer.add("DEGREES_FREEDOM", TypeId::Int64);
  for (const char* name : {"WG_VALUE", "P_VALUE", "CHISQUARED_VALUE", "CRITICAL_P"}) layer.add(name);
  layer.add("NULL_HYPOTH", TypeId::String);

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const Vector<double> squares = squares_of(series.field(fields.residual));
    const QuadraticTerms terms(series, fields.regressors);
    numeric::LeastSquares problem(terms.size());
    problem.add_rows(0, series.size, [&](size_t column, size_t row, std::span<double> into) {
      if (column < terms.size()) return terms.write(column, row, into);
      std::copy_n(&squares[row], into.size(), into.begin());
    });
    const std::optional<LinearFit> fit = problem.solve(Solver::PseudoInverse);
    if (!fit) throw failure("its values are too large for a regression");
    const Explanation auxiliary(squares, *fit);
    const double statistic = static_cast<double>(series.size) * auxiliary.explained / auxiliary.total;
    const double p_value = numeric::chi_square_upper_tail(statistic, auxiliary.freedom);
    instance.add_row(primary, {series.size, fit->rank, fit->residual_squares, auxiliary.freedom, statistic, p_value,
                               numeric::chi_square_critical(level, auxiliary.freedom), level, verdict(p_value, level)});
  };
}

const Registration white({
    .name = "TD_WHITES_GENERAL",
    .id = 605,
    .family = Family::Diagnostics,
    .summary = "White's test of a constant variance: N times the R squared of the squared residuals on a constant, the "
               "regressors, their squares and their products. A term that repeats others, as a dummy's square does, is "
               "not counted.",
    .results = "`num_samples`, `aux_count` (the terms, with the constant), `aux_rss`, `degrees_freedom`, `wg_value`, "
               "`p_value`, `chisquared_value` (the critical one), `critical_p` and `null_hypoth`.",
    .inputs = {unordered_residuals(
        "The residual and then the regressors, unless a field is named RESIDUAL; or a model's "
        "ART, whose fitted value serves if it has no regressors.",
        MultivarReal)},
    .parameters = {variables_count(), significance_level().required()},
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(model) TD_MULTIVAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price, promo), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = a + b*X1 + c*X2'), ALGORITHM(QR), WEIGHTS(0), RESIDUALS(1)));
EXECUTE FUNCTION TD_WHITES_GENERAL(ART_SPEC(TABLE_NAME(model)), FUNC_PARAMS(SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_white,
});

struct GoldfeldQuandt {
  // In the order of TEST's choices.
  enum class Alternative { Greater, Less, TwoSided };

  // Below 1 a share of the series, else a count.
  static size_t points_in(double amount, size_t size) {
    constexpr double rounding = 1 + 1e-12;
    const auto all = static_cast<double>(size);
    return static_cast<size_t>(std::min(amount < 1 ? amount * all * rounding : amount, all));
  }

  void operator()(Instance& instance) const {
    const Observations observations = fields.observe(instance);
    const size_t size = observations.response.size(), omitted = points_in(omit, size);
    const size_t first_size = start ? points_in(*start, size) : (size - omitted) / 2;
    const size_t second_start = std::min(first_size + omitted, size), terms = model.terms.size();
    if (std::min(first_size, size - second_start) <= terms)
      throw failure("its two parts have {} and {} points, and each needs {}", first_size, size - second_start,
                    terms + 1);
    const LinearFit first = model.fit(observations, 0, first_size, solver);
    const LinearFit second = model.fit(observations, second_start, size, solver);
    const auto first_freedom = static_cast<double>(first.residual_freedom);
    const auto second_freedom = static_cast<double>(second.residual_freedom);
    const double ratio = second.residual_squares / second_freedom / (first.residual_squares / first_freedom);
    constexpr double rounding = 1e-28;
    if (std::isnan(ratio) ||
        first.residual_squares + second.residual_squares <= rounding * numeric::sum_of_squares(observations.response))
      throw failure("the regression leaves no residuals");
    const Rows row = instance.add_row(
        primary, {size, terms, first_size, size - second_start, omitted, first_freedom, second_freedom, ratio});
    write_verdict(row, ratio, first_freedom, second_freedom);
  }

  void write_verdict(const Rows& row, double ratio, double first_freedom, double second_freedom) const {
    using enum Alternative;
    const double above = numeric::f_upper_tail(ratio, second_freedom, first_freedom);
    const double below = numeric::f_upper_tail(1 / ratio, first_freedom, second_freedom);
    const double p_value = alternative == Greater ? above : alternative == Less ? below : 2 * std::min(above, below);
    const double tail = alternative == TwoSided ? level / 2 : level;
    const char* rejection = above < below ? "REJECT: the variance increases" : "REJECT: the variance decreases";
    row.set(0, p_value_column,
            {p_value, alternative == Less ? null_real : numeric::f_critical(tail, second_freedom, first_freedom),
             alternative == Greater ? null_real : 1 / numeric::f_critical(tail, first_freedom, second_freedom),
             test_name, p_value < level ? rejection : "ACCEPT: the variance is constant"});
  }

  RegressionFields fields;
  LinearModel model;
  Solver solver;
  double omit;
  std::optional<double> start;
  double level;
  Alternative alternative;
  std::string test_name;
  size_t p_value_column;
};

Kernel bind_goldfeld_quandt(Call& call) {
  const Arguments& arguments = call.arguments();
  const RegressionFields fields = RegressionFields::of(call);
  Layer& layer = call.layer();
  for (const char* name : {"TOTAL_NUM_SAMPLES", "VARIABLES_COUNT", "NUM_SAMPLES1", "NUM_SAMPLES2", "OMITTED",
                           "DEGREES_FREEDOM_1", "DEGREES_FREEDOM_2"})
    layer.add(name, TypeId::Int64);
  layer.add("GQ_STATISTIC");
  const size_t p_value_column = layer.add("GQ_PVALUE");
  for (const char* name : {"F_CRITICAL_VALUE_HI", "F_CRITICAL_VALUE_LOW"}) layer.add(name);
  for (const char* name : {"TEST", "NULL_HYPOTHESIS"}) layer.add(name, TypeId::String);
  return GoldfeldQuandt{
      .fields = fields,
      .model = LinearModel::of(arguments, fields.variables, arguments.flag("CONST_TERM")),
      .solver = chosen_solver(arguments),
      .omit = arguments.real("OMIT"),
      .start = arguments.has("START_IDX") ? std::optional(arguments.real("START_IDX")) : std::nullopt,
      .level = arguments.real("SIGNIFICANCE_LEVEL"),
      .alternative = static_cast<GoldfeldQuandt::Alternative>(arguments.choice("TEST")),
      .test_name = arguments.text("TEST"),
      .p_value_column = p_value_column,
  };
}

const Registration goldfeld_quandt({
    .name = "TD_GOLDFELD_QUANDT",
    .id = 606,
    .family = Family::Diagnostics,
    .summary =
        "Fits a regression to the first and to the last part of a series, and tests the ratio of the second residual "
        "variance to the first.",
    .results = "`total_num_samples`, `variables_count` (the coefficients), `num_samples1`, `num_samples2`, `omitted`, "
               "`degrees_freedom_1`, `degrees_freedom_2`, `gq_statistic`, `gq_pvalue`, `f_critical_value_hi` and "
               "`f_critical_value_low` (null for a tail that is not tested), `test`, and `null_hypothesis`: ACCEPT or "
               "REJECT, and a phrase.",
    .inputs = {{.description = "The response and then the regressors.",
                .contents = MultivarReal,
                .nulls = OnFlaw::Skip,
                .duplicates = OnFlaw::Accept}},
    .parameters =
        {
            real("OMIT", "The points to leave out between the parts: below 1 a share, else a count.")
                .required()
                .at_least(0),
            real("START_IDX", "The length of the first part, likewise. By default, half of what OMIT leaves.").above(0),
            significance_level().required(),
            flag("CONST_TERM", "Whether the regression has a constant.").or_else("1"),
            choice("TEST", {"GREATER", "LESS", "TWOSIDED"}, "What the second variance is, if it is not the first.")
                .or_else("GREATER"),
            solver_parameter().or_else("QR"),
            text("FORMULA", "A [model](formulas.md#models) in place of the regressors and CONST_TERM."),
            flag("WEIGHTS", "Whether the last field is a weight."),
            integer("ORIG_REGR_PARAMCNT", "Accepted for older statements. The count is worked out.").at_least(1),
        },
    .example = R"(EXECUTE FUNCTION TD_GOLDFELD_QUANDT(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(OMIT(0.25), SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_goldfeld_quandt,
});

}  // namespace
}  // namespace scidb::uaf
