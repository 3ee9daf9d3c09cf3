// An aggregate over each row's frame. All its results are made ahead, on the backend's thread, since they may teach a
// lesson or need the server.
#pragma once

#include "pg/scan/aggregates.h"
#include "pg/scan/frame_bounds.h"

namespace scidb::pg {

class FrameAggregate {
 public:
  FrameAggregate(Term aggregate, const WindowFrame& frame, Operands& operands);

  Expressions arguments() const { return runs_on_server() ? server_arguments_ : arguments_of(bound_.parts); }
  // A frame that is not cumulative has a result of its own. The others share those from the start of
  // each partition to its end, or to the end of each run of peers, or else to each row.
  LongColumn results(const Partitions& partitions, const WindowFrame& frame) const;

 private:
  bool runs_on_server() const { return !server_arguments_.empty(); }
  void add_totals(const Partitions& partitions, RowSet& results) const;
  void add_running(const Partitions& partitions, bool is_by_rows, RowSet& results) const;
  void add_moving(const Partitions& partitions, const WindowFrame& frame, RowSet& results) const;

  Term aggregate_;
  SqlAggregate bound_;
  Expressions server_arguments_;
};

}  // namespace scidb::pg
