// Dense matrices are row-major here, and their values finite.
#pragma once

#include <cstddef>
#include <functional>

namespace scidb::numeric {

// Called every few milliseconds; it stops the work by throwing.
using Poll = std::function<void()>;

// Replaces a square matrix by its inverse. Returns false if it is singular to working precision.
bool invert(double* matrix, size_t size, const Poll& poll);

// With k the lesser of rows and columns, matrix = left (rows by k) * diagonal(values) * right (k by columns).
enum class SingularFactor { Left, Values, Right };
// Returns false if it does not converge.
bool singular_factor(const double* matrix, size_t rows, size_t columns, SingularFactor factor, double* result,
                     const Poll& poll);

}  // namespace scidb::numeric
