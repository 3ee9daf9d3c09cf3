// Rows that are sorted for a window.
#pragma once

#include <memory>

#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"

#include "pg/scan/plan.h"

namespace scidb::pg {

// The rows of a partition agree on the first of the keys, and peers on all of them.
struct Partitions {
  using Part = SortedRuns::Part;

  size_t keys_of(FrameEdge edge) const { return edge == FrameEdge::Partition ? partition_keys : peer_keys; }
  void for_each_part_in_order(FunctionRef<void(const Part&)> visit) const {
    for (size_t number = 0; number < runs.part_count(); ++number) visit(runs.part(number));
  }

  SortedRuns runs;
  size_t partition_keys, peer_keys;
};

// A part's rows, for expressions that read their columns.
inline Tile cells_of(const SortedRuns::Part& part) { return {{}, part.size(), {}, {}, part.rows}; }

// A column of any length, in which any thread can look up values by their places.
class LongColumn {
 public:
  LongColumn() = default;
  // The set has one column and some rows, and is not closed yet.
  explicit LongColumn(const std::shared_ptr<RowSet>& values) {
    values->close();
    line_ = make_numbered({{{"value", values->batch(0, 0, 1)[0].type}}, {{"row"}}}, values);
    regions_ = RegionIndex(line_->open(Request::everything(line_->schema())));
  }

  explicit operator bool() const { return line_ != nullptr; }
  TypeId type() const { return line_->schema().attributes[0].type.id; }
  // A missing place gives a null, with a zero under it.
  Column at(const Column& places) const { return fetch(*line_, regions_, {&places, 1}).column(0, type(), places.size); }

 private:
  NodePtr line_;
  RegionIndex regions_;
};

}  // namespace scidb::pg
