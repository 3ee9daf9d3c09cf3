#include "uaf/functions/grid.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "array/box.h"
#include "array/calendar.h"
#include "numeric/axis/wall_clock.h"
#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

using numeric::MonthTime;

constexpr AxisValue second = microseconds_per_second, minute = 60 * second, hour = 60 * minute;
constexpr AxisValue day = microseconds_per_day, week = 7 * day;
constexpr AxisValue month = numeric::microseconds_per_mean_month, year = 12 * month;
constexpr AxisValue most_places = 1e15;

AxisValue wall_value_of(AxisValue utc) { return numeric::wall_clock_of(static_cast<int64_t>(utc)); }
AxisValue utc_value_of(AxisValue wall) { return numeric::utc_of(static_cast<int64_t>(wall)); }

MonthTime month_time(AxisValue time) { return MonthTime::of(static_cast<int64_t>(time)); }

int64_t days_since_first_monday(AxisValue time) {
  return static_cast<int64_t>(std::floor((time - numeric::first_monday) / day));
}
int64_t days_since_monday(AxisValue time) { return (days_since_first_monday(time) % 7 + 7) % 7; }
// A weekend counts as the Monday after it.
int64_t weekday_number(AxisValue time) {
  return 5 * floor_divide(days_since_first_monday(time), 7) + std::min<int64_t>(days_since_monday(time), 5);
}

Vector<AxisValue> coordinates_of(const Column& axis) {
  if (axis.type == TypeId::Double) return {axis.data<double>(), axis.data<double>() + axis.size};
  if (axis.type == TypeId::Int64) return {axis.data<int64_t>(), axis.data<int64_t>() + axis.size};
  const Vector<int64_t> times = microseconds_of(axis);
  return {times.begin(), times.end()};
}

// The distances between neighbouring points that differ.
class Gaps {
 public:
  explicit Gaps(const Vector<AxisValue>& points) {
    // The latest are enough to tell the step, and they are the ones that the forecast continues.
    constexpr size_t enough = 20'000;
    for (size_t i = points.size() - 1; i > 0 && gaps_.size() < enough; --i) {
      if (points[i] != points[i - 1]) gaps_.push_back(points[i] - points[i - 1]);
    }
    std::sort(gaps_.begin(), gaps_.end());
  }

  size_t size() const { return gaps_.size(); }
  AxisValue least() const { return gaps_[0]; }
  AxisValue median() const { return gaps_[(size() - 1) / 2]; }

  // The share of them that are within `slack` of a multiple of the step, up to the `most`th.
  double share_on(AxisValue step, AxisValue slack, AxisValue most = most_places) const {
    const auto count = std::count_if(gaps_.begin(), gaps_.end(), [&](AxisValue gap) {
      return std::abs(gap - step * std::clamp<AxisValue>(std::rint(gap / step), 1, most)) <= slack;
    });
    return static_cast<double>(count) / static_cast<double>(size());
  }

  // In whole units.
  int64_t common_divisor(AxisValue unit) const {
    int64_t divisor = 0;
    for (const AxisValue gap : gaps_) divisor = std::gcd(divisor, std::llrint(std::min(gap / unit, 9e18L)));
    return std::max<int64_t>(divisor, 1);
  }

  // The step that best accounts for those gaps that are a few steps long.
  AxisValue refined(AxisValue step) const {
    AxisValue length = 0, steps = 0;
    for (const AxisValue gap : gaps_) {
      if (gap > 10 * step) break;
      length += gap;
      steps += std::rint(gap / step);
    }
    return length / steps;
  }

 private:
  Vector<AxisValue> gaps_;
};

// The nearest step that a clock or a calendar would have.
AxisValue round_duration(AxisValue width) {
  if (width < second) return std::max<AxisValue>(1, std::rint(width));
  AxisValue best = second;
  for (const AxisValue unit : {second, minute, hour, day}) {
    for (const int count : {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 15, 20, 30}) {
      const bool is_round = unit == day ? count < 3 || count % 7 == 0 : (unit == hour ? 24 : 60) % count == 0;
      if (is_round && std::abs(unit * count - width) < std::abs(best - width)) best = unit * count;
    }
  }
  return width > 21 * day ? day * std::rint(width / day) : best;
}

// Months are told from steps of 28 or 30 days by keeping to a day of the month, or else by being uneven.
bool steps_by_months(const Vector<AxisValue>& points, const Gaps& gaps, bool is_sparse) {
  if (gaps.median() < 27 * day || gaps.share_on(month, 4 * day) < 0.9) return false;
  const auto all = [&](const auto& holds) { return std::all_of(points.begin(), points.end(), holds); };
  const bool is_uneven = gaps.share_on(gaps.least(), 0) < 1 && (!is_sparse || gaps.size() >= 6);
  return is_uneven || all([&](AxisValue it) { return month_time(it).day == month_time(points[0]).day; }) ||
         all([](AxisValue it) { return month_time(it).ends_month(); });
}

bool skips_weekends(const Vector<AxisValue>& points) {
  const auto weekdays = static_cast<size_t>(weekday_number(points.back()) - weekday_number(points[0]));
  return weekdays >= 9 && 2 * points.size() > weekdays &&
         std::all_of(points.begin(), points.end(), [](AxisValue point) { return days_since_monday(point) < 5; });
}

// The sales days of a slow item may all be an even number apart by chance. So a step of several units must be the
// usual gap, or else a week.
std::optional<AxisValue> sparse_step(const Gaps& gaps, TypeId type) {
  for (const AxisValue unit : {day, hour, AxisValue{1}}) {
    if (is_time(type) == (unit == 1) || gaps.share_on(unit, 0) < 1) continue;
    const AxisValue divisor = unit * static_cast<AxisValue>(gaps.common_divisor(unit));
    return gaps.size() > 2 && (divisor == gaps.median() || divisor == week) ? divisor : unit;
  }
  return {};
}

AxisValue fixed_step(const Gaps& gaps, TypeId type, bool is_sparse) {
  if (const std::optional<AxisValue> step = is_sparse ? sparse_step(gaps, type) : std::nullopt) return *step;
  const AxisValue median = gaps.median();
  if (type == TypeId::Double) {
    const bool has_finer_step = gaps.share_on(median, 0.3 * median) < 0.9 && gaps.least() > median / 20;
    return gaps.refined(has_finer_step ? gaps.least() : median);
  }
  if (gaps.share_on(median, 0) >= 0.9) return median;
  const auto divisor = static_cast<AxisValue>(gaps.common_divisor(1));
  const bool is_jittered = gaps.share_on(median, 0.3 * median, 1) >= 0.8;
  if (!is_jittered && divisor > median / 50) return divisor;
  return type == TypeId::Int64 ? median : round_duration(median);
}

// Steps of a day or more do, unless the points are midnights in UTC and not on the wall clock.
bool follows_wall_clock(const Vector<AxisValue>& points, std::optional<Step> step) {
  const auto is_midnight = [](AxisValue time) { return static_cast<int64_t>(time) % microseconds_per_day == 0; };
  const bool is_local = is_midnight(wall_value_of(points.front())) && is_midnight(wall_value_of(points.back()));
  if (!is_local && std::all_of(points.begin(), points.end(), is_midnight)) return false;
  const Gaps gaps(points);
  return (step ? step->width : gaps.size() > 0 ? gaps.median() : day) >= 22 * hour;
}

}  // namespace

Step step_of(Duration duration) { return {month * duration.months + duration.microseconds, duration.months}; }

Grid::Grid(const Column& axis, std::optional<Step> step, bool is_sparse) : type_(axis.type) {
  Vector<AxisValue> points = coordinates_of(axis);
  if (type_ == TypeId::DateTimeTz && follows_wall_clock(points, step)) move_to_wall_clock(points);
  last_ = points.back();
  if (step) {
    step_ = *step;
  } else {
    choose_step(points, is_sparse);
  }
  if (step_.months > 0) {
    const std::span<const AxisValue> recent = std::span(points).last(std::min<size_t>(points.size(), 12));
    last_month_ = MonthTime::among(static_cast<int64_t>(last_), std::vector<int64_t>(recent.begin(), recent.end()));
  }
  const auto is_off_grid = [&](AxisValue point) {
    checkpoint();
    return std::abs(at(nearest_place(point)) - point) > slack();
  };
  if (step && std::any_of(points.begin(), points.end(), is_off_grid)) start_buckets();
  places_.resize(points.size());
  numeric::for_each_index(points.size(), [&](size_t i) { places_[i] = nearest_place(points[i]); });
}

// The clock goes back once a year, and the points must stay in order.
void Grid::move_to_wall_clock(Vector<AxisValue>& points) {
  on_wall_clock_ = true;
  numeric::for_each_index(points.size(), [&](size_t i) {
    points[i] = i == 0 ? wall_value_of(points[i]) : std::max(wall_value_of(points[i]), points[i - 1]);
  });
}

void Grid::choose_step(const Vector<AxisValue>& points, bool is_sparse) {
  const Gaps gaps(points);
  has_assumed_step_ = gaps.size() == 0;
  if (has_assumed_step_) {
    step_ = {is_time(type_) ? day : 1};
  } else if (is_time(type_) && steps_by_months(points, gaps, is_sparse)) {
    step_ = step_of({.months = gaps.common_divisor(month)});
  } else {
    step_ = {fixed_step(gaps, type_, is_sparse)};
    step_.skips_weekends = is_time(type_) && step_.width == day && !is_sparse && skips_weekends(points);
  }
}

// Weeks start on Monday, and the others at multiples of the step.
void Grid::start_buckets() {
  has_buckets_ = true;
  if (step_.months == 0) {
    const AxisValue zero = is_time(type_) && std::fmod(step_.width, week) == 0 ? numeric::first_monday : 0;
    last_ = zero + step_.width * std::floor((last_ - zero + slack()) / step_.width);
    return;
  }
  last_month_ = {step_.months * floor_divide(month_time(last_).month, step_.months)};
  last_ = last_month_.after(0);
}

AxisValue Grid::slack() const { return type_ == TypeId::Double ? 1e-6 * step_.width : 0; }

int64_t Grid::nearest_place(AxisValue point) const {
  if (has_buckets_ && step_.months > 0) {
    return floor_divide(month_time(point).month - last_month_.month, step_.months);
  }
  if (step_.skips_weekends) return weekday_number(point) - weekday_number(last_);
  const AxisValue steps = std::clamp((point - last_ + slack()) / step_.width, -most_places, most_places);
  return std::llrint(has_buckets_ ? std::floor(steps) : steps);
}

AxisValue Grid::at(int64_t place) const {
  const AxisValue limit = is_time(type_) ? 9e18L : type_ == TypeId::Int64 ? INT64_MAX : DBL_MAX;
  if (std::abs(last_ + step_.width * place) > limit) throw failure("its axis runs out of range");
  if (step_.months > 0) return last_month_.after(step_.months * place);
  if (!step_.skips_weekends) return last_ + step_.width * place;
  return last_ + day * (place + 2 * floor_divide(days_since_monday(last_) + place, 5));
}

int64_t Grid::first_place_from(const Value& value) const {
  AxisValue point = coordinates_of(Column::repeat(value, 1))[0];
  if (on_wall_clock_ && value.type == TypeId::DateTimeTz) point = wall_value_of(point);
  if (type_ == TypeId::DateTimeTz && !on_wall_clock_ && value.type != TypeId::DateTimeTz) point = utc_value_of(point);
  const int64_t place = nearest_place(point);
  return place + (at(place) < point - slack());
}

Column Grid::values(int64_t first_place, size_t count) const {
  Column numbers = Column::allocate(type_ == TypeId::Double ? type_ : TypeId::Int64, count);
  for (size_t row = 0; row < count; ++row) {
    const AxisValue point = at(first_place + static_cast<int64_t>(row));
    if (type_ == TypeId::Double) {
      numbers.data<double>()[row] = static_cast<double>(point);
      continue;
    }
    numbers.data<int64_t>()[row] = static_cast<int64_t>(on_wall_clock_ ? utc_value_of(point) : point);
  }
  return is_time(type_) ? time_column(type_, {numbers.data<int64_t>(), count}) : numbers;
}

std::vector<size_t> Grid::calendar_periods() const {
  if (!is_time(type_)) return {};
  if (step_.skips_weekends) return {5, 261};
  constexpr AxisValue longest = 2016;
  std::vector<size_t> periods;
  for (const AxisValue cycle : {minute, hour, day, week, year}) {
    const AxisValue steps = cycle / step_.width, whole = std::rint(steps);
    // Few things repeat by the minute or the hour, so those count only where a day is too long.
    const bool is_likely = cycle >= day || day / step_.width > 1440;
    if (is_likely && whole >= 2 && whole <= longest && std::abs(steps - whole) < 0.005 * steps) {
      periods.push_back(static_cast<size_t>(whole));
    }
  }
  return periods;
}

}  // namespace scidb::uaf
