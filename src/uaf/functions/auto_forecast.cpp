// AUTO_FORECAST: from the rows of a table to an even series, and from its forecast to rows.
#include <algorithm>

#include "array/calendar.h"
#include "numeric/forecast/automatic.h"
#include "uaf/functions/forecast_layers.h"
#include "uaf/functions/grid.h"

namespace scidb::uaf {
namespace {

using numeric::AutomaticForecast;
using numeric::Values;

struct Settings {
  numeric::ForecastRequest request;
  bool fills_zero, sums_duplicates;
  std::optional<Step> step;
  std::optional<Value> origin;
  size_t folds;
};

class Status {
 public:
  void note(std::string_view text) { (text_ += text_.empty() ? "" : "; ") += text; }
  void count(size_t count, std::string_view noun, std::string_view fate) {
    if (count > 0) note(fmt::format("{} {}{} {}", count, noun, count == 1 ? "" : "s", fate));
  }
  std::string text() const { return text_.empty() ? "ok" : text_; }

 private:
  std::string text_;
};

// A value for each place of the grid before the first that is forecast. Gaps are NaN.
class History {
 public:
  History(const Series& series, const Settings& settings)
      : settings_(settings), grid_(series.axis, settings.step, settings.fills_zero) {
    const Vector<int64_t>& places = grid_.places();
    const Values values = series.field();
    end_ = settings.origin ? grid_.first_place_from(*settings.origin) : 1;
    if (end_ > static_cast<int64_t>(max_forecast_periods))
      throw failure("it ends {} steps before FORECAST_FROM, and the limit is {}", end_, max_forecast_periods);
    const size_t last = std::lower_bound(places.begin(), places.end(), end_) - places.begin();
    // A stray early point must not make a grid of billions.
    const auto reach = static_cast<int64_t>(std::max<size_t>(1'000'000, 10 * series.size));
    size_t first = std::lower_bound(places.begin(), places.end(), end_ - reach) - places.begin();
    status_.count(first, "distant point", "left out");
    while (first < last && !std::isfinite(values[first])) ++first;
    if (first == last) throw failure("it has no values{}", settings.origin ? " before FORECAST_FROM" : "");
    gather(std::span(places).subspan(first, last - first), values.subspan(first));
    if (grid_.has_assumed_step()) status_.note("step assumed");
  }

  size_t size() const { return values_.size(); }
  Values values() const { return values_; }
  Column axis(size_t first, size_t count) const {
    return grid_.values(end_ - static_cast<int64_t>(size() - first), count);
  }
  const Status& status() const { return status_; }

  // From the first `known` points alone. Gaps at their end are forecast too, and those steps then dropped.
  AutomaticForecast forecast(size_t known) const {
    Values even = values().first(known);
    while (std::isnan(even.back())) even = even.first(even.size() - 1);
    const size_t skipped = known - even.size();
    if (skipped > max_forecast_periods) throw failure("its last {} steps have no values", skipped);
    numeric::ForecastRequest request = settings_.request;
    request.horizon += skipped;
    request.expected_periods = grid_.calendar_periods();
    AutomaticForecast result = numeric::forecast_automatically(even, request);
    const auto skip = [&](Vector<double>& steps) {
      steps.erase(steps.begin(), steps.begin() + static_cast<ptrdiff_t>(skipped));
    };
    skip(result.mean);
    for (Vector<double>& bound : result.bounds) skip(bound);
    if (!numeric::all_finite(result.mean)) throw failure("its forecast is not finite");
    return result;
  }

 private:
  void gather(std::span<const int64_t> places, Values values) {
    values_.assign(end_ - places[0], settings_.fills_zero ? 0 : NAN);
    size_t filled = 0, duplicates = 0, last_filled = 0;
    for (size_t point = 0; point < places.size();) {
      checkpoint();
      const int64_t place = places[point];
      double sum = 0;
      size_t count = 0;
      for (; point < places.size() && places[point] == place; ++point) {
        sum += std::isfinite(values[point]) ? values[point] : 0;
        count += std::isfinite(values[point]);
      }
      if (count == 0) continue;
      if (!std::isfinite(sum)) throw failure("its duplicates overflow");
      last_filled = place - places[0];
      values_[last_filled] = settings_.sums_duplicates ? sum : sum / static_cast<double>(count);
      ++filled;
      duplicates += count - 1;
    }
    const size_t trailing = settings_.fills_zero ? 0 : size() - 1 - last_filled;
    status_.count(size() - filled - trailing, "gap", settings_.fills_zero ? "filled with zero" : "interpolated");
    status_.count(trailing, "gap", "at the end forecast across");
    status_.count(duplicates, "duplicate", settings_.sums_duplicates ? "summed" : "averaged");
  }

  const Settings& settings_;
  Grid grid_;
  int64_t end_;
  Vector<double> values_;
  Status status_;
};

size_t add_forecast_columns(Layer& layer) {
  const size_t first = layer.add("FORECAST_VALUE");
  Bands().add_columns(layer);
  layer.add("MODEL", TypeId::String);
  return first;
}

// Gives the column after them.
size_t write_forecast(const Rows& rows, size_t column, const AutomaticForecast& forecast) {
  std::copy(forecast.mean.begin(), forecast.mean.end(), rows.reals(column++).begin());
  for (const Vector<double>& bound : forecast.bounds) {
    std::transform(bound.begin(), bound.end(), rows.reals(column++).begin(), or_null);
  }
  rows.fill(column, forecast.model);
  return column + 1;
}

void write_models(Instance& instance, LayerId layer, const AutomaticForecast& forecast) {
  for (const size_t period : forecast.periods) instance.add_row(layer, {forecast.model, "PERIOD", period});
  for (const numeric::Member& member : forecast.members) {
    for (const numeric::Estimate& estimate : member.estimates) {
      instance.add_row(layer, {member.model, estimate.name, or_null(estimate.value)});
    }
  }
}

LayerId add_backtest_layer(Call& call) {
  Layer layer = {"ARTBACKTEST",
                 {{"FOLD", TypeId::Int64}, {"STEP", TypeId::Int64}, {"ACTUAL_VALUE"}, {"ERROR"}},
                 call.input().axis.type.id};
  add_forecast_columns(layer);
  return call.add_layer(std::move(layer));
}

// The folds follow each other, and the last ends with the history. Gives how many there was room for.
size_t write_backtest(Instance& instance, LayerId layer, const History& history, const Settings& settings) {
  const size_t horizon = settings.request.horizon, folds = std::min(settings.folds, (history.size() - 1) / horizon);
  for (size_t back = folds; back > 0; --back) {
    const size_t known = history.size() - back * horizon;
    const AutomaticForecast forecast = history.forecast(known);
    const Rows rows = instance.add_rows(layer, horizon);
    rows.set_axis(history.axis(known, horizon));
    for (size_t step = 0; step < horizon; ++step) {
      const double actual = history.values()[known + step];
      rows.set(step, 0, {settings.folds - back + 1, step + 1, or_null(actual), or_null(actual - forecast.mean[step])});
    }
    write_forecast(rows, 4, forecast);
  }
  return folds;
}

Value given_origin(const Value& value, TypeId axis) {
  if (is_time(axis) && value.type == TypeId::String) {
    if (const std::optional<int64_t> time = parse_datetime(value.bytes)) return Value::of(TypeId::DateTime, *time);
    if (const std::optional<ZonedTime> time = ZonedTime::parse(value.bytes)) {
      return Value::of(TypeId::DateTimeTz, time->to_bytes());
    }
  } else if (is_time(axis) == is_time(value.type) && value.type != TypeId::String) {
    return value;
  }
  throw error(sqlstate::invalid_parameter, "FORECAST_FROM must be {}, as the axis is",
              is_time(axis) ? "a date or a timestamp" : "a number");
}

std::optional<Step> given_step(const Arguments& arguments, TypeId axis) {
  if (arguments.has(is_time(axis) ? "SEQUENCE_STEP" : "TIME_STEP")) {
    throw error(sqlstate::invalid_parameter, "TIME_STEP is for a TIMECODE axis, and SEQUENCE_STEP for a SEQUENCE");
  }
  if (arguments.has("TIME_STEP")) {
    const Duration duration = arguments.duration("TIME_STEP");
    if (axis != TypeId::Date || duration.microseconds % microseconds_per_day == 0) return step_of(duration);
  } else if (arguments.has("SEQUENCE_STEP")) {
    const double width = arguments.real("SEQUENCE_STEP");
    if (axis == TypeId::Double || width == std::floor(width)) return Step{width};
  } else {
    return {};
  }
  throw error(sqlstate::invalid_parameter, "the step must be a whole number{}, as the axis is",
              axis == TypeId::Date ? " of days" : "");
}

Settings given_settings(const Arguments& arguments, TypeId axis) {
  Settings settings;
  settings.request.method = static_cast<numeric::Method>(arguments.choice("MODEL"));
  settings.request.horizon = arguments.count("FORECAST_PERIODS");
  std::vector<int64_t> periods = arguments.integers("PERIOD");
  std::sort(periods.begin(), periods.end());
  settings.request.periods.assign(periods.begin(), std::unique(periods.begin(), periods.end()));
  settings.fills_zero = arguments.text("FILL") == "ZERO";
  settings.sums_duplicates = arguments.text("DUPLICATES") == "SUM";
  settings.step = given_step(arguments, axis);
  if (arguments.has("FORECAST_FROM")) settings.origin = given_origin(arguments.scalar("FORECAST_FROM"), axis);
  settings.folds = arguments.count("BACKTEST");
  return settings;
}

Kernel bind_auto_forecast(Call& call) {
  const Settings settings = given_settings(call.arguments(), call.input().axis.type.id);
  const bool flows = call.flow_through();
  call.layer().follows_input = true;
  add_forecast_columns(call.layer());
  call.layer().add("STATUS", TypeId::String);
  const LayerId models =
      call.add_layer({"ARTMODELS", {{"MODEL", TypeId::String}, {"PARAMETER", TypeId::String}, {"VALUE"}}});
  const LayerId backtest = settings.folds > 0 ? add_backtest_layer(call) : no_layer;
  if (settings.folds > 0 && !call.is_stored()) call.warn("BACKTEST has no effect without INTO ART");

  return [=](Instance& instance) {
    const History history(instance.input(), settings);
    const AutomaticForecast forecast = history.forecast(history.size());
    Status status = history.status();
    for (const std::string& note : forecast.notes) status.note(note);
    if (instance.wants(models)) write_models(instance, models, forecast);
    if (instance.wants(backtest)) {
      status.count(settings.folds - write_backtest(instance, backtest, history, settings), "backtest fold", "left out");
    }
    const Rows rows = instance.add_rows(primary, settings.request.horizon);
    if (flows) rows.set_axis(history.axis(history.size(), rows.size()));
    rows.fill(write_forecast(rows, 0, forecast), status.text());
  };
}

const Registration auto_forecast({
    .name = "AUTO_FORECAST",
    .id = 750,
    .family = Family::Forecasting,
    .summary =
        "Forecasts each series in one statement. It finds the step and the period, fills gaps, merges duplicates, and "
        "combines several models. A history that is never negative has no negative forecast. "
        "[Forecasting](forecasting.md) has a tutorial and the method.",
    .results =
        "A row for each step, with its axis value as `row_i`: `forecast_value`, `lo_80`, `hi_80`, `lo_95`, `hi_95`, "
        "`model`, and `status`, which is `ok` or says what was repaired or given up. ARTMODELS: `model`, `parameter`, "
        "`value`. "
        "ARTBACKTEST: `fold`, `step`, `actual_value`, `error`, and the columns from `forecast_value` to `model`.",
    .inputs = {{.description = "The series to forecast.",
                .contents = Real,
                .nulls = OnFlaw::Accept,
                .duplicates = OnFlaw::Accept}},
    .parameters =
        {
            forecast_periods(),
            integer("PERIOD",
                    "The points in a cycle, or in each of several. 1 means no season. If absent, they are found.")
                .list(1, 3)
                .between(1, 100'000),
            choice("MODEL",
                   {"AUTO", "ARIMA", "ETS", "THETA", "MSTL", "CROSTON", "SEASONAL_NAIVE", "NAIVE", "DRIFT", "MEAN"},
                   "The method. AUTO is a combination, or Croston's method for intermittent demand.")
                .or_else("AUTO"),
            choice("FILL", {"INTERPOLATE", "ZERO"}, "What an absent or null point is taken for.")
                .or_else("INTERPOLATE"),
            choice("DUPLICATES", {"MEAN", "SUM"}, "How points at one step are merged.").or_else("MEAN"),
            scalar("FORECAST_FROM",
                   "The first axis value to forecast, for every series. Points from there on are not used."),
            duration("TIME_STEP", "The step of a TIMECODE axis. If absent, each series' own is found."),
            real("SEQUENCE_STEP", "The same for a SEQUENCE axis.").above(0),
            integer(
                "BACKTEST",
                "Also forecasts this many last stretches of FORECAST_PERIODS steps, each from the points before it.")
                .or_else("0")
                .between(0, 1000),
        },
    .indexing = Indexing::FlowThrough,
    .example = R"(EXECUTE FUNCTION AUTO_FORECAST(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(FORECAST_PERIODS(3))))",
    .bind = bind_auto_forecast,
});

}  // namespace
}  // namespace scidb::uaf
