#include "formats/netcdf/cf_time.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "array/error.h"
#include "array/text.h"
#include "engine/runtime.h"
#include "formats/text_blocks.h"

namespace scidb::formats {
namespace {

constexpr std::array days_before_month = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
constexpr int64_t first_gregorian_day = -141'427;  // 1582-10-15
constexpr int64_t julian_year_0 = -719'530;        // its first day; both are counted from 1970
constexpr long double furthest_time = 9e18;

int day_of_year(CivilDate date, bool leap) {
  return days_before_month[date.month - 1] + (leap && date.month > 2) + date.day - 1;
}

CivilDate date_in_year(int64_t year, int64_t day, bool leap) {
  CivilDate date = {year, 12, 1};
  while (day_of_year(date, leap) > day) --date.month;
  date.day += static_cast<int>(day) - day_of_year(date, leap);
  return date;
}

int64_t days_of(Calendar calendar, CivilDate date) {
  switch (calendar) {
    case Calendar::Proleptic: return days_from_civil(date);
    case Calendar::Standard:
      return days_from_civil(date) >= first_gregorian_day ? days_from_civil(date) : days_of(Calendar::Julian, date);
    case Calendar::Julian:
      return julian_year_0 + 365 * date.year + floor_divide(date.year + 3, 4) + day_of_year(date, date.year % 4 == 0);
    case Calendar::NoLeap: return 365 * date.year + day_of_year(date, false);
    case Calendar::AllLeap: return 366 * date.year + day_of_year(date, true);
    default: return 360 * date.year + 30 * (date.month - 1) + date.day - 1;
  }
}

CivilDate date_of(Calendar calendar, int64_t days) {
  if (calendar == Calendar::Proleptic || (calendar == Calendar::Standard && days >= first_gregorian_day)) {
    return civil_from_days(days);
  }
  if (calendar == Calendar::Standard || calendar == Calendar::Julian) {
    const int64_t year = floor_divide(4 * (days - julian_year_0), 4 * 365 + 1);
    return date_in_year(year, days - days_of(Calendar::Julian, {year, 1, 1}), year % 4 == 0);
  }
  const int64_t length = calendar == Calendar::NoLeap ? 365 : calendar == Calendar::AllLeap ? 366 : 360;
  const int64_t year = floor_divide(days, length), day = days - year * length;
  if (length == 360) return {year, static_cast<int>(day / 30) + 1, static_cast<int>(day % 30) + 1};
  return date_in_year(year, day, length == 366);
}

bool exists(Calendar calendar, CivilDate date) {
  if (date.month < 1 || date.month > 12) return false;
  const CivilDate found = date_of(calendar, days_of(calendar, date));
  return found.month == date.month && found.day == date.day;
}

std::optional<Calendar> calendar_named(const std::string& name) {
  if (name.empty() || name == "standard" || name == "gregorian") return Calendar::Standard;
  if (name == "proleptic_gregorian") return Calendar::Proleptic;
  if (name == "julian") return Calendar::Julian;
  if (name == "noleap" || name == "no_leap" || name == "365_day") return Calendar::NoLeap;
  if (name == "all_leap" || name == "366_day") return Calendar::AllLeap;
  return name == "360_day" ? std::optional(Calendar::Days360) : std::nullopt;
}

// In microseconds, or 0.
int64_t unit_named(std::string_view name, Calendar calendar) {
  if (name.size() > 2 && name.ends_with('s')) name.remove_suffix(1);
  if (name == "microsecond" || name == "microsec" || name == "us") return 1;
  if (name == "millisecond" || name == "millisec" || name == "msec" || name == "ms") return 1000;
  if (name == "second" || name == "sec" || name == "s") return microseconds_per_second;
  if (name == "minute" || name == "min") return 60 * microseconds_per_second;
  if (name == "hour" || name == "hr" || name == "h") return 3600 * microseconds_per_second;
  if (name == "day" || name == "d") return microseconds_per_day;
  if (name == "week") return 7 * microseconds_per_day;
  if (name == "common_year" && calendar == Calendar::NoLeap) return 365 * microseconds_per_day;
  return name == "month" && calendar == Calendar::Days360 ? 30 * microseconds_per_day : 0;
}

struct Moment {
  CivilDate date;
  int64_t microseconds;  // from the start of that day in UTC
};

std::optional<Moment> parse_moment(std::string_view text) {
  static const RE2 pattern(
      R"((?i)\s*([-+]?\d{1,5})(?:-(\d\d?)(?:-(\d\d?))?)?(?:[t ]\s*(\d\d?)(?::?(\d\d?)(?::?(\d\d?(?:\.\d*)?))?)?)?)"
      R"(\s*(?:z|utc|gmt)?\s*(?:([-+]?)(\d\d?)(?::?(\d\d))?)?\s*)");
  // The pattern would take 19700101 for a year and a zone.
  std::string with_dashes;
  if (text = trim(text); std::find_if_not(text.begin(), text.end(), is_digit) - text.begin() == 8) {
    with_dashes = fmt::format("{}-{}-{}", text.substr(0, 4), text.substr(4, 2), text.substr(6));
    text = with_dashes;
  }
  std::array<std::string, 9> parts;
  if (!RE2::FullMatch({text.data(), text.size()}, pattern, &parts[0], &parts[1], &parts[2], &parts[3], &parts[4],
                      &parts[5], &parts[6], &parts[7], &parts[8])) {
    return std::nullopt;
  }
  const auto number = [&](size_t place, double otherwise = 0) {
    return parse_value(TypeId::Double, parts[place]).value_or(Value::real(otherwise)).as<double>();
  };
  const double zone = (parts[6] == "-" ? -1 : 1) * (number(7) * 60 + number(8));
  return Moment{{static_cast<int64_t>(number(0)), static_cast<int>(number(1, 1)), static_cast<int>(number(2, 1))},
                std::llround(((number(3) * 60 + number(4) - zone) * 60 + number(5)) * microseconds_per_second)};
}

Moment moment_at(Calendar calendar, int64_t microseconds) {
  const int64_t days = floor_divide(microseconds, microseconds_per_day);
  return {date_of(calendar, days), microseconds - days * microseconds_per_day};
}

int64_t microseconds_of(Calendar calendar, const Moment& moment) {
  return days_of(calendar, moment.date) * microseconds_per_day + moment.microseconds;
}

// A float's last digit can miss a whole second by a microsecond.
int64_t nearest_microsecond(long double exact, bool inexact) {
  const int64_t rounded = std::llround(exact),
                second = std::llround(exact / microseconds_per_second) * microseconds_per_second;
  return inexact && std::abs(rounded - second) <= 1 ? second : rounded;
}

}  // namespace

std::optional<CfTime> CfTime::of(const Properties& properties) {
  const std::string* units = find_property(properties, "units");
  const std::string* calendar_name = find_property(properties, "calendar");
  const std::string text = units ? to_lower(*units) : "";
  constexpr std::string_view since = " since ";
  const size_t split = text.find(since);
  const std::optional<Calendar> calendar = calendar_named(calendar_name ? to_lower(trim(*calendar_name)) : "");
  if (split == std::string::npos || !calendar) return std::nullopt;
  CfTime time;
  time.calendar_ = *calendar;
  time.unit_ = unit_named(trim(std::string_view(text).substr(0, split)), *calendar);
  const std::optional<Moment> origin = parse_moment(std::string_view(text).substr(split + since.size()));
  if (time.unit_ == 0 || !origin || !exists(*calendar, origin->date)) return std::nullopt;
  time.origin_ = microseconds_of(*calendar, *origin);
  time.starts_before_year_1_ = origin->date.year < 1;
  return time;
}

TypeId CfTime::type() const {
  const bool fits_sql =
      calendar_ == Calendar::Standard || calendar_ == Calendar::Proleptic || calendar_ == Calendar::NoLeap;
  return fits_sql && !starts_before_year_1_ ? TypeId::DateTime : TypeId::String;
}

Column CfTime::to_times(const Column& numbers) const {
  ColumnBuilder times(type(), numbers.size);
  for (size_t row = 0; row < numbers.size; ++row) {
    checkpoint();
    if (numbers.is_missing(row)) {
      times.push_missing();
      continue;
    }
    const long double count = with_storage_type(numbers.type, [&]<class T>(T) -> long double {
      if constexpr (std::is_arithmetic_v<T>) return numbers.data<T>()[row];
      return 0;
    });
    const long double exact = origin_ + count * unit_;
    if (!(std::abs(exact) < furthest_time)) {
      throw error(sqlstate::datetime_overflow, "the netCDF time {} is out of range", to_text(numbers.at(row)));
    }
    const Moment moment =
        moment_at(calendar_, nearest_microsecond(exact, is_floating(numbers.type) && unit_ >= microseconds_per_second));
    if (type() == TypeId::String) {
      times.push<std::string_view>(format_civil(moment.date, moment.microseconds));
    } else if (exists(Calendar::Proleptic, moment.date)) {
      times.push(microseconds_of(Calendar::Proleptic, moment));
    } else {
      throw error(sqlstate::datetime_overflow, "the Julian date {} is no SQL timestamp",
                  format_civil(moment.date, moment.microseconds));
    }
  }
  return times.finish();
}

Column CfTime::to_numbers(const Column& times) const {
  ColumnBuilder numbers(number_type(), times.size);
  for (size_t row = 0; row < times.size; ++row) {
    checkpoint();
    if (times.is_missing(row)) {
      numbers.push_missing();
      continue;
    }
    std::optional<Moment> moment;
    if (times.type == TypeId::String) {
      moment = parse_moment(times.data<std::string_view>()[row]);
    } else if (std::abs(static_cast<long double>(times.data<int64_t>()[row])) < furthest_time) {
      moment = moment_at(Calendar::Proleptic, times.data<int64_t>()[row]);
    }
    if (!moment || !exists(calendar_, moment->date)) {
      throw error(sqlstate::invalid_datetime, "{} is no time on its netCDF calendar", excerpt(to_text(times.at(row))));
    }
    const int64_t distance = microseconds_of(calendar_, *moment) - origin_;
    unit_ == 1 ? numbers.push(distance) : numbers.push(static_cast<double>(static_cast<long double>(distance) / unit_));
  }
  return numbers.finish();
}

}  // namespace scidb::formats
