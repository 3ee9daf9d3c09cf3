#include "pg/scan/children.h"

#include "engine/collect/rows.h"
#include "engine/nodes/stack.h"
#include "pg/scan/execution.h"
#include "pg/scan/on_server.h"
#include "pg/scan/trees.h"

extern "C" {
#include <executor/executor.h>
}

namespace scidb::pg {
namespace {

// The executor never runs such a node, so this does what it would around its first row.
NodePtr cells_of_child(PlanState* child) {
  server([&] {
    check_stack_depth();
    if (child->chgParam) ExecReScan(child);
    if (child->instrument) InstrStartNode(child->instrument);
  });
  NodePtr cells = IsA(child, SubqueryScanState)  ? cells_of_child(castNode(SubqueryScanState, child)->subplan)
                  : IsA(child, ForeignScanState) ? subquery_cells(scan_of(castNode(ForeignScanState, child)))
                                                 : subquery_cells(scan_of(castNode(CustomScanState, child)));
  if (child->instrument) server([&] { InstrStopNode(child->instrument, 0); });
  return cells;
}

}  // namespace

NodePtr read_child(PlanState* child, const List* terms) {
  Schema schema{{}, {{"row"}}, true};
  std::vector<RowColumn> columns;
  for (const Term term : Each<Term>(terms)) {
    const Type type = held_type(term.type());
    columns.push_back({"of a table", type, {term.type()}});
    schema.attributes.push_back({"column", type});
  }
  // Only a column tells how many rows there are.
  if (!terms) columns.push_back({"", TypeId::Bool, {BOOLOID}});
  const Datum no_value = 0;
  const bool is_null = true;
  auto rows = std::make_shared<RowSet>();
  RowBatch batch(std::move(columns));
  const ContextSwitch for_query(child->state->es_query_cxt);
  const auto next_row = [child]() -> TupleTableSlot* {
    TupleTableSlot* slot = ExecProcNode(child);
    if (TupIsNull(slot)) return nullptr;
    slot_getallattrs(slot);
    return slot;
  };
  while (const TupleTableSlot* slot = server(next_row)) {
    if (terms ? batch.add(slot->tts_values, slot->tts_isnull) : batch.add(&no_value, &is_null))
      rows->add(batch.take_columns(), 0);
  }
  rows->add(batch.take_columns(), 0);
  rows->close();
  return make_numbered(std::move(schema), std::move(rows));
}

NodePtr open_branches(const ScanPlan& plan, const List* children) {
  std::vector<NodePtr> branches;
  for (int place = 0; place < list_length(plan.branches); ++place) {
    auto* child = static_cast<PlanState*>(list_nth(children, place));
    branches.push_back(list_nth_int(plan.branches, place) == ScanPlan::AsCells
                           ? cells_of_child(child)
                           : read_child(child, plan.branch_columns));
  }
  return make_stack(std::move(branches));
}

}  // namespace scidb::pg
