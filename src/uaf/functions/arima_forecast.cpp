// The functions that use a stored ARIMA model.
#include <algorithm>

#include "uaf/functions/forecast_layers.h"
#include "uaf/functions/stored_arima.h"

namespace scidb::uaf {
namespace {

using numeric::Values;

// What add_model_layer recorded of an ART, so that a statement can be bound before any model is read.
struct ModelArt {
  explicit ModelArt(const Input& input) {
    if (!input.by_name || !input.layer.empty()) {
      throw error(sqlstate::invalid_parameter,
                  "the first input must be ART_SPEC(TABLE_NAME(...)), without LAYER or PAYLOAD");
    }
    const auto number = [&](std::string_view key, size_t limit) {
      const std::string* text = find_property(input.art->properties, key);
      for (size_t value = 0; text && value < limit; ++value) {
        if (*text == std::to_string(value)) return value;
      }
      throw error(sqlstate::wrong_object_type, "\"{}\" holds no ARIMA model, as {} made it", input.table,
                  input.art->function);
    };
    axis_type = stored_axis_types[number("axis", stored_axis_types.size())];
    regressors = number("regressors", max_regressors + 1);
    holds_out = number("holds_out", 2) == 1;
  }

  StoredArima checked(StoredArima stored) const {
    const bool agrees = stored.axis.type == axis_type && stored.model.form.regressors == regressors;
    if (!agrees) throw failure("its stored model is damaged");
    return stored;
  }

  // The rows of a layer that this lets follow take the axis of the series that was fitted.
  void prepare_axis(Call& call, LayerId layer) const {
    if (layer == no_layer) return;
    call.layer(layer).follows_input = false;
    if (call.flow_through()) call.layer(layer).row_type = axis_type;
  }

  TypeId axis_type;
  size_t regressors;
  bool holds_out;
};

std::vector<Values> regressors_of(const StoredArima& stored) {
  return {stored.fields.begin() + 1, stored.fields.end()};
}

Kernel bind_validate(Call& call) {
  const ModelArt art(call.input());
  if (!art.holds_out) {
    throw error(sqlstate::wrong_object_type, "\"{}\" holds out no points to validate on", call.input().table)
        .with_hint("Estimate the model with a FIT_PERCENTAGE below 100.");
  }
  const ModelInput input(call, 0);
  const FitColumns fit_columns = {"F_STAT", "F_STAT_P"};
  const bool flows = call.flow_through();
  add_selection_columns(call.layer());
  const LayerId fit = add_fit_layer(call, fit_columns), residuals = add_residual_layer(call);
  const LayerId model = add_model_layer(call, art.axis_type, art.regressors, false);
  art.prepare_axis(call, residuals);
  if (const std::string* count = find_property(call.input().art->properties, "coefficients")) {
    call.set_property("coefficients", *count);
  }

  return [=](Instance& instance) {
    StoredArima stored = art.checked(input.read(instance));
    const size_t held = stored.size() - stored.fitted, coefficients = stored.model.coefficients.size();
    if (held == 0) throw failure("it has no points held out");
    const Vector<double> all_errors =
        numeric::arima_errors(stored.model, {stored.fields[0], regressors_of(stored)}).one_step;
    const Values actual = Values(stored.fields[0]).last(held), errors = Values(all_errors).last(held);
    if (!numeric::all_finite(errors)) throw failure("its errors are not finite");
    write_selection(instance.add_rows(primary, 1), 0, errors, coefficients);
    if (instance.wants(fit)) write_fit(instance.add_rows(fit, 1), 0, actual, errors, coefficients, fit_columns);
    if (instance.wants(residuals)) {
      const Rows rows = instance.add_rows(residuals, held);
      flows ? rows.set_axis(stored.axis.slice(stored.fitted, held))
            : rows.number_from(static_cast<int64_t>(stored.fitted));
      write_residuals(rows, 0, actual, errors);
    }
    stored.fitted = stored.size();
    if (instance.wants(model)) write_model(instance, model, stored);
  };
}

void check_future_regressors(const Call& call, size_t needed) {
  const size_t given = call.input_count() > 1 ? call.input(1).fields.size() : 0;
  if (given == needed) return;
  throw error(sqlstate::invalid_parameter, "the model in \"{}\" has {} regressors, and future values are given for {}",
              call.input().table, needed, given)
      .with_hint("TD_ARIMAFORECAST is for a model without regressors, and TD_ARIMAXFORECAST for one with them.");
}

Kernel bind_forecast(Call& call) {
  const ModelArt art(call.input());
  if (art.holds_out) {
    throw error(sqlstate::wrong_object_type, "the model in \"{}\" has points held out", call.input().table)
        .with_hint("Forecast from the result of TD_ARIMAVALIDATE, or estimate with FIT_PERCENTAGE(100).");
  }
  check_future_regressors(call, art.regressors);
  const ModelInput input(call, 0);
  const size_t horizon = call.arguments().count("FORECAST_PERIODS");
  const Bands bands = Bands::chosen(call.arguments());
  const bool flows = call.flow_through();
  call.layer().add("FORECAST_VALUE");
  bands.add_columns(call.layer());
  art.prepare_axis(call, primary);

  return [=](Instance& instance) {
    StoredArima stored = art.checked(input.read(instance));
    for (size_t regressor = 0; regressor < art.regressors; ++regressor) {
      const Values future = instance.input(1).field(regressor);
      if (future.size() < horizon) {
        throw failure("it has {} future values of its regressors, and needs {}", future.size(), horizon);
      }
      Vector<double>& field = stored.fields[regressor + 1];
      field.insert(field.end(), future.data(), future.data() + horizon);
    }
    const Rows rows = instance.add_rows(primary, horizon);
    if (flows) rows.set_axis(continue_axis(stored.axis, horizon));
    write_prediction(rows, 0, bands,
                     numeric::predict_arima(stored.model, {stored.fields[0], regressors_of(stored)}, horizon));
  };
}

const Registration validate({
    .name = "TD_ARIMAVALIDATE",
    .id = 402,
    .family = Family::Estimation,
    .summary =
        "Scores a model on the points that FIT_PERCENTAGE held out. Each is predicted one step ahead from all the "
        "points before it, with the coefficients held.",
    .results = "The selection criteria over those points. ARTFITMETADATA: the measures of fit. ARTFITRESIDUALS: "
               "`actual_value`, `calc_value`, `residual`. ARTMODEL: the model, to forecast from the last point.",
    .inputs = {{.description = "The ART of an estimate with FIT_PERCENTAGE below 100.", .takes = Takes::Art}},
    .parameters = {fit_metrics_flag(), residuals_flag(), integer("MODEL_NUMBER", "Accepted, and ignored.")},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(estimated) TD_ARIMAESTIMATE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(NONSEASONAL(MODEL_ORDER(1, 0, 0)), SEASONAL(MODEL_ORDER(1, 1, 0), PERIOD(7)), CONSTANT(1), ALGORITHM(MLE),
              FIT_PERCENTAGE(80)));
EXECUTE FUNCTION TD_ARIMAVALIDATE(ART_SPEC(TABLE_NAME(estimated))))",
    .bind = bind_validate,
});

const Registration forecast({
    .name = "TD_ARIMAFORECAST",
    .id = 701,
    .family = Family::Forecasting,
    .summary = "Forecasts from a stored ARIMA model. The bands are normal, and take the coefficients as known.",
    .results = "A row for each step: `forecast_value` and the bands.",
    .inputs = {{.description = "The ART of TD_ARIMAVALIDATE, or of an estimate with FIT_PERCENTAGE(100).",
                .takes = Takes::Art}},
    .parameters = {forecast_periods(), Bands::parameter()},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(estimated) TD_ARIMAESTIMATE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(NONSEASONAL(MODEL_ORDER(1, 0, 0)), SEASONAL(MODEL_ORDER(1, 1, 0), PERIOD(7)), CONSTANT(1), ALGORITHM(MLE)));
EXECUTE FUNCTION TD_ARIMAFORECAST(ART_SPEC(TABLE_NAME(estimated)), FUNC_PARAMS(FORECAST_PERIODS(3)),
  OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))))",
    .bind = bind_forecast,
});

const Registration forecast_with_regressors({
    .name = "TD_ARIMAXFORECAST",
    .id = 702,
    .family = Family::Forecasting,
    .summary = "Forecasts from a stored model of TD_ARIMAXESTIMATE, given what its regressors will be.",
    .results = "A row for each step: `forecast_value` and the bands.",
    .inputs = {{.description = "The ART of TD_ARIMAXESTIMATE, or of its validation.", .takes = Takes::Art},
               {.description = "The regressors in the order of the estimate, with a point for each step."}},
    .parameters = {forecast_periods(), Bands::parameter()},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(estimated) TD_ARIMAXESTIMATE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)),
              PAYLOAD(FIELDS(units, price), CONTENT(MULTIVAR_REAL))) WHERE day < '2024-03-18',
  FUNC_PARAMS(NONSEASONAL(MODEL_ORDER(1, 0, 0)), CONSTANT(1), ALGORITHM(MLE)));
EXECUTE FUNCTION TD_ARIMAXFORECAST(ART_SPEC(TABLE_NAME(estimated)),
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(price), CONTENT(REAL)))
    WHERE day >= '2024-03-18',
  FUNC_PARAMS(FORECAST_PERIODS(3)), INPUT_FMT(INPUT_MODE(MATCH))))",
    .bind = bind_forecast,
});

}  // namespace
}  // namespace scidb::uaf
