// An aggregate over each row's frame. All its results are made ahead, on the backend's thread, since they may teach a
// lesson or need the server.
#pragma once

#include "pg/scan/aggregates.h"
#include "pg/scan/partitions.h"

namespace scidb::pg {

class FrameAggregate {
 public:
  // The frame starts with its partition, or else both its ends are rows.
  FrameAggregate(Term call, Operands& operands);

  Expressions arguments() const { return runs_on_server() ? server_arguments_ : arguments_of(bound_.parts); }
  // The rows have the attributes of the schema. A frame that ends with a partition or with peers gives a result for
  // each run of those. Any other gives one for each row: of the frame, moved to hold that row if it does not.
  LongColumn results(const Partitions& partitions, const Schema& schema) const;

 private:
  bool is_running() const { return start_.edge == FrameEdge::Partition && end_.edge != FrameEdge::Partition; }
  bool runs_on_server() const { return !server_arguments_.empty(); }
  void add_totals(const Partitions& partitions, RowSet& results) const;
  void add_running(const Partitions& partitions, RowSet& results) const;
  void add_moving(const Partitions& partitions, const Schema& schema, RowSet& results) const;

  Term aggregate_;
  FrameBound start_, end_;
  SqlAggregate bound_;
  Expressions server_arguments_;
};

}  // namespace scidb::pg
