// Tests that residuals do not depend on those before them, at some lags or at some periods.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <map>

#include "engine/mutex.h"
#include "numeric/autocorrelation.h"
#include "numeric/least_squares.h"
#include "numeric/probability.h"
#include "uaf/functions/fit_columns.h"
#include "uaf/functions/residuals.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Values;

// None of these tests has a meaning unless a sum of squared deviations or steps is positive.
double required_variation(double squares) {
  if (squares > 0 && std::isfinite(squares)) return squares;
  throw failure("{}", squares == 0 ? "it is constant" : "its variance overflows");
}

double required_variation(Values values) {
  return required_variation(numeric::sum_of_squares(values, numeric::mean(values)));
}

// Bounds take up to a millisecond to compute, and most series of a statement have one length.
class BoundsTable {
 public:
  explicit BoundsTable(double level) : level_(level) {}

  numeric::DurbinWatsonBounds at(size_t samples, size_t regressors, bool has_constant) {
    const Key key{samples, regressors, has_constant};
    if (const Known::value_type* newest = newest_; newest && newest->first == key) return newest->second;
    {
      const std::lock_guard lock(mutex_);
      if (const auto found = known_.find(key); found != known_.end()) return found->second;
    }
    const numeric::DurbinWatsonBounds bounds = numeric::durbin_watson_bounds(samples, regressors, has_constant, level_);
    const std::lock_guard lock(mutex_);
    newest_ = &*known_.emplace(key, bounds).first;
    return bounds;
  }

 private:
  using Key = std::tuple<size_t, size_t, bool>;
  using Known = std::map<Key, numeric::DurbinWatsonBounds>;

  double level_;
  Mutex mutex_;
  Known known_;
  std::atomic<const Known::value_type*> newest_ = nullptr;  // spares the threads the lock
};

// For each joined series.
struct DurbinWatsonSums {
  DurbinWatsonSums(const Series& series, Points points) : steps(series.joined), squares(series.joined) {
    double previous = 0;
    const auto add_stretch = [&](size_t first, size_t count) {
      const numeric::ValueRuns values = series.runs(0, points.first + first, count);
      if (first > 0) steps[0] += (values[0][0] - previous) * (values[0][0] - previous);
      numeric::add_squared_steps(values, steps);
      numeric::add_squares(values, squares);
      previous = values[0].back();
      // A value that is not finite shows in the sums, so the check needs no pass of its own.
      if (!std::isfinite(squares[0])) finite_part(series, 0, {points.first + first, count});
    };
    numeric::for_each_piece(points.count, add_stretch, stretch_points);
  }

  Vector<double> steps, squares;
};

const char* durbin_watson_verdict(double statistic, numeric::DurbinWatsonBounds bounds) {
  const double from_nearer_end = std::min(statistic, 4 - statistic);
  return from_nearer_end < bounds.lower ? "REJECT" : from_nearer_end > bounds.upper ? "ACCEPT" : "INCONCLUSIVE";
}

Kernel bind_durbin_watson(Call& call) {
  choose_residuals(call, ResidualsWith::Nothing);
  const Arguments& arguments = call.arguments();
  const auto model = ModelCoefficients::unless_given(call, "EXPLANATORY_COUNT");
  const size_t given_count = model ? 0 : arguments.count("EXPLANATORY_COUNT");
  const bool given_constant = arguments.flag("INCLUDE_CONSTANT");
  const bool takes_models_constant = model && !arguments.has("INCLUDE_CONSTANT");
  const std::string method = arguments.text("METHOD");
  const bool is_by_formula = method == "DW_FORMULA";
  if (is_by_formula) call.set_reading(Reading::InStretches);
  const double level = arguments.real("SIGNIFICANCE_LEVEL");
  Layer& layer = call.layer();
  for (const char* name : {"NUM_SAMPLES", "EXPLANATORY_COUNT", "CONSTANT"}) layer.add(name, TypeId::Int64);
  layer.add("METHOD", TypeId::String);
  const size_t value_column = layer.add("DW_VALUE");
  for (const char* name : {"DL_VALUE", "DU_VALUE", "SIGNIFICANCE_LEVEL"}) layer.add(name);
  const size_t verdict_column = layer.add("NULL_HYPOTH", TypeId::String);

  return [=, table = std::make_shared<BoundsTable>(level)](Instance& instance) {
    const Series& series = instance.input();
    const Points points = without_null_ends(series);
    // Another series with a null fails with the joined ones, and is then run alone.
    if (is_by_formula && !model && points.count == series.size) instance.join_adjacent();
    const DurbinWatsonSums sums(series, points);
    const auto counts = model ? model->count(instance) : ModelCoefficients::Counts{.all = given_count};
    const size_t regressors = counts.all - counts.constant;
    const bool has_constant = takes_models_constant ? counts.constant > 0 : given_constant;
    require_points(points.count, regressors + (has_constant ? 3 : 2));
    for (const double steps : sums.steps) required_variation(steps);
    const auto correlation = [&] {
      const Values residuals = series.field(0, points.first, points.count);
      required_variation(residuals);
      return numeric::autocorrelation(residuals, 1)[1];
    };
    const Rows rows = instance.add_unset_rows(primary, 1);
    rows.fill(0, {points.count, regressors, has_constant, method});
    rows.fill(value_column + 3, level);
    const std::span<double> statistics = rows.reals(value_column);
    if (is_by_formula) {
      std::ranges::transform(sums.steps, sums.squares, statistics.begin(), std::divides());
    } else {
      statistics[0] = 2 * (1 - correlation());
    }
    if (!rows.wants(value_column + 1) && !rows.wants(value_column + 2) && !rows.wants(verdict_column)) return;
    const numeric::DurbinWatsonBounds bounds = table->at(points.count, regressors, has_constant);
    rows.fill(value_column + 1, {bounds.lower, bounds.upper});
    for (size_t row = 0; rows.wants(verdict_column) && row < statistics.size(); ++row)
      rows.set(row, verdict_column, {durbin_watson_verdict(statistics[row], bounds)});
  };
}

const Registration durbin_watson({
    .name = "TD_DURBIN_WATSON",
    .id = 602,
    .family = Family::Diagnostics,
    .summary =
        "Tests that neighbouring residuals are not correlated. With d the statistic's distance from 0 or from 4, "
        "whichever is nearer, it rejects if d is below the lower bound, accepts if d is above the upper one, and is "
        "INCONCLUSIVE between. The bounds are computed for any length and level, each side at that level.",
    .results = "`num_samples`, `explanatory_count`, `constant`, `method`, `dw_value`, `dl_value`, `du_value`, "
               "`significance_level` and `null_hypoth`.",
    .inputs = {ordered_residuals("Residuals, or a model's ART.")},
    .parameters =
        {
            integer("EXPLANATORY_COUNT", "The regressors besides a constant. A model's ART needs none.")
                .between(1, 1e9),
            flag("INCLUDE_CONSTANT", "Whether the model has a constant. Without EXPLANATORY_COUNT, the ART says so."),
            choice("METHOD", {"DW_FORMULA", "ACR_LAG1"},
                   "The squared steps over the squared residuals, or 2 (1 - r) for the autocorrelation r at lag 1.")
                .required(),
            significance_level().required(),
        },
    .example = R"(EXECUTE FUNCTION TD_DURBIN_WATSON(
  SERIES_SPEC(TABLE_NAME(signal), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  FUNC_PARAMS(EXPLANATORY_COUNT(1), INCLUDE_CONSTANT(1), METHOD(DW_FORMULA), SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_durbin_watson,
});

// Of the residuals on a constant, the regressors and their own lags, which are zero before the first point.
double lagged_residual_squares(std::span<const Values> fields, const RegressorFields& roles, size_t lags) {
  const Values residuals = fields[roles.residual];
  const size_t regressors = roles.regressors.size(), terms = 1 + regressors + lags;
  require_points(residuals, terms + 1);
  numeric::LeastSquares problem(terms);
  problem.add_rows(0, residuals.size(), [&](size_t column, size_t row, std::span<double> into) {
    if (column == 0) return std::fill(into.begin(), into.end(), 1.0);
    const Values source = column <= regressors ? fields[roles.regressors[column - 1]] : residuals;
    const size_t lag = column <= regressors || column == terms ? 0 : column - regressors;
    const size_t zeros = std::min(lag - std::min(lag, row), into.size());
    std::fill_n(into.begin(), zeros, 0.0);
    if (zeros < into.size()) std::copy_n(&source[row + zeros - lag], into.size() - zeros, &into[zeros]);
  });
  if (const auto fit = problem.solve(numeric::Solver::PseudoInverse)) return fit->residual_squares;
  throw failure("its values are too large for a regression");
}

Kernel bind_breusch_godfrey(Call& call) {
  const auto roles =
      RegressorFields::bind(call, ResidualsWith::Regressors, RegressorFields::UsualPlace::First, "EXPLANATORY_COUNT");
  const size_t lags = call.arguments().count("RESIDUAL_MAXLAGS");
  const double level = call.arguments().real("SIGNIFICANCE_LEVEL");
  const double critical = numeric::chi_square_critical(level, static_cast<double>(lags));
  Layer& layer = call.layer();
  for (const char* name : {"NUM_SAMPLES", "EXPLANATORY_COUNT", "RESIDUAL_MAXLAGS"}) layer.add(name, TypeId::Int64);
  for (const char* name : {"SIGNIFICANCE_LEVEL", "BG_VALUE", "P_VALUE", "CRITICAL_VALUE", "CRITICAL_P"})
    layer.add(name);
  layer.add("NULL_HYPOTHESIS", TypeId::String);

  return [=](Instance& instance) {
    const std::vector<Values> fields = complete_run(instance.input());
    const Values residuals = fields[roles.residual];
    const double unexplained = lagged_residual_squares(fields, roles, lags) / required_variation(residuals);
    const double statistic = static_cast<double>(residuals.size()) * std::max(1 - unexplained, 0.0);
    const double p_value = numeric::chi_square_upper_tail(statistic, static_cast<double>(lags));
    instance
        .add_row(primary, {residuals.size(), fields.size(), lags, level, statistic, p_value, critical, level,
                           verdict(p_value, level)})
        .number_from(1);
  };
}

const Registration breusch_godfrey({
    .name = "TD_BREUSCH_GODFREY",
    .id = 603,
    .family = Family::Diagnostics,
    .summary =
        "Tests that residuals are not correlated at any of the first lags: N times the R squared of the residuals on "
        "a constant, the regressors and their own lags, which are zero before the first point.",
    .results = "`row_i` is 1. `num_samples`, `explanatory_count` (with the constant), `residual_maxlags`, "
               "`significance_level`, `bg_value`, `p_value`, `critical_value`, `critical_p` and `null_hypothesis`.",
    .inputs = {ordered_residuals(
        "The residual and then the regressors, unless a field is named RESIDUAL; or a model's ART.", real_contents)},
    .parameters =
        {
            integer("EXPLANATORY_COUNT", "The regressors, with or without the constant. It may be left out.")
                .at_least(1),
            integer("RESIDUAL_MAXLAGS", "How many lags to test.").required().between(1, 1000),
            significance_level().or_else("0.05"),
        },
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(model) TD_MULTIVAR_REGR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
    PAYLOAD(FIELDS(units, price, promo), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(FORMULA('Y = a + b*X1 + c*X2'), ALGORITHM(QR), WEIGHTS(0), RESIDUALS(1)));
EXECUTE FUNCTION TD_BREUSCH_GODFREY(ART_SPEC(TABLE_NAME(model)), FUNC_PARAMS(RESIDUAL_MAXLAGS(7))))",
    .bind = bind_breusch_godfrey,
});

struct Portmanteau {
  // In the order of TEST's choices.
  enum class Test { BoxPierce, LjungBox, LiMcLeod, Monti, McLeodLi };

  Vector<double> correlations(Values residuals) const {
    Vector<double> squares(test == Test::McLeodLi ? residuals.size() : 0);
    for_each_index(squares.size(), [&](size_t point) { squares[point] = residuals[point] * residuals[point]; });
    const Values values = squares.empty() ? residuals : squares;
    required_variation(values);
    if (test != Test::Monti) return numeric::autocorrelation(values, lags);
    if (!regresses) return numeric::partial_autocorrelation(numeric::autocorrelation(values, lags));
    require_points(values, 2 * lags + 1);
    return numeric::partial_autocorrelation_by_regression(values, lags);
  }

  double statistic(Values residuals) const {
    require_points(residuals, lags + 1);
    const Vector<double> by_lag = correlations(residuals);
    const auto count = static_cast<double>(residuals.size()), last = static_cast<double>(lags);
    if (test == Test::BoxPierce || test == Test::LiMcLeod) {
      return count * numeric::sum_of_squares(Values(by_lag).subspan(1)) +
             (test == Test::LiMcLeod ? last * (last + 1) / (2 * count) : 0);
    }
    double total = 0;
    for_each_index(lags,
                   [&](size_t lag) { total += numeric::ljung_box_term(by_lag[lag + 1], lag + 1, residuals.size()); });
    if (std::isnan(total)) throw failure("it follows its own lags exactly");
    return total;
  }

  Test test;
  size_t lags;
  bool regresses;
};

Kernel bind_portmanteau(Call& call) {
  choose_residuals(call, ResidualsWith::Nothing);
  const Arguments& arguments = call.arguments();
  const Portmanteau test{static_cast<Portmanteau::Test>(arguments.choice("TEST")), arguments.count("MAXLAG"),
                         arguments.text("PACF_METHOD") == "OLS"};
  const bool is_given = arguments.has("DEGREES_FREEDOM");
  const size_t given = is_given ? arguments.count("DEGREES_FREEDOM") : 0;
  if (given >= test.lags)
    throw error(sqlstate::invalid_parameter, "DEGREES_FREEDOM must be below MAXLAG, which is {}", test.lags);
  // Fitting a mean takes no freedom from the correlations of the squares.
  const auto model =
      is_given || test.test == Portmanteau::Test::McLeodLi ? std::nullopt : ModelCoefficients::find(call);
  const double level = arguments.real("SIGNIFICANCE_LEVEL");
  Layer& layer = call.layer();
  for (const char* name : {"NUM_SAMPLES", "DEGREES_FREEDOM"}) layer.add(name, TypeId::Int64);
  for (const char* name : {"PORTMAN_VALUE", "P_VALUE", "CHISQUARE_VALUE", "CRITICAL_P"}) layer.add(name);
  layer.add("NULL_HYPOTH", TypeId::String);

  return [=](Instance& instance) {
    const Values residuals = complete_run(instance.input())[0];
    const size_t fitted = model ? model->count(instance).arma : given;
    if (fitted >= test.lags) throw failure("its model has {} AR and MA terms, and MAXLAG must be above that", fitted);
    const auto freedom = static_cast<double>(test.lags - fitted);
    const double statistic = test.statistic(residuals), p_value = numeric::chi_square_upper_tail(statistic, freedom);
    instance.add_row(primary, {residuals.size(), freedom, statistic, p_value,
                               numeric::chi_square_critical(level, freedom), level, verdict(p_value, level)});
  };
}

const Registration portmanteau({
    .name = "TD_PORTMAN",
    .id = 607,
    .family = Family::Diagnostics,
    .summary =
        "Tests that residuals are white noise, from their first m autocorrelations r. BP (Box-Pierce) is N sum r^2, "
        "and LM (Li-McLeod) adds m (m + 1) / 2N. LB (Ljung-Box) is N (N + 2) sum r[k]^2 / (N - k); MQ (Monti) is the "
        "same of the partial correlations, and ML (McLeod-Li) of the squared residuals.",
    .results =
        "`num_samples`, `degrees_freedom` (those that are left), `portman_value`, `p_value`, `chisquare_value` (the "
        "critical one), `critical_p` and `null_hypoth`.",
    .inputs = {ordered_residuals("Residuals, or a model's ART.")},
    .parameters =
        {
            integer("MAXLAG", "m.").also("MAXLAGS").required().between(1, 1e9),
            choice("TEST", {"BP", "LB", "LM", "MQ", "ML"}, "The statistic.").required(),
            integer("DEGREES_FREEDOM",
                    "Taken from m. By default the AR and MA terms of an ARIMA's ART; else, and for ML, 0.")
                .at_least(0),
            significance_level().required(),
            choice("PACF_METHOD", {"LEVINSON_DURBIN", "OLS"}, "For MQ.").or_else("LEVINSON_DURBIN"),
        },
    .example = R"(EXECUTE FUNCTION TD_PORTMAN(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(price), CONTENT(REAL))),
  FUNC_PARAMS(MAXLAG(10), TEST(LB), SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_portmanteau,
});

struct CumulativePeriodogram {
  void operator()(Instance& instance) const {
    const Values residuals = complete_run(instance.input())[0];
    require_points(residuals, 4);
    required_variation(residuals);
    const numeric::Harmonics harmonics = numeric::harmonics(residuals);
    const size_t count = residuals.size() / 2;
    const double total = numeric::sum_of_squares(Values(harmonics.cosines).subspan(1)) +
                         numeric::sum_of_squares(Values(harmonics.sines).subspan(1));
    const double root_count = std::sqrt(static_cast<double>(count)), band = critical / root_count;
    const auto rows = instance.wants(points) ? std::optional(instance.add_rows(points, count)) : std::nullopt;
    double running = 0, distance = 0;
    for_each_index(count, [&](size_t row) {
      const size_t cycles = row + 1;
      running += harmonics.squared_amplitude(cycles);
      const double share = running / total,
                   line = 2 * static_cast<double>(cycles) / static_cast<double>(residuals.size());
      distance = std::max(distance, std::abs(share - line));
      if (!rows) return;
      rows->set(row, 0,
                {cycles, residuals.size(), harmonics.squared_amplitude(cycles), harmonics.cosines[cycles],
                 harmonics.sines[cycles], share, line, line + band, line - band});
    });
    const double p_value = numeric::kolmogorov_upper_tail(root_count * distance);
    instance.add_row(primary, {distance, p_value, level,
                               p_value < level ? "REJECT: the residuals have a periodicity"
                                               : "ACCEPT: the residuals are white noise"});
  }

  double level, critical;
  LayerId points;
};

Kernel bind_cumulative_periodogram(Call& call) {
  choose_residuals(call, ResidualsWith::Nothing);
  const double level = call.arguments().real("SIGNIFICANCE_LEVEL");
  if (level != 0.05 && level != 0.01)
    throw error(sqlstate::invalid_parameter, "SIGNIFICANCE_LEVEL must be 0.05 or 0.01, not {}", level);
  for (const char* name : {"BARTLETT_TEST_STATS", "P_VALUE", "SIGNIFICANCE_LEVEL"}) call.layer().add(name);
  call.layer().add("TEST_RESULT", TypeId::String);
  Layer points{.name = "ARTCPDATA"};
  for (const char* name : {"INDEX_K", "NUM_SAMPLES"}) points.add(name, TypeId::Int64);
  for (const char* name :
       {"GAMMAK_SQUARE", "ALPHA_K", "BETA_K", "G_K", "MIDDLE_SIGNIF_LINE", "UPPER_SIGNIF_BAND", "LOWER_SIGNIF_BAND"})
    points.add(name);
  // So far out, the first term of Kolmogorov's series is all of it, to five digits.
  return CumulativePeriodogram{level, std::sqrt(-std::log(level / 2) / 2), call.add_layer(points)};
}

const Registration cumulative_periodogram({
    .name = "TD_CUMUL_PERIODOGRAM",
    .id = 608,
    .family = Family::Diagnostics,
    .summary =
        "Bartlett's test for white noise. For k from 1 to q = N / 2, G[k] is the share of the periodogram that lies "
        "at up to k cycles. The statistic is its greatest distance from the line 2k / N, and sqrt(q) times that "
        "follows Kolmogorov's distribution.",
    .results =
        "`bartlett_test_stats`, `p_value`, `significance_level`, and `test_result`: ACCEPT or REJECT, and a phrase. "
        "ARTCPDATA: `index_k`, `num_samples`, `gammak_square`, `alpha_k` and `beta_k` (2 / N times the sums against "
        "the cosine and the sine), `g_k`, `middle_signif_line`, `upper_signif_band` and `lower_signif_band`.",
    .inputs = {ordered_residuals("Residuals, or a model's ART.")},
    .parameters = {real("SIGNIFICANCE_LEVEL", "0.05 or 0.01.").required()},
    .example = R"(EXECUTE FUNCTION TD_CUMUL_PERIODOGRAM(
  SERIES_SPEC(TABLE_NAME(signal), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  FUNC_PARAMS(SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_cumulative_periodogram,
});

Kernel bind_periodicities(Call& call) {
  choose_residuals(call, ResidualsWith::Nothing);
  const std::vector<double> periods = call.arguments().reals("PERIODICITIES");
  const double level = call.arguments().real("SIGNIFICANCE_LEVEL");
  Layer& layer = call.layer();
  layer.add("PERIODICITY");
  layer.add("NUM_SAMPLES", TypeId::Int64);
  for (const char* name : {"GAMMAK_SQUARE", "RHO", "FSTAT_CALC", "P_VALUE", "FSTAT_CRITICAL", "FSTAT_CRITICAL_P"})
    layer.add(name);
  layer.add("NULL_HYPOTH", TypeId::String);

  return [=](Instance& instance) {
    const Values residuals = complete_run(instance.input())[0];
    require_points(residuals, 4);
    const double total = required_variation(residuals);
    const numeric::Harmonics harmonics = numeric::harmonics(residuals);
    const auto count = static_cast<double>(residuals.size());
    for (const double period : periods) {
      const double cycles = std::clamp(std::round(count / period), 1.0, std::floor(count / 2));
      // A period of two points has no sine, and its cosine is never zero.
      const double terms = 2 * cycles == count ? 1 : 2, freedom = count - 1 - terms;
      const double squared_amplitude = harmonics.squared_amplitude(static_cast<size_t>(cycles)) * terms * terms / 4;
      const double share = std::min(squared_amplitude * count / terms / total, 1.0);
      const double statistic = share / terms / ((1 - share) / freedom);
      const double p_value = numeric::f_upper_tail(statistic, terms, freedom);
      instance.add_row(primary, {count / cycles, count, squared_amplitude, share, statistic, p_value,
                                 numeric::f_critical(level, terms, freedom), level, verdict(p_value, level)});
    }
  };
}

const Registration periodicities({
    .name = "TD_SIGNIF_PERIODICITIES",
    .id = 609,
    .family = Family::Diagnostics,
    .summary =
        "Tests that residuals hold no wave of each period: the F test, with 2 and N - 3 degrees of freedom, of a "
        "cosine and a sine. A period is first moved to the nearest whole count of cycles.",
    .results = "A row for each period: `periodicity` (as moved), `num_samples`, `gammak_square` (the wave's squared "
               "amplitude), `rho` (its share of the variance), `fstat_calc`, `p_value`, `fstat_critical`, "
               "`fstat_critical_p` and `null_hypoth`.",
    .inputs = {ordered_residuals("Residuals, or a model's ART.")},
    .parameters = {real("PERIODICITIES", "The periods, in points.").required().at_least(2).list(),
                   significance_level().or_else("0.1")},
    .example = R"(EXECUTE FUNCTION TD_SIGNIF_PERIODICITIES(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(PERIODICITIES(7, 10), SIGNIFICANCE_LEVEL(0.05))))",
    .bind = bind_periodicities,
});

}  // namespace
}  // namespace scidb::uaf
