#include "engine/node.h"

#include <algorithm>

#include "engine/runtime.h"

namespace scidb {
namespace {

void describe_into(const Node& node, size_t depth, std::vector<std::string>& lines) {
  // A node with nothing to say gets no line.
  if (const std::string line = node.describe(); !line.empty()) lines.push_back(std::string(2 * depth++, ' ') + line);
  for (const NodePtr& input : node.inputs()) describe_into(*input, depth, lines);
}

}  // namespace

Request Request::everything(const Schema& schema) {
  return {Box(schema.rank()), std::vector<bool>(schema.attributes.size(), true)};
}

Node::Node(std::string name, Schema schema, std::vector<NodePtr> inputs)
    : name_(std::move(name)), schema_(std::move(schema)), inputs_(std::move(inputs)) {}

Node::~Node() = default;

Regions Node::open(Request request) {
  checkpoint();
  request.box = intersect(request.box, schema_.box());
  return is_empty(request.box) ? Regions() : prepare(request);
}

double Node::estimated_cells() const { return inputs_.empty() ? volume(schema_.box()) : input().estimated_cells(); }

size_t Node::margins() const {
  size_t most = 0;
  for (const NodePtr& input : inputs_) most = std::max(most, input->margins());
  return most;
}

std::vector<std::string> describe_plan(const Node& root) {
  std::vector<std::string> lines;
  describe_into(root, 0, lines);
  return lines;
}

}  // namespace scidb
