// The plans below a scan, as cells.
#pragma once

#include "engine/node.h"

#include "pg/scan/plan.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

// Runs a child plan to its end. Its rows become the cells of a dataframe, with an attribute for each of the terms.
NodePtr read_child(PlanState* child, const List* terms);
// The plan's branches, which are the first children, with an attribute for each of its `branch_columns`.
NodePtr open_branches(const ScanPlan& plan, const List* children);

}  // namespace scidb::pg
