#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/collect/tile_store.h"
#include "engine/expression/evaluator.h"
#include "engine/nodes/offsets.h"
#include "engine/nodes/steps.h"
#include "engine/read.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

std::vector<size_t> unpaired_dimensions(const Schema& right, std::span<const JoinKey> keys) {
  std::vector<size_t> unpaired(right.rank());
  std::iota(unpaired.begin(), unpaired.end(), 0);
  for (const JoinKey& key : keys) std::erase(unpaired, key.right_dimension);
  return unpaired;
}

Schema joined_schema(Schema left, const Schema& right, std::span<const JoinKey> keys) {
  left.attributes.insert(left.attributes.end(), right.attributes.begin(), right.attributes.end());
  for (const JoinKey& key : keys) {
    if (key.left_value) continue;
    Dimension& dimension = left.dimensions[key.left_dimension];
    const Dimension& other = right.dimensions[key.right_dimension];
    if (dimension.name != other.name) continue;
    dimension.qualifiers.insert(dimension.qualifiers.end(), other.qualifiers.begin(), other.qualifiers.end());
  }
  for (const size_t d : unpaired_dimensions(right, keys)) left.dimensions.push_back(right.dimensions[d]);
  left.dataframe &= left.rank() == 1;
  left.name.clear();
  return left;
}

void append(std::vector<Column>& columns, std::vector<Column> more, size_t total) {
  std::move(more.begin(), more.end(), std::back_inserter(columns));
  columns.resize(total);
}

// Drops the entries that are no_row, and returns the places of the others.
Vector<Row> rows_found(Vector<Row>& matches) {
  Vector<Row> places;
  for (size_t place = 0; place < matches.size(); ++place) {
    if (matches[place] != no_row) places.push_back(static_cast<Row>(place));
  }
  std::erase(matches, no_row);
  return places;
}

class Join : public StepNode {
 public:
  Join(const NodePtr& left, const NodePtr& right, std::vector<JoinKey> keys)
      : StepNode("join", joined_schema(left->schema(), right->schema(), keys), {left, right}),
        keys_(std::move(keys)),
        unpaired_(unpaired_dimensions(right->schema(), keys_)),
        left_rank_(left->schema().rank()) {
    for (const JoinKey& key : keys_) {
      computed_ |= key.left_value != nullptr;
      key_values_.emplace_back(key.left_value ? key.left_value : coordinate_of(key.left_dimension));
      same_axes_ &= !key.left_value && key.left_dimension == key.right_dimension;
    }
    same_axes_ &= keys_.size() == left_rank_ && unpaired_.empty();
  }

  void produce(const Box& box, TileSink sink) const override {
    regions_.for_each_part(box, [&](size_t, const Box& part) {
      const Box left_box(part.begin(), part.begin() + static_cast<ptrdiff_t>(left_rank_));
      if (computed_ && unpaired_.empty())
        return left().produce(left_box, [&](const Tile& tile) { look_up(tile, sink); });
      std::optional<Tile> others;
      left().produce(left_box, [&](const Tile& tile) {
        if (!others) others = gather(right(), right_box(part));
        if (others->size == 0) return;
        if (same_axes_ && others->is_sparse() && !tile.is_sparse()) return join_few(tile, *others, sink);
        if (computed_ || tile.is_sparse() || others->is_sparse()) return join_sparse(to_sparse(tile), *others, sink);
        join_dense(tile, *others, sink);
      });
    });
  }

  double estimated_cells() const override {
    double cells = left().estimated_cells();
    for (const size_t d : unpaired_)
      cells *= static_cast<double>(right().schema().dimensions[d].usable_range().length());
    return std::min(cells, left().estimated_cells() * right().estimated_cells());
  }

  Step step() const override { return JoinStep{keys_}; }
  Box box_read(size_t input, const Box& box) const override {
    if (input == 1) return right_box(box);
    return intersect(Box(box.begin(), box.begin() + static_cast<ptrdiff_t>(left_rank_)), left_opened_);
  }

 private:
  Node& left() const { return input(0); }
  Node& right() const { return input(1); }

  Regions prepare(const Request& request) override {
    const auto split = request.attributes.begin() + static_cast<ptrdiff_t>(left().schema().attributes.size());
    Request of_left{{request.box.begin(), request.box.begin() + static_cast<ptrdiff_t>(left_rank_)},
                    {request.attributes.begin(), split}};
    right_extent_ = right().schema().box();
    Request of_right{right_box(request.box), {split, request.attributes.end()}};
    for (ValueBounds bounds : request.bounds) {
      const bool is_right = bounds.attribute >= of_left.attributes.size();
      if (is_right) bounds.attribute -= of_left.attributes.size();
      (is_right ? of_right : of_left).bounds.push_back(std::move(bounds));
    }
    for (const JoinKey& key : keys_) {
      if (key.left_value) mark_attributes(*key.left_value, of_left.attributes);
    }
    right_regions_ = RegionIndex(right().open(std::move(of_right)));
    Regions regions;
    left_opened_.assign(left_rank_, Range{0, -1});
    if (!right_regions_.regions().empty()) {
      right_extent_ = bounding_box(right_regions_.regions());
      for (const JoinKey& key : keys_) {
        Range& range = of_left.box[key.left_dimension];
        if (!key.left_value) range = intersect(range, right_extent_[key.right_dimension]);
      }
      left_opened_ = of_left.box;
      for (const Region& region : left().open(std::move(of_left))) add_regions(region, regions);
    }
    regions_ = RegionIndex(std::move(regions));
    return regions_.regions();
  }

  // One region for each of the right's that it meets, so that a task holds a bounded part of both sides.
  void add_regions(const Region& ours, Regions& regions) const {
    Box reach = ours.box;
    reach.resize(schema().rank());
    Regions found;
    right_regions_.for_each_part(right_box(reach), [&](size_t place, const Box& theirs) {
      Box box = ours.box;
      double shared = 1;
      for (const JoinKey& key : keys_) {
        shared *= static_cast<double>(theirs[key.right_dimension].length());
        if (!key.left_value) box[key.left_dimension] = intersect(box[key.left_dimension], theirs[key.right_dimension]);
      }
      const Region& other = right_regions_.regions()[place];
      const double partners = std::max(1.0, other.cells * volume(theirs) / volume(other.box) / shared);
      const double cells = std::max(1.0, ours.cells * volume(box) / volume(ours.box)) * partners;
      for (const size_t d : unpaired_) box.push_back(theirs[d]);
      found.push_back({std::move(box), cells});
    });
    if (computed_ && unpaired_.empty() && !found.empty()) found = {ours};
    const bool any_large = std::any_of(found.begin(), found.end(), [&](const Region& region) {
      return region.cells > std::max(ours.cells, 2 * chunk_cells);
    });
    if (any_large || (computed_ && found.size() > 1)) found = partition(std::move(found));
    std::erase_if(found, [](const Region& region) { return is_empty(region.box); });
    std::move(found.begin(), found.end(), std::back_inserter(regions));
    check_region_count(static_cast<double>(regions.size()), static_cast<double>(regions.size()) * chunk_cells);
  }

  // What a box of the result reads on the right.
  Box right_box(const Box& box) const {
    Box theirs = right_extent_;
    for (const JoinKey& key : keys_) {
      if (!key.left_value) theirs[key.right_dimension] = box[key.left_dimension];
    }
    for (size_t u = 0; u < unpaired_.size(); ++u) theirs[unpaired_[u]] = box[left_rank_ + u];
    return intersect(theirs, right_extent_);
  }

  static Tile side_by_side(Tile ours, const Tile& theirs) {
    ours.absent = either(ours.absent, theirs.absent, ours.size);
    ours.columns.insert(ours.columns.end(), theirs.columns.begin(), theirs.columns.end());
    return ours;
  }

  void join_dense(const Tile& tile, const Tile& others, TileSink sink) const {
    Box shared = tile.box;
    for (const JoinKey& key : keys_)
      shared[key.left_dimension] = intersect(shared[key.left_dimension], others.box[key.right_dimension]);
    if (is_empty(shared)) return;
    if (same_axes_) return sink(side_by_side(crop(tile, shared), crop(others, shared)));

    // Pieces that differ only along a broadcast axis share one copy of the right side.
    Tile theirs;
    for_each_piece(crop(tile, shared), 2 * piece_rows, [&](const Tile& piece) {
      checkpoint();
      Box box = piece.box;
      for (const size_t d : unpaired_) box.push_back(others.box[d]);
      if (theirs.size == 0 || !reads_alike(theirs.box, box))
        theirs = take_grid(others, offsets_in(others.box, box), box);
      sink(side_by_side(repeated(piece, std::move(box)), theirs));
    });
  }

  bool reads_alike(const Box& a, const Box& b) const {
    return std::equal(a.begin(), a.end(), b.begin(), [](Range x, Range y) { return x.length() == y.length(); }) &&
           std::all_of(keys_.begin(), keys_.end(),
                       [&](const JoinKey& key) { return a[key.left_dimension] == b[key.left_dimension]; });
  }

  // Where the cells of a box of the result lie in a dense tile of the right side.
  AxisOffsets offsets_in(const Box& theirs, const Box& box) const {
    const std::vector<size_t> strides = strides_of(theirs);
    AxisOffsets offsets;
    for (size_t d = 0; d < left_rank_; ++d) offsets.push_back(spaced_offsets(box[d].length(), 0));
    for (const JoinKey& key : keys_) {
      const size_t stride = strides[key.right_dimension];
      size_t offset = (box[key.left_dimension].low - theirs[key.right_dimension].low) * stride;
      for (size_t& entry : offsets[key.left_dimension]) entry += std::exchange(offset, offset + stride);
    }
    for (const size_t d : unpaired_) offsets.push_back(spaced_offsets(theirs[d].length(), strides[d]));
    return offsets;
  }

  // Each cell once for each position on the right's own axes.
  Tile repeated(const Tile& tile, Box box) const {
    if (unpaired_.empty()) return tile;
    const AxisOffsets offsets = {spaced_offsets(static_cast<int64_t>(tile.size), 1),
                                 spaced_offsets(std::llround(volume(box) / volume(tile.box)), 0)};
    return take_grid(tile, offsets, std::move(box));
  }

  // Each left cell's position on the right's paired axes, in the keys' order.
  std::vector<Column> key_columns(const Tile& tile) const {
    std::vector<Column> columns;
    columns.reserve(keys_.size());
    for (const Evaluator& evaluator : key_values_) columns.push_back(evaluator.evaluate(tile));
    return columns;
  }

  std::vector<Column> points_on_right(const Tile& tile) const {
    std::vector<Column> values = key_columns(tile);
    std::vector<Column> points(keys_.size());
    for (size_t k = 0; k < keys_.size(); ++k) points[keys_[k].right_dimension] = std::move(values[k]);
    return points;
  }

  void look_up(const Tile& whole, TileSink sink) const {
    Fetched found = fetch(right(), right_regions_, points_on_right(whole));
    if (found.columns.empty() && found.absent) return;
    Tile joined = whole;
    append(joined.columns, std::move(found.columns), schema().attributes.size());
    joined.absent = either(whole.absent, found.absent, whole.size);
    if (joined.is_sparse() && joined.absent) joined = select_rows(joined, present_rows(joined));
    if (joined.size > 0) sink(joined);
  }

  // Starts from the right's cells, where those are few.
  static void join_few(const Tile& tile, Tile others, TileSink sink) {
    Vector<Row> our_rows = locate(tile, others.coordinates);
    others = select_rows(others, rows_found(our_rows));
    if (others.size == 0) return;
    std::vector<Column> columns = take(tile.columns, our_rows);
    others.columns.insert(others.columns.begin(), columns.begin(), columns.end());
    sink(others);
  }

  void join_sparse(const Tile& tile, const Tile& gathered, TileSink sink) const {
    if (tile.size == 0) return;
    const Tile others = unpaired_.empty() ? gathered : to_sparse(gathered);
    Vector<Row> our_rows;
    Vector<Row> their_rows;
    if (unpaired_.empty()) {
      their_rows = locate(others, points_on_right(tile));
      our_rows = rows_found(their_rows);
    } else if (others.size > 0) {
      pair_up(tile, others, our_rows, their_rows);
    }
    if (our_rows.empty()) return;
    std::vector<Column> coordinates = take(tile.coordinates, our_rows);
    for (const size_t d : unpaired_) coordinates.push_back(take(others.coordinates[d], their_rows));
    std::vector<Column> columns = take(tile.columns, our_rows);
    append(columns, take(others.columns, their_rows), schema().attributes.size());
    sink(Tile::sparse(std::move(coordinates), std::move(columns)));
  }

  // Lists, for each of our rows in turn, those of theirs with the same keys.
  void pair_up(const Tile& tile, const Tile& others, Vector<Row>& our_rows, Vector<Row>& their_rows) const {
    const std::vector<Column> ours = key_columns(tile);
    std::vector<Column> theirs;
    for (const JoinKey& key : keys_) theirs.push_back(others.coordinates[key.right_dimension]);
    const Vector<Row> order = keys_.empty() ? present_rows(others) : row_major_order(theirs);
    for (size_t row = 0; row < tile.size; ++row) {
      std::span<const Row> matches = order;
      for (size_t k = 0; k < keys_.size(); ++k) {
        const Coordinate wanted = ours[k].is_missing(row) ? AxisMap::nowhere : ours[k].data<Coordinate>()[row];
        const Coordinate* at = theirs[k].data<Coordinate>();
        const auto first =
            std::partition_point(matches.begin(), matches.end(), [&](Row other) { return at[other] < wanted; });
        matches = {first, std::partition_point(first, matches.end(), [&](Row other) { return at[other] == wanted; })};
      }
      checkpoint();
      our_rows.insert(our_rows.end(), matches.size(), static_cast<Row>(row));
      their_rows.insert(their_rows.end(), matches.begin(), matches.end());
    }
  }

  std::vector<JoinKey> keys_;
  std::vector<Evaluator> key_values_;
  std::vector<size_t> unpaired_;
  size_t left_rank_;
  bool computed_ = false;
  bool same_axes_ = true;
  Box right_extent_, left_opened_;
  RegionIndex right_regions_, regions_;
};

}  // namespace

NodePtr make_join(NodePtr left, NodePtr right, std::vector<JoinKey> keys) {
  // Where the left has an axis of its own, each cell on the right is read many times.
  std::vector<bool> paired(left->schema().rank());
  for (const JoinKey& key : keys) {
    if (!key.left_value) paired[key.left_dimension] = true;
  }
  const bool rereads = std::find(paired.begin(), paired.end(), false) != paired.end();
  if (rereads && !right->inputs().empty()) right = make_buffer(std::move(right));
  return std::make_shared<Join>(std::move(left), std::move(right), std::move(keys));
}

}  // namespace scidb
