// Reads and writes the server's numeric values without its slow functions for text.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "pg/datums.h"

extern "C" {
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

// The short form of a numeric on disk, which pg_upgrade keeps the server from changing: this header, and then digits
// of base 10000 without the zeros at either end.
struct NumericHeader {
  static constexpr unsigned short_form = 2;
  static constexpr int base = 10000, base_digits = 4;

  int16_t weight : 7;  // the power of the base that the first digit counts
  uint16_t scale : 6;
  uint16_t negative : 1;
  uint16_t form : 2;
};

std::optional<Decimal> decimal_of(std::string_view stored) {
  NumericHeader header{};
  std::memcpy(&header, stored.data(), sizeof header);
  const int count = static_cast<int>(stored.size() / sizeof(int16_t)) - 1;
  const int whole_digits = std::max(header.weight + 1, 0) * NumericHeader::base_digits;
  if (header.form != NumericHeader::short_form ||
      whole_digits + header.scale + NumericHeader::base_digits > most_decimal_digits) {
    return std::nullopt;
  }
  __int128 integer = 0;
  int exponent = (header.weight + 1) * NumericHeader::base_digits + header.scale;
  for (int place = 1; place <= count && exponent > 0; ++place) {
    uint16_t digit = 0;
    std::memcpy(&digit, stored.data() + place * sizeof digit, sizeof digit);
    const int taken = std::min(exponent, NumericHeader::base_digits);
    integer = integer * static_cast<int>(powers_of_ten[taken]) +
              digit / static_cast<int>(powers_of_ten[NumericHeader::base_digits - taken]);
    exponent -= taken;
  }
  if (exponent > 0) integer *= powers_of_ten[exponent];
  return Decimal{header.negative ? -integer : integer, header.scale};
}

// Takes the last decimal digits, up to four, off a number.
int take_digits(unsigned __int128& number, int count) {
  const auto divisor = static_cast<uint64_t>(powers_of_ten[count]);
  const auto rest = number <= UINT64_MAX ? static_cast<uint64_t>(number) / divisor : number / divisor;
  return static_cast<int>(std::exchange(number, rest) - rest * divisor);
}

}  // namespace

std::string_view numeric_text(Datum value, Decimal::Text& room) {
  if (const std::optional<Decimal> decimal = decimal_of(varlena_view(value))) return decimal->write(room);
  return server([&] { return DatumGetCString(DirectFunctionCall1(numeric_out, value)); });
}

Datum numeric_datum(Decimal value) {
  constexpr int base_digits = NumericHeader::base_digits;
  std::array<int16_t, 14> words{};
  int16_t *end = words.end(), *first = end;
  auto rest = static_cast<unsigned __int128>(value.integer < 0 ? -value.integer : value.integer);
  int weight = -1 - value.scale / base_digits;
  if (const int odd = value.scale % base_digits; odd > 0) {
    *--first = static_cast<int16_t>(take_digits(rest, odd) * powers_of_ten[base_digits - odd]);
  }
  for (; rest > 0; ++weight) *--first = static_cast<int16_t>(take_digits(rest, base_digits));
  while (end > first && end[-1] == 0) --end;
  const NumericHeader header{static_cast<int16_t>(end > first ? weight : 0), static_cast<uint16_t>(value.scale),
                             value.integer < 0, NumericHeader::short_form};
  *--first = std::bit_cast<int16_t>(header);
  return make_varlena({reinterpret_cast<const char*>(first), (end - first) * sizeof(int16_t)});
}

}  // namespace scidb::pg
