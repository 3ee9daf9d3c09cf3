#include <algorithm>

#include "engine/signal/signal.h"
#include "numeric/per_thread.h"
#include "numeric/sums.h"

namespace scidb {
namespace {

// Each region of the input is followed by its mirror image, which the same thread then makes from the same tiles.
class ConjugateHalves final : public Node {
 public:
  ConjugateHalves(const NodePtr& half, Schema schema, size_t halved, size_t whole)
      : Node("conjugates", std::move(schema), {half}), halved_(halved), whole_(whole) {}

  void produce(const Box& box, TileSink sink) const override {
    if (const Box known = intersect(box, input().schema().box()); !is_empty(known)) read(known, sink);
    Box images = box;
    images[halved_] = intersect(box[halved_], missing_bins());
    if (is_empty(images)) return;
    Box sources = images;
    sources[halved_] = mirrored(images[halved_], halved_);
    const auto mirror_rows = [&](Range rows) {
      sources[whole_] = rows;
      if (!rows.empty()) read(sources, [&](const Tile& tile) { mirror(tile, sink); });
    };
    if (box[whole_].length() == length_of(whole_)) return mirror_rows(box[whole_]);
    mirror_rows(intersect(box[whole_], {0, 0}));
    mirror_rows(mirrored(intersect(box[whole_], {1, max_coordinate}), whole_));
  }

 private:
  struct Recent {
    Box box;
    std::vector<Tile> tiles;
  };

  Regions prepare(const Request& request) override {
    Request needed = Request::everything(input().schema());
    for (size_t axis = 0; axis < needed.box.size(); ++axis) {
      if (axis != halved_ && axis != whole_) needed.box[axis] = request.box[axis];
    }
    recent_ = {};
    Regions regions;
    for (Region region : input().open(std::move(needed))) {
      regions.push_back(region);
      region.box[halved_] = intersect(mirrored(region.box[halved_], halved_), missing_bins());
      if (!is_empty(region.box)) regions.push_back(std::move(region));
    }
    return clip(regions, request.box);
  }

  int64_t length_of(size_t axis) const { return schema().dimensions[axis].range.length(); }
  Range missing_bins() const { return {length_of(halved_) / 2 + 1, length_of(halved_) - 1}; }
  // Bin 0 is its own image, which this leaves to the caller.
  Range mirrored(Range bins, size_t axis) const { return {length_of(axis) - bins.high, length_of(axis) - bins.low}; }
  Coordinate image_of(Coordinate bin, size_t axis) const { return bin == 0 ? 0 : length_of(axis) - bin; }

  void read(const Box& box, TileSink sink) const {
    if (volume(box) > 4 * chunk_cells) return input().produce(box, sink);
    const auto use = [&](Recent& recent) {
      if (recent.box.empty() || !contains(recent.box, box)) {
        recent = {};
        input().produce(box, [&](const Tile& tile) { recent.tiles.push_back(tile); });
        recent.box = box;
      }
      for (const Tile& tile : recent.tiles) {
        if (const Tile part = crop(tile, box); part.size > 0) sink(part);
      }
    };
    recent_.with(
        0, [] { return Recent(); }, use);
  }

  void mirror(const Tile& tile, TileSink sink) const {
    const Range rows = tile.box[whole_];
    if (rows.low == 0 && rows.high > 0 && rows.length() < length_of(whole_)) {
      Box part = tile.box;
      for (const Range apart : {Range{0, 0}, Range{1, rows.high}}) {
        part[whole_] = apart;
        if (const Tile cells = crop(tile, part); cells.size > 0) mirror(cells, sink);
      }
      return;
    }
    const Tile image = tile.is_sparse() ? mirrored_sparse(tile) : mirrored_dense(tile);
    Column negated = Column::allocate(TypeId::Double, image.size);
    numeric::for_each_index(image.size, [from = image.columns[1].data<double>(),
                                         to = negated.data<double>()](size_t row) { to[row] = 0 - from[row]; });
    sink({image.box, image.size, image.absent, image.coordinates, {image.columns[0], std::move(negated)}});
  }

  Tile mirrored_dense(const Tile& tile) const {
    const std::vector<size_t> strides = strides_of(tile.box);
    Box box = tile.box;
    AxisOffsets offsets(box.size());
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const bool turns = axis == halved_ || axis == whole_;
      if (turns && box[axis].low > 0) box[axis] = mirrored(box[axis], axis);
      for (Coordinate bin = box[axis].low; bin <= box[axis].high; ++bin)
        offsets[axis].push_back(((turns ? image_of(bin, axis) : bin) - tile.box[axis].low) * strides[axis]);
    }
    return take_grid(tile, offsets, std::move(box));
  }

  Tile mirrored_sparse(const Tile& tile) const {
    std::vector<Column> points = tile.coordinates;
    for (const size_t axis : {halved_, whole_}) {
      points[axis] = Column::allocate(TypeId::Int64, tile.size);
      numeric::for_each_index(tile.size, [&](size_t row) {
        points[axis].data<Coordinate>()[row] = image_of(tile.coordinates[axis].data<Coordinate>()[row], axis);
      });
    }
    return tile_of_cells(points, tile.columns);
  }

  size_t halved_, whole_;
  numeric::PerThread<Recent> recent_;
};

}  // namespace

NodePtr make_conjugate_halves(NodePtr half, size_t halved, int64_t length, size_t whole) {
  Schema schema = half->schema();
  schema.dimensions[halved].range.high = length - 1;
  return std::make_shared<ConjugateHalves>(half, std::move(schema), halved, whole);
}

}  // namespace scidb
