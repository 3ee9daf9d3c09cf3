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

// In this order, an extreme tests for NaN while the other operand is shifted.
template <class Rule, class V>
V joined(V later, V earlier) {
  return Rule::combine(std::array{later}, std::array{earlier})[0];
}

// Gives in each lane the window that ends there, from those that are `power` wide and those of width % power. Only the
// first steps shift by less than a vector, which takes instructions.
template <class Rule, class V, size_t width, size_t power = 1, bool is_last = (2 * power > width)>
struct EndingWindows {
  V operator()(V whole, V rest = V()) {
    if constexpr ((width & power) != 0 && !Rule::ignores_repeats)
      rest = width % power == 0 ? whole : joined<Rule>(whole, delayed_rest(rest));
    return wider(joined<Rule>(whole, delayed(whole)), rest);
  }

  Delay<V, power> delayed, delayed_rest;
  EndingWindows<Rule, V, width, 2 * power> wider;
};

template <class Rule, class V, size_t width, size_t power>
struct EndingWindows<Rule, V, width, power, true> {
  V operator()(V whole, V rest) {
    return width == power ? whole : joined<Rule>(whole, delayed(Rule::ignores_repeats ? whole : rest));
  }

  Delay<V, Rule::ignores_repeats ? width - power : power> delayed;
};

// Writes `size` windows, at least a vector of them, of which the first starts at `in`. Any divisions are done here,
// where they take no time of their own.
template <class Rule, class V, size_t width>
SCIDB_SIMD void windows_in_registers(double* out, const double* in, size_t size, const char* lifted,
                                     const double* divisors) {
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
      V results = windows(simd::load_lanes<V>(in + i + width - 1));
      if (!Rule::ignores_repeats && divisors) results /= simd::load_lanes<V>(divisors + i);
      simd::store_lanes(out + i, results);
    }
  }
}

}  // namespace SCIDB_VECTOR_ABI
}  // namespace scidb::folding
