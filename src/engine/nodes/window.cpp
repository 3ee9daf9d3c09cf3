#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>

#include "engine/aggregate/group_states.h"
#include "engine/aggregate/slide.h"
#include "engine/nodes/steps.h"
#include "engine/read.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

Range widened(Range range, Reach reach) {
  return {clamp_coordinate(static_cast<__int128>(range.low) - reach.before),
          clamp_coordinate(static_cast<__int128>(range.high) + reach.after)};
}

// One axis of a dense input, for a range of outputs inside it. The window is cut to what it can reach.
struct Span {
  Span(Range input, Range output, Reach reach) : input(intersect(input, widened(output, reach))), output(output) {
    this->reach = {std::min(reach.before, output.high - input.low), std::min(reach.after, input.high - output.low)};
  }
  SlideAxis axis() const {
    return {static_cast<size_t>(input.length()), static_cast<size_t>(output.length()),
            static_cast<size_t>(reach.before + reach.after + 1), input.low - (output.low - reach.before)};
  }

  Range input, output;
  Reach reach{};
};

// The windows of a box inside a dense tile that holds just what they reach. The first axis is done in bands of whole
// windows, and the others on pieces of a band that stay in the cache.
class DenseWindows {
 public:
  DenseWindows(const Tile& tile, const Box& box, std::span<const Reach> reach, const AggregateList& list)
      : tile_(tile), box_(box), reach_(reach), aggregates_(list.aggregates()), slab_(strides_of(tile.box)[0]) {
    for (size_t a = 0; a < aggregates_.size(); ++a) {
      Column values = aggregates_[a].arguments.empty() ? Column() : list.arguments(a, tile).front();
      Buffer skip = either(tile.absent, values.missing, tile.size);
      inputs_.push_back({std::move(values), std::move(skip)});
    }
  }

  void produce(TileSink sink) {
    const auto width = static_cast<int64_t>(span(0, box_[0]).axis().width);
    const auto piece = std::max<int64_t>(1, static_cast<int64_t>(piece_rows / 2 / slab_));
    const int64_t band = slab_ < 32 ? std::max(piece, 4 * width) : std::max<int64_t>(1, piece / width) * width;
    const int64_t step = slab_ < 32 ? band : piece;
    for (Coordinate low = box_[0].low; low <= box_[0].high; low += band) {
      const Span outer = span(0, {low, std::min(low + band - 1, box_[0].high)});
      for (size_t a = 0; a < aggregates_.size(); ++a) {
        Input& input = inputs_[a];
        if (const Fold* fold = aggregates_[a].fold) input.band = slide_band(*fold, {input.values, input.skip}, outer);
        if (input.skip) input.count_band = slide_band(counting_, {{}, input.skip}, outer);
      }
      for (Coordinate first = low; first <= outer.output.high; first += step) {
        Box part = box_;
        part[0] = {first, std::min(first + step - 1, outer.output.high)};
        sink(finish(std::move(part), (first - low) * slab_));
      }
    }
  }

 private:
  struct Input {
    Column values;
    Buffer skip;
    Stage band{}, count_band{};
  };

  Span span(size_t d, Range output) const { return {tile_.box[d], output, reach_[d]}; }

  Stage slide_band(const Fold& fold, Values values, const Span& outer) const {
    return slide_values(fold, values + (outer.input.low - tile_.box[0].low) * slab_, outer.axis(), slab_);
  }

  Stage slide_rest(const Fold& fold, Planes band, const Box& part) const {
    Stage stage{band};
    size_t outer = part[0].length();
    size_t inner = slab_;
    for (size_t d = 1; d < part.size(); ++d) {
      inner /= tile_.box[d].length();
      stage = slide(fold, std::move(stage), outer, span(d, part[d]).axis(), inner);
      outer *= part[d].length();
    }
    return stage;
  }

  // Without gaps, a window's count is the product of its lengths. Pieces differ only near the ends of the first axis.
  Planes full_counts(const Box& part) {
    const std::array shape = {part[0].length(), std::min(part[0].low - tile_.box[0].low, reach_[0].before),
                              std::min(tile_.box[0].high - part[0].high, reach_[0].after)};
    if (shape == std::exchange(counted_shape_, shape)) return {counts_.data(), 0};
    counts_.assign(1, 1);
    for (size_t d = part.size(); d-- > 0;) {
      const Range all = tile_.box[d];
      Vector<double> products(counts_.size() * part[d].length());
      double* next = products.data();
      for (Coordinate at = part[d].low; at <= part[d].high; ++at) {
        const auto length = static_cast<double>(std::min(at - all.low, reach_[d].before) + 1 +
                                                std::min(all.high - at, reach_[d].after));
        next = std::transform(counts_.begin(), counts_.end(), next, [=](double count) { return count * length; });
      }
      counts_ = std::move(products);
    }
    return {counts_.data(), 0};
  }

  Tile finish(Box part, size_t offset) {
    Tile result = Tile::dense(std::move(part));
    if (tile_.absent) result.absent = crop({tile_.box, tile_.size, tile_.absent, {}, {}}, result.box).absent;
    for (size_t a = 0; a < aggregates_.size(); ++a) {
      const Input& input = inputs_[a];
      const Fold* fold = aggregates_[a].fold;
      Stage counts;
      if (input.skip) {
        counts = slide_rest(counting_, input.count_band.planes + offset, result.box);
      } else if (!fold || fold->needs_counts) {
        counts.planes = full_counts(result.box);
      }
      result.columns.push_back(fold ? finish_fold(aggregates_[a],
                                                  slide_rest(*fold, input.band.planes + offset, result.box).planes,
                                                  counts.planes.data, result.size)
                                    : counting_.finish(counts.planes, nullptr, result.size));
    }
    return result;
  }

  const Tile& tile_;
  const Box& box_;
  std::span<const Reach> reach_;
  const std::vector<Aggregate>& aggregates_;
  const Fold& counting_ = fold_of(FoldKind::Count);
  size_t slab_;  // the rows in one step along the first axis
  std::vector<Input> inputs_;
  std::array<int64_t, 3> counted_shape_{};
  Vector<double> counts_;
};

// Visits each cell's neighbours: for few cells, and for aggregates that are not folds.
class SparseWindows {
 public:
  SparseWindows(const Tile& cells, std::span<const Reach> reach, const AggregateList& list)
      : cells_(cells), reach_(reach), list_(list) {}

  Tile compute(const Tile& centres) {
    GroupStates states(list_, centres.size);
    for (size_t centre = 0; centre < centres.size; ++centre) {
      if (centre % 64 == 0) checkpoint();
      collect(centres, centre, 0, 0, cells_.size);
      groups_.resize(rows_.size(), static_cast<Row>(centre));
      if (rows_.size() < piece_rows && centre + 1 < centres.size) continue;
      states.add({cells_.box, rows_.size(), {}, take(cells_.coordinates, rows_), take(cells_.columns, rows_)}, groups_);
      rows_.clear();
      groups_.clear();
    }
    return {centres.box, centres.size, {}, centres.coordinates, states.finish()};
  }

 private:
  // The rows from `first` to `end` agree on the dimensions before `d`.
  void collect(const Tile& centres, size_t centre, size_t d, size_t first, size_t end) {
    const Coordinate middle = centres.coordinates[d].data<Coordinate>()[centre];
    const Range range = widened({middle, middle}, reach_[d]);
    const Coordinate* at = cells_.coordinates[d].data<Coordinate>();
    for (first = std::lower_bound(at + first, at + end, range.low) - at; first < end && at[first] <= range.high;) {
      if (d + 1 == reach_.size()) {
        rows_.push_back(static_cast<Row>(first++));
        continue;
      }
      size_t bound = 1;
      while (first + bound < end && at[first + bound] == at[first]) bound *= 2;
      const size_t next = std::upper_bound(at + first + bound / 2, at + std::min(first + bound, end), at[first]) - at;
      collect(centres, centre, d + 1, std::exchange(first, next), next);
    }
  }

  const Tile& cells_;
  std::span<const Reach> reach_;
  const AggregateList& list_;
  Vector<Row> rows_, groups_;
};

class Window : public StepNode {
 public:
  Window(const NodePtr& input, std::vector<Reach> reach, std::vector<Aggregate> aggregates)
      : StepNode("window", {result_attributes(aggregates), input->schema().dimensions, false, input->schema().name},
                 {input}),
        reach_(std::move(reach)),
        aggregates_(std::move(aggregates)) {}

  void produce(const Box& asked, TileSink sink) const override {
    regions_.for_each_part(asked, [&](size_t, const Box& part) {
      Tile tile = gather(input(), intersect(halo(part), extent_));
      if (tile.size == 0 || !overlaps(part, tile.box)) return;
      const Box box = intersect(part, tile.box);
      if (!slides_faster(tile)) {
        tile = to_sparse(tile);
        const Tile centres = crop({tile.box, tile.size, {}, tile.coordinates, {}}, box);
        if (centres.size == 0) return;
        // Small pieces bound the values that a median holds at once.
        return for_each_piece(
            centres, 1024, [&](const Tile& piece) { sink(SparseWindows(tile, reach_, aggregates_).compute(piece)); });
      }
      if (tile.is_sparse()) tile = assemble_dense({&tile, 1}, tile.box);
      DenseWindows(tile, box, reach_, aggregates_).produce(sink);
    });
  }

  Step step() const override { return WindowStep{reach_, aggregates_.aggregates()}; }
  Box box_read(size_t /*input*/, const Box& box) const override { return halo(box); }

 private:
  Regions prepare(const Request& request) override {
    Request needed{halo(request.box), std::vector<bool>(input().schema().attributes.size())};
    aggregates_.mark_attributes(needed.attributes);
    const Regions inputs = input().open(std::move(needed));
    extent_ = bounding_box(inputs);
    regions_ = RegionIndex(coarsened(clip(inputs, request.box)));
    return regions_.regions();
  }

  Box halo(Box box) const {
    for (size_t d = 0; d < box.size(); ++d) box[d] = widened(box[d], reach_[d]);
    return box;
  }

  double width(size_t d, Range within) const {
    return std::min(static_cast<double>(reach_[d].before) + static_cast<double>(reach_[d].after) + 1,
                    static_cast<double>(within.length()));
  }

  // Regions must be about as long as the window, or most of what each reads is its neighbours'.
  Regions coarsened(Regions regions) const {
    if (regions.size() < 2) return regions;
    const Box all = bounding_box(regions);
    const Box& typical =
        std::max_element(regions.begin(), regions.end(), [](auto& a, auto& b) { return a.cells < b.cells; })->box;
    if (!suits_dense(all, total_cells(regions) * 32)) return regions;
    const double overhead = volume(intersect(halo(typical), extent_)) / volume(typical);
    if (overhead < 1.3) return regions;

    // The widest windows get regions of twice their length, if several of those with their surroundings fit in memory.
    double surroundings = sizeof(double) * static_cast<double>(aggregates_.aggregates().size());
    for (size_t d = 0; d < all.size(); ++d)
      surroundings *= std::min(4 * width(d, all[d]), static_cast<double>(all[d].length()));
    const double windows_across = 6 * surroundings < static_cast<double>(memory_limit()) ? 2 : 1;
    std::vector<int64_t> edges;
    Box multiples;
    double cells = 1;
    for (size_t d = 0; d < all.size(); ++d) {
      const double window = width(d, all[d]);
      const double wanted = std::max(d + 1 == all.size() ? 32.0 : 1.0,
                                     std::min(4 * (window - 1), std::max(windows_across * window, 1024.0)));
      edges.push_back(static_cast<int64_t>(
          std::bit_ceil(static_cast<uint64_t>(std::min(wanted, static_cast<double>(all[d].length()))))));
      multiples.push_back({0, (all[d].length() - 1) / edges[d]});
      cells *= static_cast<double>(edges[d]);
    }
    const std::vector<int64_t> factors = balanced_edges(multiples, chunk_cells / cells);
    for (size_t d = 0; d < all.size(); ++d) edges[d] *= factors[d];
    const RegionIndex index(std::move(regions));
    Regions coarse = grid_regions(all, edges);
    std::erase_if(coarse, [&](const Region& region) { return index.overlapping(region.box).empty(); });
    return coarse;
  }

  // Compares rough costs in nanoseconds.
  bool slides_faster(const Tile& tile) const {
    const auto& aggregates = aggregates_.aggregates();
    if (std::any_of(aggregates.begin(), aggregates.end(),
                    [](auto& aggregate) { return aggregate.make_accumulator != nullptr; }))
      return false;
    const auto cells = static_cast<double>(tile.cell_count());
    double lines = 1;
    for (size_t d = 0; d + 1 < reach_.size(); ++d) lines *= width(d, tile.box[d]);
    const double neighbours = lines * width(reach_.size() - 1, tile.box.back()) * cells / volume(tile.box);
    const bool fits = !tile.is_sparse() || volume(tile.box) * 256 < static_cast<double>(memory_limit());
    return fits && 5 * volume(tile.box) < cells * (40 + 25 * std::min(lines, cells) + 8 * neighbours);
  }

  std::vector<Reach> reach_;
  AggregateList aggregates_;
  Box extent_;
  RegionIndex regions_;
};

}  // namespace

NodePtr make_window(NodePtr input, std::vector<Reach> reach, std::vector<Aggregate> aggregates) {
  return std::make_shared<Window>(std::move(input), std::move(reach), std::move(aggregates));
}

}  // namespace scidb
