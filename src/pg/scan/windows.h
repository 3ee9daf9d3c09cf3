#pragma once

#include "pg/scan/restriction.h"

namespace scidb::pg {

// Visits the same rows with the results of the plan's window functions as further columns, less those that fail its
// `result_conditions`. Unless the plan looks up totals, their row-major order is that of its last window.
void with_windows(const Selection& selection, const ScanPlan& plan, const Translator& translate,
                  SelectionVisitor visit);

}  // namespace scidb::pg
