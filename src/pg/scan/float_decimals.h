// PostgreSQL's cast of a float to numeric, which keeps 15 digits of a double and 6 of a single.
#pragma once

#include "engine/expression/expression.h"

namespace scidb::pg {

ExpressionPtr decimal_of_float(ExpressionPtr value);
bool is_decimal_of_float(const Expression& expression);
// That decimal rounded, as an int64 at this scale. It throws TooWide for a value that is none.
ExpressionPtr rounded_decimal_of_float(ExpressionPtr value, int scale);

}  // namespace scidb::pg
