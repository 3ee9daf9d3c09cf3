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

size_t checked_grid_size(double points) {
  if (points < 1) throw failure("no point of the grid lies between its first and its last observation");
  if (points > most_points)
    throw failure("the grid would have {:.0f} points, and the limit is {:.0f}", points, most_points);
  return static_cast<size_t>(points);
}

// Some points of a grid: their places, in the unit of the knots, and their part of the result's axis, if it has one.
struct GridPart {
  Vector<double> places;
  Column axis;
};

struct TimeGrid {
  // How many grid points lie at or before a time.
  int64_t points_through(int64_t time) const { return time < start ? 0 : numeric::steps_after(start, step, time) + 1; }

  int64_t start;
  Duration step;
  TypeId type;  // of the result's axis, if it has its own
  bool is_on_wall_clock;
};

// The points of a grid from a series' first observation to its last.
class TimeSampling {
 public:
  TimeSampling(const TimeGrid& grid, const Series& series)
      : grid_(grid),
        earliest_(microseconds_of(series.axis.at(0))),
        latest_(microseconds_of(series.axis.at(series.size - 1))) {
    const auto on_grid = [&](int64_t time) { return grid.is_on_wall_clock ? numeric::wall_clock_of(time) : time; };
    next_ = grid.points_through(on_grid(earliest_) - 1);
    size_ = checked_grid_size(static_cast<double>(grid.points_through(on_grid(latest_)) - next_));
  }

  size_t size() const { return size_; }
  Vector<double> knots_of(const Column& axis) const { return in_seconds(microseconds_of(axis)); }

  GridPart next(size_t count) {
    Vector<int64_t> times(count);
    for_each_index(count, [&](size_t row) {
      const int64_t time = numeric::add_duration(grid_.start, grid_.step, next_++);
      times[row] = grid_.is_on_wall_clock ? std::clamp(numeric::utc_of(time), earliest_, latest_) : time;
    });
    return {in_seconds(times), grid_.type == TypeId::Void ? Column() : time_column(grid_.type, times)};
  }

 private:
  Vector<double> in_seconds(const Vector<int64_t>& times) const {
    Vector<double> seconds(times.size());
    for_each_index(times.size(), [&](size_t row) {
      seconds[row] = static_cast<double>(times[row] - earliest_) / microseconds_per_second;
    });
    return seconds;
  }

  const TimeGrid& grid_;
  int64_t earliest_, latest_, next_;
  size_t size_;
};

struct WholeGrid {
  int64_t start, step;
  bool has_axis;
};

// For an axis of integers, which may be too large for doubles. So the knots are counted from its first value.
class WholeSampling {
 public:
  WholeSampling(const WholeGrid& grid, const Series& series)
      : grid_(grid), lowest_(series.axis_part(0, 1).data<int64_t>()[0]) {
    const auto points_through = [&](__int128 value) {
      return value < grid.start ? 0 : (value - grid.start) / grid.step + 1;
    };
    const __int128 before = points_through(__int128{lowest_} - 1);
    const int64_t highest = series.axis_part(series.size - 1, 1).data<int64_t>()[0];
    size_ = checked_grid_size(static_cast<double>(points_through(highest) - before));
    next_ = static_cast<int64_t>(grid.start + before * grid.step);
  }

  size_t size() const { return size_; }
  Vector<double> knots_of(const Column& axis) const {
    Vector<double> knots(axis.size);
    numeric::for_each_index_in_lanes(axis.size,
                                     [from = axis.data<int64_t>(), to = knots.data(), lowest = lowest_](size_t row) {
                                       to[row] = static_cast<double>(static_cast<uint64_t>(from[row] - lowest));
                                     });
    return knots;
  }

  GridPart next(size_t count) {
    const Column axis = Column::allocate(TypeId::Int64, count);
    for (int64_t& place : std::span(axis.data<int64_t>(), count)) place = std::exchange(next_, next_ + grid_.step);
    return {knots_of(axis), grid_.has_axis ? axis : Column()};
  }

 private:
  const WholeGrid& grid_;
  int64_t lowest_, next_;
  size_t size_;
};

struct NumberGrid {
  double start, step;
  bool has_axis;
};

class NumberSampling {
 public:
  NumberSampling(const NumberGrid& grid, const Series& series)
      : grid_(grid), series_(series), lowest_(knot(0)), highest_(knot(series.size - 1)) {
    if (series.axis.type == TypeId::Int64 && std::max(-lowest_, highest_) > 0x1p53)
      throw failure("its axis is beyond 2^53, where START_VALUE and DURATION must be whole");
    // 3 * 0.1 is not 0.3, but an observation there is on the grid all the same.
    slack_ = std::min(1e-9 * grid.step + 4e-16 * std::max(-lowest_, highest_), grid.step / 1000);
    first_ = std::max(std::ceil((lowest_ - slack_ - grid.start) / grid.step), 0.0);
    const double count = std::floor((highest_ + slack_ - grid.start) / grid.step) - first_ + 1;
    size_ = checked_grid_size(std::isnan(count) ? 0 : count);
  }

  size_t size() const { return size_; }
  static Vector<double> knots_of(const Column& axis) { return numbers_of(axis); }

  GridPart next(size_t count) {
    Vector<double> places(count);
    const double lowest = lowest_, highest = highest_, slack = slack_;
    // `knot_from` gives the first knot at or after a number, or else the last.
    const auto place_row = [=, into = places.data(), grid = grid_, first = first_, done = done_](
                               size_t row, const auto& knot_from) {
      const double place = grid.start + (first + static_cast<int32_t>(done + row)) * grid.step;
      const double near = knot_from(place - slack);
      into[row] = near <= place + slack ? near : place < lowest ? lowest : place;
    };
    if (series_.counted_from) {
      const auto whole_from = [=](double number) {
        const double whole = std::ceil(number) + 0.0;  // never -0
        return whole < lowest ? lowest : whole > highest ? highest : whole;
      };
      numeric::for_each_index_in_lanes(count, [=](size_t row) { place_row(row, whole_from); });
    } else {
      const auto knot_from = [&](double number) {
        while (point_ + 1 < series_.size && knot(point_) < number) ++point_;
        return knot(point_);
      };
      for_each_index(count, [&](size_t row) { place_row(row, knot_from); });
    }
    done_ += count;
    Column axis = grid_.has_axis ? Column::allocate(TypeId::Double, count) : Column();
    if (axis) std::ranges::copy(places, axis.data<double>());
    return {std::move(places), std::move(axis)};
  }

 private:
  double knot(size_t point) const {
    if (series_.counted_from) return static_cast<double>(*series_.counted_from + static_cast<int64_t>(point));
    const Column& axis = series_.axis;
    return axis.type == TypeId::Double ? axis.data<double>()[point] : static_cast<double>(axis.data<int64_t>()[point]);
  }

  const NumberGrid& grid_;
  const Series& series_;
  double lowest_, highest_, slack_, first_;
  size_t size_, done_ = 0, point_ = 0;
};

// Follows one field along rising places. A missing value is no observation, so the curve passes over it. Joined
// series have none, and are read at once.
template <class Sampling>
class Curve {
 public:
  Curve(const Series& series, size_t field, const Sampling& sampling, const numeric::InterpolationRule& rule)
      : series_(series), field_(field), sampling_(sampling), rule_(rule) {}

  void evaluate(Values places, std::span<double> into) {
    for (size_t done = 0; done < places.size();) {
      while (read_ < series_.size && (knots_.empty() || knots_.back() < places[done])) read_on();
      const size_t end =
          read_ < series_.size ? std::ranges::upper_bound(places, knots_.back()) - places.begin() : places.size();
      numeric::Interpolator(knots_, values_, rule_).evaluate(places.subspan(done, end - done), into.subspan(done));
      done = end;
    }
    if (has_gaps_) for_each_index(into.size(), [&](size_t row) { into[row] = or_null(into[row]); });
  }

 private:
  // Holds the last observation and those of the next stretch. A spline depends on all of them.
  void read_on() {
    checkpoint();
    const size_t count =
        rule_.method == Interpolation::Spline ? series_.size : std::min(stretch_points, series_.size - read_);
    const auto start_anew = [&](Vector<double>& held) {
      if (!held.empty()) held.erase(held.begin(), held.end() - 1);
      held.reserve(count + 1);
    };
    start_anew(knots_);
    start_anew(values_);
    const auto append = [&](size_t first, size_t size) {
      const Vector<double> knots = sampling_.knots_of(series_.axis_part(read_ + first, size));
      const Values values = series_.runs(field_, read_ + first, size).all();
      if (numeric::all_finite(values)) {
        knots_.insert(knots_.end(), knots.data(), knots.data() + size);
        values_.insert(values_.end(), values.data(), values.data() + values.size());
        return;
      }
      has_gaps_ = true;
      for (size_t point = 0; point < size; ++point) {
        if (!std::isfinite(values[point])) continue;
        knots_.push_back(knots[point]);
        values_.push_back(values[point]);
      }
    };
    numeric::for_each_piece(count, append, stretch_points);
    read_ += count;
  }

  const Series& series_;
  size_t field_;
  const Sampling& sampling_;
  const numeric::InterpolationRule& rule_;
  Vector<double> knots_, values_;
  size_t read_ = 0;
  bool has_gaps_ = false;
};

template <class Sampling, class Grid>
Kernel resampler(const Grid& grid, const numeric::InterpolationRule& rule) {
  return [=](Instance& instance) {
    const Series& series = instance.input();
    Sampling sampling(grid, series);
    instance.join_adjacent({.rows = sampling.size(), .only_finite = true});
    std::vector<std::optional<Curve<Sampling>>> curves(series.columns.size());
    instance.for_each_stretch(sampling.size(), 0, [&](size_t first, size_t count) {
      const GridPart part = sampling.next(count);
      const Rows rows = instance.add_unset_rows(primary, count);
      if (part.axis) rows.set_axis(part.axis);
      for (size_t field = 0; field < curves.size(); ++field) {
        auto& curve = curves[field];
        if (!curve) curve.emplace(series, field, sampling, rule);
        curve->evaluate(part.places, rows.reals(field));
        if (first + count == sampling.size()) curve.reset();
      }
    });
  };
}

int64_t start_time(const Value& start) {
  std::optional<int64_t> time;
  if (is_time(start.type)) time = microseconds_of(start);
  if (start.type == TypeId::String) time = parse_datetime(start.bytes);
  if (!time) throw error(sqlstate::invalid_parameter, "START_VALUE of TIMECODE must be a DATE or a TIMESTAMP");
  return *time;
}

// The result's axis keeps the input's type if that can hold the grid.
Kernel bind_grid(Call& call, const numeric::InterpolationRule& rule) {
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
    const auto start = whole_number(grid.scalar("START_VALUE")), step = whole_number(grid.scalar("DURATION"));
    const bool is_whole = input == TypeId::Int64 && start && step;
    choose_axis(is_whole ? input : TypeId::Double);
    if (is_whole) return resampler<WholeSampling>(WholeGrid{*start, *step, call.flow_through()}, rule);
    return resampler<NumberSampling>(NumberGrid{grid.real("START_VALUE"), grid.real("DURATION"), call.flow_through()},
                                     rule);
  }
  const Value& first = grid.scalar("START_VALUE");
  int64_t start = start_time(first);
  const Duration step = grid.duration("DURATION");
  const bool is_on_wall_clock = input == TypeId::DateTimeTz && step.microseconds % microseconds_per_day == 0;
  if (is_on_wall_clock && first.type == TypeId::DateTimeTz) start = numeric::wall_clock_of(start);
  if (!is_on_wall_clock && input == TypeId::DateTimeTz && first.type != input) start = numeric::utc_of(start);
  const bool is_daily = start % microseconds_per_day == 0 && step.microseconds % microseconds_per_day == 0;
  const TypeId type = choose_axis(input == TypeId::Date && !is_daily ? TypeId::DateTime : input);
  return resampler<TimeSampling>(TimeGrid{start, step, type, is_on_wall_clock}, rule);
}

numeric::InterpolationRule bind_interpolation(const Arguments& arguments) {
  constexpr Interpolation methods[] = {Interpolation::Linear, Interpolation::Lag, Interpolation::Lead,
                                       Interpolation::Weighted, Interpolation::Spline};
  const Arguments& spline = arguments.record("SPLINE_PARAMS");
  return {methods[arguments.choice("INTERPOLATE")], arguments.real("WEIGHT"),
          static_cast<numeric::SplineEnds>(spline.choice("METHOD")), spline.real("YP1"), spline.real("YPN")};
}

Kernel bind_resample(Call& call) {
  const numeric::InterpolationRule rule = bind_interpolation(call.arguments());
  call.set_reading(rule.method == Interpolation::Spline ? Reading::WithoutAxis : Reading::InStretches);
  call.layer().add_each("", call.input().fields);
  return bind_grid(call, rule);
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
