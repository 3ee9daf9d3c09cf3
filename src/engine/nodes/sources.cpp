// Nodes without an input.
#include "engine/nodes/nodes.h"

namespace scidb {
namespace {

class Grid : public Node {
 public:
  explicit Grid(std::vector<Dimension> dimensions) : Node("grid", {{}, std::move(dimensions)}) {}

  void produce(const Box& box, TileSink sink) const override {
    for (Region& region : regions_in(intersect(box, schema().box()))) sink(Tile::dense(std::move(region.box)));
  }

 private:
  Regions prepare(const Request& request) override {
    edges_ = balanced_edges(schema().box());
    return regions_in(request.box);
  }
  Regions regions_in(const Box& box) const { return edges_.empty() ? Regions() : grid_regions(box, edges_); }

  std::vector<int64_t> edges_;
};

class Tiles : public Node {
 public:
  Tiles(Schema schema, std::vector<Tile> tiles) : Node("cells in memory", std::move(schema)), tiles_(std::move(tiles)) {
    std::erase_if(tiles_, [](const Tile& tile) { return tile.size == 0; });
    Regions regions;
    for (const Tile& tile : tiles_) regions.push_back({tile.box, static_cast<double>(tile.size)});
    index_ = RegionIndex(std::move(regions));
  }

  void produce(const Box& box, TileSink sink) const override {
    index_.for_each_part(box, [&](size_t place, const Box& part) {
      if (const Tile tile = crop(tiles_[place], part); tile.size > 0) sink(tile);
    });
  }
  double estimated_cells() const override { return total_cells(index_.regions()); }

 private:
  Regions prepare(const Request& request) override { return clip(index_.regions(), request.box); }

  std::vector<Tile> tiles_;
  RegionIndex index_;
};

}  // namespace

NodePtr make_grid(std::vector<Dimension> dimensions) { return std::make_shared<Grid>(std::move(dimensions)); }

NodePtr make_tiles(Schema schema, std::vector<Tile> tiles) {
  return std::make_shared<Tiles>(std::move(schema), std::move(tiles));
}

NodePtr make_table(std::string dimension, std::vector<Attribute> attributes, std::span<const std::vector<Value>> rows) {
  const auto last = static_cast<Coordinate>(rows.size()) - 1;
  Tile tile = Tile::dense({{0, last}});
  for (size_t a = 0; a < attributes.size(); ++a) {
    ColumnBuilder column(attributes[a].type.id, rows.size());
    for (const std::vector<Value>& row : rows) column.push_value(row[a]);
    tile.columns.push_back(column.finish());
  }
  return make_tiles({std::move(attributes), {{std::move(dimension), {0, std::max<Coordinate>(last, 0)}}}},
                    {std::move(tile)});
}

}  // namespace scidb
