// Where each row's frame starts and ends, and what it leaves out.
#pragma once

#include "engine/running/moving_frames.h"
#include "pg/scan/operands.h"
#include "pg/scan/partitions.h"

namespace scidb::pg {

class FrameBound {
 public:
  // The term is an Over.
  FrameBound(Term call, bool is_end, Operands& operands);

  // What it reads of the rows.
  Expressions arguments() const { return {key_, shifted_}; }
  // Does what needs all the rows, which must outlive the later calls.
  void prepare(const Partitions& partitions);
  // An int64 for each row, which never falls. It lies in the row's partition, or one place outside if the frame is
  // empty. Any thread may call it.
  Column places(const SortedRuns::Part& part) const;

  FrameEdge edge;
  int64_t offset;

 private:
  // Rises along each partition, and has room for a null, an infinity and any offset.
  using Ordinal = __int128;

  Vector<Ordinal> ordinals(const Column& ranks, int64_t unit, int64_t endless, int64_t shift) const;
  Vector<Ordinal> own_ordinals(const SortedRuns::Part& part, int64_t shift) const;
  Vector<Ordinal> ordinals_at_offset(const SortedRuns::Part& part) const;

  bool is_end_;
  int order_ = 0;  // Term::SortFlags
  TypeId key_type_ = TypeId::Int64;
  ExpressionPtr key_, shifted_;  // as ranks; the second if the offset is no constant among those
  int64_t distance_;             // otherwise
  const Partitions* partitions_ = nullptr;
  LongColumn found_;
};

// Its functions are as those of its bounds.
class WindowFrame {
 public:
  WindowFrame(Term call, Operands& operands);

  Expressions arguments() const { return start.arguments() + end.arguments(); }
  void prepare(const Partitions& partitions);
  // Whether it holds every row from its partition's start to its own end.
  bool is_cumulative() const { return start.edge == FrameEdge::Partition && exclusion_ == FrameExclusion::Nothing; }
  FramePieces pieces(const SortedRuns::Part& part) const;

  FrameBound start, end;

 private:
  FrameExclusion exclusion_;
  size_t peer_keys_ = 0;
};

}  // namespace scidb::pg
