#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/box.h"
#include "array/column.h"

namespace scidb::plot {

struct Tick {
  double share;  // of the way along its axis
  std::string text;
  std::string context = {};  // a second line, such as the date of a time
};

// Times and dates are in microseconds since 1970. A zoned time counts in UTC, and is shown in the session's zone.
enum class Quantity : uint8_t { Real, Whole, Date, Time, ZonedTime };
constexpr bool counts_time(Quantity quantity) { return quantity >= Quantity::Date; }

// How the user wants ticks written.
class TickFormat {
 public:
  static constexpr size_t longest = 100;  // bytes

  // For times, a picture such as `YYYY-MM-DD HH24:MI`, or strftime's `%Y-%m-%d`. For numbers, a picture such as
  // `$9,999.99`, printf's `%.2f` or Python's `{x:,.2f}`, with any text around it.
  static std::optional<TickFormat> parse(std::string_view text, Quantity quantity);
  std::string write(double value) const;

 private:
  TickFormat() = default;
  bool read_number_format(std::string_view text);
  std::string write_number(double number) const;

  bool is_time_ = false, groups_digits_ = false;
  std::string before_, after_;  // a time's whole pattern comes before
  char notation_ = 'f';
  int decimals_ = 0;
};

// At most about `count` round values from `low` to `high`.
std::vector<Tick> round_ticks(double low, double high, int count, Quantity quantity = Quantity::Real,
                              const std::optional<TickFormat>& format = {});

// Positions side by side, each as wide as the others.
struct Axis {
  // Whether the labels are numbers that only rise, or only fall.
  bool rises() const;
  bool falls() const;
  // At most about `count`, counted from the first position.
  std::vector<Tick> ticks(int count) const;

  std::string title;
  Range positions;
  Column labels;  // one for each position, or none
};

}  // namespace scidb::plot
