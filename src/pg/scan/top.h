#pragma once

#include <vector>

#include "pg/scan/restriction.h"

namespace scidb::pg {

// The first `count` cells in the order of the sort keys, and among equals in row-major order.
Rows top_cells(const Selection& selection, const std::vector<Field>& fields, const List* sort_keys,
               const Translator& translate, size_t count);

}  // namespace scidb::pg
