#pragma once

#include <cmath>
#include <type_traits>

namespace scidb {

// AFL's order for present numbers, in which NaN comes first. Negative, zero or positive.
template <class T>
int compare_numbers(T left, T right) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(left) || std::isnan(right)) return std::isnan(right) - std::isnan(left);
  }
  return (left > right) - (left < right);
}

}  // namespace scidb
