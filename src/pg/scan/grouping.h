#pragma once

#include "pg/scan/translation.h"

namespace scidb::pg {

// A row for each group of the cells, or one row if there are no keys. `outputs` are the keys and the aggregates.
RowSourcePtr group_cells(const NodePtr& cells, const List* outputs, const Translator& translate);

}  // namespace scidb::pg
