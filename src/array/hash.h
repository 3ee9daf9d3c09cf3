#pragma once

#include <cstdint>

namespace scidb {

inline constexpr uint64_t golden_ratio_bits = 0x9e3779b97f4a7c15;

// SplitMix64's finalizer: every bit of the result depends on every bit of the input.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Its whole step, which does not leave 0 as it is.
constexpr uint64_t mix_bits(uint64_t bits) { return scramble(bits + golden_ratio_bits); }

}  // namespace scidb
