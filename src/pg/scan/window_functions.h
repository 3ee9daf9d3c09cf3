// PostgreSQL's window functions, on sorted rows.
#pragma once

#include <optional>

#include "pg/scan/frame_aggregates.h"

namespace scidb::pg {

class WindowCall {
 public:
  // The term is an Over.
  WindowCall(Term call, Operands& operands);

  // What it reads of the rows.
  Expressions arguments() const;
  // Does what needs all the rows, on the backend's thread. They must outlive the later calls.
  void prepare(const Partitions& partitions);
  TypeId type() const;
  // Any thread may call it.
  Column results(const SortedRuns::Part& part) const;

 private:
  Column ranks(const SortedRuns::Part& part) const;
  Column leading_values(const SortedRuns::Part& part) const;
  Column of_frames(const SortedRuns::Part& part) const;

  WindowFunction function_;
  int64_t steps_;
  WindowFrame frame_;
  Expressions arguments_;
  bool is_count_ = false;
  std::optional<FrameAggregate> aggregate_;  // but for count(*)
  const Partitions* partitions_ = nullptr;
  LongColumn looked_up_;
};

}  // namespace scidb::pg
