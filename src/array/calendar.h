// Times on the proleptic Gregorian calendar, which is PostgreSQL's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace scidb {

inline constexpr int64_t microseconds_per_second = 1'000'000;
inline constexpr int64_t microseconds_per_day = 86'400 * microseconds_per_second;

constexpr bool is_infinite_time(int64_t microseconds) { return microseconds == INT64_MAX || microseconds == INT64_MIN; }

// Need not exist on the Gregorian calendar: a model calendar has a 30 February.
struct CivilDate {
  int64_t year;
  int month;
  int day;
};

int64_t days_from_civil(CivilDate date);
CivilDate civil_from_days(int64_t days);

// Takes SciDB's spellings: Y-m-d, m/d/Y, d.m.Y and d-Mon-Y, each with an optional time.
std::optional<int64_t> parse_datetime(std::string_view text);
// `2011-02-20 13:05:00`, with a fraction only where there is one.
std::string format_datetime(int64_t microseconds);
std::string format_civil(CivilDate date, int64_t microseconds_of_day);

// A datetimetz. Its bytes sort by instant.
struct ZonedTime {
  static ZonedTime from_bytes(std::string_view bytes);
  static std::optional<ZonedTime> parse(std::string_view text);
  std::string to_bytes() const;
  std::string to_text() const;
  int64_t local() const;

  static constexpr size_t width = 12;
  int64_t utc;     // microseconds since 1970
  int32_t offset;  // seconds east of Greenwich
};

}  // namespace scidb
