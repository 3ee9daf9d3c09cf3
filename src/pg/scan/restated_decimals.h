// The expressions of decimals.h, restated for a tile whose decimals are scaled integers: on those as far as it goes,
// and from a quotient on, on packed decimals. The results may throw TooWide.
#pragma once

#include "array/function_ref.h"
#include "pg/scan/scaled_decimals.h"

namespace scidb::pg {

// The parts of a tile's expressions that `restate_decimals` leaves to its caller.
struct Restating {
  FunctionRef<MaybeScaled(size_t attribute)> scaled;
  FunctionRef<ExpressionPtr(const ExpressionPtr&)> other;
};
// For an expression that takes decimals and gives something else. Null for any other.
ExpressionPtr restate_decimals(const Expression& expression, const Restating& restating);

}  // namespace scidb::pg
