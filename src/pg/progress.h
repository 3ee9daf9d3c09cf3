// What scidb.progress shows of this connection's statement.
#pragma once

#include <cstddef>

namespace scidb::pg {

// Counts tasks for the statement that is running, which from then on has a row in the view.
void report_progress(size_t found, size_t done);

}  // namespace scidb::pg
