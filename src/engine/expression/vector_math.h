// The C library's transcendental functions of whole vectors, which are within 4 units in the last place.
#pragma once

#include <span>
#include <string_view>

#include "engine/expression/expression.h"

namespace scidb {

using VectorFunction = void (*)(const KernelCall&);

struct VectorKernel {
  std::string_view name;
  VectorFunction kernel;
};

// For vectors of 4 lanes, which need AVX2, or of 8. Empty if the library has none. They take doubles, and cannot fail.
template <size_t lanes>
std::span<const VectorKernel> vector_kernels();
// Of the widest vectors. Null if this CPU or its C library has none.
VectorFunction vector_kernel(std::string_view name);

}  // namespace scidb
