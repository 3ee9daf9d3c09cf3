#include "pg/scan/narrowing.h"

#include <algorithm>
#include <iterator>

#include "cluster/shipment.h"
#include "engine/nodes/steps.h"
#include "pg/scan/on_server.h"

namespace scidb::pg {
namespace {

class Narrowed final : public StoredCells {
 public:
  Narrowed(const NodePtr& source, Limits limits)
      : StoredCells("narrow", source->schema(), {source}),
        stored_(dynamic_cast<const StoredCells*>(source.get())),
        limits_(std::move(limits)) {}

  void produce(const Box& box, TileSink sink) const override {
    if (const Box part = narrowed(box); !is_empty(part)) input().produce(part, sink);
  }
  void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const override {
    if (!stored_) return produce(box, [&](const Tile& tile) { sink(code_tile(tile, wanted_)); });
    if (const Box part = narrowed(box); !is_empty(part)) stored_->produce_coded(part, sink);
  }
  bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const override {
    return !stored_ || stored_->may_hold(box, attribute, admits);
  }

  const Box& box() const { return limits_.box; }
  Box narrowed(const Box& box) const {
    Box part = intersect(box, limits_.box);
    for (size_t axis = 0; axis < part.size(); ++axis) {
      const Vector<Coordinate>& allowed = limits_.positions[axis];
      if (allowed.empty()) continue;
      const auto first = std::lower_bound(allowed.begin(), allowed.end(), part[axis].low);
      const auto end = std::upper_bound(first, allowed.end(), part[axis].high);
      part[axis] = first == end ? Range{0, -1} : Range{*first, end[-1]};
    }
    return part;
  }

 private:
  Regions prepare(const Request& request) override {
    Request inner = request;
    inner.box = narrowed(request.box);
    inner.bounds.insert(inner.bounds.end(), limits_.bounds.begin(), limits_.bounds.end());
    Regions regions = input().open(std::move(inner));
    for (Region& region : regions) {
      region.box = narrowed(region.box);
      region.cells = std::min(region.cells, volume(region.box));
    }
    std::erase_if(regions, [](const Region& region) { return is_empty(region.box); });
    for (const ChunkTest& test : limits_.tests) {
      if (stored_ && regions.size() > 1) apply(test, regions);
    }
    wanted_ = request.attributes;
    return regions;
  }

  void apply(const ChunkTest& test, Regions& regions) const {
    const auto keep_admitted = [&] {
      Regions kept;
      std::copy_if(regions.begin(), regions.end(), std::back_inserter(kept),
                   [&](const Region& region) { return may_hold(region.box, test.attribute, test.admits); });
      regions = std::move(kept);
    };
    test.can_fail ? void(try_ahead(keep_admitted)) : keep_admitted();
  }

  const StoredCells* stored_;
  std::vector<bool> wanted_;
  Limits limits_;
};

// To other servers, narrowing is a plain box. They are only sent the regions that are left, and test the filter.
class NarrowedStep final : public StepNode {
 public:
  explicit NarrowedStep(const std::shared_ptr<Narrowed>& narrowed)
      : StepNode("narrow", narrowed->schema(), narrowed->inputs()), narrowed_(narrowed) {}

  void produce(const Box& box, TileSink sink) const override { narrowed_->produce(box, sink); }
  Step step() const override { return BetweenStep{narrowed_->box()}; }
  Box box_read(size_t /*input*/, const Box& box) const override { return narrowed_->narrowed(box); }

 private:
  Regions prepare(const Request& request) override { return narrowed_->open(request); }

  std::shared_ptr<Narrowed> narrowed_;
};

class KeptOpen final : public Node {
 public:
  explicit KeptOpen(const NodePtr& source) : Node("keep open", source->schema(), {source}) {}

  void produce(const Box& box, TileSink sink) const override { input().produce(box, sink); }

 private:
  Regions prepare(const Request& request) override {
    if (!index_ || request.attributes != attributes_) {
      attributes_ = request.attributes;
      index_.emplace(input().open({schema().box(), attributes_}));
    }
    Regions found;
    index_->for_each_part(request.box, [&](size_t place, const Box& part) {
      found.push_back({part, std::min(index_->regions()[place].cells, volume(part))});
    });
    return found;
  }

  std::vector<bool> attributes_;
  std::optional<RegionIndex> index_;
};

}  // namespace

std::shared_ptr<StoredCells> make_narrowed(const NodePtr& source, Limits limits) {
  return std::make_shared<Narrowed>(source, std::move(limits));
}

NodePtr narrowed_for_servers(const std::shared_ptr<StoredCells>& narrowed) {
  return std::make_shared<NarrowedStep>(std::static_pointer_cast<Narrowed>(narrowed));
}

NodePtr keep_open(const NodePtr& source) {
  return cluster::streams_from_servers(*source) ? source : std::make_shared<KeptOpen>(source);
}

}  // namespace scidb::pg
