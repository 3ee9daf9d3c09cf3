// What a streaming node was made from, so that another server can make the same one.
#pragma once

#include <variant>
#include <vector>

#include "engine/nodes/nodes.h"

namespace scidb {

// The groups that these positions fall into, and the positions that fall into these groups.
inline Range output_range(const GroupAxis& axis, Range inputs) {
  return {axis.origin + floor_divide(inputs.low - axis.origin, axis.block),
          axis.origin + floor_divide(inputs.high - axis.origin, axis.block)};
}
inline Range input_range(const GroupAxis& axis, Range outputs) {
  return {clamp_coordinate(axis.origin + static_cast<__int128>(outputs.low - axis.origin) * axis.block),
          clamp_coordinate(axis.origin + (static_cast<__int128>(outputs.high - axis.origin) + 1) * axis.block - 1)};
}

struct BetweenStep {
  Box box;
};
struct FilterStep {
  ExpressionPtr condition;
};
struct ComputeStep {
  std::vector<ExpressionPtr> expressions;
};
struct RemapStep {
  std::vector<AxisMap> maps;
};
struct JoinStep {
  std::vector<JoinKey> keys;
};
struct MergeStep {};
struct WindowStep {
  std::vector<Reach> reach;
  std::vector<Aggregate> aggregates;
};
using Step = std::variant<BetweenStep, FilterStep, ComputeStep, RemapStep, JoinStep, MergeStep, WindowStep>;

class StepNode : public Node {
 public:
  using Node::Node;

  virtual Step step() const = 0;
  // Holds every cell of one input that the cells in the box depend on. If the box lies in the one that
  // was opened, so does the result in the input's.
  virtual Box box_read(size_t /*input*/, const Box& box) const { return box; }
};

}  // namespace scidb
