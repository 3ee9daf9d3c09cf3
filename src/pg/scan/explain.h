// What EXPLAIN shows of a scan.
#pragma once

#include <string_view>
#include <vector>

#include "engine/node.h"

#include "pg/compat.h"
#include "pg/scan/plan.h"

namespace scidb::pg {

// The parts of the query that were pushed. `expressions` are the plan's.
void explain_pushed(const ScanPlan& plan, Plan* node, const List* expressions, ExplainState* output);

// What is only known once the scan's arrays are open, or once it has run.
struct ScanReport {
  NodePtr source;
  std::vector<NodePtr> joined_arrays;  // null for a relation that a child reads
  std::vector<std::string_view> join_methods;
  bool gave_cells, by_segment;
};
void explain_work(const ScanPlan& plan, const ScanReport& report, ExplainState* output);

}  // namespace scidb::pg
