#include "engine/collect/tile_store.h"
#include "engine/nodes/nodes.h"
#include "engine/read.h"

namespace scidb {
namespace {

Schema with_nullable_attributes(Schema left, const Schema& right) {
  for (const Attribute& attribute : right.attributes) left.attributes.emplace_back(attribute).nullable = true;
  return left;
}

class LeftJoin final : public Node {
 public:
  LeftJoin(const NodePtr& left, const NodePtr& right, std::vector<JoinKey> keys)
      : Node("left join", with_nullable_attributes(left->schema(), right->schema()), {left, right}),
        keys_(std::move(keys)) {}

  void produce(const Box& box, TileSink sink) const override {
    input(0).produce(box, [&](const Tile& tile) {
      for_each_piece(tile, 2 * piece_rows, [&](const Tile& piece) { sink(joined(piece)); });
    });
  }

 private:
  Tile joined(Tile cells) const {
    std::vector<Column> points(keys_.size());
    for (const JoinKey& key : keys_) points[key.right_dimension] = cells.coordinate_column(key.left_dimension);
    const Fetched found = fetch(input(1), right_regions_, points);
    for (size_t place = 0; place < wanted_.size(); ++place) {
      Column& column = cells.columns.emplace_back();
      if (wanted_[place]) column = found.column(place, input(1).schema().attributes[place].type.id, cells.size);
    }
    return cells;
  }

  Regions prepare(const Request& request) override {
    const size_t left_width = input(0).schema().attributes.size();
    const auto split = request.attributes.begin() + static_cast<ptrdiff_t>(left_width);
    Request of_left{request.box, {request.attributes.begin(), split}, request.bounds};
    std::erase_if(of_left.bounds, [&](const ValueBounds& bounds) { return bounds.attribute >= left_width; });
    Regions regions = input(0).open(std::move(of_left));
    if (regions.empty()) return regions;
    const Box ours = bounding_box(regions);
    Box theirs(keys_.size());
    for (const JoinKey& key : keys_) theirs[key.right_dimension] = ours[key.left_dimension];
    wanted_.assign(split, request.attributes.end());
    right_regions_ = RegionIndex(input(1).open({std::move(theirs), wanted_}));
    return regions;
  }

  std::vector<JoinKey> keys_;
  std::vector<bool> wanted_;  // of the right's attributes
  RegionIndex right_regions_;
};

}  // namespace

NodePtr make_left_join(NodePtr left, NodePtr right, std::vector<JoinKey> keys) {
  const bool rereads = keys.size() < left->schema().rank();
  return std::make_shared<LeftJoin>(left, rereads ? make_buffer(std::move(right)) : right, std::move(keys));
}

}  // namespace scidb
