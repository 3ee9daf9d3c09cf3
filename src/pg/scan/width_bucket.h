#pragma once

#include "engine/expression/expression.h"

namespace scidb::pg {

// Whether these arguments raise no error, and are within what the engine takes.
bool suit_width_bucket(double low, double high, int count);
// PostgreSQL's function of a double. It is called on the backend's thread.
ExpressionPtr sql_width_bucket(ExpressionPtr value, double low, double high, int count);

}  // namespace scidb::pg
