// Sets with a row for each group, which start with its keys, and the steps of a grouping on them.
#pragma once

#include <memory>
#include <vector>

#include "engine/collect/by_value.h"

namespace scidb::pg {

using RowSetPtr = std::shared_ptr<RowSet>;

// In both, the parts follow the keys. Without keys there is one row, even of no cells.
RowSetPtr group_by_dimensions(const NodePtr& cells, const std::vector<size_t>& keys, std::vector<Aggregate> parts);
RowSetPtr group_by_keys(const NodePtr& cells, const Expressions& keys, std::vector<Aggregate> parts,
                        const GroupingWays& ways);

Expressions attributes_between(const Schema& schema, size_t first, size_t end);
// Both start with that many columns of keys. The result has those once.
RowSetPtr side_by_side(const RowSetPtr& left, const RowSetPtr& right, size_t keys);
// The rows have these keys, and then a count. Of those that agree on the first `group_keys`, it takes out the ones with
// the greatest count.
RowSetPtr most_frequent(RowSet& rows, const Expressions& keys, size_t group_keys);

}  // namespace scidb::pg
