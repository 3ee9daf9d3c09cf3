// Functions of times. The date parts also take ISO text, which is how the labels of model calendars are kept.
#include <array>
#include <charconv>
#include <ctime>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/expression/kernels.h"

namespace scidb {
namespace {

using Text = std::string_view;
constexpr TypeId datetime = TypeId::DateTime;
constexpr TypeId zoned = TypeId::DateTimeTz;
constexpr TypeId integer = TypeId::Int64;

int64_t finite(int64_t time) {
  if (!is_infinite_time(time)) return time;
  throw error(sqlstate::datetime_overflow, "cannot compute with an infinite time");
}

int64_t days_of(int64_t time) { return floor_divide(finite(time), microseconds_per_day); }
int64_t seconds_of(int64_t time) { return floor_divide(finite(time), microseconds_per_second); }

CivilDate date_of(int64_t time) { return civil_from_days(days_of(time)); }

CivilDate date_of(Text text) {
  CivilDate date{};
  const char* const end = text.data() + text.size();
  const char* next = std::from_chars(text.data(), end, date.year).ptr;
  for (int* part : {&date.month, &date.day}) {
    if (next != end && *next == '-') next = std::from_chars(next + 1, end, *part).ptr;
  }
  if (date.month >= 1 && date.month <= 12 && date.day >= 1 && date.day <= 31) return date;
  throw error(sqlstate::invalid_datetime, "{:.100} is not a date of the form 2001-02-30", quote_text(text));
}

int64_t day_of_year_in(CivilDate date, Text calendar) {
  if (calendar == "360_day") return 30 * (date.month - 1) + date.day;
  // Counts in a Gregorian year that has the same February.
  constexpr int64_t leap_year = 2000;
  if (calendar == "all_leap" || calendar == "366_day") date.year = leap_year;
  if (calendar == "noleap" || calendar == "365_day") date.year = leap_year + 1;
  if (calendar == "julian") date.year = leap_year + (date.year & 3);
  return days_from_civil(date) - days_from_civil({date.year, 1, 1}) + 1;
}

template <class Time>
struct DateParts {
  static int64_t year(Time time) { return date_of(time).year; }
  static int64_t month(Time time) { return date_of(time).month; }
  static int64_t day(Time time) { return date_of(time).day; }
  static int64_t day_of_year(Time time) { return day_of_year_in(date_of(time), {}); }
  static Text season(Time time) {
    constexpr std::array<Text, 4> names = {"DJF", "MAM", "JJA", "SON"};
    return names[date_of(time).month % 12 / 3];
  }

  static void add_to(FunctionList& list, TypeId type) {
    list.add("year", {type}, integer, row_kernel<year>);
    list.add("month", {type}, integer, row_kernel<month>);
    list.add("day", {type}, integer, row_kernel<day>);
    list.add("day_of_year", {type}, integer, row_kernel<day_of_year>);
    list.add("season", {type}, TypeId::String, row_kernel<season>);
  }
};

int64_t day_of_model_year(Text time, Text calendar) { return day_of_year_in(date_of(time), to_lower(calendar)); }

// 1970 began on a Thursday.
uint8_t day_of_week(int64_t time) { return static_cast<uint8_t>((days_of(time) % 7 + 11) % 7); }
uint8_t hour_of_day(int64_t time) {
  return static_cast<uint8_t>(floor_divide(seconds_of(time), 3600) - days_of(time) * 24);
}

template <int sign>
int64_t shifted(int64_t time, int64_t seconds) {
  int64_t result = 0;
  if (__builtin_add_overflow(finite(time), static_cast<__int128>(seconds) * sign * microseconds_per_second, &result)) {
    throw error(sqlstate::datetime_overflow, "a time moved by {} seconds is out of range", seconds);
  }
  return result;
}

int64_t seconds_between(int64_t later, int64_t earlier) { return seconds_of(later) - seconds_of(earlier); }

std::string formatted(int64_t time, Text format) {
  const std::time_t seconds = seconds_of(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::string text(64 + 16 * format.size(), '\0');
  text.resize(std::strftime(text.data(), text.size(), std::string(format).c_str(), &parts));
  return text;
}

std::string apply_offset(int64_t utc, int64_t offset) {
  constexpr int64_t seconds_per_day = 86'400;
  if (offset <= -seconds_per_day || offset >= seconds_per_day) {
    throw error(sqlstate::out_of_range, "an offset of {} seconds is a day or more", offset);
  }
  return ZonedTime{utc, static_cast<int32_t>(offset)}.to_bytes();
}

std::string append_offset(int64_t local, int64_t offset) { return apply_offset(shifted<-1>(local, offset), offset); }
int64_t strip_offset(Text time) { return ZonedTime::from_bytes(time).local(); }
int64_t to_gmt(Text time) { return ZonedTime::from_bytes(time).utc; }
int64_t get_offset(Text time) { return ZonedTime::from_bytes(time).offset; }

}  // namespace

void add_time_functions(FunctionList& list) {
  DateParts<int64_t>::add_to(list, datetime);
  DateParts<Text>::add_to(list, TypeId::String);
  list.add("day_of_year", {TypeId::String, TypeId::String}, integer, row_kernel<day_of_model_year>);
  list.add("day_of_week", {datetime}, TypeId::UInt8, row_kernel<day_of_week>);
  list.add("hour_of_day", {datetime}, TypeId::UInt8, row_kernel<hour_of_day>);
  list.add("+", {datetime, integer}, datetime, row_kernel<shifted<1>>);
  list.add("-", {datetime, integer}, datetime, row_kernel<shifted<-1>>);
  list.add("-", {datetime, datetime}, integer, row_kernel<seconds_between>);
  list.add("strftime", {datetime, TypeId::String}, TypeId::String, row_kernel<formatted>);
  list.add("append_offset", {datetime, integer}, zoned, row_kernel<append_offset>);
  list.add("apply_offset", {datetime, integer}, zoned, row_kernel<apply_offset>);
  list.add("strip_offset", {zoned}, datetime, row_kernel<strip_offset>);
  list.add("togmt", {zoned}, datetime, row_kernel<to_gmt>);
  list.add("get_offset", {zoned}, integer, row_kernel<get_offset>);
}

}  // namespace scidb
