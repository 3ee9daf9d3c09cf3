// Aggregates over whole partitions need no order: the cells are grouped, and each then looks up its group.
#pragma once

#include <optional>

#include "pg/scan/restriction.h"

namespace scidb::pg {

// For the same cells, with the windows' results as further columns. Nothing if there are no groups, or too many.
std::optional<Translator> with_window_totals(const Selection& selection, const List* windows, Translator translate);

}  // namespace scidb::pg
