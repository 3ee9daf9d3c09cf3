// Sums and extremes of decimals that are no int64 at one scale: quotients, long values, NaN and the infinities. Each
// takes what packed_decimals gives, and its results are text.
#pragma once

#include "engine/aggregate/aggregate.h"

namespace scidb::pg {

Aggregate packed_sum(ExpressionPtr packed);
Aggregate packed_extreme(ExpressionPtr packed, bool greatest);

// Thrown by those at a value or a sum past 128 bits, and where the order of the rows decides between extremes that are
// equal and look different.
struct AwkwardDecimals {};

}  // namespace scidb::pg
