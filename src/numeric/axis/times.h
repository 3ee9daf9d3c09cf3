// The values of an axis as numbers, and steps along the calendar. A time is in microseconds since 1970.
#pragma once

#include <cstdint>
#include <span>

#include "array/calendar.h"
#include "array/column.h"

namespace scidb::numeric {

// DAYS(7), CAL_MONTHS(1) and the like. One of the two members is zero.
struct Duration {
  bool operator==(const Duration&) const = default;

  int64_t months = 0;
  int64_t microseconds = 0;
};

inline constexpr int64_t microseconds_per_mean_month = 2'629'746 * microseconds_per_second;
// Weeks are counted from here: 5 January 1970.
inline constexpr int64_t first_monday = 4 * microseconds_per_day;

// Microseconds since 1970 (UTC if there are zones), for a column or a value of a time type.
Vector<int64_t> microseconds_of(const Column& times);
int64_t microseconds_of(const Value& time);
// The reverse. A Date is rounded down.
Column time_column(TypeId type, std::span<const int64_t> microseconds);
// Any axis as doubles: a time is in microseconds since 1970, and a null is NaN.
Vector<double> numbers_of(const Column& axis);

// A time as a month and a place in it.
struct MonthTime {
  static MonthTime of(int64_t time);
  // A short month cuts a late day off. So the last of a month takes the latest day among the times near it, or stands
  // for the last of every month if they all do.
  static MonthTime among(int64_t time, std::span<const int64_t> neighbours);
  // So many months later, or earlier, on the same day or else on the last. Throws on overflow.
  int64_t after(int64_t months) const;
  bool ends_month() const;

  int64_t month;  // since January 1970
  int day = 1;
  int64_t time_of_day = 0;
};

// `times` durations later, or earlier. A day past the end of a shorter month becomes its last. Throws on overflow.
int64_t add_duration(int64_t time, Duration duration, int64_t times = 1);
// How many whole steps a time lies after an origin, rounded down.
int64_t steps_after(int64_t origin, Duration step, int64_t time);

}  // namespace scidb::numeric
