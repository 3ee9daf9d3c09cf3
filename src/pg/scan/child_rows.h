#pragma once

#include "engine/node.h"

#include "pg/scan/plan.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

// Runs a child plan to its end. Its rows become the cells of a dataframe, with an attribute for each of the terms.
NodePtr read_child(PlanState* child, const List* terms);

}  // namespace scidb::pg
