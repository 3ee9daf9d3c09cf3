#pragma once

#include <vector>

#include "engine/expression/expression.h"
#include "pg/scan/rows.h"

namespace scidb::pg {

struct RankedKey {
  ExpressionPtr rank;  // from sql_rank
  bool descending, nulls_first;
};

// The first `count` cells in the order of the keys, and among equals in row-major order.
Rows top_cells(Node& node, const std::vector<Field>& fields, const std::vector<RankedKey>& keys, size_t count);

}  // namespace scidb::pg
