// Short windows over neighbouring states, made in registers by doubling. Loading each shifted copy instead would split
// a cache line every time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "array/lanes.h"
#include "array/read_ahead.h"

namespace scidb::folding {
inline namespace SCIDB_VECTOR_ABI {

// Gives back a stream of vectors, `places` lanes later.
template <class V, size_t places, bool is_long = (places > simd::lanes_in<V>)>
struct Delay {
  V operator()(V next) { return shifted(std::exchange(last, next), next, std::make_index_sequence<lanes>()); }

  template <size_t... lane>
  static V shifted(V earlier, V later, std::index_sequence<lane...>) {
    return __builtin_shufflevector(earlier, later, (lanes - places + lane)...);
  }

  static constexpr size_t lanes = simd::lanes_in<V>;
  V last{};
};

template <class V, size_t places>
struct Delay<V, places, true> {
  V operator()(V next) { return rest(std::exchange(last, next)); }

  V last{};
  Delay<V, places - simd::lanes_in<V>> rest;
};

// Takes a stream of vectors, and gives in each lane the window that ends there.
template <class Rule, class V, size_t width>
struct EndingWindows {
  V operator()(V next) {
    const V part = shorter(next);
    // In this order, an extreme tests for NaN while the other operand is shifted.
    return Rule::combine(std::array{is_odd ? next : part}, std::array{delay(part)})[0];
  }

  static constexpr bool is_odd = width % 2 == 1;
  EndingWindows<Rule, V, is_odd ? width - 1 : width / 2> shorter;
  Delay<V, is_odd ? 1 : width / 2> delay;
};

template <class Rule, class V>
struct EndingWindows<Rule, V, 1> {
  V operator()(V next) const { return next; }
};

// Writes `size` windows, at least a vector of them, of which the first starts at `in`.
template <class Rule, class V, size_t width>
SCIDB_SIMD void windows_in_registers(double* out, const double* in, size_t size, const char* lifted) {
  constexpr size_t lanes = simd::lanes_in<V>, odd = (width - 1) % lanes;
  // The rest of a vector is done by starting over, a vector before the end.
  for (size_t i = 0; i < size;) {
    i = std::min(i, size - lanes);
    EndingWindows<Rule, V, width> windows;
    if constexpr (odd > 0) windows(Delay<V, lanes - odd>()(simd::load_lanes<V>(in + i)));
#pragma GCC unroll 4
    for (size_t at = odd; at < width - 1; at += lanes) windows(simd::load_lanes<V>(in + i + at));
    for (; i + lanes <= size; i += lanes) {
      read_ahead_in_turns(lifted, i * sizeof(double), 1);
      reinterpret_cast<simd::Unaligned<V>*>(out + i)->value = windows(simd::load_lanes<V>(in + i + width - 1));
    }
  }
}

}  // namespace SCIDB_VECTOR_ABI
}  // namespace scidb::folding
