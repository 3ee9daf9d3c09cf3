#include <algorithm>
#include <bit>

#include "engine/aggregate/group_states.h"
#include "engine/collect/tile_store.h"
#include "engine/nodes/dense_windows.h"
#include "engine/nodes/padded_windows.h"
#include "engine/nodes/steps.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// Visits each cell's neighbours: for few cells, and for aggregates whose states are large. The cells have coordinates.
class SparseWindows {
 public:
  SparseWindows(const Tile& cells, std::span<const Reach> reach, const AggregateList& list)
      : cells_(cells), reach_(reach), list_(list) {
    if (static_cast<double>(cells.size) == volume(cells.box)) strides_ = strides_of(cells.box);
  }

  Tile compute(const Tile& centres) {
    GroupStates states(list_, centres.size);
    for (size_t centre = 0; centre < centres.size; ++centre) {
      if (centre % 64 == 0) checkpoint();
      strides_.empty() ? collect(centres, centre, 0, 0, cells_.size) : collect_in_full_box(centres, centre, 0, 0);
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

  void collect_in_full_box(const Tile& centres, size_t centre, size_t d, size_t row) {
    const Coordinate middle = centres.coordinates[d].data<Coordinate>()[centre];
    const Range range = intersect(widened({middle, middle}, reach_[d]), cells_.box[d]);
    row += (range.low - cells_.box[d].low) * strides_[d];
    if (d + 1 == reach_.size()) {
      for (const size_t end = row + range.length(); row < end; ++row) rows_.push_back(static_cast<Row>(row));
      return;
    }
    for (int64_t step = 0; step < range.length(); ++step)
      collect_in_full_box(centres, centre, d + 1, row + step * strides_[d]);
  }

  const Tile& cells_;
  std::span<const Reach> reach_;
  const AggregateList& list_;
  std::vector<size_t> strides_;  // if the cells fill their box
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
      Mosaic cells;
      input().produce(intersect(halo(part), extent_), [&](const Tile& tile) { cells.add(tile); });
      if (cells.count == 0 || !overlaps(part, cells.box)) return;
      const Box box = intersect(part, cells.box);
      if (slides_faster(cells)) return slide_windows(std::move(cells), box, reach_, aggregates_, sink);
      if (const std::optional<Tile> padded = padded_.compute(cells, box, reach_)) {
        if (padded->size > 0) sink(*padded);
        return;
      }
      const Tile tile = to_sparse(assemble(std::exchange(cells.tiles, {})));
      const Tile centres = crop(Tile{tile.box, tile.size, {}, tile.coordinates, {}}, box);
      if (centres.size == 0) return;
      // Small pieces bound the values that a median holds at once.
      for_each_piece(centres, 1024,
                     [&](const Tile& piece) { sink(SparseWindows(tile, reach_, aggregates_).compute(piece)); });
    });
  }

  size_t margins() const override { return input().margins() + 1; }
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
    if (overhead < 1.5) return regions;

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
                                     std::min(8 * (window - 1), std::max(windows_across * window, 1024.0)));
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
  bool slides_faster(const Mosaic& input) const {
    if (!are_folds(aggregates_.aggregates())) return false;
    const auto cells = static_cast<double>(input.count);
    double lines = 1;
    for (size_t d = 0; d + 1 < reach_.size(); ++d) lines *= width(d, input.box[d]);
    const double neighbours = lines * width(reach_.size() - 1, input.box.back()) * cells / volume(input.box);
    const bool fits = suits_dense(input.box, cells) || volume(input.box) * 256 < static_cast<double>(memory_limit());
    return fits && 5 * volume(input.box) < cells * (40 + 25 * std::min(lines, cells) + 8 * neighbours);
  }

  std::vector<Reach> reach_;
  AggregateList aggregates_;
  PaddedWindows padded_{aggregates_};
  Box extent_;
  RegionIndex regions_;
};

}  // namespace

NodePtr make_window(NodePtr input, std::vector<Reach> reach, std::vector<Aggregate> aggregates) {
  return std::make_shared<Window>(ready_for_margins(std::move(input)), std::move(reach), std::move(aggregates));
}

}  // namespace scidb
