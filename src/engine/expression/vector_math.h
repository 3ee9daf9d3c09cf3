// The C library's transcendental functions of whole vectors, which are within 4 units in the last place.
#pragma once

#include <span>
#include <string_view>

#include "engine/expression/expression.h"

namespace scidb {

struct VectorKernel {
  std::string_view name;
  void (*kernel)(const KernelCall&);
};

// For vectors of 4 lanes, which need AVX2, or of 8. Empty if the library has none. They take doubles, and cannot fail.
template <size_t lanes>
std::span<const VectorKernel> vector_kernels();

}  // namespace scidb
