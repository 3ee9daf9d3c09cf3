#include "array/calendar.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "array/box.h"
#include "array/text.h"

namespace scidb {
namespace {

constexpr int64_t days_per_era = 146'097;          // 400 years
constexpr int64_t days_from_march_0000 = 719'468;  // to 1970
constexpr uint64_t sign_bit = uint64_t{1} << 63;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(trim(text)) {}

  bool done() const { return rest_.empty(); }
  bool at_digit() const { return !done() && std::isdigit(static_cast<unsigned char>(rest_[0])); }
  bool take(std::string_view word) {
    if (to_lower(rest_.substr(0, word.size())) != word) return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  void skip_blanks() { rest_ = trim(rest_); }
  // Gives -1 if there is no digit.
  int number(int most_digits) {
    if (!at_digit()) return -1;
    int value = 0;
    for (int digits = 0; digits < most_digits && at_digit(); ++digits, rest_.remove_prefix(1)) {
      value = value * 10 + (rest_[0] - '0');
    }
    return value;
  }
  int month_name() {
    constexpr std::array names = {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"};
    for (size_t i = 0; i < names.size(); ++i) {
      if (take(names[i])) return static_cast<int>(i) + 1;
    }
    return -1;
  }

 private:
  std::string_view rest_;
};

std::optional<int64_t> scan_days(Scanner& in) {
  const bool before_year_0 = in.take("-");
  const int first = in.number(6);
  CivilDate date{first, -1, first};
  if (in.take("/")) {
    const int second = in.number(2);
    const int third = in.take("/") ? in.number(4) : -1;
    date = first > 31 ? CivilDate{first, second, third} : CivilDate{third, first, second};
  } else if (in.take(".")) {
    date.month = in.number(2);
    date.year = in.take(".") ? in.number(4) : -1;
  } else if (const bool dash = in.take("-"); (date.month = in.month_name()) > 0) {
    date.year = !dash || in.take("-") ? in.number(4) : -1;
  } else if (dash) {
    date.month = in.number(2);
    date.day = in.take("-") ? in.number(2) : -1;
  }
  if (date.year < 0 || date.month < 1 || date.month > 12 || date.day < 1) return std::nullopt;
  if (before_year_0) date.year = -date.year;
  const int64_t days = days_from_civil(date);
  if (civil_from_days(days).day != date.day) return std::nullopt;
  return days;
}

std::optional<int64_t> scan_time_of_day(Scanner& in) {
  const auto next_field = [&] { return in.take(":") || in.take(".") ? in.number(2) : 0; };
  int hour = in.number(2);
  const int minute = next_field();
  const int second = next_field();
  int64_t fraction = 0;
  if (in.take(".")) {
    for (int64_t unit = microseconds_per_second / 10; in.at_digit(); unit /= 10) fraction += in.number(1) * unit;
  }
  in.skip_blanks();
  if (const bool morning = in.take("am"); morning || in.take("pm")) {
    if (hour > 12) return std::nullopt;
    hour = hour % 12 + (morning ? 0 : 12);
  }
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second > 59) return std::nullopt;
  return ((hour * 60 + minute) * 60 + second) * microseconds_per_second + fraction;
}

std::optional<int64_t> scan_datetime(Scanner& in) {
  if (in.take("infinity")) return INT64_MAX;
  if (in.take("-infinity")) return INT64_MIN;
  if (Scanner ahead = in; ahead.number(2) >= 0 && ahead.take(":")) return scan_time_of_day(in);
  const std::optional<int64_t> days = scan_days(in);
  if (!days) return std::nullopt;
  const bool has_time = in.take("t") || in.take(":");
  in.skip_blanks();
  const std::optional<int64_t> time = has_time || in.at_digit() ? scan_time_of_day(in) : 0;
  int64_t result = 0;
  if (!time || __builtin_add_overflow(static_cast<__int128>(*days) * microseconds_per_day, *time, &result)) {
    return std::nullopt;
  }
  return result;
}

}  // namespace

// Years are counted from March, which puts the leap day last.
int64_t days_from_civil(CivilDate date) {
  const int64_t year = date.year - (date.month <= 2);
  const int64_t era = floor_divide(year, 400);
  const int64_t year_of_era = year - era * 400;
  const int64_t day_of_year = (153 * ((date.month + 9) % 12) + 2) / 5 + date.day - 1;
  return era * days_per_era + year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year -
         days_from_march_0000;
}

CivilDate civil_from_days(int64_t days) {
  const int64_t era = floor_divide(days + days_from_march_0000, days_per_era);
  const int64_t day_of_era = days + days_from_march_0000 - era * days_per_era;
  const int64_t year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
  const int64_t day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
  const int from_march = static_cast<int>((5 * day_of_year + 2) / 153);
  const int month = (from_march + 2) % 12 + 1;
  return {era * 400 + year_of_era + (month <= 2), month,
          static_cast<int>(day_of_year) - (153 * from_march + 2) / 5 + 1};
}

std::optional<int64_t> parse_datetime(std::string_view text) {
  Scanner in(text);
  const std::optional<int64_t> time = scan_datetime(in);
  in.take("z");
  return in.done() ? time : std::nullopt;
}

std::string format_civil(CivilDate date, int64_t microseconds_of_day) {
  const int64_t seconds = microseconds_of_day / microseconds_per_second;
  std::string text = fmt::format("{}{:04}-{:02}-{:02} {:02}:{:02}:{:02}", date.year < 0 ? "-" : "", std::abs(date.year),
                                 date.month, date.day, seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (const int64_t fraction = microseconds_of_day % microseconds_per_second) {
    text += fmt::format(".{:06}", fraction);
    text.erase(text.find_last_not_of('0') + 1);
  }
  return text;
}

std::string format_datetime(int64_t microseconds) {
  if (is_infinite_time(microseconds)) return microseconds < 0 ? "-infinity" : "infinity";
  const int64_t days = floor_divide(microseconds, microseconds_per_day);
  return format_civil(civil_from_days(days), microseconds - days * microseconds_per_day);
}

// Big-endian with the sign bit flipped, then the offset.
ZonedTime ZonedTime::from_bytes(std::string_view bytes) {
  if (bytes.size() != width) return {0, 0};
  unsigned __int128 packed = 0;
  for (const char byte : bytes) packed = packed << 8 | static_cast<unsigned char>(byte);
  return {static_cast<int64_t>(static_cast<uint64_t>(packed >> 32) ^ sign_bit), static_cast<int32_t>(packed)};
}

std::string ZonedTime::to_bytes() const {
  auto packed = static_cast<unsigned __int128>(static_cast<uint64_t>(utc) ^ sign_bit) << 32;
  packed |= static_cast<uint32_t>(offset);
  std::string bytes(width, '\0');
  for (size_t i = width; i-- > 0; packed >>= 8) bytes[i] = static_cast<char>(packed);
  return bytes;
}

std::optional<ZonedTime> ZonedTime::parse(std::string_view text) {
  Scanner in(text);
  const std::optional<int64_t> local = scan_datetime(in);
  in.skip_blanks();
  int32_t offset = 0;
  if (const bool west = in.take("-"); west || in.take("+")) {
    const int hours = in.number(2);
    in.take(":");
    const int minutes = std::max(in.number(2), 0);
    const int seconds = in.take(":") ? in.number(2) : 0;
    if (hours < 0 || hours > 23 || minutes > 59 || seconds < 0 || seconds > 59) return std::nullopt;
    offset = (west ? -1 : 1) * ((hours * 60 + minutes) * 60 + seconds);
  } else if (!in.take("z")) {
    in.take("utc");
  }
  if (!local || !in.done()) return std::nullopt;
  return ZonedTime{is_infinite_time(*local) ? *local : *local - offset * microseconds_per_second, offset};
}

int64_t ZonedTime::local() const { return is_infinite_time(utc) ? utc : utc + offset * microseconds_per_second; }

std::string ZonedTime::to_text() const {
  if (is_infinite_time(utc)) return format_datetime(utc);
  const int64_t size = std::abs(int64_t{offset});
  std::string text =
      fmt::format("{} {}{:02}:{:02}", format_datetime(local()), offset > 0 ? '+' : '-', size / 3600, size / 60 % 60);
  return size % 60 == 0 ? text : fmt::format("{}:{:02}", text, size % 60);
}

}  // namespace scidb
