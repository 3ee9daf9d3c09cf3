#include "numeric/axis/steps.h"

#include <algorithm>
#include <cmath>

#include "array/error.h"
#include "array/simd.h"
#include "engine/aggregate/accumulators.h"
#include "numeric/axis/wall_clock.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

constexpr size_t enough_to_meet_a_long_month = 48;

std::span<const double> reals_of(const Column& axis) { return {axis.data<double>(), axis.size}; }

Vector<int64_t> integers_of(const Column& axis) {
  if (is_time(axis.type)) return microseconds_of(axis);
  return {axis.data<int64_t>(), axis.data<int64_t>() + axis.size};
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

// How many times keep to the count of months between the first two.
size_t monthly_length(std::span<const int64_t> times) {
  const int64_t step = MonthTime::of(times[1]).month - MonthTime::of(times[0]).month;
  if (step == 0 || times.front() == INT64_MIN || times.back() == INT64_MAX) return 0;
  const MonthTime start = MonthTime::among(times[0], times.first(std::min(times.size(), enough_to_meet_a_long_month)));
  size_t length = 1;
  while (length < times.size() && start.after(step * static_cast<int64_t>(length)) == times[length]) {
    checkpoint();
    ++length;
  }
  return length;
}

double distance_between(double from, double to) { return to - from; }
double distance_between(int64_t from, int64_t to) { return static_cast<double>(static_cast<uint64_t>(to - from)); }

// The lower median of the steps that are not zero.
template <class Number>
double median_step(std::span<const Number> values, double otherwise) {
  Vector<double> steps;
  steps.reserve(values.size());
  for_each_index(values.size(), [&](size_t row) {
    if (row > 0 && values[row] != values[row - 1]) steps.push_back(distance_between(values[row - 1], values[row]));
  });
  return steps.empty() ? otherwise : select_rank(steps, (steps.size() - 1) / 2);
}

size_t steps_that_fit(const Spacing& spacing, std::span<const int64_t> times) {
  size_t count = 0;
  for_each_index(times.size() - 1, [&](size_t row) {
    count += spacing.separates(static_cast<double>(times[row]), static_cast<double>(times[row + 1]));
  });
  return count;
}

// For an axis that is on its calendar already.
Spacing spacing_of(const Column& axis) {
  if (axis.size == 0) return {1};
  if (axis.type == TypeId::Double) {
    const std::span<const double> values = reals_of(axis);
    const double width = median_step(values, 1);
    return {.width = width, .slack = 1e-6 * width + 1e-15 * std::max(-values.front(), values.back())};
  }
  const Vector<int64_t> values = integers_of(axis);
  const double width = median_step<int64_t>(values, is_time(axis.type) ? microseconds_per_day : 1);
  const double largest = is_time(axis.type)
                             ? std::max(-static_cast<double>(values.front()), static_cast<double>(values.back()))
                             : distance_between(values.front(), values.back());
  const Spacing fixed = {.width = width, .slack = largest > 0x1p53 ? 1e-15 * largest : 0};
  if (!is_time(axis.type)) return fixed;
  const Spacing monthly = {.width = width, .months = std::llround(width / microseconds_per_mean_month)};
  return monthly.months > 0 && steps_that_fit(monthly, values) >= steps_that_fit(fixed, values) ? monthly : fixed;
}

// `count` values from so many steps on: after the last value or, if that is negative, before the first.
Column values_beyond(const Column& axis, int64_t first_step, size_t count) {
  const Column even = on_its_calendar(axis);
  const Spacing spacing = spacing_of(even);
  const size_t near = std::min(even.size, enough_to_meet_a_long_month);
  const Column end = even.slice(first_step < 0 ? 0 : even.size - near, near);
  const size_t edge = first_step < 0 ? 0 : near - 1;
  Column values = Column::allocate(axis.type == TypeId::Double ? axis.type : TypeId::Int64, count);
  const auto fill = [&](auto* into, const auto& value_at) {
    for_each_index(count, [&](size_t row) { into[row] = value_at(first_step + static_cast<int64_t>(row)); });
  };
  if (axis.type == TypeId::Double) {
    const double start = reals_of(end)[edge];
    fill(values.data<double>(), [&](int64_t step) { return start + spacing.width * static_cast<double>(step); });
  } else if (const Vector<int64_t> last = integers_of(end); spacing.months > 0) {
    const MonthTime start = MonthTime::among(last[edge], last);
    fill(values.data<int64_t>(), [&](int64_t step) { return start.after(step * spacing.months); });
  } else {
    fill(values.data<int64_t>(), [&, width = static_cast<__int128>(spacing.width)](int64_t step) {
      int64_t value = 0;
      if (!__builtin_add_overflow(last[edge], width * step, &value)) return value;
      throw error(sqlstate::out_of_range, "the axis is out of range");
    });
  }
  if (!is_time(axis.type)) return values;
  return off_its_calendar(time_column(even.type, {values.data<int64_t>(), count}), axis.type);
}

}  // namespace

Spacing Spacing::usual(const Column& axis) { return spacing_of(on_its_calendar(axis)); }

// Going back as well makes the last days of two months one step apart.
bool Spacing::separates(double from, double to) const {
  if (months == 0) return std::abs(to - from - width) <= slack;
  const auto earlier = static_cast<int64_t>(from), later = static_cast<int64_t>(to);
  return MonthTime::of(earlier).after(months) == later || MonthTime::of(later).after(-months) == earlier;
}

std::optional<size_t> first_uneven_step(const Column& axis) {
  if (axis.size < 3) return std::nullopt;
  size_t length = 0;
  if (is_time(axis.type)) {
    const Vector<int64_t> times = microseconds_of(on_its_calendar(axis));
    length = even_length(times);
    if (length < axis.size) length = std::max(length, monthly_length(times));
  } else if (axis.type == TypeId::Int64) {
    length = even_length(std::span<const int64_t>(axis.data<int64_t>(), axis.size));
  } else {
    length = even_length(reals_of(axis));
  }
  return length < axis.size ? std::optional(length) : std::nullopt;
}

Column continue_axis(const Column& axis, size_t count) { return values_beyond(axis, 1, count); }
Column precede_axis(const Column& axis, size_t count) {
  return values_beyond(axis, -static_cast<int64_t>(count), count);
}

}  // namespace scidb::numeric
