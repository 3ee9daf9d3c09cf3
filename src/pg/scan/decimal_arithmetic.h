// PostgreSQL's arithmetic on numeric, with its scales and its rounding, for values that fit 128 bits. It is all
// inline, because passing such values to a function takes longer than computing with them.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "array/decimal.h"
#include "array/error.h"

namespace scidb::pg {

enum class DecimalOperation {
  // Of two decimals.
  Add,
  Subtract,
  Multiply,
  Divide,
  // Of a decimal and the count of digits to keep after its point, from 0 to most_int64_scale.
  Round,
  Truncate,
  Floor,
  Ceiling,
  // Of a decimal and the modifier of a numeric(precision, scale) whose scale it has.
  CheckPrecision,
  // Of one value.
  Negate,
  Absolute,
  OfInteger,
  ToInteger,
  ToDouble,
};

constexpr bool takes_two_decimals(DecimalOperation operation) { return operation <= DecimalOperation::Divide; }
constexpr bool rounds(DecimalOperation operation) {
  return operation >= DecimalOperation::Round && operation <= DecimalOperation::Ceiling;
}
// Whether its second argument is a constant int32.
constexpr bool takes_integer(DecimalOperation operation) {
  return rounds(operation) || operation == DecimalOperation::CheckPrecision;
}

struct DecimalModifier {
  explicit DecimalModifier(int32_t typmod) : precision((typmod - header) >> 16), scale((typmod - header) & 0xffff) {}
  // The digits of a value that fits are below this. It is on the low side for the widest columns.
  __int128 limit() const { return powers_of_ten[std::clamp(precision, 0, most_decimal_digits)]; }

  static constexpr int32_t header = 4;
  int precision;
  int scale;  // a negative one reads as more than 1,000
};

// The divisor is positive. Round takes halves away from zero.
template <class T>
T rounded_quotient(T number, T divisor, DecimalOperation rounding) {
  const T quotient = number / divisor, rest = number - quotient * divisor;
  switch (rounding) {
    case DecimalOperation::Truncate: return quotient;
    case DecimalOperation::Floor: return quotient - (rest < 0);
    case DecimalOperation::Ceiling: return quotient + (rest > 0);
    default: return quotient + (rest >= divisor - rest) - (-rest >= divisor + rest);
  }
}

namespace decimal_steps {

using Magnitude = unsigned __int128;

// The greatest power of ten that 128 bits hold.
inline constexpr int widest_exponent = most_decimal_digits + 1;

inline Magnitude magnitude_of(__int128 integer) { return static_cast<Magnitude>(integer < 0 ? -integer : integer); }
inline Magnitude ten_to(int exponent) { return static_cast<Magnitude>(powers_of_ten[exponent]); }

inline int digit_count(Magnitude number) {
  const auto high = static_cast<uint64_t>(number >> 64), low = static_cast<uint64_t>(number);
  const auto bits = static_cast<int>(high != 0 ? 64 + std::bit_width(high) : std::bit_width(low));
  // 1233 / 4096 is just below the logarithm of 2.
  const int at_least = bits * 1233 >> 12;
  return at_least + (number >= ten_to(at_least));
}

// The server writes numbers in base 10,000.
struct FirstDigit {
  static constexpr int width = 4;

  FirstDigit(Magnitude number, int scale) {
    if (number == 0) return;
    weight = (digit_count(number) - 1 - scale) >> 2;
    const int after = scale + width * weight;
    if (after <= 0) {
      digit = static_cast<uint64_t>(number * ten_to(-after));
    } else if (number <= UINT64_MAX) {
      digit = static_cast<uint64_t>(number) / static_cast<uint64_t>(ten_to(after));
    } else {
      digit = static_cast<uint64_t>(number / ten_to(after));
    }
  }

  int weight = 0;  // the power of the base that it counts
  uint64_t digit = 0;
};

// The server guesses a quotient's size from the first digits, and shows enough decimals for 16 significant ones.
inline int scale_of_quotient(Decimal a, Decimal b) {
  constexpr int significant_digits = 16;
  const FirstDigit above(magnitude_of(a.integer), a.scale), below(magnitude_of(b.integer), b.scale);
  const int weight = above.weight - below.weight - (above.digit <= below.digit);
  return std::max({significant_digits - FirstDigit::width * weight, a.scale, b.scale});
}

// Long division, with as many digits at a time as 128 bits have room for. One step is nearly always enough.
inline std::optional<Decimal> divide(Decimal a, Decimal b) {
  if (b.integer == 0) throw error(sqlstate::division_by_zero, "division by zero");
  const int scale = scale_of_quotient(a, b);
  const Magnitude divisor = magnitude_of(b.integer);
  if (scale > most_decimal_digits || divisor >= ten_to(most_decimal_digits)) return std::nullopt;
  Magnitude rest = magnitude_of(a.integer), quotient = 0;
  int digits_left = scale - a.scale + b.scale;
  do {
    const int step = std::clamp(widest_exponent - digit_count(rest), 0, digits_left);
    if (quotient >= ten_to(widest_exponent - step)) return std::nullopt;
    rest *= ten_to(step);
    const Magnitude part = rest / divisor;
    rest -= part * divisor;
    quotient = quotient * ten_to(step) + part;
    digits_left -= step;
  } while (digits_left > 0);
  if (quotient >= ten_to(widest_exponent)) return std::nullopt;
  const auto rounded = static_cast<__int128>(quotient + (rest >= divisor - rest));
  return Decimal{(a.integer < 0) == (b.integer < 0) ? rounded : -rounded, scale};
}

inline std::optional<Decimal> multiply(Decimal a, Decimal b) {
  Decimal product{0, a.scale + b.scale};
  if (product.scale > most_decimal_digits || __builtin_mul_overflow(a.integer, b.integer, &product.integer)) return {};
  return product;
}

// To a scale that is no less than its own. Returns whether it fits.
inline bool rescale(Decimal& value, int scale) {
  const int digits = scale - std::exchange(value.scale, scale);
  return digits == 0 || !__builtin_mul_overflow(value.integer, powers_of_ten[digits], &value.integer);
}

inline std::optional<Decimal> add(Decimal a, Decimal b) {
  const int scale = std::max(a.scale, b.scale);
  if (!rescale(a, scale) || !rescale(b, scale) || __builtin_add_overflow(a.integer, b.integer, &a.integer)) return {};
  return a;
}

inline std::optional<Decimal> round_to(Decimal value, int scale, DecimalOperation rounding) {
  if (scale >= value.scale) return add(value, {0, scale});
  return Decimal{rounded_quotient(value.integer, powers_of_ten[value.scale - scale], rounding), scale};
}

}  // namespace decimal_steps

// For the operations up to Absolute. An integer argument comes as a decimal. Nothing if only the server can tell the
// result, or the error; but a division by zero throws.
inline std::optional<Decimal> compute_decimal(DecimalOperation operation, Decimal a, Decimal b) {
  using enum DecimalOperation;
  using namespace decimal_steps;
  switch (operation) {
    case Add: return add(a, b);
    case Subtract: return add(a, {-b.integer, b.scale});
    case Multiply: return multiply(a, b);
    case Divide: return divide(a, b);
    case Negate: return Decimal{-a.integer, a.scale};
    case Absolute: return Decimal{a.integer < 0 ? -a.integer : a.integer, a.scale};
    case CheckPrecision: {
      const __int128 limit = DecimalModifier(static_cast<int32_t>(b.integer)).limit();
      return -limit < a.integer && a.integer < limit ? std::optional(a) : std::nullopt;
    }
    default: return round_to(a, static_cast<int>(b.integer), operation);
  }
}

// Negative, zero or positive.
inline int compare_values(Decimal a, Decimal b) {
  const int scale = std::max(a.scale, b.scale), sign_of_a = a.integer < 0 ? -1 : 1, sign_of_b = b.integer < 0 ? -1 : 1;
  if (!decimal_steps::rescale(a, scale)) return sign_of_a;
  if (!decimal_steps::rescale(b, scale)) return -sign_of_b;
  return (a.integer > b.integer) - (a.integer < b.integer);
}

// A decimal of up to 36 digits as 16 bytes, in a column of TypeId::Binary. It is much quicker to read than text.
struct PackedDecimal {
  static constexpr size_t size = sizeof(__int128);

  // Returns whether it fits.
  static bool write(Decimal value, char* bytes) {
    const __int128 packed = value.integer << scale_bits | value.scale;
    std::memcpy(bytes, &packed, size);
    return packed >> scale_bits == value.integer;
  }
  static Decimal read(std::string_view bytes) {
    __int128 packed = 0;
    std::memcpy(&packed, bytes.data(), size);
    return {packed >> scale_bits, static_cast<int>(packed & ((1 << scale_bits) - 1))};
  }

 private:
  static constexpr int scale_bits = 6;
};

}  // namespace scidb::pg
