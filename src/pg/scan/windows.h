#pragma once

#include "pg/scan/restriction.h"

namespace scidb::pg {

// A row for each of the cells, with the results of the plan's window functions, in the order of its last window.
RowSourcePtr rows_with_windows(const Selection& selection, const ScanPlan& plan, const Translator& translate);

}  // namespace scidb::pg
