// Between int64 and double in any vector unit: AVX2 has no such conversions.
#pragma once

#include <bit>
#include <cstdint>

namespace scidb {

// Both conversions hold only for numbers smaller than this in size.
inline constexpr int64_t exact_double_limit = int64_t{1} << 51;
// Adding this leaves a number's nearest integer in the low bits.
inline constexpr double rounding_bias = 0x1.8p52;

inline int64_t rounded_integer(double number) {
  return std::bit_cast<int64_t>(number + rounding_bias) - std::bit_cast<int64_t>(rounding_bias);
}

inline double exact_double(int64_t integer) {
  return std::bit_cast<double>(static_cast<uint64_t>(integer) + std::bit_cast<uint64_t>(rounding_bias)) - rounding_bias;
}

}  // namespace scidb
