// Grouping and joining by the values in cells, and not by their positions. Both spill.
#pragma once

#include <vector>

#include "engine/aggregate/aggregate.h"
#include "engine/collect/rows.h"

namespace scidb {

struct GroupingWays {
  // The groups may come in any order, so integer keys need not be hashed.
  bool on_grid = false;
  // Each group gets its cells one after another in row-major order, and no states are merged.
  bool in_order = false;
  // If set, the cells of a group agree on this function of their first coordinate. Each such part is grouped alone.
  int64_t (*part_of)(Coordinate) = nullptr;
};

// A row for each distinct key, with the key and then the aggregates. A key with a missing value forms no group.
std::shared_ptr<RowSet> group_by_value(const NodePtr& input, const Expressions& keys, std::vector<Aggregate> aggregates,
                                       const GroupingWays& ways = {});

// Aggregates cells at the positions that the int64 expressions give. The schema has the aggregates' results. A cell
// with a missing position is left out, and one outside the schema is an error.
NodePtr group_at_positions(const NodePtr& input, const Expressions& positions, std::vector<Aggregate> aggregates,
                           const Schema& schema);

// One side of a join. With `keeps_unmatched`, a row without a partner is passed on alone.
struct JoinSide {
  Node& node;
  Expressions keys, values;
  bool keeps_unmatched = false;
};

// What a pair must pass besides. It reads the left's values and then the right's as attributes.
struct PairTest {
  ExpressionPtr test;
  bool only_first = false;  // of each left row's partners
};

// Pairs the cells whose keys, which have the same types on both sides, are equal and not missing. `visit` gets, from
// any thread, the keys and values of each side row by row, and a `sequence`. A side without partners has no columns.
void join_by_value(const JoinSide& left, const JoinSide& right,
                   FunctionRef<void(Batch left, Batch right, uint64_t sequence)> visit, const PairTest& test = {});

}  // namespace scidb
