#include "engine/nodes/steps.h"
#include "engine/read.h"

namespace scidb {
namespace {

class Merge : public StepNode {
 public:
  Merge(Schema schema, std::vector<NodePtr> inputs) : StepNode("merge", std::move(schema), std::move(inputs)) {}

  void produce(const Box& box, TileSink sink) const override {
    regions_.for_each_part(box, [&](size_t, const Box& part) {
      std::vector<Tile> layers;
      for (size_t i = 0; i < inputs().size(); ++i) {
        const Box own = intersect(part, input(i).schema().box());
        if (is_empty(own) || input_regions_[i].overlapping(own).empty()) continue;
        const Tile& tile = *layers.insert(layers.begin(), gather(input(i), own));
        // Nothing shows through a full tile.
        if (static_cast<double>(tile.cell_count()) == volume(part)) break;
      }
      if (const Tile merged = assemble(layers); merged.size > 0) sink(merged);
    });
  }

  double estimated_cells() const override {
    double cells = 0;
    for (const NodePtr& node : inputs()) cells += node->estimated_cells();
    return cells;
  }

  Step step() const override { return MergeStep{}; }

 private:
  Regions prepare(const Request& request) override {
    Regions all;
    input_regions_.clear();
    for (const NodePtr& node : inputs()) {
      // Value bounds are not passed on: a cell that fails them still hides those behind it.
      const Regions& regions = input_regions_.emplace_back(node->open({request.box, request.attributes})).regions();
      all.insert(all.end(), regions.begin(), regions.end());
    }
    regions_ = RegionIndex(partition(std::move(all)));
    return regions_.regions();
  }

  std::vector<RegionIndex> input_regions_;
  RegionIndex regions_;
};

}  // namespace

NodePtr make_merge(Schema schema, std::vector<NodePtr> inputs) {
  return std::make_shared<Merge>(std::move(schema), std::move(inputs));
}

}  // namespace scidb
