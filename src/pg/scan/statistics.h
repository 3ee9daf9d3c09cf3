#pragma once

#include "pg/postgres.h"

extern "C" {
#include <foreign/fdwapi.h>
}

namespace scidb::pg {

// Gives the planner the extents and the labels of dimensions that ANALYZE has not seen.
void install_dimension_statistics();
// The wrapper's AnalyzeForeignTable.
bool analyze_array(Relation relation, AcquireSampleRowsFunc* sampler, BlockNumber* pages);

}  // namespace scidb::pg
