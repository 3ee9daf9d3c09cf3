// Vectors of four numbers, for SCIDB_SIMD kernels. What takes a type V works for one of them and for a single number.
#pragma once

#include <cstddef>
#include <type_traits>

namespace scidb::simd {

// The same on every CPU, so that sums round alike.
inline constexpr size_t lanes = 4;

template <class T>
struct VectorType {
  typedef T Type __attribute__((vector_size(lanes * sizeof(T))));
};
template <class T>
using VectorOf = typename VectorType<T>::Type;

// For loading and storing at any address.
template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V value;
};

// Converts on the way.
template <class V, class T>
V load_lanes(const T* at) {
  if constexpr (std::is_arithmetic_v<V>) {
    return *at;
  } else {
    return V{at[0], at[1], at[2], at[3]};
  }
}

template <class V, class Function>
V map_lanes(V x, const Function& function) {
  if constexpr (std::is_arithmetic_v<V>) {
    return function(x);
  } else {
    return V{function(x[0]), function(x[1]), function(x[2]), function(x[3])};
  }
}

}  // namespace scidb::simd
