// The rows of a SQL query as an array over one dimension. The query runs when the node is opened, as the current user
// and under the active snapshot, so grants and row security apply as they do to any query.
#pragma once

#include <string>

#include "engine/node.h"

#include "pg/postgres.h"

namespace scidb::pg {

NodePtr make_query_source(std::string query);
// Selects only the columns that are read, so a grant on those is enough.
NodePtr make_table_source(Oid relation);

}  // namespace scidb::pg
