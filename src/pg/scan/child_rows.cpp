#include "pg/scan/child_rows.h"
#include "engine/collect/rows.h"
#include "pg/scan/on_server.h"

extern "C" {
#include <executor/executor.h>
}

namespace scidb::pg {

NodePtr read_child(PlanState* child, const List* terms) {
  Schema schema{{}, {{"row"}}, true};
  std::vector<RowColumn> columns;
  for (const Term term : Each<Term>(terms)) {
    const Type type = held_type(term.type());
    columns.push_back({"of a joined table", type, {term.type()}});
    schema.attributes.push_back({"column", type});
  }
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
    if (batch.add(slot->tts_values, slot->tts_isnull)) rows->add(batch.take_columns(), 0);
  }
  rows->add(batch.take_columns(), 0);
  rows->close();
  return make_numbered(std::move(schema), std::move(rows));
}

}  // namespace scidb::pg
