#pragma once

#include "pg/scan/aggregates.h"

namespace scidb::pg {

// bit_and, bit_or or bit_xor of integers, as an int64.
Aggregate bit_aggregate(AggregateKind kind, const ExpressionPtr& argument);

}  // namespace scidb::pg
