// A join's scan of a named array, shared among PostgreSQL's parallel workers. Each takes a region at a time.
#pragma once

#include <atomic>

#include "pg/scan/planning.h"
#include "pg/scan/rows.h"

extern "C" {
#include <foreign/fdwapi.h>
}

namespace scidb::pg {

// It lies in the query's shared memory.
struct SharedScan {
  std::atomic<uint64_t> next_region = 0;
  std::atomic<int64_t> region_count = -1;  // as the first process found it
};

// The cells of the regions that this process comes to first.
RowSourcePtr read_shared_cells(NodePtr node, std::vector<Field> fields, SharedScan& shared);

// These are server calls.
void add_parallel_path(PlannerInfo* root, RelOptInfo* relation);
void add_parallel_routines(FdwRoutine* routine);

}  // namespace scidb::pg
