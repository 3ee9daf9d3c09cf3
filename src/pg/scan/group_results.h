// Groups that stay in the engine, for more of the query to read.
#pragma once

#include <optional>

#include "pg/scan/restriction.h"

namespace scidb::pg {

// Visits a grouped plan's groups as cells: those that pass its `result_conditions`, with their `copies`, in the order
// of any window.
void with_groups(RowSource& groups, const ScanPlan& plan, const Translator& translate, SelectionVisitor visit);

// Aggregates over whole partitions need no order: the cells are grouped, and each then looks up its group.
// For the same cells, with the windows' results as further columns. Nothing if there are no groups, or too many.
std::optional<Translator> with_window_totals(const Selection& selection, const List* windows, Translator translate);

}  // namespace scidb::pg
