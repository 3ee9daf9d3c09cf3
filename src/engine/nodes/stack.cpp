#include "engine/nodes/stack.h"

#include <algorithm>

#include "engine/stored_cells.h"

namespace scidb {
namespace {

Schema stacked_schema(std::span<const NodePtr> inputs) {
  Schema schema{inputs.front()->schema().attributes, {{"layer", {0, std::ssize(inputs) - 1}}}};
  for (const NodePtr& input : inputs) {
    while (schema.rank() <= input->schema().rank()) schema.dimensions.push_back({"axis", Range()});
    for (size_t place = 0; place < schema.attributes.size(); ++place)
      schema.attributes[place].nullable |= input->schema().attributes[place].nullable;
  }
  return schema;
}

// An input's dimensions are the last ones. Its cells are at 0 on those between them and the first.
class Stack final : public StoredCells {
 public:
  explicit Stack(const std::vector<NodePtr>& inputs) : StoredCells("stack", stacked_schema(inputs), inputs) {}

  void produce(const Box& box, TileSink sink) const override {
    for_each_layer(box, [&](size_t layer, const Box& own) {
      input(layer).produce(own, [&](const Tile& tile) { sink(placed(layer, tile)); });
    });
  }
  void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const override {
    for_each_layer(box, [&](size_t layer, const Box& own) {
      const auto pass_on = [&](const CodedTile& tile) { sink({placed(layer, tile.cells), tile.columns}); };
      if (const StoredCells* stored = stored_input(layer)) return stored->produce_coded(own, pass_on);
      input(layer).produce(own, [&](const Tile& tile) { pass_on(code_tile(tile, wanted_)); });
    });
  }
  bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const override {
    bool may = false;
    for_each_layer(box, [&](size_t layer, const Box& own) {
      may = may || !stored_input(layer) || stored_input(layer)->may_hold(own, attribute, admits);
    });
    return may;
  }

  double estimated_cells() const override {
    double cells = 0;
    for (const NodePtr& node : inputs()) cells += node->estimated_cells();
    return cells;
  }

 private:
  const StoredCells* stored_input(size_t layer) const { return dynamic_cast<const StoredCells*>(&input(layer)); }

  // The coordinates that all of an input's cells start with.
  Box prefix_of(size_t layer) const {
    Box prefix(schema().rank() - input(layer).schema().rank(), Range{0, 0});
    prefix.front() = {static_cast<Coordinate>(layer), static_cast<Coordinate>(layer)};
    return prefix;
  }

  void for_each_layer(const Box& box, FunctionRef<void(size_t layer, const Box& own)> visit) const {
    for (Coordinate layer = box.front().low; layer <= box.front().high; ++layer) {
      const Box prefix = prefix_of(layer);
      const auto own_start = box.begin() + std::ssize(prefix);
      const Box own = intersect(Box(own_start, box.end()), input(layer).schema().box());
      if (overlaps(prefix, Box(box.begin(), own_start)) && !is_empty(own)) visit(layer, own);
    }
  }

  Box placed(size_t layer, const Box& own) const {
    Box box = prefix_of(layer);
    for (const Range range : own) box.push_back(range);
    return box;
  }

  Tile placed(size_t layer, Tile tile) const {
    const size_t own_rank = tile.box.size();
    tile.box = placed(layer, tile.box);
    for (size_t axis = tile.box.size() - own_rank; tile.is_sparse() && axis-- > 0;)
      tile.coordinates.insert(tile.coordinates.begin(), Column::repeat(Value::integer(tile.box[axis].low), tile.size));
    return tile;
  }

  Regions prepare(const Request& request) override {
    wanted_ = request.attributes;
    Regions all;
    for_each_layer(request.box, [&](size_t layer, const Box& own) {
      for (const Region& region : input(layer).open({own, request.attributes, request.bounds}))
        all.push_back({placed(layer, region.box), region.cells});
    });
    return all;
  }

  std::vector<bool> wanted_;
};

}  // namespace

NodePtr make_stack(std::vector<NodePtr> inputs) {
  return inputs.size() == 1 ? std::move(inputs.front()) : std::make_shared<Stack>(inputs);
}

}  // namespace scidb
