// The SIMD number of the series kernels.
#pragma once

#include <cstddef>

namespace scidb::numeric {

using Doubles [[gnu::vector_size(32)]] = double;
inline constexpr size_t lanes = sizeof(Doubles) / sizeof(double);

}  // namespace scidb::numeric
