// Grouping by keys that only the first dimensions decide, such as the month in a cube over time. Each run of cells in
// the other dimensions is looked up once, and not each cell. Rows have the keys and then the aggregates.
#pragma once

#include <memory>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "engine/collect/rows.h"

namespace scidb::pg {

// The keys are never missing. `dimensions` has, for each key, the dimension that it is if each of that one's positions
// is a group of its own. Null, with nothing read, if the keys are of another kind or their groups might not fit.
std::shared_ptr<RowSet> group_runs(Node& cells, const Expressions& keys,
                                   const std::vector<std::optional<size_t>>& dimensions,
                                   std::vector<Aggregate> aggregates);

}  // namespace scidb::pg
