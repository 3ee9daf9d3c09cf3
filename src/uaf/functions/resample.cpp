// Interpolating a series onto an even grid.
#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "numeric/axis/wall_clock.h"
#include "numeric/interpolation.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Interpolation;
using numeric::Values;

constexpr double most_points = 1e9;

void check_grid_size(double points) {
  if (points < 1) throw failure("no point of the grid lies between its first and its last observation");
  if (points > most_points)
    throw failure("the grid would have {:.0f} points, and the limit is {:.0f}", points, most_points);
}

// The observations and the grid points among them, in one unit.
struct Sampling {
  Vector<double> knots, places;
  Column axis;
};

struct TimeGrid {
  // How many grid points lie at or before a time.
  int64_t points_through(int64_t time) const { return time < start ? 0 : numeric::steps_after(start, step, time) + 1; }

  Sampling operator()(const Column& axis) const {
    const Vector<int64_t> observed = microseconds_of(axis);
    const auto on_grid = [&](int64_t time) { return is_on_wall_clock ? numeric::wall_clock_of(time) : time; };
    const int64_t first = points_through(on_grid(observed.front()) - 1);
    const int64_t count = points_through(on_grid(observed.back())) - first;
    check_grid_size(static_cast<double>(count));
    Vector<int64_t> times(count);
    for_each_index(count, [&](size_t row) {
      const int64_t time = numeric::add_duration(start, step, first + static_cast<int64_t>(row));
      times[row] = is_on_wall_clock ? std::clamp(numeric::utc_of(time), observed.front(), observed.back()) : time;
    });
    const auto in_seconds = [&](const Vector<int64_t>& instants) {
      Vector<double> seconds(instants.size());
      for_each_index(instants.size(), [&](size_t row) {
        seconds[row] = static_cast<double>(instants[row] - observed.front()) / microseconds_per_second;
      });
      return seconds;
    };
    return {in_seconds(observed), in_seconds(times), type == TypeId::Void ? Column() : time_column(type, times)};
  }

  int64_t start;
  Duration step;
  TypeId type;  // of the result's axis, if it has its own
  bool is_on_wall_clock;
};

Column number_axis(TypeId type, Values places) {
  Column axis = Column::allocate(type, places.size());
  for_each_index(places.size(), [&](size_t row) {
    if (type == TypeId::Double) {
      axis.data<double>()[row] = places[row];
    } else {
      axis.data<int64_t>()[row] = static_cast<int64_t>(std::clamp(places[row], -0x1p63, 0x1.fffffffffffffp62));
    }
  });
  return axis;
}

struct NumberGrid {
  Sampling operator()(const Column& axis) const {
    Sampling sampling{.knots = numbers_of(axis), .places = {}, .axis = {}};
    const Vector<double>& knots = sampling.knots;
    // 3 * 0.1 is not 0.3, but an observation there is on the grid all the same.
    const double slack = std::min(1e-9 * step + 4e-16 * std::max(-knots.front(), knots.back()), step / 1000);
    const double first = std::max(std::ceil((knots.front() - slack - start) / step), 0.0);
    const double count = std::floor((knots.back() + slack - start) / step) - first + 1;
    check_grid_size(std::isnan(count) ? 0 : count);
    sampling.places.resize(static_cast<size_t>(count));
    size_t knot = 0;
    for_each_index(sampling.places.size(), [&](size_t row) {
      const double place = start + (first + static_cast<double>(row)) * step;
      while (knot + 1 < knots.size() && knots[knot] < place - slack) ++knot;
      sampling.places[row] = knots[knot] <= place + slack ? knots[knot] : std::max(place, knots.front());
    });
    if (type != TypeId::Void) sampling.axis = number_axis(type, sampling.places);
    return sampling;
  }

  double start, step;
  TypeId type;
};

int64_t start_time(const Value& start) {
  std::optional<int64_t> time;
  if (is_time(start.type)) time = microseconds_of(start);
  if (start.type == TypeId::String) time = parse_datetime(start.bytes);
  if (!time) throw error(sqlstate::invalid_parameter, "START_VALUE of TIMECODE must be a DATE or a TIMESTAMP");
  return *time;
}

// The result's axis keeps the input's type if that can hold the grid.
std::function<Sampling(const Column&)> bind_grid(Call& call) {
  const TypeId input = call.input().axis.type.id;
  const std::string_view wanted = is_time(input) ? "TIMECODE" : "SEQUENCE";
  if (!call.arguments().has(wanted) || call.arguments().has(is_time(input) ? "SEQUENCE" : "TIMECODE")) {
    throw error(sqlstate::invalid_parameter,
                "on a {0} axis, the grid is given by {0}(START_VALUE(...), DURATION(...)) alone", wanted);
  }
  const auto choose_axis = [&](TypeId type) {
    return call.flow_through() ? call.layer().row_type = type : TypeId::Void;
  };
  const Arguments& grid = call.arguments().record(wanted);
  if (!is_time(input)) {
    const double start = grid.real("START_VALUE"), step = grid.real("DURATION");
    const bool is_whole = start == std::floor(start) && step == std::floor(step);
    return NumberGrid{start, step, choose_axis(is_whole ? input : TypeId::Double)};
  }
  const Value& first = grid.scalar("START_VALUE");
  int64_t start = start_time(first);
  const Duration step = grid.duration("DURATION");
  const bool is_on_wall_clock = input == TypeId::DateTimeTz && step.microseconds % microseconds_per_day == 0;
  if (is_on_wall_clock && first.type == TypeId::DateTimeTz) start = numeric::wall_clock_of(start);
  if (!is_on_wall_clock && input == TypeId::DateTimeTz && first.type != input) start = numeric::utc_of(start);
  const bool is_daily = start % microseconds_per_day == 0 && step.microseconds % microseconds_per_day == 0;
  return TimeGrid{start, step, choose_axis(input == TypeId::Date && !is_daily ? TypeId::DateTime : input),
                  is_on_wall_clock};
}

numeric::InterpolationRule bind_interpolation(const Arguments& arguments) {
  constexpr Interpolation methods[] = {Interpolation::Linear, Interpolation::Lag, Interpolation::Lead,
                                       Interpolation::Weighted, Interpolation::Spline};
  const Arguments& spline = arguments.record("SPLINE_PARAMS");
  return {methods[arguments.choice("INTERPOLATE")], arguments.real("WEIGHT"),
          static_cast<numeric::SplineEnds>(spline.choice("METHOD")), spline.real("YP1"), spline.real("YPN")};
}

// A missing value is no observation, so the curve passes over it.
void interpolate(const Sampling& sampling, Values values, const numeric::InterpolationRule& rule,
                 std::span<double> into) {
  if (numeric::all_finite(values))
    return numeric::Interpolator(sampling.knots, values, rule).evaluate(sampling.places, into);
  Vector<double> knots, observed;
  for_each_index(values.size(), [&](size_t point) {
    if (!std::isfinite(values[point])) return;
    knots.push_back(sampling.knots[point]);
    observed.push_back(values[point]);
  });
  numeric::Interpolator(knots, observed, rule).evaluate(sampling.places, into);
  for_each_index(into.size(), [&](size_t row) { into[row] = or_null(into[row]); });
}

Kernel bind_resample(Call& call) {
  const auto sample = bind_grid(call);
  const numeric::InterpolationRule rule = bind_interpolation(call.arguments());
  call.layer().add_each("", call.input().fields);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    const Sampling sampling = sample(series.axis);
    const Rows rows = instance.add_unset_rows(primary, sampling.places.size());
    if (sampling.axis) rows.set_axis(sampling.axis);
    for (size_t field = 0; field < series.columns.size(); ++field)
      interpolate(sampling, series.field(field), rule, rows.reals(field));
  };
}

const Registration resample({
    .name = "TD_RESAMPLE",
    .id = 201,
    .family = Family::Preparation,
    .summary = "Interpolates a series onto the grid START_VALUE + i * DURATION, from its first observation to its "
               "last. It never aggregates. A null, a NaN or an infinity is a gap to be filled.",
    .results = "`<field>` for each field. Under FLOW_THROUGH, `row_i` is the grid.",
    .inputs = {{.description = "The series, at any spacing.", .nulls = OnFlaw::Accept}},
    .parameters =
        {
            record("TIMECODE",
                   {scalar("START_VALUE", "A DATE or a TIMESTAMP.").required(),
                    duration("DURATION", "The step.").required()},
                   "The grid, on a TIMECODE axis."),
            record("SEQUENCE",
                   {real("START_VALUE", "The first point.").required(),
                    real("DURATION", "The step.").required().above(0)},
                   "The grid, on a SEQUENCE axis."),
            choice("INTERPOLATE", {"LINEAR", "LAG", "LEAD", "WEIGHTED", "SPLINE"},
                   "LAG takes the earlier neighbour and LEAD the later one. SPLINE is cubic.")
                .required(),
            real("WEIGHT", "For WEIGHTED: the share of the later neighbour.").between(0, 1).or_else("0.5"),
            record("SPLINE_PARAMS",
                   {choice("METHOD", {"NATURAL", "CLAMPED", "NOT_A_KNOT"}, "The condition at both ends.")
                        .or_else("NOT_A_KNOT"),
                    real("YP1", "For CLAMPED: the first slope, per unit of the axis or per second.").or_else("0"),
                    real("YPN", "For CLAMPED: the last slope.").or_else("0")},
                   "For SPLINE."),
        },
    .indexing = Indexing::FlowThrough,
    .output_contents = real_contents,
    .example = R"(EXECUTE FUNCTION TD_RESAMPLE(
  SERIES_SPEC(TABLE_NAME(readings), SERIES_ID(id), ROW_AXIS(TIMECODE(at)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  FUNC_PARAMS(TIMECODE(START_VALUE(TIMESTAMP '2024-01-01 00:00:00'), DURATION(HOURS(1))), INTERPOLATE(LINEAR))))",
    .bind = bind_resample,
});

}  // namespace
}  // namespace scidb::uaf
