// Teradata's forecasters that need no stored model.
#include <algorithm>
#include <numeric>

#include "numeric/forecast/smoothing.h"
#include "numeric/forecast/structural.h"
#include "numeric/moving.h"
#include "uaf/functions/forecast_layers.h"

namespace scidb::uaf {
namespace {

using numeric::Prediction;
using numeric::Runs;
using numeric::Smoothing;
using numeric::SmoothingStep;
using numeric::ValueRuns;
using numeric::Values;

// A result that lists the history and then the future.
struct HistoryAndFuture {
  struct Model {
    size_t reach;  // the first points, which have no forecast
    // Forecasts a stretch of the history. Its values come after the `reach` before them.
    FunctionRef<void(ValueRuns, Runs<double>)> forecast;
    // Of each joined series in turn, from the sum of its squared errors. There are no sums unless bands are wanted.
    FunctionRef<Prediction(Values)> predict;
    double freedom = HUGE_VAL;
  };

  explicit HistoryAndFuture(Call& call, bool counts_samples = false)
      : horizon(call.arguments().count("FORECAST_PERIODS")), bands(Bands::chosen(call.arguments())) {
    if (counts_samples) call.layer().add("NUM_SAMPLES", TypeId::Int64);
    observed_column = call.layer().add("OBSERVED_VALUE");
    call.layer().add("FORECAST_VALUE");
    bands.add_columns(call.layer());
    call.layer().follows_input = true;
    fit = add_fit_layer(call);
  }

  // Returns the errors, if they are to be kept.
  Vector<double> write(Instance& instance, const Model& model, bool keeps_errors) const {
    const Series& series = instance.input();
    const size_t forecast_column = observed_column + 1;
    Vector<double> errors, squares;
    instance.for_each_stretch(series.size, model.reach, [&](size_t first, size_t count) {
      const size_t behind = std::min(first, model.reach), fits = behind + count - model.reach;
      const ValueRuns values = series.runs(0, first - behind, behind + count);
      const Rows rows = instance.add_unset_rows(primary, count + (first + count == series.size ? horizon : 0));
      const Rows history = rows.part(0, count), future = rows.part(count, rows.size() - count);
      rows.follow(series, first);
      if (observed_column > 0) rows.fill(0, series.size);
      if (rows.wants(observed_column)) numeric::copy_runs(values.last(count), history.runs(observed_column));
      future.fill(observed_column, null_real);
      history.part(0, count - fits).fill(forecast_column, null_real);
      const Runs<double> fitted = history.runs(forecast_column).last(fits);
      if (fits > 0) model.forecast(values, fitted);
      bool wants_bands = false;
      for (size_t band = forecast_column + 1; band <= forecast_column + bands.column_count(); ++band) {
        wants_bands |= rows.wants(band);
        history.fill(band, null_real);
      }
      if (keeps_errors || wants_bands) {
        errors.resize((keeps_errors ? errors.size() : 0) + fits * series.joined);
        const auto own = Runs<double>::of(std::span(errors).last(fits * series.joined), series.joined);
        numeric::for_each_place(own, [=, actual = values.last(fits)](size_t run, size_t point) {
          own[run][point] = actual[run][point] - fitted[run][point];
        });
        squares.resize(wants_bands ? series.joined : 0);
        numeric::add_squares(own, squares);
      }
      if (future.size() > 0) write_prediction(future, forecast_column, bands, model.predict(squares), model.freedom);
    });
    return errors;
  }

  // The measures of fit and the residuals take one series at a time.
  void join_unless(bool keeps_errors, Instance& instance) const {
    if (!keeps_errors) instance.join_adjacent({.rows = instance.input().size + horizon});
  }

  size_t horizon, observed_column;
  Bands bands;
  LayerId fit;
};

Rows add_error_rows(Instance& instance, LayerId layer, size_t errors) {
  return add_point_rows(instance, layer, instance.input(), instance.input().size - errors, errors);
}

Values last_values(const Series& series, size_t count) { return series.field(0, series.size - count, count); }

// Of each joined series.
Vector<double> means_of(const Series& series) {
  Vector<double> means(series.joined);
  for (size_t run = 0; run < means.size(); ++run) {
    numeric::RunningMean mean;
    const auto add = [&](size_t first, size_t count) { mean.add(series.runs(0, first, count)[run]); };
    numeric::for_each_piece(series.size, add, stretch_points);
    means[run] = mean.value;
  }
  return means;
}

// Of the `width` values of each joined series from `first` on.
Vector<double> means_of(const Series& series, size_t first, size_t width) {
  const ValueRuns values = series.runs(0, first, width);
  Vector<double> means(series.joined);
  for (size_t run = 0; run < means.size(); ++run)
    means[run] = std::accumulate(values[run].begin(), values[run].end(), 0.0) / static_cast<double>(width);
  return means;
}

// Each series stays at its level. The variance of a step is its growth times the squares over their freedom.
Prediction flat_prediction(Values levels, Values growth, Values squares, double freedom) {
  Prediction prediction;
  prediction.mean.resize(levels.size() * growth.size());
  const auto means = Runs<double>::of(prediction.mean, levels.size());
  numeric::for_each_place(means, [=](size_t run, size_t step) { means[run][step] = levels[run]; });
  if (squares.empty()) return prediction;
  prediction.variance.resize(prediction.mean.size());
  const auto variances = Runs<double>::of(prediction.variance, levels.size());
  numeric::for_each_place(
      variances, [=](size_t run, size_t step) { variances[run][step] = growth[step] * (squares[run] / freedom); });
  return prediction;
}

double given_or_nan(const Arguments& arguments, std::string_view name) {
  return arguments.has(name) ? arguments.real(name) : NAN;
}

// Holt-Winters as the statement gives it, with NaN for what is to be found.
Smoothing given_holt_winters(const Arguments& arguments) {
  const size_t period = arguments.count("SEASONAL_PERIODS");
  const Arguments& start = arguments.record("INIT");
  const std::vector<double> seasons = start.reals("SEASON_0");
  if (period == 1 && (arguments.has("GAMMA") || seasons.size() > 1)) {
    throw error(sqlstate::invalid_parameter,
                "GAMMA and SEASON_0 need SEASONAL_PERIODS, the points in a cycle, above 1");
  }
  if (!seasons.empty() && seasons.size() != period) {
    throw error(sqlstate::invalid_parameter, "SEASON_0 has {} values, and SEASONAL_PERIODS is {}", seasons.size(),
                period);
  }
  const bool multiplies = arguments.text("MODEL") == "MULTIPLICATIVE";
  if (multiplies && !numeric::all_positive(seasons)) {
    throw error(sqlstate::invalid_parameter, "SEASON_0 must be above 0 in a MULTIPLICATIVE model");
  }
  Smoothing model = {
      .form = {.trend = numeric::Trend::Linear, .period = period},
      .alpha = given_or_nan(arguments, "ALPHA"),
      .beta = given_or_nan(arguments, "BETA"),
      .level = given_or_nan(start, "LEVEL_0"),
      .trend = given_or_nan(start, "TREND_0"),
  };
  if (period == 1) return model;
  model.form.season = multiplies ? numeric::SeasonKind::Winters : numeric::SeasonKind::Additive;
  model.gamma = given_or_nan(arguments, "GAMMA");
  model.seasons.assign(seasons.begin(), seasons.end());
  return model;
}

// Fills in the states after the first cycle, and then the factors.
Smoothing fit_holt_winters(Smoothing model, Values values) {
  const size_t period = model.form.period, needed = std::isnan(model.trend) ? 2 * period : period + 1;
  if (values.size() < needed) {
    throw failure("it has {} points to fit, and cycles of {} need {}", values.size(), period, needed);
  }
  const double first_mean = numeric::mean(values.first(period));
  if (std::isnan(model.level)) model.level = first_mean;
  if (std::isnan(model.trend)) {
    model.trend = (numeric::mean(values.subspan(period, period)) - first_mean) / static_cast<double>(period);
  }
  for (size_t phase = model.seasons.size(); period > 1 && phase < period; ++phase) {
    model.seasons.push_back(model.form.has_factors() ? values[phase] / first_mean : values[phase] - first_mean);
  }
  return numeric::estimate_factors(std::move(model), values.subspan(period));
}

Kernel bind_holt_winters(Call& call) {
  const Smoothing given = given_holt_winters(call.arguments());
  const size_t percentage = call.arguments().count("FIT_PERCENTAGE"), period = given.form.period;
  const size_t factors = period > 1 ? 3 : 2;
  const HistoryAndFuture result(call);
  const size_t alpha_column =
      result.fit == no_layer ? 0
                             : call.layer(result.fit).add_each("", std::vector<Field>{{"ALPHA"}, {"BETA"}, {"GAMMA"}});
  const LayerId selection = add_layer_if(call, "SELECTION_METRICS", {.name = "ARTSELMETRICS"});
  if (selection != no_layer) add_selection_columns(call.layer(selection));
  const LayerId residuals = add_layer_if(
      call, "RESIDUALS",
      {.name = "ARTFITRESIDUALS",
       .columns = {{"ACTUAL_VALUE"}, {"CALC_LEVEL"}, {"CALC_TREND"}, {"CALC_SEASONAL"}, {"CALC_VALUE"}, {"RESIDUAL"}},
       .follows_input = true});
  call.set_property("coefficients", std::to_string(factors));
  call.set_reading(Reading::WithoutAxis);

  return [=](Instance& instance) {
    const Values values = instance.input().field();
    if (given.form.has_factors() && !numeric::all_positive(values)) {
      throw failure("it has a value that is not above 0, which MULTIPLICATIVE needs");
    }
    const Smoothing model = fit_holt_winters(given, values.first(values.size() * percentage / 100));
    const Values actual = values.subspan(period);
    const std::optional<Rows> steps =
        instance.wants(residuals) ? std::optional(add_error_rows(instance, residuals, actual.size())) : std::nullopt;
    Smoothing last;
    const auto forecast = [&](ValueRuns, Runs<double> fitted) {
      last = numeric::smooth(model, actual, [&](size_t point, const SmoothingStep& step) {
        fitted[0][point] = step.fitted;
        if (!steps) return;
        steps->set(point, 0,
                   {actual[point], step.level, step.trend, period > 1 ? step.season : null_real, step.fitted,
                    actual[point] - step.fitted});
      });
    };
    const auto predict = [&](Values squares) {
      const double variance = squares.empty() ? 0 : squares[0] / static_cast<double>(actual.size());
      return numeric::predict_smoothing(last, variance, result.horizon);
    };
    const Vector<double> errors =
        result.write(instance, {period, forecast, predict}, instance.wants(selection) || instance.wants(result.fit));
    if (instance.wants(selection)) write_selection(instance.add_rows(selection, 1), 0, errors, factors);
    if (!instance.wants(result.fit)) return;
    const Rows row = instance.add_rows(result.fit, 1);
    write_fit(row, 0, actual, errors, factors);
    row.set(0, alpha_column, {model.alpha, model.beta, period > 1 ? model.gamma : null_real});
  };
}

Kernel bind_simple_smoothing(Call& call) {
  const double alpha = given_or_nan(call.arguments(), "ALPHA");
  const bool starts_at_mean = call.arguments().text("FORECAST_STARTING_VALUE") == "MEAN";
  const HistoryAndFuture result(call);
  const LayerId residuals = add_residual_layer(call);
  call.set_property("coefficients", "1");
  call.set_reading(std::isnan(alpha) ? Reading::WithoutAxis : Reading::InStretches);

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const bool keeps_errors = instance.wants(result.fit) || instance.wants(residuals);
    if (!std::isnan(alpha)) result.join_unless(keeps_errors, instance);
    Vector<double> levels = starts_at_mean ? means_of(series) : means_of(series, 0, 1);
    check_forecast(levels);
    Smoothing model = {.form = {}, .alpha = alpha, .level = levels[0]};
    if (std::isnan(alpha)) model = numeric::estimate_factors(model, series.field());
    const auto forecast = [&](ValueRuns values, Runs<double> fitted) {
      numeric::smooth_levels(values, model.alpha, levels, fitted);
      check_forecast(levels);
    };
    const auto predict = [&](Values squares) {
      Vector<double> growth(result.horizon);
      for (size_t step = 0; step < growth.size(); ++step)
        growth[step] = 1 + static_cast<double>(step) * model.alpha * model.alpha;
      return flat_prediction(levels, growth, squares, series.size > 1 ? static_cast<double>(series.size) : NAN);
    };
    const Vector<double> errors = result.write(instance, {0, forecast, predict}, keeps_errors);
    if (!keeps_errors) return;
    const Values actual = last_values(series, errors.size());
    if (instance.wants(result.fit)) write_fit(instance.add_rows(result.fit, 1), 0, actual, errors, 1);
    if (instance.wants(residuals))
      write_residuals(add_error_rows(instance, residuals, errors.size()), 0, actual, errors);
  };
}

// In the order of ALGORITHM's choices.
enum class FlatMethod { MovingAverage, Mean, Naive };

// Each forecast is the mean of the `width` values before it, or with a width of 0 that of all.
Vector<double> write_flat_forecast(Instance& instance, const HistoryAndFuture& result, FlatMethod method, size_t width,
                                   bool keeps_errors) {
  const Series& series = instance.input();
  if (series.size < width) throw failure("it has {} points, and K_ORDER is {}", series.size, width);
  const bool is_mean = method == FlatMethod::Mean;
  result.join_unless(keeps_errors, instance);
  const Vector<double> levels = is_mean ? means_of(series) : means_of(series, series.size - width, width);
  check_forecast(levels);
  const auto size = static_cast<double>(series.size), freedom = size - static_cast<double>(is_mean ? 1 : width);
  const auto forecast = [&](ValueRuns values, Runs<double> fitted) {
    if (!is_mean) return numeric::moving_average(values.part(0, values.length - 1), width, fitted);
    numeric::for_each_place(fitted,
                            [=, level = levels.data()](size_t run, size_t point) { fitted[run][point] = level[run]; });
  };
  const auto predict = [&](Values squares) {
    Vector<double> growth(result.horizon, is_mean ? 1 + 1 / size : 1);
    if (method == FlatMethod::Naive) std::iota(growth.begin(), growth.end(), 1.0);
    return flat_prediction(levels, growth, squares, freedom);
  };
  return result.write(instance, {width, forecast, predict, is_mean ? freedom : HUGE_VAL}, keeps_errors);
}

Kernel bind_moving_average(Call& call) {
  const auto method = static_cast<FlatMethod>(call.arguments().choice("ALGORITHM"));
  if (method == FlatMethod::MovingAverage && !call.arguments().has("K_ORDER")) {
    throw error(sqlstate::invalid_parameter, "ALGORITHM(MA) needs K_ORDER");
  }
  const size_t width =
      method == FlatMethod::MovingAverage ? call.arguments().count("K_ORDER") : method == FlatMethod::Naive;
  const HistoryAndFuture result(call, true);
  const LayerId residuals = add_layer_if(call, "RESIDUALS", {"ARTFITRESIDUALS", {{"NUM_SAMPLES", TypeId::Int64}}});
  if (residuals != no_layer) add_residual_columns(call.layer(residuals));
  call.set_property("coefficients", "1");
  call.set_reading(Reading::InStretches);

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const bool keeps_errors = instance.wants(result.fit) || instance.wants(residuals);
    const Vector<double> errors = write_flat_forecast(instance, result, method, width, keeps_errors);
    if (!keeps_errors) return;
    const Values actual = last_values(series, errors.size());
    if (instance.wants(result.fit)) write_fit(instance.add_rows(result.fit, 1), 0, actual, errors, 1);
    if (!instance.wants(residuals)) return;
    const Rows rows = add_error_rows(instance, residuals, actual.size());
    rows.fill(0, series.size);
    write_residuals(rows, 1, actual, errors);
  };
}

Kernel bind_kalman(Call& call) {
  const size_t horizon = call.arguments().count("FORECAST_PERIODS");
  const numeric::StructuralForm form = {call.arguments().text("MODEL") == "LOCAL_TREND",
                                        call.arguments().count("SEASONAL_PERIODS")};
  const Bands bands = Bands::chosen(call.arguments());
  const LayerId residuals = add_layer_if(call, "RESIDUALS", {.name = "ARTFITRESIDUALS", .follows_input = true});
  call.layer().follows_input = true;
  std::vector<size_t> first_columns;
  for (const Field& field : call.input().fields) {
    first_columns.push_back(call.layer().add(field.name + "_FORECAST_VALUE"));
    bands.add_columns(call.layer(), field.name + "_");
    if (residuals == no_layer) continue;
    for (const char* name : {"_ACTUAL_VALUE", "_CALC_VALUE", "_RESIDUAL"}) call.layer(residuals).add(field.name + name);
  }

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const size_t unknown = form.state_size();
    if (series.size < unknown + 2) throw failure("it has {} points, and the model needs {}", series.size, unknown + 2);
    const Rows rows = instance.add_rows(primary, horizon);
    rows.follow(series, series.size);
    const std::optional<Rows> steps = instance.wants(residuals)
                                          ? std::optional(add_error_rows(instance, residuals, series.size - unknown))
                                          : std::nullopt;
    for (size_t field = 0; field < series.columns.size(); ++field) {
      const std::optional<numeric::StructuralFit> fit = numeric::fit_structural(form, series.field(field), horizon);
      if (!fit) throw failure("\"{}\" has too few values for the model", series.input->fields[field].name);
      if (!fit->converged) instance.warn("the optimizer had not converged");
      write_prediction(rows, first_columns[field], bands, fit->prediction);
      if (steps) {
        write_residuals(*steps, 3 * field, series.field(field).subspan(unknown), Values(fit->errors).subspan(unknown));
      }
    }
  };
}

const Registration holt_winters({
    .name = "TD_HOLT_WINTERS_FORECASTER",
    .id = 703,
    .family = Family::Forecasting,
    .summary =
        "Smooths a level, a trend and a season, as R's `HoltWinters` does, and forecasts from them. The first cycle "
        "gives the level and the season, and the second the trend. A factor that is not given minimizes the squared "
        "one-step errors.",
    .results =
        "The history and then the future: `observed_value`, `forecast_value` (null in the first cycle) and the bands. "
        "ARTFITMETADATA: the measures of fit, `alpha`, `beta`, `gamma`. ARTSELMETRICS: the selection criteria. "
        "ARTFITRESIDUALS, after the first cycle: `actual_value`, the states after it as `calc_level`, `calc_trend` "
        "and `calc_seasonal`, `calc_value`, `residual`.",
    .inputs = {{.description = "The series to forecast.", .contents = Real}},
    .parameters =
        {
            forecast_periods(),
            choice("MODEL", {"ADDITIVE", "MULTIPLICATIVE"}, "How the season acts. The trend is always added.")
                .required(),
            real("ALPHA", "The smoothing factor of the level.").above(0).at_most(1),
            real("BETA", "That of the trend.").between(0, 1),
            real("GAMMA", "That of the season.").between(0, 1),
            integer("SEASONAL_PERIODS", "The points in a cycle. 1 means no season.").or_else("1").between(1, 1e6),
            record("INIT",
                   {real("LEVEL_0", "The level."), real("TREND_0", "The trend."),
                    real("SEASON_0", "A value for each point of a cycle.").list()},
                   "The states after the first cycle."),
            fit_percentage(),
            Bands::parameter(),
            fit_metrics_flag(),
            flag("SELECTION_METRICS", "Adds the layer ARTSELMETRICS."),
            residuals_flag(),
        },
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_HOLT_WINTERS_FORECASTER(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(FORECAST_PERIODS(7), MODEL(ADDITIVE), SEASONAL_PERIODS(7), PREDICTION_INTERVALS("95"))))",
    .bind = bind_holt_winters,
});

const Registration moving_average({
    .name = "TD_MAMEAN",
    .id = 704,
    .family = Family::Forecasting,
    .summary =
        "A flat forecast: the mean of the last K_ORDER values, the mean of all, or the last value. The bands come from "
        "the one-step errors. They are Student's for MEAN, and widen with the root of the step for NAIVE.",
    .results = "The history and then the future: `num_samples`, `observed_value`, `forecast_value` and the bands. "
               "ARTFITMETADATA: the measures of fit. ARTFITRESIDUALS: `num_samples`, `actual_value`, `calc_value`, "
               "`residual`.",
    .inputs = {{.description = "The series to forecast.", .contents = Real}},
    .parameters = {forecast_periods(), choice("ALGORITHM", {"MA", "MEAN", "NAIVE"}, "Which of the three.").required(),
                   integer("K_ORDER", "The width of the moving average.").between(1, 32'000), Bands::parameter(),
                   fit_metrics_flag(), residuals_flag()},
    .example = R"(EXECUTE FUNCTION TD_MAMEAN(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(FORECAST_PERIODS(7), ALGORITHM(MA), K_ORDER(2), PREDICTION_INTERVALS(NONE))))",
    .bind = bind_moving_average,
});

const Registration simple_smoothing({
    .name = "TD_SIMPLEEXP",
    .id = 705,
    .family = Family::Forecasting,
    .summary = "Simple exponential smoothing: the next forecast is ALPHA times the value plus 1 - ALPHA times its "
               "forecast. The variance h steps ahead is the mean squared error times 1 + (h - 1) ALPHA^2.",
    .results = "The history and then the future: `observed_value`, `forecast_value` and the bands. ARTFITMETADATA: the "
               "measures of fit. ARTFITRESIDUALS: `actual_value`, `calc_value`, `residual`.",
    .inputs = {{.description = "The series to forecast.", .contents = Real}},
    .parameters = {forecast_periods(),
                   real("ALPHA", "The smoothing factor. If absent, it minimizes the squared errors.").between(0, 1),
                   choice("FORECAST_STARTING_VALUE", {"FIRST", "MEAN"},
                          "The first forecast: the first value, or the mean of all.")
                       .or_else("FIRST"),
                   Bands::parameter(), fit_metrics_flag(), residuals_flag()},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_SIMPLEEXP(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(FORECAST_PERIODS(7), ALPHA(0.3), PREDICTION_INTERVALS(NONE))))",
    .bind = bind_simple_smoothing,
});

const Registration kalman({
    .name = "TD_KALMAN_FORECASTER",
    .id = 706,
    .family = Family::Forecasting,
    .summary =
        "Forecasts each field by a Kalman filter over Harvey's structural model: a level, a slope and a season that "
        "each take random steps, seen through noise. The variances maximize the likelihood. A null is a missing point.",
    .results =
        "A row for each step: `<field>_forecast_value` and `<field>_lo_80` to `<field>_hi_95`. ARTFITRESIDUALS, after "
        "the points that fix the states: `<field>_actual_value`, `<field>_calc_value`, `<field>_residual`.",
    .inputs = {{.description = "The series to forecast.", .nulls = OnFlaw::Accept}},
    .parameters =
        {forecast_periods(),
         choice("MODEL", {"LOCAL_LEVEL", "LOCAL_TREND"}, "Without a slope, or with one.").or_else("LOCAL_TREND"),
         integer("SEASONAL_PERIODS", "The points in a cycle. 1 means no season.").or_else("1").between(1, 366),
         Bands::parameter(), residuals_flag()},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_KALMAN_FORECASTER(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(FORECAST_PERIODS(3), SEASONAL_PERIODS(7), PREDICTION_INTERVALS("95"))))",
    .bind = bind_kalman,
});

}  // namespace
}  // namespace scidb::uaf
