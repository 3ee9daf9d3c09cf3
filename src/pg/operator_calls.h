// The operators as SQL functions, and the cells of a value.
#pragma once

#include "pg/calls.h"

namespace scidb::pg {

// The operator is the one that the function is named after.
BoundCall bind_operator(FunctionCallInfo fcinfo, afl::Purpose purpose);
BoundCall bind_cells(FunctionCallInfo fcinfo, afl::Purpose purpose);

}  // namespace scidb::pg
