// Where an array's cells may lie, and how that space is cut into tasks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "array/box.h"
#include "array/function_ref.h"

namespace scidb {

// The cells in a stored chunk, and in one task.
inline constexpr double chunk_cells = 65536;

struct Region {
  Box box;
  double cells;  // an estimate, on the high side
};

using Regions = std::vector<Region>;

// Refuses a list too long to hold, which would stand for that many cells.
void check_region_count(double count, double cells);
double total_cells(const Regions& regions);
// Has no ranges if there are no regions.
Box bounding_box(const Regions& regions);
// The parts of the regions that lie inside the box.
Regions clip(const Regions& regions, const Box& box);

// Power-of-two edges for tiles of about `cells` cells, as even over the axes as the box allows.
std::vector<int64_t> balanced_edges(const Box& box, double cells = chunk_cells);
// The edges of the grid on which the regions lie, so that reading by it copies nothing. Balanced ones if they are on
// none, or on one of other sizes than chunks have.
std::vector<int64_t> edges_following(const Regions& regions);
// Cuts a full box along a grid of these edges that is anchored at 0. Refuses a box that is too large to visit.
Regions grid_regions(const Box& box, std::span<const int64_t> edges);
// Disjoint regions of at most about `cells` cells that cover the given ones, which may overlap. Cuts follow their
// edges where they can.
Regions partition(Regions regions, double cells = chunk_cells);
// Where best to cut the regions in two on one dimension: the first coordinate of the upper part.
Coordinate cut_point(const Regions& regions, size_t dimension, Range range);
// Where the regions start, after the range's first coordinate and up to its last.
std::vector<Coordinate> starts_within(const Regions& regions, size_t dimension, Range range);

// Finds the regions that overlap a box, in logarithmic time.
class RegionIndex {
 public:
  RegionIndex() = default;
  explicit RegionIndex(Regions regions);

  const Regions& regions() const { return regions_; }
  // Their places in regions(), rising.
  std::vector<size_t> overlapping(const Box& box) const;
  // Calls `visit` with each one's place and its part inside the box.
  void for_each_part(const Box& box, FunctionRef<void(size_t, const Box&)> visit) const;

 private:
  struct Branch {
    Box box;
    size_t first, count;  // in order_
    size_t upper;         // the second child; the first comes next
  };
  void build(size_t first, size_t count);

  Regions regions_;
  std::vector<size_t> order_;
  std::vector<Branch> branches_;
};

}  // namespace scidb
