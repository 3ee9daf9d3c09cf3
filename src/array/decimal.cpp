#include "array/decimal.h"

#include <algorithm>
#include <cstdint>

#include "array/text.h"

namespace scidb {
namespace {

// Adds the digits to the number. Returns false if there is none, or anything else.
template <class T>
bool append_digits(T& number, std::string_view digits) {
  bool valid = !digits.empty();
  for (const char digit : digits) {
    valid &= is_digit(digit);
    number = number * 10 + (digit - '0');
  }
  return valid;
}

template <class T>
std::optional<__int128> digits_around(std::string_view text, size_t point) {
  T number = 0;
  if (!append_digits(number, text.substr(0, point))) return std::nullopt;
  if (point < text.size() && !append_digits(number, text.substr(point + 1))) return std::nullopt;
  return number;
}

// Writes backward from `end`, and returns the start.
template <class T>
char* write_digits(T magnitude, int scale, char* end) {
  for (int place = 0; magnitude > 0 || place <= scale; ++place, magnitude /= 10) {
    if (place == scale && scale > 0) *--end = '.';
    *--end = static_cast<char>('0' + magnitude % 10);
  }
  return end;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const size_t point = std::find(text.begin(), text.end(), '.') - text.begin();
  if (text.size() > most_decimal_digits || (point > 1 && text.front() == '0')) return std::nullopt;
  const std::optional<__int128> magnitude =
      text.size() <= most_int64_scale ? digits_around<int64_t>(text, point) : digits_around<__int128>(text, point);
  if (!magnitude || (negative && *magnitude == 0)) return std::nullopt;
  return Decimal{negative ? -*magnitude : *magnitude,
                 point < text.size() ? static_cast<int>(text.size() - point - 1) : 0};
}

std::string_view Decimal::write(Text& room) const {
  const auto magnitude = static_cast<unsigned __int128>(integer < 0 ? -integer : integer);
  char* const end = room.data() + room.size();
  char* start = magnitude <= UINT64_MAX ? write_digits(static_cast<uint64_t>(magnitude), scale, end)
                                        : write_digits(magnitude, scale, end);
  if (integer < 0) *--start = '-';
  return {start, end};
}

std::optional<__int128> Decimal::at_scale(int wanted) const {
  __int128 widened = integer;
  if (wanted != scale && __builtin_mul_overflow(integer, powers_of_ten[wanted - scale], &widened)) return std::nullopt;
  return widened;
}

}  // namespace scidb
