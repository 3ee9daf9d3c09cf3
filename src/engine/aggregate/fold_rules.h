// The arithmetic of each Fold. A rule is written once for single numbers and for SIMD vectors:
//   Lane, planes, identity     the state
//   lift(x), combine(a, b)     the monoid
//   add(state, x)              a faster combine(state, lift(x)), after prime(state, x) and before count(state, n)
//   settle(state)              the same state, put where further additions lose least
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "array/simd.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

namespace scidb::folding {
inline namespace SCIDB_VECTOR_ABI {

// What most rules have in common.
template <class Self, class LaneType, size_t plane_count>
struct Rule {
  using Lane = LaneType;
  static constexpr size_t planes = plane_count;
  static constexpr Lane identity = 0;
  static constexpr size_t partial_results = 16;  // of a run, which hide the latency of a step
  static constexpr bool ignores_repeats = false;
  template <class V>
  using State = std::array<V, planes>;

  template <class V>
  static State<V> lift(V x) {
    return {x};
  }
  template <class V>
  static State<V> prime(State<V> state, V /*x*/) {
    return state;
  }
  template <class V>
  static State<V> add(State<V> state, V x) {
    return Self::combine(state, Self::lift(x));
  }
  template <class V>
  static State<V> count(State<V> state, size_t /*values*/) {
    return state;
  }
  template <class V>
  static State<V> settle(State<V> state) {
    return state;
  }
  // For a kernel that adds one value at a time.
  static State<Lane> settle_at_times(State<Lane> state) { return Self::settle(state); }
};

struct Sum : Rule<Sum, double, 1> {
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    return {a[0] + b[0]};
  }
};

struct Product : Rule<Product, double, 1> {
  static constexpr double identity = 1;
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    return {a[0] * b[0]};
  }
};

// A NaN wins, wherever it stands.
template <class T, bool greatest>
struct Extreme : Rule<Extreme<T, greatest>, T, 1> {
  using Limits = std::numeric_limits<T>;
  static constexpr size_t partial_results = 32;
  static constexpr bool ignores_repeats = true;
  static constexpr T identity = Limits::has_infinity ? (greatest ? -Limits::infinity() : Limits::infinity())
                                                     : (greatest ? Limits::min() : Limits::max());
  template <class V>
  static std::array<V, 1> combine(std::array<V, 1> a, std::array<V, 1> b) {
    const V x = a[0];
    const V y = b[0];
#ifdef __AVX512F__
    // The same in two instructions, where GCC takes three.
    if constexpr (std::is_floating_point_v<T> && sizeof(V) == sizeof(__m512d)) {
      const __mmask8 is_number = _mm512_cmp_pd_mask(x, x, _CMP_ORD_Q);
      return {greatest ? _mm512_mask_max_pd(x, is_number, x, y) : _mm512_mask_min_pd(x, is_number, x, y)};
    }
#endif
    // In this order GCC sees a maximum instruction.
    const V other = x != a[0] ? x : y;
    return {greatest ? (other < x ? x : other) : (x < other ? x : other)};
  }
};

// A sum, and the greatest size of a finite value in it.
struct WatchedSum : Rule<WatchedSum, double, 2> {
  template <class V>
  static State<V> lift(V x) {
    const V size = x > -x ? x : -x;
    return {x, size < std::numeric_limits<double>::infinity() ? size : V{}};
  }
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    return {a[0] + b[0], a[1] > b[1] ? a[1] : b[1]};
  }
};

// In SQL NaN is the greatest number, so it is the least only of itself.
struct LeastNumber : Rule<LeastNumber, double, 1> {
  static constexpr double identity = std::numeric_limits<double>::quiet_NaN();
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    const V kept = a[0];
    return {kept != a[0] ? b[0] : b[0] < kept ? b[0] : kept};
  }
};

// The low and the high 32 bits are summed apart, so no order of the values overflows on the way.
template <class T>
struct IntegerSum : Rule<IntegerSum<T>, T, 2> {
  template <class V>
  static std::array<V, 2> lift(V x) {
    return {x & 0xffffffff, x >> 32};
  }
  template <class V>
  static std::array<V, 2> combine(std::array<V, 2> a, std::array<V, 2> b) {
    return {a[0] + b[0], a[1] + b[1]};
  }
  template <class V>
  static std::array<V, 2> settle(std::array<V, 2> state) {
    return {state[0] & 0xffffffff, state[1] + (state[0] >> 32)};
  }
};

// The count, an origin, and the sums of the deviations from it and of their squares. The origin is one of the values
// or their mean, so nothing large cancels, equal values give exactly 0, and merging needs no division.
struct Moments : Rule<Moments, double, 4> {
  enum { Count, Origin, First, Second };

  template <class V>
  static State<V> lift(V x) {
    return {V{} + 1, x, V{}, V{}};
  }
  template <class V>
  static State<V> prime(State<V> state, V x) {
    state[Origin] = state[Count] == 0 ? x : state[Origin];
    return state;
  }
  template <class V>
  static State<V> add(State<V> state, V x) {
    const V deviation = x - state[Origin];
    return {state[Count], state[Origin], state[First] + deviation, state[Second] + deviation * deviation};
  }
  template <class V>
  static State<V> count(State<V> state, size_t values) {
    state[Count] += static_cast<double>(static_cast<int64_t>(values));
    return state;
  }
  template <class V>
  static State<V> moved_to(State<V> state, V origin) {
    const V shift = state[Count] == 0 ? V{} : state[Origin] - origin;
    const V first = state[First] + state[Count] * shift;
    return {state[Count], origin, first, state[Second] + shift * (state[First] + first)};
  }
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    b = moved_to(b, a[Count] == 0 ? b[Origin] : a[Origin]);
    return {a[Count] + b[Count], b[Origin], a[First] + b[First], a[Second] + b[Second]};
  }
  template <class V>
  static State<V> settle(State<V> state) {
    return moved_to(state, state[Origin] + state[First] / (state[Count] == 0 ? V{} + 1 : state[Count]));
  }
  static State<double> settle_at_times(State<double> state) {
    const auto count = static_cast<int64_t>(state[Count]);
    return count >= 16 && (count & (count - 1)) == 0 ? settle(state) : state;
  }
};

}  // namespace SCIDB_VECTOR_ABI
}  // namespace scidb::folding
