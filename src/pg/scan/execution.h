// Runs a ScanPlan, for a ForeignScan or a CustomScan. The server may call these directly.
#pragma once

#include "engine/node.h"

#include "pg/compat.h"

extern "C" {
#include <nodes/execnodes.h>
}

namespace scidb::pg {

class ArrayScan;
struct SharedScan;

// The scan lives as long as the query's memory. The children are any branches, and then the joined relations.
ArrayScan* begin_array_scan(ScanState* state, const List* packed_plan, List* expressions, const List* children = NIL);
// The scan that a node of ours runs. Each kind's own file supplies this.
ArrayScan& scan_of(const ForeignScanState* state);
ArrayScan& scan_of(const CustomScanState* state);
// The scan's slot, which is empty after the last row.
TupleTableSlot* next_tuple(ArrayScan& scan);
void restart_scan(ArrayScan& scan);
// In place of its rows, with its `subquery_columns` as attributes. Only the scan above may call this.
NodePtr subquery_cells(ArrayScan& scan);
// From its next start, it reads only what other processes have not.
void share_scan(ArrayScan& scan, SharedScan& shared);
void explain_scan(ArrayScan& scan, ExplainState* output);

// A dataframe's hidden position travels from its scan to an UPDATE or a DELETE as a ctid.
inline ItemPointerData row_id_of(int64 position) {
  return {{static_cast<uint16>(position >> 32), static_cast<uint16>(position >> 16)}, static_cast<uint16>(position)};
}
inline int64 position_of(const ItemPointerData& row_id) {
  return int64{row_id.ip_blkid.bi_hi} << 32 | int64{row_id.ip_blkid.bi_lo} << 16 | row_id.ip_posid;
}

}  // namespace scidb::pg
