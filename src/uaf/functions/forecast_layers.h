// The parameters and layers that the estimating and forecasting functions share.
#pragma once

#include <cstddef>
#include <string_view>

#include "numeric/forecast/forecast.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"

namespace scidb::uaf {

inline constexpr size_t max_forecast_periods = 32'000;

inline Parameter forecast_periods() {
  return integer("FORECAST_PERIODS", "How many steps to forecast.").required().between(1, max_forecast_periods);
}
inline Parameter fit_percentage() {
  return integer("FIT_PERCENTAGE", "The share of the points, from the first, that is fitted.")
      .or_else("100")
      .between(1, 100);
}
inline Parameter fit_metrics_flag() { return flag("FIT_METRICS", "Adds the layer ARTFITMETADATA."); }
inline Parameter residuals_flag() { return flag("RESIDUALS", "Adds the layer ARTFITRESIDUALS."); }

// A layer without columns yet, or no_layer if the flag is off.
inline LayerId add_layer_if(Call& call, std::string_view flag, Layer layer) {
  return call.arguments().flag(flag) ? call.add_layer(std::move(layer)) : no_layer;
}

inline LayerId add_fit_layer(Call& call, const FitColumns& set = {}) {
  const LayerId layer = add_layer_if(call, "FIT_METRICS", {.name = "ARTFITMETADATA"});
  if (layer != no_layer) add_fit_columns(call.layer(layer), set);
  return layer;
}

inline LayerId add_residual_layer(Call& call) {
  const LayerId layer = add_layer_if(call, "RESIDUALS", {.name = "ARTFITRESIDUALS", .follows_input = true});
  if (layer != no_layer) add_residual_columns(call.layer(layer));
  return layer;
}

// Rows for the points of a series from `first` on, numbered by their places unless the axis flows through.
inline Rows add_point_rows(Instance& instance, LayerId layer, const Series& series, size_t first, size_t count) {
  const Rows rows = instance.add_rows(layer, count);
  rows.number_from(static_cast<int64_t>(first));
  rows.follow(series, first);
  return rows;
}

inline void check_forecast(numeric::Values values) {
  if (!numeric::all_finite(values)) throw failure("its forecast is not finite");
}

// The forecast and, in the columns after it, its bands. There is a step for each row.
inline void write_prediction(const Rows& rows, size_t column, const Bands& bands, const numeric::Prediction& prediction,
                             double freedom = HUGE_VAL) {
  check_forecast(prediction.mean);
  numeric::copy_runs(numeric::ValueRuns::of(prediction.mean, rows.joined()), rows.runs(column));
  bands.write(rows, column + 1, prediction.mean, prediction.variance, freedom);
}

}  // namespace scidb::uaf
