// The columns of a materialized table's foreign table.
#pragma once

#include <vector>

#include "pg/types.h"

namespace scidb::pg {

std::vector<RowColumn> table_columns(Oid table, const Schema& schema);

// Gives the foreign table these columns, in this order. A column that moves keeps its grants, its comment and the
// views that read it.
void redefine_columns(Oid table, const std::vector<RowColumn>& columns);

}  // namespace scidb::pg
