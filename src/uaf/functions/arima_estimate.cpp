// The functions that make an ARIMA model.
#include <algorithm>
#include <array>

#include "numeric/probability.h"
#include "uaf/functions/forecast_layers.h"
#include "uaf/functions/stored_arima.h"

namespace scidb::uaf {
namespace {

using numeric::ArimaData;
using numeric::ArimaFit;
using numeric::ArimaFitting;
using numeric::ArimaForm;
using numeric::ArimaMethod;
using numeric::ArmaPart;
using numeric::Values;

// The part of an instance that is fitted.
struct Sample {
  Sample(const Series& series, size_t percentage)
      : size(series.size * percentage / 100), values(series.field().first(size)) {
    for (size_t field = 1; field < series.columns.size(); ++field) {
      regressors.push_back(series.field(field).first(size));
    }
  }
  ArimaData data() const { return {values, regressors}; }

  size_t size;
  Values values;
  std::vector<Values> regressors;
};

// The layers that every estimate has.
class ModelLayers {
 public:
  ModelLayers(Call& call, bool uses_t_test)
      : percentage(call.arguments().count("FIT_PERCENTAGE")),
        has_statistics(call.arguments().flag("COEFF_STATS")),
        uses_t_test_(uses_t_test) {
    Layer& coefficients = call.layer();
    coefficients.add("COEFF_NAME", TypeId::String);
    coefficients.add("COEFF_VALUE");
    if (has_statistics) {
      coefficients.add("STD_ERROR");
      coefficients.add(uses_t_test ? "TSTAT_VALUE" : "ZSTAT_VALUE");
      coefficients.add(uses_t_test ? "TSTAT_PROB" : "ZSTAT_PROB");
    }
    fit_ = add_fit_layer(call);
    residuals_ = add_residual_layer(call);
    model_ = add_model_layer(call, call.input().axis.type.id, call.input().fields.size() - 1, percentage < 100);
  }

  // Gives the residuals.
  Vector<double> write(Instance& instance, StoredArima stored) const {
    const Series& series = instance.input();
    const Sample sample(series, percentage);
    Vector<double> residuals = numeric::arima_errors(stored.model, sample.data()).residuals;
    if (!numeric::all_finite(residuals)) throw failure("its residuals are not finite");
    write_coefficients(instance, stored, sample.size);
    if (instance.wants(fit_)) {
      write_fit(instance.add_rows(fit_, 1), 0, sample.values, residuals, stored.model.coefficients.size());
    }
    if (instance.wants(residuals_)) {
      write_residuals(add_point_rows(instance, residuals_, series, 0, sample.size), 0, sample.values, residuals);
    }
    if (instance.wants(model_)) {
      stored.fitted = sample.size;
      stored.axis = series.axis;
      stored.fields.clear();
      for (size_t i = 0; i < series.columns.size(); ++i) {
        stored.fields.emplace_back(series.field(i).begin(), series.field(i).end());
      }
      write_model(instance, model_, stored);
    }
    return residuals;
  }

  StoredArima describe(Instance& instance, const ArimaFit& fit, const ArimaFitting& fitting) const {
    if (!fit.converged) instance.warn("the optimizer had not converged at MAX_ITERATIONS");
    StoredArima stored = {fit.model, std::vector<double>(fit.model.coefficients.size(), NAN)};
    if (!has_statistics) return stored;
    stored.standard_errors = numeric::arima_standard_errors(fit, Sample(instance.input(), percentage).data(), fitting);
    const double unbiased =
        std::sqrt(static_cast<double>(fit.points) / static_cast<double>(fit.points - fit.estimated));
    for (double& error : stored.standard_errors) error *= uses_t_test_ ? unbiased : 1;
    return stored;
  }

  size_t percentage;
  bool has_statistics;

 private:
  void write_coefficients(Instance& instance, const StoredArima& stored, size_t points) const {
    const ArimaForm& form = stored.model.form;
    std::vector<std::string> names = form.coefficient_names();
    for (size_t i = 1; i <= form.regressors; ++i) names.push_back(instance.input().input->fields[i].name);
    const double freedom =
        static_cast<double>(points) - static_cast<double>(form.lost_points() + form.degree(numeric::Ar) + names.size());
    // A model without coefficients keeps a row of nulls, so that its series is still listed.
    const Rows rows = instance.add_rows(primary, std::max<size_t>(names.size(), 1));
    for (size_t row = 0; row < names.size(); ++row) {
      const double value = stored.model.coefficients[row], error = stored.standard_errors[row], ratio = value / error;
      rows.set(row, 0, {names[row], value});
      if (!has_statistics) continue;
      const double chance =
          uses_t_test_ ? numeric::student_t_two_sided_tail(ratio, freedom) : numeric::normal_two_sided_tail(ratio);
      rows.set(row, 2, {or_null(error), or_null(ratio), or_null(chance)});
    }
  }

  bool uses_t_test_;
  LayerId fit_, residuals_, model_;
};

ArimaMethod method_named(std::string_view name) {
  if (name == "MLE") return ArimaMethod::Likelihood;
  return name == "CSS_MLE" ? ArimaMethod::ConditionalThenLikelihood : ArimaMethod::Conditional;
}

void choose_lags(const Arguments& lags, ArimaForm& form) {
  static constexpr std::array names = {"AR", "MA", "SAR", "SMA"};
  for (const ArmaPart part : numeric::arma_parts) {
    if (!lags.has(names[part])) continue;
    const std::vector<int64_t> given = lags.integers(names[part]);
    if (given.size() != form.lags[part].size() ||
        std::adjacent_find(given.begin(), given.end(), std::greater_equal()) != given.end()) {
      throw error(sqlstate::invalid_parameter, "LAGS({}) must list {} rising lags, one for each term of MODEL_ORDER",
                  names[part], form.lags[part].size());
    }
    form.lags[part].assign(given.begin(), given.end());
  }
}

ArimaForm given_form(const Arguments& arguments, size_t regressors) {
  const Arguments& seasonal = arguments.record("SEASONAL");
  const std::vector<int64_t> short_order = arguments.record("NONSEASONAL").integers("MODEL_ORDER");
  std::vector<size_t> order(short_order.begin(), short_order.end());
  for (const int64_t count : seasonal.integers("MODEL_ORDER")) order.push_back(count);
  order.resize(6);
  if (order[3] + order[4] + order[5] > 0 && !seasonal.has("PERIOD")) {
    throw error(sqlstate::invalid_parameter, "SEASONAL needs PERIOD, the number of points in a cycle");
  }
  ArimaForm form = {.differences = order[1],
                    .seasonal_differences = order[4],
                    .period = seasonal.has("PERIOD") ? seasonal.count("PERIOD") : 1,
                    .constant = arguments.flag("CONSTANT") && order[1] + order[4] <= 1,
                    .regressors = regressors};
  form.set_order({order[0], order[2], order[3], order[5]});
  if (regressors == 0) choose_lags(arguments.record("LAGS"), form);
  if (form.is_valid()) return form;
  throw error(sqlstate::limit_exceeded,
              "the AR terms, the MA terms and the differences may each reach back at most {} points",
              numeric::max_arima_lag);
}

// NaN where none is given. A place for a constant that differencing removed is allowed, and ignored.
std::vector<double> given_coefficients(const Arguments& arguments, std::string_view name, const ArimaForm& form) {
  constexpr double old_spelling_of_null = -1000;
  std::vector<double> values = arguments.reals(name);
  if (arguments.flag("CONSTANT") && form.is_differenced() && !values.empty()) {
    const auto place = static_cast<ptrdiff_t>(form.arma_count());
    if (!form.constant && values.size() == form.coefficient_count() + 1) values.erase(values.begin() + place);
    if (form.constant && values.size() + 1 == form.coefficient_count()) values.insert(values.begin() + place, NAN);
  }
  if (arguments.has(name) && values.size() != form.coefficient_count()) {
    throw error(sqlstate::invalid_parameter, "{} has {} values, and the model has {} coefficients", name, values.size(),
                form.coefficient_count())
        .with_hint("List AR, MA, SAR, SMA, the constant and the regressors, in that order.");
  }
  if (name == "FIXED") std::replace(values.begin(), values.end(), old_spelling_of_null, static_cast<double>(NAN));
  return values;
}

ArimaFit fit_or_fail(const ArimaForm& form, const Sample& sample, const ArimaFitting& fitting) {
  if (std::optional<ArimaFit> fit = numeric::fit_arima(form, sample.data(), fitting)) return std::move(*fit);
  const size_t skipped = fitting.method == ArimaMethod::Conditional ? form.degree(numeric::Ar) : 0;
  const size_t needed = form.lost_points() + skipped + form.coefficient_count() + 1;
  if (sample.size < needed) throw failure("it has {} points to fit, and {} needs {}", sample.size, form.name(), needed);
  if (form.regressors > 0) {
    throw failure("its regressors are collinear after differencing, or the AR terms given are not stationary");
  }
  throw failure("it has no likelihood: the AR terms given are not stationary, or its values are too large");
}

Kernel bind_estimate(Call& call) {
  const Arguments& arguments = call.arguments();
  const ArimaForm form = given_form(arguments, call.input().fields.size() - 1);
  const ArimaFitting fitting = {.method = method_named(arguments.text("ALGORITHM")),
                                .max_iterations = arguments.count("MAX_ITERATIONS"),
                                .initial = given_coefficients(arguments, "INIT", form),
                                .fixed = given_coefficients(arguments, "FIXED", form)};
  const bool least_squares = arguments.text("ALGORITHM") == "OLE";
  if (least_squares && (form.degree(numeric::Ma) > 0 || arguments.has("INIT") || arguments.has("FIXED"))) {
    throw error(sqlstate::invalid_parameter, "ALGORITHM(OLE) takes no MA terms, INIT or FIXED")
        .with_hint("Use MLE, CSS_MLE or CSS.");
  }
  const ModelLayers layers(call, least_squares);
  const LayerId holdout = call.add_layer({.name = "ARTVALDATA", .columns = call.input().fields, .follows_input = true});
  const std::optional<ModelInput> earlier = call.input_count() > 1 ? std::optional(ModelInput(call, 1)) : std::nullopt;
  if (!earlier) call.set_property("coefficients", std::to_string(form.coefficient_count()));

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const Sample sample(series, layers.percentage);
    StoredArima stored =
        earlier ? earlier->read(instance) : layers.describe(instance, fit_or_fail(form, sample, fitting), fitting);
    const ArimaForm& used = stored.model.form;
    if (used.regressors != form.regressors) {
      throw failure("it has {} regressors, and the model {}", form.regressors, used.regressors);
    }
    if (sample.size <= used.lost_points()) {
      throw failure("it has {} points, and differencing takes away {}", sample.size, used.lost_points());
    }
    layers.write(instance, std::move(stored));
    if (!instance.wants(holdout) || sample.size == series.size) return;
    const Rows rows = add_point_rows(instance, holdout, series, sample.size, series.size - sample.size);
    for (size_t field = 0; field < series.columns.size(); ++field) rows.copy(field, series.columns[field], sample.size);
  };
}

Kernel bind_estimate_with_regressors(Call& call) {
  const size_t regressors = call.input().fields.size() - 1;
  if (regressors == 0 || regressors > max_regressors) {
    throw error(sqlstate::invalid_parameter, "the payload must be the series and then 1 to {} regressors",
                max_regressors);
  }
  if (call.arguments().has("XREG") && call.arguments().count("XREG") != regressors) {
    throw error(sqlstate::invalid_parameter, "XREG is {}, but the payload has {} fields after the series",
                call.arguments().count("XREG"), regressors);
  }
  return bind_estimate(call);
}

numeric::ArmaOrder order_of(const Arguments& arguments, std::string_view ordinary, std::string_view seasonal) {
  const std::vector<int64_t> first = arguments.integers(ordinary), second = arguments.integers(seasonal);
  return {static_cast<size_t>(first[0]), static_cast<size_t>(first[1]), static_cast<size_t>(second[0]),
          static_cast<size_t>(second[1])};
}

numeric::ArimaSearch given_search(const Arguments& arguments) {
  const auto differences = [&](std::string_view name) -> std::optional<size_t> {
    if (arguments.flag("STATIONARY")) return 0;
    return arguments.integer(name) < 0 ? std::nullopt : std::optional<size_t>(arguments.integer(name));
  };
  return {
      .period = arguments.flag("SEASONAL") ? arguments.count("PERIOD") : 1,
      .largest = order_of(arguments, "MAX_PQ_NONSEASONAL", "MAX_PQ_SEASONAL"),
      .start = order_of(arguments, "START_PQ_NONSEASONAL", "START_PQ_SEASONAL"),
      .differences = differences("D"),
      .seasonal_differences = differences("DS"),
      .max_differences = arguments.count("MAX_D"),
      .max_seasonal_differences = arguments.count("MAX_DS"),
      .tests = numeric::DifferencingTests::DickeyFullerAndOcsb,
      .allows_constant = arguments.flag("CONSTANT"),
      .allows_fixed_season = true,
      .criterion = static_cast<numeric::Criterion>(arguments.choice("INFOR_CRITERIA")),
      .stepwise = arguments.flag("STEPWISE"),
      .max_models = arguments.count("NMODELS"),
      .fitting = {method_named(arguments.text("ALGORITHM")), arguments.count("MAX_ITERATIONS"), false},
  };
}

// The winner of the search, refined to full precision.
ArimaFit best_fit(const Sample& sample, const numeric::ArimaSearch& search) {
  const std::vector<numeric::ScoredArima> fits = numeric::search_arima(sample.values, search);
  if (fits.empty()) throw failure("no model fits its {} points", sample.size);
  const ArimaFit& rough = fits.front().fit;
  const ArimaMethod method = rough.model.conditional ? ArimaMethod::Conditional : ArimaMethod::Likelihood;
  const ArimaFitting fitting = {method, search.fitting.max_iterations, true, rough.model.coefficients};
  return numeric::fit_arima(rough.model.form, sample.data(), fitting).value_or(rough);
}

void write_roots(Instance& instance, LayerId layer, const numeric::ArimaModel& model) {
  for (const ArmaPart side : {numeric::Ar, numeric::Ma}) {
    for (const std::complex<double> root : numeric::inverse_roots(model, side)) {
      const auto rounded = [](double part) { return std::abs(part) < 1e-14 ? 0 : part; };
      instance.add_row(layer, {side == numeric::Ar ? "AR" : "MA", rounded(root.real()), rounded(root.imag()),
                               std::abs(root) < 1 ? "YES" : "NO"});
    }
  }
}

Kernel bind_automatic(Call& call) {
  const numeric::ArimaSearch search = given_search(call.arguments());
  const ModelLayers layers(call, false);
  const LayerId order = call.add_layer({.name = "ARTICANDORDER"});
  add_selection_columns(call.layer(order));
  const size_t order_column = call.layer(order).add("MODEL_ORDER", TypeId::String);
  const LayerId roots = add_layer_if(
      call, "ARMA_ROOTS",
      {"ARTARMAROOTS", {{"ROOTS_NAME", TypeId::String}, {"REAL"}, {"IMAG"}, {"UNIT_CIRCLE", TypeId::String}}});

  return [=](Instance& instance) {
    const Sample sample(instance.input(), layers.percentage);
    const ArimaFit fit = best_fit(sample, search);
    const Vector<double> residuals = layers.write(instance, layers.describe(instance, fit, {}));
    const Rows row = instance.add_rows(order, 1);
    write_likelihood_selection(row, 0, fit.log_likelihood, sample.size, fit.estimated,
                               numeric::sum_of_squares(residuals) / static_cast<double>(sample.size));
    row.set(0, order_column, {fit.model.form.name()});
    if (instance.wants(roots)) write_roots(instance, roots, fit.model);
  };
}

std::vector<Parameter> with_shared_parameters(std::vector<Parameter> parameters) {
  parameters.push_back(integer("MAX_ITERATIONS", "Of the optimizer, from each start.").or_else("100").between(1, 1e6));
  parameters.push_back(fit_percentage());
  parameters.push_back(flag("COEFF_STATS", "Adds each coefficient's standard error and test."));
  parameters.push_back(fit_metrics_flag());
  parameters.push_back(residuals_flag());
  return parameters;
}

std::vector<Parameter> estimate_parameters(const Parameter& own) {
  const auto order = [](std::string_view meaning) {
    return integer("MODEL_ORDER", meaning).required().list(3, 3).between(0, numeric::max_arma_terms);
  };
  return with_shared_parameters({
      record("NONSEASONAL", {order("p, d and q.")}, "The ordinary terms.").required(),
      record("SEASONAL",
             {order("P, D and Q."), integer("PERIOD", "The points in a cycle.").between(1, numeric::max_arima_lag)},
             "The seasonal terms."),
      integer("CONSTANT", "1 fits a mean or, after one difference, a drift. After more it has no effect.")
          .required()
          .between(0, 1),
      choice("ALGORITHM", {"OLE", "MLE", "CSS_MLE", "CSS"},
             "MLE and CSS_MLE maximize the exact likelihood. CSS minimizes the conditional sum of squares, and so does "
             "OLE, for AR terms only and with t tests.")
          .required(),
      own,
      real("INIT", "Where the optimizer starts: AR, MA, SAR, SMA, the constant, the regressors.").list().nullable(),
      real("FIXED", "Coefficients to hold, in the same order. NULL or -1000 estimates one.").list().nullable(),
  });
}

Parameter lags(std::string_view name) {
  return integer(name, "A lag for each term, rising.").list().between(1, numeric::max_arima_lag);
}
Parameter orders(std::string_view name, std::string_view otherwise, std::string_view description) {
  return integer(name, description).list(2, 2).or_else(otherwise).between(0, numeric::max_arma_terms);
}

constexpr InputRule earlier_model = {.description = "An earlier ARTMODEL layer, to apply in place of fitting.",
                                     .takes = Takes::Series | Takes::Art,
                                     .contents = all_contents,
                                     .raw = true,
                                     .optional = true};

const Registration estimate({
    .name = "TD_ARIMAESTIMATE",
    .id = 401,
    .family = Family::Estimation,
    .summary =
        "Fits a seasonal ARIMA model. MA terms take a plus sign. The likelihood is the exact one of the differenced "
        "series, and the best of several starts is kept. A residual is the one-step error scaled to the model's "
        "variance; those of the points lost to differencing are near 0.",
    .results =
        "`coeff_name` and `coeff_value`; with COEFF_STATS `std_error`, `zstat_value` and `zstat_prob` (`tstat_` under "
        "OLE). ARTFITMETADATA: the measures of fit. ARTFITRESIDUALS: `actual_value`, `calc_value`, `residual`. "
        "ARTMODEL: `model_data`. ARTVALDATA: the points held out.",
    .inputs = {{.description = "The series to fit.", .contents = Real}, earlier_model},
    .parameters =
        estimate_parameters(record("LAGS", {lags("AR"), lags("MA"), lags("SAR"), lags("SMA")},
                                   "The lags, in points, where they are not 1, 2, ... or multiples of the period.")),
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_ARIMAESTIMATE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(NONSEASONAL(MODEL_ORDER(1, 0, 0)), SEASONAL(MODEL_ORDER(1, 1, 0), PERIOD(7)), CONSTANT(1), ALGORITHM(MLE))))",
    .bind = bind_estimate,
});

const Registration automatic({
    .name = "TD_AUTOARIMA",
    .id = 403,
    .family = Family::Estimation,
    .summary =
        "Chooses an ARIMA model for each series, as Hyndman and Khandakar do: the differences by tests at 5%, then the "
        "orders and the constant by an information criterion. A model with a root near the unit circle is passed "
        "over, unless that is a seasonal MA root.",
    .results =
        "The layers of TD_ARIMAESTIMATE but ARTVALDATA. ARTICANDORDER: the criteria on the scale of -2 times the log "
        "likelihood `mlr`, and `model_order`. ARTARMAROOTS: each inverse root's `roots_name` (AR or MA), `real`, "
        "`imag`, and in `unit_circle` whether it lies inside (YES or NO).",
    .inputs = {{.description = "The series to fit.", .contents = Real}},
    .parameters = with_shared_parameters({
        orders("MAX_PQ_NONSEASONAL", "5, 5", "The largest p and q."),
        orders("MAX_PQ_SEASONAL", "2, 2", "The largest P and Q."),
        orders("START_PQ_NONSEASONAL", "0, 0", "The first p and q of a stepwise search."),
        orders("START_PQ_SEASONAL", "0, 0", "Its first P and Q."),
        integer("D", "The ordinary differences; -1 tests for them.").or_else("-1").between(-1, 10),
        integer("DS", "The seasonal differences; -1 tests for them.").or_else("-1").between(-1, 10),
        integer("MAX_D", "The most ordinary differences that the test may choose.").or_else("2").between(0, 10),
        integer("MAX_DS", "The most seasonal ones.").or_else("1").between(0, 10),
        integer("PERIOD", "The points in a cycle.").or_else("1").between(1, numeric::max_arima_lag),
        flag("STATIONARY", "Takes no differences."),
        flag("SEASONAL", "Allows seasonal terms.").or_else("1"),
        flag("CONSTANT", "Allows a mean or a drift.").or_else("1"),
        choice("ALGORITHM", {"MLE", "CSS_MLE", "CSS"}, "As in TD_ARIMAESTIMATE.").or_else("MLE"),
        choice("INFOR_CRITERIA", {"AIC", "AICC", "BIC"}, "What the search minimizes.").or_else("AIC"),
        flag("STEPWISE", "Moves from model to better neighbour. 0 fits every model with p + q + P + Q up to 5."),
        integer("NMODELS", "The most models of a stepwise search.").or_else("94").between(1, 1e4),
        choice("TEST_NONSEASONAL", {"ADF"}, "Dickey and Fuller's test, with a constant and one lag.").or_else("ADF"),
        choice("TEST_SEASONAL", {"OCSB"}, "Osborn, Chui, Smith and Birchenhall's test.").or_else("OCSB"),
        flag("ARMA_ROOTS", "Adds the layer ARTARMAROOTS."),
    }),
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(chosen) TD_AUTOARIMA(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(PERIOD(7), STEPWISE(1)));
EXECUTE FUNCTION TD_EXTRACT_RESULTS(ART_SPEC(TABLE_NAME(chosen), LAYER(ARTICANDORDER))))",
    .bind = bind_automatic,
});

const Registration estimate_with_regressors({
    .name = "TD_ARIMAXESTIMATE",
    .id = 404,
    .family = Family::Estimation,
    .summary =
        "Fits a regression whose errors follow a seasonal ARIMA model. The regressors are differenced with the series.",
    .results = "The layers of TD_ARIMAESTIMATE. A regressor's coefficient has the name of its field.",
    .inputs = {{.description = "The series, then its regressors.", .contents = MultivarReal}, earlier_model},
    .parameters = estimate_parameters(
        integer("XREG", "How many regressors there are. It is only checked.").between(1, max_regressors)),
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_ARIMAXESTIMATE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
              PAYLOAD(FIELDS(units, price), CONTENT(MULTIVAR_REAL))),
  FUNC_PARAMS(NONSEASONAL(MODEL_ORDER(1, 0, 0)), XREG(1), CONSTANT(1), ALGORITHM(MLE))))",
    .bind = bind_estimate_with_regressors,
});

}  // namespace
}  // namespace scidb::uaf
