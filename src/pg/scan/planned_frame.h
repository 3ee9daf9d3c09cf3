// A window's frame as two Edge terms, and what it leaves out. These are server calls.
#pragma once

#include <optional>

#include "pg/scan/lowering.h"

extern "C" {
#include <nodes/pathnodes.h>
}

namespace scidb::pg {

struct PlannedFrame {
  // Nothing if it must be left to PostgreSQL, as is one whose offset is an error.
  static std::optional<PlannedFrame> of(PlannerInfo* root, const WindowClause* window, Lowering& lowering);

  bool is_whole_partition() const {
    constexpr auto partition = static_cast<int>(FrameEdge::Partition);
    return start.number() == partition && end.number() == partition && exclusion == FrameExclusion::Nothing;
  }
  bool spans_own_row() const { return start.detail(Term::Offset) <= 0 && end.detail(Term::Offset) >= 0; }
  bool holds_own_row() const {
    return spans_own_row() && (exclusion == FrameExclusion::Nothing || exclusion == FrameExclusion::Ties);
  }

  Term start, end;
  FrameExclusion exclusion;
};

}  // namespace scidb::pg
