// PostgreSQL's numeric values that fit an integer of 128 bits, to and from their text.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace scidb {

inline constexpr int most_decimal_digits = 37;
// The greatest power of ten that an int64 holds.
inline constexpr int most_int64_scale = 18;

inline constexpr auto powers_of_ten = [] {
  std::array<__int128, most_decimal_digits + 2> powers{1};
  for (size_t exponent = 1; exponent < powers.size(); ++exponent) powers[exponent] = powers[exponent - 1] * 10;
  return powers;
}();

// The number `integer` / 10^`scale`, shown with `scale` digits after the point.
struct Decimal {
  // Room for a sign, 39 digits, a point and a zero before it.
  using Text = std::array<char, 44>;

  // Nothing for NaN, an infinity, too many digits, or text that `write` would not give back.
  static std::optional<Decimal> parse(std::string_view text);
  // The result lies in `room`. The scale must not pass most_decimal_digits.
  std::string_view write(Text& room) const;
  // The integer at a scale that is no less than ours, unless that overflows.
  std::optional<__int128> at_scale(int wanted) const;

  __int128 integer;
  int scale;
};

}  // namespace scidb
