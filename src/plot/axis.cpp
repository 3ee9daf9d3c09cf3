#include "plot/axis.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "array/calendar.h"
#include "array/labels.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "numeric/axis/times.h"
#include "numeric/axis/wall_clock.h"
#include "plot/colour.h"

namespace scidb::plot {
namespace {

// 1, 2 or 5 times a power of ten, and no less than `least`.
double round_step(double least) {
  const double power = std::pow(10.0, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::vector<double> round_numbers(double low, double high, int count, double least_step = 0) {
  const double step = round_step(std::max(high / count - low / count, least_step));
  // Steps are lost in the last digits of a range that is narrow for its size.
  if (!std::isnormal(step) || std::max(std::abs(low), std::abs(high)) / step > 1e15) return {low};
  std::vector<double> numbers;
  for (auto place = static_cast<int64_t>(std::ceil(low / step)); place * step <= high; ++place)
    numbers.push_back(place * step);
  return numbers;
}

std::string number_text(double number) { return fmt::format("{:.12g}", number); }

// Between the labels on either side of each round number.
std::vector<Tick> label_ticks(const Column& labels, int count) {
  const Column numbers = cast_column(labels, TypeId::Double);
  const double *first = numbers.data<double>(), *last = first + numbers.size - 1;
  const double direction = *first < *last ? 1 : -1;
  std::vector<Tick> ticks;
  for (const double number :
       round_numbers(std::min(*first, *last), std::max(*first, *last), count, is_integer(labels.type))) {
    const double* after =
        std::partition_point(first + 1, last, [&](double label) { return direction * label < direction * number; });
    const double position = after - 1 - first + share_of(direction * number, direction * after[-1], direction * *after);
    ticks.push_back({(position + 0.5) / numbers.size, number_text(number)});
  }
  return ticks;
}

std::string label_text(const Value& label) {
  constexpr std::string_view midnight = " 00:00:00";
  std::string text = to_text(label, display_digits);
  if (text.ends_with(midnight)) text.resize(text.size() - midnight.size());
  return text;
}

// All with the same decimals, unless they are very large or very small.
std::string tick_text(double number, std::span<const double> all) {
  if (all.size() < 2) return number_text(number);
  const double step = all[1] - all[0], largest = std::max(std::abs(all.front()), std::abs(all.back()));
  const int decimals = static_cast<int>(std::ceil(-std::log10(step) - 0.1));
  if (largest < 1e9 && largest >= 1e-4) return fmt::format("{:.{}f}", number, std::max(decimals, 0));
  const int digits = static_cast<int>(std::floor(std::log10(largest) + 1e-9)) + decimals;
  return number == 0 ? "0" : fmt::format("{:.{}e}", number, std::clamp(digits, 0, 16));
}

constexpr int64_t second = microseconds_per_second, minute = 60 * second, hour = 60 * minute, day = 24 * hour;
// Inside what an int64 holds.
constexpr double farthest_time = 9e18;

struct TimeField {
  std::string_view picture, code;
  std::string text;
};

// A picture comes before any that it starts with.
std::vector<TimeField> fields_of(int64_t time) {
  static constexpr std::string_view months[] = {"January", "February", "March",     "April",   "May",      "June",
                                                "July",    "August",   "September", "October", "November", "December"};
  static constexpr std::string_view weekdays[] = {"Thursday", "Friday",  "Saturday", "Sunday",
                                                  "Monday",   "Tuesday", "Wednesday"};
  const int64_t days = floor_divide(time, day), clock = time - days * day;
  const CivilDate date = civil_from_days(days);
  const std::string month(months[date.month - 1]), weekday(weekdays[days - 7 * floor_divide(days, 7)]);
  const auto padded = [](int64_t number, int digits = 2) { return fmt::format("{:0{}}", number, digits); };
  return {{"yyyy", "%Y", padded(date.year, 4)},
          {"yy", "%y", padded(std::abs(date.year) % 100)},
          {"month", "%B", month},
          {"mmmm", "%B", month},
          {"mon", "%b", month.substr(0, 3)},
          {"mmm", "%b", month.substr(0, 3)},
          {"mm", "%m", padded(date.month)},
          {"ddd", "%j", padded(days - days_from_civil({date.year, 1, 1}) + 1, 3)},
          {"dd", "%d", padded(date.day)},
          {"day", "%A", weekday},
          {"dy", "%a", weekday.substr(0, 3)},
          {"hh24", "%H", padded(clock / hour)},
          {"hh12", "%I", padded((clock / hour + 11) % 12 + 1)},
          {"hh", "%H", padded(clock / hour)},
          {"mi", "%M", padded(clock / minute % 60)},
          {"ss", "%S", padded(clock / second % 60)},
          {"ff3", "%L", padded(clock % second / 1000, 3)},
          {"ff6", "%f", padded(clock % second, 6)},
          {"am", "%p", clock < 12 * hour ? "AM" : "PM"},
          {"pm", "%p", clock < 12 * hour ? "AM" : "PM"}};
}

std::string time_text(int64_t time, std::string_view pattern) {
  const std::vector<TimeField> fields = fields_of(time);
  const bool has_codes = pattern.find('%') != std::string_view::npos;
  const std::string keys = has_codes ? std::string(pattern) : to_lower(pattern);
  const auto key_of = [&](const TimeField& field) { return has_codes ? field.code : field.picture; };
  std::string text;
  for (size_t at = 0; at < pattern.size();) {
    const auto field = std::find_if(fields.begin(), fields.end(), [&](const TimeField& candidate) {
      return std::string_view(keys).substr(at).starts_with(key_of(candidate));
    });
    text += field == fields.end() ? pattern.substr(at, 1) : field->text;
    at += field == fields.end() ? 1 : key_of(*field).size();
  }
  return text;
}

struct RoundTimes {
  std::vector<int64_t> times;
  std::string_view pattern;
  bool needs_date = false;
};

RoundTimes round_months(int64_t low, int64_t high, double least_months) {
  auto step = static_cast<int64_t>(12 * round_step(std::max(1.0, least_months / 12)));
  for (const int64_t months : {6, 3, 2, 1}) step = months >= least_months ? months : step;
  RoundTimes round = {{}, step < 12 ? "%Y-%m" : "%Y"};
  for (int64_t month = floor_divide(12 * civil_from_days(floor_divide(low, day)).year, step) * step;; month += step) {
    const int64_t year = floor_divide(month, 12);
    const int64_t days = days_from_civil({year, static_cast<int>(month - 12 * year) + 1, 1});
    if (days > floor_divide(high, day)) return round;
    if (days > floor_divide(low - 1, day)) round.times.push_back(days * day);
  }
}

RoundTimes round_times(int64_t low, int64_t high, double least_step) {
  static constexpr int64_t steps[] = {second,  2 * second, 5 * second, 10 * second, 15 * second, 30 * second,
                                      minute,  2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
                                      hour,    2 * hour,   3 * hour,   6 * hour,    12 * hour,   day,
                                      2 * day, 3 * day,    7 * day,    14 * day};
  if (least_step > 14 * day) return round_months(low, high, least_step / numeric::microseconds_per_mean_month);
  const int64_t step = least_step < second ? std::llround(round_step(std::max(1.0, least_step)))
                                           : *std::lower_bound(std::begin(steps), std::end(steps), least_step);
  const std::string_view pattern = step >= day      ? "%Y-%m-%d"
                                   : step >= minute ? "%H:%M"
                                   : step >= second ? "%H:%M:%S"
                                   : step >= 1000   ? "%H:%M:%S.%L"
                                                    : "%H:%M:%S.%f";
  RoundTimes round = {{}, pattern, step < day};
  constexpr int64_t monday = numeric::first_monday;
  for (int64_t time = monday - floor_divide(monday - low, step) * step; time <= high; time += step)
    round.times.push_back(time);
  return round;
}

// The instants from `first` to `last` at which the session's clock shows these times, each with its time. Where the
// clock is put forward or back, a time has none or two.
std::map<int64_t, int64_t> instants_of(std::span<const int64_t> times, int64_t first, int64_t last) {
  const int64_t early = numeric::wall_clock_of(first) - first, late = numeric::wall_clock_of(last) - last;
  std::map<int64_t, int64_t> instants;
  for (const int64_t time : times) {
    for (const int64_t instant : {time - early, time - late, numeric::utc_of(time)}) {
      if (instant >= first && instant <= last && numeric::wall_clock_of(instant) == time) instants[instant] = time;
    }
  }
  return instants;
}

std::vector<Tick> time_ticks(double low, double high, int count, Quantity quantity,
                             const std::optional<TickFormat>& format) {
  const auto first = static_cast<int64_t>(std::clamp(low, -farthest_time, farthest_time)),
             last = static_cast<int64_t>(std::clamp(high, -farthest_time, farthest_time));
  const bool has_zone = quantity == Quantity::ZonedTime;
  const auto zone_offset = [&](int64_t time) { return has_zone ? numeric::wall_clock_of(time) - time : 0; };
  const int64_t least_offset = std::min(zone_offset(first), zone_offset(last)),
                most_offset = std::max(zone_offset(first), zone_offset(last));
  const double least_step = std::max((1.0 * last - first) / count, quantity == Quantity::Date ? 1.0 * day : 1.0);
  // The clock's change adds an hour of times to try, which must not be too many.
  const RoundTimes round = round_times(first + least_offset, last + most_offset,
                                       std::max(least_step, 1.0 * std::min(most_offset - least_offset, second)));
  std::map<int64_t, int64_t> places;
  for (const int64_t time : round.times) places[time] = time;
  if (has_zone) places = instants_of(round.times, first, last);
  std::vector<Tick> ticks;
  std::string last_date;
  for (const auto& [place, time] : places) {
    const std::string date = round.needs_date && !format ? time_text(time, "%Y-%m-%d") : "";
    ticks.push_back({share_of(place, low, high), format ? format->write(time) : time_text(time, round.pattern),
                     date == last_date ? "" : date});
    last_date = date;
  }
  return ticks;
}

}  // namespace

std::optional<TickFormat> TickFormat::parse(std::string_view text, Quantity quantity) {
  TickFormat format;
  format.is_time_ = counts_time(quantity);
  format.before_ = text;
  if (text.size() > longest) return std::nullopt;
  const bool is_valid = format.is_time_ ? time_text(0, text) != text : format.read_number_format(text);
  return is_valid ? std::optional(format) : std::nullopt;
}

bool TickFormat::read_number_format(std::string_view text) {
  static const RE2 printf_style(R"(([^%]*)%(,?)\d*(?:\.(\d\d?))?([dfeg])(.*))"),
      python_style(R"(([^{]*)\{x?:?(,?)(?:\.(\d\d?))?([dfeg%]?)\}(.*))"),
      picture(R"(([^09#Z]*)([09#Z][09#Z,G]*)(?:[.D]([09#Z]*))?(EEEE)?([^09#Z]*))");
  std::string whole, decimals, notation;
  const auto matches = [&](const RE2& pattern) {
    return RE2::FullMatch(std::string(text), pattern, &before_, &whole, &decimals, &notation, &after_);
  };
  if (matches(printf_style) || matches(python_style)) {
    notation_ = notation.empty() ? 'g' : notation == "d" ? 'f' : notation[0];
    decimals_ = notation == "d" ? 0 : decimals.empty() ? 6 : std::stoi(decimals);
    RE2::GlobalReplace(&after_, "%%", "%");
  } else if (matches(picture)) {
    notation_ = notation.empty() ? 'f' : 'e';
    decimals_ = decimals.size();
  } else {
    return false;
  }
  groups_digits_ = whole.find_first_of(",G") != std::string::npos;
  return true;
}

std::string TickFormat::write_number(double number) const {
  if (notation_ == 'e') return fmt::format("{:.{}e}", number, decimals_);
  if (notation_ == 'g') return fmt::format("{:.{}g}", number, decimals_);
  std::string text = fmt::format("{:.{}f}", notation_ == '%' ? 100 * number : number, decimals_);
  for (size_t end = std::min(text.find('.'), text.size()); groups_digits_ && end > 3U + (number < 0);)
    text.insert(end -= 3, ",");
  return notation_ == '%' ? text + '%' : text;
}

std::string TickFormat::write(double value) const {
  return is_time_ ? time_text(static_cast<int64_t>(value), before_) : before_ + write_number(value) + after_;
}

std::vector<Tick> round_ticks(double low, double high, int count, Quantity quantity,
                              const std::optional<TickFormat>& format) {
  if (counts_time(quantity)) return time_ticks(low, high, count, quantity, format);
  const std::vector<double> numbers = round_numbers(low, high, count, quantity == Quantity::Whole);
  std::vector<Tick> ticks;
  ticks.reserve(numbers.size());
  for (const double number : numbers)
    ticks.push_back({share_of(number, low, high), format ? format->write(number) : tick_text(number, numbers)});
  return ticks;
}

bool Axis::rises() const { return is_number(labels.type) && labels.size > 1 && order_of(labels) == LabelOrder::Rising; }
bool Axis::falls() const { return is_number(labels.type) && order_of(labels) == LabelOrder::Falling; }

std::vector<Tick> Axis::ticks(int count) const {
  const auto is_finite = [&](size_t row) {
    return std::isfinite(cast_value(labels.at(row), TypeId::Double).as<double>());
  };
  if ((rises() || falls()) && is_finite(0) && is_finite(labels.size - 1)) return label_ticks(labels, count);
  const double length = positions.length();
  const auto step = static_cast<int64_t>(round_step(std::max(1.0, length / count)));
  std::vector<Tick> ticks;
  for (Coordinate at = labels ? positions.low : -floor_divide(-positions.low, step) * step; at <= positions.high;
       at += step) {
    ticks.push_back({(at - positions.low + 0.5) / length,
                     labels ? label_text(labels.at(at - positions.low)) : fmt::format("{}", at)});
  }
  return ticks;
}

}  // namespace scidb::plot
