// Aggregates that run along one dimension and step over its empty cells. Results are at the input's cells.
#pragma once

#include <vector>

#include "engine/nodes/nodes.h"

namespace scidb {

// Over each cell and all before it.
NodePtr make_cumulate(NodePtr input, size_t dimension, std::vector<Aggregate> aggregates);
// Over each cell and a count of cells before and after it.
NodePtr make_variable_window(NodePtr input, size_t dimension, Reach reach, std::vector<Aggregate> aggregates);

}  // namespace scidb
