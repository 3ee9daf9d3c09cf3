#pragma once

#include "pg/scan/restriction.h"
#include "storage/segments.h"

namespace scidb::pg {

// Whether each group lies within one segment. `outputs` are the keys and the aggregates; `segmentation` may be null.
bool groups_by_segment(const List* outputs, const Schema& schema, const Segmentation* segmentation);

// A row for each group of the cells, or one row if there are no keys; with grouping sets, so for each set.
RowSourcePtr group_cells(const Selection& selection, const ScanPlan& plan, const Translator& translate,
                         bool by_segment);

}  // namespace scidb::pg
