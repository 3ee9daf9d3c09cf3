// Arithmetic on int64 whose operands come from narrow integers, done in a narrow type.
#pragma once

#include "engine/expression/expression.h"

namespace scidb {

// Restates in int16 or int32 each run of + - * / and % whose values cannot leave that type, as in `255 - v` of a uint8.
// No result or error changes.
ExpressionPtr narrow_arithmetic(const ExpressionPtr& expression);

}  // namespace scidb
