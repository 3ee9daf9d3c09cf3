// What a streaming node was made from, so that another server can make the same one.
#pragma once

#include <variant>
#include <vector>

#include "engine/nodes/nodes.h"

namespace scidb {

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
  // Holds every cell of one input that the cells in the box depend on. The node must be open.
  virtual Box box_read(size_t /*input*/, const Box& box) const { return box; }
};

}  // namespace scidb
