// The engine's steps, run beside the chunks of spread arrays where that can be done. For other inputs they are the
// engine's own.
#pragma once

#include <memory>
#include <vector>

#include "engine/collect/by_value.h"
#include "engine/nodes/nodes.h"

namespace scidb::cluster {

// The same cells. If the node streams from a spread array, the servers compute them.
NodePtr beside_chunks(NodePtr node);

// As make_group. The servers send the states of the aggregates.
NodePtr group_beside_chunks(NodePtr input, std::vector<Dimension> dimensions, std::vector<GroupAxis> axes,
                            std::vector<Aggregate> aggregates);

// As group_by_value, with the groups in any order. Null, with nothing read, if the servers cannot do it.
std::shared_ptr<RowSet> group_values_beside_chunks(NodePtr input, Expressions keys, std::vector<Aggregate> aggregates,
                                                   GroupingWays ways);

// The first halves of aggregates, for each task's share of the cells; null if the servers cannot compute them. It has
// the input's dimensions, on which a cell stands at its group's position or else at 0, and then one that numbers the
// tasks in the order of their cells.
NodePtr partial_states(const NodePtr& input, std::vector<GroupAxis> axes, const std::vector<Aggregate>& aggregates);

}  // namespace scidb::cluster
