#pragma once

#include "array/box.h"
#include "engine/collect/ordering.h"
#include "engine/collect/row_set.h"

namespace scidb {

// Does what sort_rows does, if the rows are many, and hold only a key of one or two bytes that is never missing.
// Otherwise it returns false.
bool sort_by_counting(const RowSet& rows, SortKey key, FunctionRef<void(int64_t, Batch)> visit, Range wanted);

}  // namespace scidb
