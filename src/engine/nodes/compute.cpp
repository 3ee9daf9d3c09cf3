#include <algorithm>
#include <optional>

#include "engine/expression/evaluator.h"
#include "engine/nodes/steps.h"

namespace scidb {
namespace {

class Compute : public StepNode {
 public:
  Compute(Schema schema, const NodePtr& input, std::vector<ExpressionPtr> expressions)
      : StepNode("compute", std::move(schema), {input}), expressions_(std::move(expressions)) {}

  void produce(const Box& box, TileSink sink) const override {
    input().produce(box, [&](const Tile& whole) {
      if (only_passes_on_) return sink(computed(whole));
      for_each_piece(compacted(whole), 2 * piece_rows, [&](const Tile& piece) { sink(computed(piece)); });
    });
  }

  std::string describe() const override {
    std::string text = "compute";
    for (size_t a = 0; a < evaluators_.size(); ++a) {
      if (evaluators_[a]) text += " " + schema().attributes[a].name;
    }
    return text;
  }

  Step step() const override { return ComputeStep{expressions_}; }

 private:
  Regions prepare(const Request& request) override {
    Request needed{request.box, std::vector<bool>(input().schema().attributes.size())};
    evaluators_.assign(expressions_.size(), std::nullopt);
    only_passes_on_ = true;
    for (size_t a = 0; a < expressions_.size(); ++a) {
      if (!request.attributes[a]) continue;
      mark_attributes(*expressions_[a], needed.attributes);
      evaluators_[a].emplace(expressions_[a]);
      only_passes_on_ &= expressions_[a]->kind == Expression::Kind::Attribute;
    }
    for (const auto& [attribute, low, high] : request.bounds) {
      const Expression& source = *expressions_[attribute];
      if (source.kind == Expression::Kind::Attribute) needed.bounds.push_back({source.place, low, high});
    }
    return input().open(std::move(needed));
  }

  // Arithmetic on empty cells is wasted once they are nearly all.
  static Tile compacted(const Tile& tile) {
    const size_t cells = tile.absent ? tile.cell_count() : tile.size;
    return cells > 0 && cells < tile.size / 64 ? to_sparse(tile) : tile;
  }

  Tile computed(const Tile& tile) const {
    Tile result{tile.box, tile.size, tile.absent, tile.coordinates, std::vector<Column>(evaluators_.size())};
    for (size_t a = 0; a < evaluators_.size(); ++a) {
      if (evaluators_[a]) result.columns[a] = evaluators_[a]->evaluate(tile);
    }
    return result;
  }

  std::vector<ExpressionPtr> expressions_;
  std::vector<std::optional<Evaluator>> evaluators_;
  bool only_passes_on_ = true;
};

}  // namespace

NodePtr make_compute(NodePtr input, std::vector<Attribute> attributes, std::vector<ExpressionPtr> expressions) {
  Schema schema = input->schema();
  schema.attributes = std::move(attributes);
  return std::make_shared<Compute>(std::move(schema), std::move(input), std::move(expressions));
}

NodePtr make_project(NodePtr input, std::span<const size_t> attributes) {
  std::vector<Attribute> kept;
  std::vector<ExpressionPtr> expressions;
  for (const size_t attribute : attributes) {
    kept.push_back(input->schema().attributes[attribute]);
    expressions.push_back(attribute_of(input->schema(), attribute));
  }
  return make_compute(std::move(input), std::move(kept), std::move(expressions));
}

}  // namespace scidb
