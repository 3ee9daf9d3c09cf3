#include <algorithm>
#include <atomic>
#include <optional>

#include "engine/aggregate/group_states.h"
#include "engine/collect/key_table.h"
#include "engine/nodes/steps.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// With fewer regions than this in the result, the threads share each one's input. It must not depend on the count of
// threads, or the rounding would.
constexpr size_t enough_tasks = 32;
// Few, since each of these cells may be the result of much work, as a regrid's are.
constexpr double fewest_share_cells = 2048;

// One axis of a dense tile, and how it steps through the groups.
struct Run {
  bool is_one_group() const { return length + phase <= block; }

  size_t length, block, phase, row_stride, group_stride;
};

// Neighbouring axes become one where the groups allow it, which makes the rows of the stripes long.
std::vector<Run> coalesce(const std::vector<Run>& runs) {
  std::vector<Run> inner_first;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    if (run->length == 1) continue;
    Run outer = *run;
    if (outer.is_one_group()) outer = {outer.length, outer.length, 0, outer.row_stride, 1};
    Run* inner = inner_first.empty() ? nullptr : &inner_first.back();
    if (inner && inner->is_one_group() && (outer.group_stride == 1 || inner_first.size() > 1)) {
      *inner = {outer.length * inner->length, outer.block * inner->length, outer.phase * inner->length,
                inner->row_stride, outer.group_stride};
    } else if (inner && outer.block == 1 && inner->phase == 0 && inner->length % inner->block == 0 &&
               outer.group_stride == inner->length / inner->block * inner->group_stride) {
      inner->length *= outer.length;
    } else {
      if (!inner && outer.group_stride != 1) inner_first.push_back({1, 1, 0, 1, 1});
      inner_first.push_back(outer);
    }
  }
  if (inner_first.empty()) inner_first.push_back({1, 1, 0, 1, 1});
  return inner_first;
}

// `down` is the axis along which a stripe takes several rows.
void add_stripes(std::span<const Run> outer, const Run* down, Stripe stripe, std::vector<Stripe>& stripes) {
  if (outer.empty()) return stripes.push_back(stripe);
  const Run& run = outer.back();
  for (size_t i = 0; i < run.length;) {
    const size_t count = &run == down ? std::min(run.block - (i + run.phase) % run.block, run.length - i) : 1;
    Stripe part = stripe;
    part.first += i * run.row_stride;
    part.group += (i + run.phase) / run.block * run.group_stride;
    if (&run == down) std::tie(part.rows, part.stride) = std::pair(count, run.row_stride);
    add_stripes(outer.first(outer.size() - 1), down, part, stripes);
    i += count;
  }
}

std::vector<Stripe> stripes_of(const std::vector<Run>& axes, size_t first_group) {
  const std::vector<Run> runs = coalesce(axes);
  const std::span<const Run> outer = std::span(runs).subspan(1);
  const auto height = [](const Run& run) { return std::min(run.block, run.length); };
  const auto down =
      std::max_element(outer.begin(), outer.end(), [&](auto& a, auto& b) { return height(a) < height(b); });
  std::vector<Stripe> stripes;
  add_stripes(outer, outer.empty() ? nullptr : &*down,
              {0, 1, 0, runs[0].length, first_group, runs[0].block, runs[0].phase}, stripes);
  return stripes;
}

// The rule that takes a position of the input to one of the result.
class Grouping {
 public:
  Grouping(std::vector<GroupAxis> axes, Box whole) : axes_(std::move(axes)), whole_(std::move(whole)) {}

  bool is_total() const {
    return std::none_of(axes_.begin(), axes_.end(), [](const GroupAxis& axis) { return axis.output; });
  }

  Box output_box(const Box& inputs) const {
    Box box = whole_;
    for (size_t d = 0; d < axes_.size(); ++d) {
      if (axes_[d].output) box[*axes_[d].output] = output_range(axes_[d], inputs[d]);
    }
    return box;
  }

  Box input_box(const Box& outputs) const {
    Box box(axes_.size());
    for (size_t d = 0; d < axes_.size(); ++d) {
      if (axes_[d].output) box[d] = input_range(axes_[d], outputs[*axes_[d].output]);
    }
    return box;
  }

  std::vector<Column> output_points(const Tile& sparse) const {
    std::vector<Column> points(whole_.size());
    for (size_t d = 0; d < axes_.size(); ++d) {
      if (!axes_[d].output) continue;
      Column& column = points[*axes_[d].output] = sparse.coordinates[d];
      if (axes_[d].block == 1) continue;
      column = Column::allocate(TypeId::Int64, sparse.size);
      const Coordinate* from = sparse.coordinates[d].data<Coordinate>();
      std::transform(from, from + sparse.size, column.data<Coordinate>(),
                     [&](Coordinate at) { return output_at(d, at); });
    }
    for (size_t d = 0; d < points.size(); ++d) {
      if (!points[d]) points[d] = Column::repeat(Value::integer(whole_[d].low), sparse.size);
    }
    return points;
  }

  // For a dense tile whose groups are numbered over `groups`.
  std::vector<Stripe> stripes(const Box& tile, const Box& groups) const {
    const std::vector<size_t> row_strides = strides_of(tile);
    const std::vector<size_t> group_strides = strides_of(groups);
    std::vector<Run> runs;
    size_t first_group = 0;
    for (size_t d = 0; d < axes_.size(); ++d) {
      const auto& [output, block, origin] = axes_[d];
      const auto length = static_cast<size_t>(tile[d].length());
      Run& run = runs.emplace_back(Run{length, length, 0, row_strides[d], 0});
      if (!output) continue;
      const Coordinate first = output_at(d, tile[d].low);
      const auto first_block = static_cast<size_t>(block - (tile[d].low - origin - (first - origin) * block));
      // A block longer than the tile is cut to it, which keeps the products in `coalesce` small.
      run.block = std::min<size_t>(block, length);
      run.phase = run.block - std::min(first_block, run.block);
      run.group_stride = group_strides[*output];
      first_group += (first - groups[*output].low) * run.group_stride;
    }
    return stripes_of(runs, first_group);
  }

 private:
  Coordinate output_at(size_t d, Coordinate at) const {
    return axes_[d].origin + floor_divide(at - axes_[d].origin, axes_[d].block);
  }

  std::vector<GroupAxis> axes_;
  Box whole_;
};

// The groups of one box of the result while they are being added to: one for each position, or where the box is vast
// one for each that has got a cell.
class Groups {
 public:
  Groups(const Grouping& grouping, const AggregateList& aggregates, const Region& region)
      : grouping_(grouping), is_dense_(suits_dense(region.box, region.cells)), states_(aggregates) {
    if (is_dense_) positions_ = Tile::dense(region.box);
    states_.resize(positions_.size);
  }

  void add(const Tile& tile) {
    if (is_dense_ && positions_.size == 1) {
      const Stripe all{0, 1, 0, tile.size, 0, tile.size, 0};
      return states_.add(tile, std::span(&all, 1));
    }
    if (is_dense_ && !tile.is_sparse()) return states_.add(tile, grouping_.stripes(tile.box, positions_.box));
    const Tile cells = to_sparse(tile);
    if (cells.size > 0) states_.add(cells, groups_at(grouping_.output_points(cells)));
  }

  void merge(const Groups& later) {
    if (is_dense_ || later.states_.size() == 0) return states_.merge(later.states_);
    states_.merge(later.states_, groups_at(later.points()));
  }

  Tile finish() {
    if (!is_dense_) return states_.size() == 0 ? Tile() : tile_of_cells(points(), states_.finish());
    return {positions_.box, positions_.size, grouping_.is_total() ? Buffer() : states_.absent(), {}, states_.finish()};
  }

 private:
  Vector<Row> groups_at(const std::vector<Column>& points) {
    if (is_dense_) return locate(positions_, points);
    Vector<Row> firsts, groups = numbers_.insert(points, &firsts);
    if (!firsts.empty()) new_points_.push_back(take(points, firsts));
    states_.resize(numbers_.size());
    return groups;
  }

  std::vector<Column> points() const { return concatenate(new_points_); }

  const Grouping& grouping_;
  bool is_dense_;
  GroupStates states_;
  Tile positions_;
  KeyTable numbers_;
  std::vector<Batch> new_points_;  // that each tile brought
};

class Group : public Node {
 public:
  Group(const NodePtr& input, std::vector<Dimension> dimensions, std::vector<GroupAxis> axes,
        std::vector<Aggregate> aggregates)
      : Node("aggregate", {result_attributes(aggregates), std::move(dimensions), false, input->schema().name}, {input}),
        grouping_(std::move(axes), schema().box()),
        aggregates_(std::move(aggregates)) {}

  void produce(const Box& box, TileSink sink) const override {
    if (finished_) return finished_->produce(box, sink);
    regions_.for_each_part(box, [&](size_t place, const Box& part) {
      Groups groups(grouping_, aggregates_, clip({regions_.regions()[place]}, part).front());
      add_input(groups, input_parts(part));
      if (const Tile tile = groups.finish(); tile.size > 0) sink(tile);
    });
  }

  double estimated_cells() const override {
    return std::max(1.0, std::min(input().estimated_cells(), volume(schema().box())));
  }

 private:
  Regions prepare(const Request& request) override {
    Request needed{grouping_.input_box(request.box), std::vector<bool>(input().schema().attributes.size())};
    aggregates_.mark_attributes(needed.attributes);
    inputs_ = RegionIndex(input().open(std::move(needed)));

    Regions images;
    double largest = 1;
    for (const Region& region : inputs_.regions()) {
      Box box = intersect(grouping_.output_box(region.box), request.box);
      const double cells = std::min(region.cells, volume(box));
      largest = std::max(largest, cells);
      images.push_back({std::move(box), cells});
    }
    regions_ = RegionIndex(grouping_.is_total() ? Regions{{request.box, 1}} : partition(std::move(images), largest));
    finished_ = nullptr;
    if (regions_.regions().size() >= enough_tasks) return regions_.regions();
    finished_ = make_tiles(schema(), compute_all());
    return finished_->open(request);
  }

  Regions input_parts(const Box& outputs) const {
    Regions parts;
    inputs_.for_each_part(grouping_.input_box(outputs), [&](size_t place, const Box& part) {
      parts.push_back({part, std::min(inputs_.regions()[place].cells, volume(part))});
    });
    return parts;
  }

  void add_input(Groups& groups, std::span<const Region> parts) const {
    // The columns that are made on the way, of arguments or of an accumulator's groups, should stay in the cache.
    const bool takes_pieces = std::ranges::any_of(aggregates_.aggregates(), [](const Aggregate& aggregate) {
      const auto is_computed = [](const ExpressionPtr& one) { return one->kind != Expression::Kind::Attribute; };
      return aggregate.make_accumulator || std::ranges::any_of(aggregate.arguments, is_computed);
    });
    const auto add = [&](const Tile& tile) { groups.add(tile); };
    for (const Region& part : parts)
      input().produce(part.box,
                      [&](const Tile& tile) { takes_pieces ? for_each_piece(tile, 2 * piece_rows, add) : add(tile); });
  }

  std::vector<Tile> compute_all() const {
    const Regions& regions = regions_.regions();
    struct Share {
      size_t region;
      Regions parts;
      std::optional<Groups> groups;
    };
    std::vector<Share> shares;
    std::vector<size_t> first_shares;
    for (size_t r = 0; r < regions.size(); ++r) {
      const Regions parts = input_parts(regions[r].box);
      // A share must be worth its own states, and their merging.
      const double worthwhile = total_cells(parts) / std::max(64 * regions[r].cells, fewest_share_cells);
      const size_t most = std::max<size_t>(1, std::min(parts.size(), 2 * enough_tasks / regions.size()));
      const auto count = static_cast<size_t>(std::clamp(worthwhile, 1.0, static_cast<double>(most)));
      first_shares.push_back(shares.size());
      for (size_t s = 0; s < count; ++s) {
        const auto at = [&](size_t share) {
          return parts.begin() + static_cast<ptrdiff_t>(parts.size() * share / count);
        };
        shares.push_back({r, {at(s), at(s + 1)}, {}});
      }
    }
    first_shares.push_back(shares.size());

    std::vector<Tile> tiles(regions.size());
    std::vector<std::atomic<size_t>> done(regions.size());
    parallel_for(shares.size(), [&](size_t s) {
      const size_t r = shares[s].region;
      add_input(shares[s].groups.emplace(grouping_, aggregates_, regions[r]), shares[s].parts);
      // Whoever ends a region's last share merges them, always in the same order.
      const size_t first = first_shares[r];
      if (++done[r] < first_shares[r + 1] - first) return;
      for (size_t later = first + 1; later < first_shares[r + 1]; ++later) {
        shares[first].groups->merge(*shares[later].groups);
        shares[later].groups.reset();
      }
      tiles[r] = shares[first].groups->finish();
      shares[first].groups.reset();
    });
    return tiles;
  }

  Grouping grouping_;
  AggregateList aggregates_;
  RegionIndex inputs_, regions_;
  NodePtr finished_;
};

}  // namespace

NodePtr make_group(NodePtr input, std::vector<Dimension> dimensions, std::vector<GroupAxis> axes,
                   std::vector<Aggregate> aggregates) {
  return std::make_shared<Group>(std::move(input), std::move(dimensions), std::move(axes), std::move(aggregates));
}

}  // namespace scidb
