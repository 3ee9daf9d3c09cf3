#include "numeric/axis/wall_clock.h"

#include <algorithm>
#include <optional>

#include "array/calendar.h"
#include "engine/runtime.h"
#include "numeric/axis/times.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

UtcOffset utc_offset = [](int64_t) { return 0; };

int64_t offset_at(int64_t utc) { return is_infinite_time(utc) ? 0 : microseconds_per_second * utc_offset(utc); }

}  // namespace

void set_utc_offset(UtcOffset offset) { utc_offset = offset; }

int64_t wall_clock_of(int64_t utc) { return utc + offset_at(utc); }
int64_t wall_clock_of(const Value& time) { return wall_clock_of(Column::repeat(time, 1)).front(); }

// As in PostgreSQL, a time that the clocks skip or repeat takes the offset that gives the later instant.
int64_t utc_of(int64_t wall_clock) {
  if (is_infinite_time(wall_clock)) return wall_clock;
  const auto by_offset_at = [&](int64_t utc) { return wall_clock - offset_at(utc); };
  const int64_t before = by_offset_at(wall_clock - microseconds_per_day),
                after = by_offset_at(wall_clock + microseconds_per_day);
  if (before == after) return before;
  const bool holds_before = by_offset_at(before) == before, holds_after = by_offset_at(after) == after;
  return holds_before == holds_after ? std::max(before, after) : holds_before ? before : after;
}

Vector<int64_t> wall_clock_of(const Column& times) {
  Vector<int64_t> shown = microseconds_of(times);
  if (times.type == TypeId::DateTimeTz)
    for_each_index(shown.size(), [&](size_t row) { shown[row] = wall_clock_of(shown[row]); });
  return shown;
}

Column on_its_calendar(const Column& axis) {
  if (axis.type != TypeId::DateTimeTz) return axis;
  Vector<int64_t> times = microseconds_of(axis);
  std::optional<int64_t> first;
  bool is_midnight_in_utc = true;
  for (size_t row = 0; row < times.size(); ++row) {
    checkpoint();
    if (axis.is_missing(row)) continue;
    is_midnight_in_utc &= times[row] % microseconds_per_day == 0;
    times[row] = wall_clock_of(times[row]);
    if (!first) first = times[row];
    if ((times[row] - *first) % microseconds_per_day != 0) return axis;
  }
  if (is_midnight_in_utc) return axis;
  Column local = time_column(TypeId::DateTime, times);
  local.missing = axis.missing;
  return local;
}

Column off_its_calendar(const Column& values, TypeId axis) {
  if (values.type == axis) return values;
  Vector<int64_t> times = microseconds_of(values);
  for_each_index(times.size(), [&](size_t row) { times[row] = utc_of(times[row]); });
  return time_column(axis, times);
}

}  // namespace scidb::numeric
