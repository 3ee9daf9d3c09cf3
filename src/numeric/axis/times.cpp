#include "numeric/axis/times.h"

#include <algorithm>
#include <cmath>

#include "array/box.h"
#include "array/error.h"
#include "engine/runtime.h"

namespace scidb::numeric {
namespace {

constexpr int months_per_year = 12;

Error time_overflow() { return error(sqlstate::datetime_overflow, "a time on the axis is out of range"); }

// The infinite dates become the infinite times.
int64_t microseconds_of_day(int32_t day) {
  int64_t time = 0;
  if (__builtin_mul_overflow(int64_t{day}, microseconds_per_day, &time)) return day < 0 ? INT64_MIN : INT64_MAX;
  return time;
}

int64_t first_day_of(int64_t month) {
  const int64_t years = floor_divide(month, months_per_year);
  return days_from_civil({1970 + years, static_cast<int>(month - years * months_per_year) + 1, 1});
}

}  // namespace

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
    if (axis.is_missing(row)) numbers[row] = NAN;
  }
  return numbers;
}

MonthTime MonthTime::of(int64_t time) {
  const int64_t day = floor_divide(time, microseconds_per_day);
  const CivilDate date = civil_from_days(day);
  return {(date.year - 1970) * months_per_year + date.month - 1, date.day, time - day * microseconds_per_day};
}

MonthTime MonthTime::among(int64_t time, std::span<const int64_t> neighbours) {
  MonthTime place = of(time);
  if (!place.ends_month()) return place;
  bool all_end_months = true;
  for (const int64_t neighbour : neighbours) {
    const MonthTime other = of(neighbour);
    place.day = std::max(place.day, other.day);
    all_end_months &= other.ends_month();
  }
  if (all_end_months) place.day = 31;
  return place;
}

int64_t MonthTime::after(int64_t months) const {
  constexpr int64_t most_months = 290'000 * months_per_year;
  if (months < -2 * most_months || months > 2 * most_months || std::abs(month + months) > most_months) {
    throw time_overflow();
  }
  const int64_t days = std::min(first_day_of(month + months) + day - 1, first_day_of(month + months + 1) - 1);
  return days * microseconds_per_day + time_of_day;
}

bool MonthTime::ends_month() const { return first_day_of(month) + day >= first_day_of(month + 1); }

int64_t add_duration(int64_t time, Duration duration, int64_t times) {
  int64_t change = 0;
  if (__builtin_mul_overflow(duration.months + duration.microseconds, times, &change)) throw time_overflow();
  if (duration.months != 0) return MonthTime::of(time).after(change);
  if (__builtin_add_overflow(time, change, &time)) throw time_overflow();
  return time;
}

int64_t steps_after(int64_t origin, Duration step, int64_t time) {
  if (step.months == 0) {
    int64_t distance = 0;
    if (__builtin_sub_overflow(time, origin, &distance)) throw time_overflow();
    return floor_divide(distance, step.microseconds);
  }
  const MonthTime start = MonthTime::of(origin);
  const int64_t steps = floor_divide(MonthTime::of(time).month - start.month, step.months);
  return start.after(steps * step.months) > time ? steps - 1 : steps;
}

}  // namespace scidb::numeric
