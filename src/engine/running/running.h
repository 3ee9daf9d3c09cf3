// Aggregates that run along one dimension and step over its empty cells. Results are at the input's cells.
#pragma once

#include <functional>
#include <vector>

#include "engine/collect/sorting.h"
#include "engine/nodes/nodes.h"

namespace scidb {

// Over each cell and all before it.
NodePtr make_cumulate(NodePtr input, size_t dimension, std::vector<Aggregate> aggregates);
// Over each cell and a count of cells before and after it.
NodePtr make_variable_window(NodePtr input, size_t dimension, Reach reach, std::vector<Aggregate> aggregates);

// Takes each part of some sorted rows in turn, with its cells. For each row it gives the aggregates, which must be
// folds, from the start of its run of `key_count` keys.
using RunScanner = std::function<Batch(const SortedRuns::Part&, const Tile& cells)>;
RunScanner scan_runs(const std::vector<Aggregate>& aggregates, size_t key_count);

}  // namespace scidb
