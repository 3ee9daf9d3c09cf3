// Dense matrices are row-major here, and their values finite.
#pragma once

#include <cstddef>

namespace scidb::numeric {

// Replaces a square matrix by its inverse. Returns false if it is singular to working precision.
bool invert(double* matrix, size_t size);

// With k the lesser of rows and columns, matrix = left (rows by k) * diagonal(values) * right (k by columns).
enum class SingularFactor { Left, Values, Right };
// Returns false if it does not converge.
bool singular_factor(const double* matrix, size_t rows, size_t columns, SingularFactor factor, double* result);

}  // namespace scidb::numeric
