// Vectors of numbers, for SCIDB_SIMD kernels. What takes a type V works for one of them and for a single number.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "array/simd.h"

namespace scidb::simd {
inline namespace SCIDB_VECTOR_ABI {

// The same on every CPU, so that sums round alike.
inline constexpr size_t lanes = 4;

template <class T, size_t count>
struct VectorType {
  typedef T Type __attribute__((vector_size(count * sizeof(T))));
};
template <class T>
struct VectorType<T, 1> {
  using Type = T;
};
template <class T, size_t count = lanes>
using VectorOf = typename VectorType<T, count>::Type;

template <class V>
inline constexpr size_t lanes_in = sizeof(V) / sizeof(V{}[0]);
template <class V>
using HalfOf = VectorOf<std::decay_t<decltype(V{}[0])>, lanes_in<V> / 2>;

// For loading and storing at any address.
template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V value;
};

template <class V, class Function>
V make_lanes(const Function& value_of_lane) {
  if constexpr (std::is_arithmetic_v<V>) {
    return value_of_lane(0);
  } else {
    return [&]<size_t... lane>(std::index_sequence<lane...>) { return V{value_of_lane(lane)...}; }
    (std::make_index_sequence<lanes_in<V>>());
  }
}

// Converts on the way.
template <class V, class T>
V load_lanes(const T* at) {
  return make_lanes<V>([at](size_t lane) { return at[lane]; });
}

template <class V>
void store_lanes(void* at, V x) {
  static_cast<Unaligned<V>*>(at)->value = x;
}

template <class V, class Function>
V map_lanes(V x, const Function& function) {
  if constexpr (std::is_arithmetic_v<V>) {
    return function(x);
  } else {
    return make_lanes<V>([&](size_t lane) { return function(x[lane]); });
  }
}

template <class V>
std::pair<HalfOf<V>, HalfOf<V>> halves(V x) {
  return {make_lanes<HalfOf<V>>([&](size_t lane) { return x[lane]; }),
          make_lanes<HalfOf<V>>([&](size_t lane) { return x[lanes_in<V> / 2 + lane]; })};
}

}  // namespace SCIDB_VECTOR_ABI
}  // namespace scidb::simd
