#include "uaf/series.h"

#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "array/error.h"
#include "array/simd.h"
#include "array/text.h"
#include "engine/runtime.h"
#include "uaf/wall_clock.h"

namespace scidb::uaf {
namespace {

constexpr int months_per_year = 12;

Error time_overflow() { return error(sqlstate::datetime_overflow, "a time on the axis is out of range"); }

// The infinite dates become the infinite times.
int64_t microseconds_of_day(int32_t day) {
  int64_t time = 0;
  if (__builtin_mul_overflow(int64_t{day}, microseconds_per_day, &time)) return day < 0 ? INT64_MIN : INT64_MAX;
  return time;
}

// A time as a month, counted from year 0, and a place in that month.
struct MonthTime {
  static MonthTime of(int64_t microseconds) {
    const int64_t day = floor_divide(microseconds, microseconds_per_day);
    const CivilDate date = civil_from_days(day);
    return {date.year * months_per_year + date.month - 1, date.day, microseconds - day * microseconds_per_day};
  }

  // So many months later, on the same day or else on the last.
  int64_t after(int64_t months) const {
    constexpr int64_t most_months = 290'000 * months_per_year;
    if (months < -2 * most_months || months > 2 * most_months || std::abs(month + months) > most_months) {
      throw time_overflow();
    }
    const int64_t days = std::min(first_day(month + months) + day - 1, first_day(month + months + 1) - 1);
    return days * microseconds_per_day + time_of_day;
  }

  static int64_t first_day(int64_t month) {
    const int64_t year = floor_divide(month, months_per_year);
    return days_from_civil({year, static_cast<int>(month - year * months_per_year) + 1, 1});
  }

  int64_t month;
  int day;
  int64_t time_of_day;
};

// The calendar step that a time axis starts with, and how many of its points keep to it.
struct MonthlyRun {
  MonthTime start;  // on the latest day of a month that any point has, since short months cut that day off
  int64_t step;
  size_t length;
};

MonthlyRun monthly_run(std::span<const int64_t> times) {
  MonthlyRun run{MonthTime::of(times[0]), MonthTime::of(times[1]).month - MonthTime::of(times[0]).month, 0};
  if (run.step == 0 || times.front() == INT64_MIN || times.back() == INT64_MAX) return run;
  constexpr size_t enough_to_meet_a_long_month = 48;
  for (const int64_t time : times.first(std::min(times.size(), enough_to_meet_a_long_month))) {
    run.start.day = std::max(run.start.day, MonthTime::of(time).day);
  }
  for (; run.length < times.size(); ++run.length) {
    checkpoint();
    if (run.start.after(run.step * static_cast<int64_t>(run.length)) != times[run.length]) break;
  }
  return run;
}

SCIDB_SIMD size_t even_length(std::span<const int64_t> values) {
  int64_t differences = 0;
  for (size_t row = 2; row < values.size(); ++row)
    differences |= (values[row] - values[row - 1]) ^ (values[1] - values[0]);
  size_t row = differences == 0 ? values.size() : 2;
  while (row < values.size() && values[row] - values[row - 1] == values[1] - values[0]) ++row;
  return row;
}

size_t even_length(std::span<const double> values) {
  const double step = values[1] - values[0];
  const double slack = 1e-6 * step + 1e-15 * std::max(std::abs(values.front()), std::abs(values.back()));
  size_t row = 2;
  while (row < values.size() && std::abs(values[row] - values[row - 1] - step) <= slack) ++row;
  return row;
}

// The lower median of the steps that are not zero.
template <class T>
T usual_step(std::span<const T> values, T otherwise) {
  Vector<T> steps;
  for (size_t row = 1; row < values.size(); ++row) {
    if (values[row] != values[row - 1]) steps.push_back(values[row] - values[row - 1]);
  }
  if (steps.empty()) return otherwise;
  const auto middle = steps.begin() + static_cast<ptrdiff_t>((steps.size() - 1) / 2);
  std::nth_element(steps.begin(), middle, steps.end());
  return *middle;
}

Vector<int64_t> continue_evenly(std::span<const int64_t> values, int64_t lone_step, size_t count) {
  const int64_t step = usual_step(values, lone_step);
  Vector<int64_t> next(count);
  int64_t last = values.back();
  for (int64_t& value : next) {
    if (__builtin_add_overflow(last, step, &last)) throw error(sqlstate::out_of_range, "the axis is out of range");
    value = last;
  }
  return next;
}

Vector<int64_t> continue_times(std::span<const int64_t> times, size_t count) {
  if (times.size() < 2) return continue_evenly(times, microseconds_per_day, count);
  const MonthlyRun run = monthly_run(times);
  if (run.length < times.size()) return continue_evenly(times, microseconds_per_day, count);
  Vector<int64_t> next(count);
  for (size_t row = 0; row < count; ++row) {
    checkpoint();
    next[row] = run.start.after(run.step * static_cast<int64_t>(times.size() + row));
  }
  return next;
}

}  // namespace

std::string_view content_name(Content content) {
  switch (content) {
    case Real: return "REAL";
    case Complex: return "COMPLEX";
    case Radians: return "AMPL_PHASE_RADIANS";
    case Degrees: return "AMPL_PHASE_DEGREES";
    case MultivarReal: return "MULTIVAR_REAL";
    case MultivarComplex: return "MULTIVAR_COMPLEX";
    case MultivarRadians: return "MULTIVAR_AMPL_PHASE_RADIANS";
    case MultivarDegrees: return "MULTIVAR_AMPL_PHASE_DEGREES";
    default: return "MULTIVAR_ANYTYPE";
  }
}

size_t Layer::add(std::string column, Type type) {
  columns.push_back({std::move(column), std::move(type)});
  return columns.size() - 1;
}

size_t Layer::add_each(std::string_view prefix, std::span<const Field> fields, std::string_view suffix) {
  const size_t first = columns.size();
  for (const Field& field : fields) add(fmt::format("{}{}{}", prefix, field.name, suffix));
  return first;
}

std::optional<size_t> Layer::find(std::string_view column) const {
  const std::string wanted = to_lower(column);
  for (size_t place = 0; place < columns.size(); ++place) {
    if (to_lower(columns[place].name) == wanted) return place;
  }
  return std::nullopt;
}

const Layer* Art::find_layer(std::string_view layer) const {
  const std::string wanted = to_lower(layer);
  for (const Layer& candidate : layers) {
    if (to_lower(candidate.name) == wanted) return &candidate;
  }
  return nullptr;
}

std::string Series::name() const {
  std::string text;
  for (size_t place = 0; place < identifiers.size(); ++place) {
    const Value value = identifier(place);
    text += fmt::format("{}{} = {}", place == 0 ? "" : ", ", input->identifiers[place].name,
                        value.type == TypeId::String ? to_literal(value) : to_text(value));
  }
  return text;
}

Vector<int64_t> microseconds_of(const Column& times) {
  if (times.type == TypeId::DateTime) return {times.data<int64_t>(), times.data<int64_t>() + times.size};
  Vector<int64_t> microseconds(times.size);
  for (size_t row = 0; row < times.size; ++row) {
    if (times.is_missing(row)) continue;
    microseconds[row] = times.type == TypeId::Date ? microseconds_of_day(times.data<int32_t>()[row])
                                                   : ZonedTime::from_bytes(times.data<std::string_view>()[row]).utc;
  }
  return microseconds;
}

int64_t microseconds_of(const Value& time) { return microseconds_of(Column::repeat(time, 1)).front(); }

Column time_column(TypeId type, std::span<const int64_t> microseconds) {
  if (type == TypeId::DateTime) {
    Column times = Column::allocate(type, microseconds.size());
    std::copy(microseconds.begin(), microseconds.end(), times.data<int64_t>());
    return times;
  }
  ColumnBuilder times(type, microseconds.size());
  for (const int64_t time : microseconds) {
    checkpoint();
    if (type == TypeId::Date) {
      times.push(static_cast<int32_t>(floor_divide(time, microseconds_per_day)));
    } else {
      times.push<std::string_view>(ZonedTime{time, 0}.to_bytes());
    }
  }
  return times.finish();
}

Vector<double> numbers_of(const Column& axis) {
  Vector<double> numbers;
  if (is_time(axis.type)) {
    const Vector<int64_t> times = microseconds_of(axis);
    numbers.assign(times.begin(), times.end());
  } else if (axis.type == TypeId::Int64) {
    numbers.assign(axis.data<int64_t>(), axis.data<int64_t>() + axis.size);
  } else {
    numbers.assign(axis.data<double>(), axis.data<double>() + axis.size);
  }
  for (size_t row = 0; axis.missing && row < axis.size; ++row) {
    if (axis.is_missing(row)) numbers[row] = null_real;
  }
  return numbers;
}

int64_t add_duration(int64_t microseconds, Duration duration, int64_t times) {
  int64_t change = 0;
  if (__builtin_mul_overflow(duration.months + duration.microseconds, times, &change)) throw time_overflow();
  if (duration.months != 0) return MonthTime::of(microseconds).after(change);
  if (__builtin_add_overflow(microseconds, change, &microseconds)) throw time_overflow();
  return microseconds;
}

std::optional<size_t> first_uneven_step(const Column& axis) {
  if (axis.size < 3) return std::nullopt;
  size_t length = 0;
  if (is_time(axis.type)) {
    const Vector<int64_t> times = microseconds_of(on_its_calendar(axis));
    length = even_length(times);
    if (length < axis.size) length = std::max(length, monthly_run(times).length);
  } else if (axis.type == TypeId::Int64) {
    length = even_length(std::span<const int64_t>(axis.data<int64_t>(), axis.size));
  } else {
    length = even_length(std::span<const double>(axis.data<double>(), axis.size));
  }
  return length < axis.size ? std::optional(length) : std::nullopt;
}

Column continue_axis(const Column& axis, size_t count) {
  if (is_time(axis.type)) {
    const Column times = on_its_calendar(axis);
    return off_its_calendar(time_column(times.type, continue_times(microseconds_of(times), count)), axis.type);
  }
  Column next = Column::allocate(axis.type, count);
  if (axis.type == TypeId::Int64) {
    const Vector<int64_t> values = continue_evenly({axis.data<int64_t>(), axis.size}, 1, count);
    std::copy(values.begin(), values.end(), next.data<int64_t>());
    return next;
  }
  const std::span<const double> values(axis.data<double>(), axis.size);
  const double step = usual_step(values, 1.0);
  for (size_t row = 0; row < count; ++row)
    next.data<double>()[row] = values.back() + step * static_cast<double>(row + 1);
  return next;
}

}  // namespace scidb::uaf
