#include "engine/regions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "array/error.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// A list this long takes about half a gigabyte, and stands for 2 TB of doubles.
constexpr double most_regions = 1 << 22;

// The coordinate in (low, high] that is a multiple of the greatest power of two, so cuts fall on chunk edges.
Coordinate roundest_inside(Range range) {
  if (range.low < 0 && range.high >= 0) return 0;
  const uint64_t differing = std::bit_floor(static_cast<uint64_t>(range.low ^ range.high));
  return static_cast<Coordinate>(static_cast<uint64_t>(range.high) & ~(differing - 1));
}

// Regions with one box become one, which cannot hold more cells than the box does.
void merge_repeats(Regions& regions) {
  const auto comes_before = [](Range a, Range b) { return a.low != b.low ? a.low < b.low : a.high < b.high; };
  std::sort(regions.begin(), regions.end(), [&](const Region& a, const Region& b) {
    return std::lexicographical_compare(a.box.begin(), a.box.end(), b.box.begin(), b.box.end(), comes_before);
  });
  Regions merged;
  for (Region& region : regions) {
    if (is_empty(region.box)) continue;
    if (merged.empty() || merged.back().box != region.box) merged.push_back({std::move(region.box), 0});
    merged.back().cells = std::min(merged.back().cells + region.cells, volume(merged.back().box));
  }
  regions = std::move(merged);
}

// The cells that a cut would part from the larger side of their region.
double cells_cut_off(const Regions& regions, size_t dimension, Coordinate cut) {
  double cells = 0;
  for (const Region& region : regions) {
    const Range range = region.box[dimension];
    if (range.low >= cut || range.high < cut) continue;
    const int64_t smaller_side = std::min(cut - range.low, range.high - cut + 1);
    cells += region.cells * static_cast<double>(smaller_side) / static_cast<double>(range.length());
  }
  return cells;
}

void split(Regions regions, double target, Regions& parts) {
  checkpoint();
  if (regions.empty()) return;
  const Box box = bounding_box(regions);
  const double cells = std::min(total_cells(regions), volume(box));
  if (cells <= 1.5 * target || volume(box) == 1) return parts.push_back({box, cells});

  size_t best_dimension = 0;
  Coordinate best_cut = 0;
  double least_cost = HUGE_VAL;
  for (size_t d = 0; d < box.size(); ++d) {
    if (box[d].length() == 1) continue;
    const Coordinate cut = cut_point(regions, d, box[d]);
    // Of cuts that are about equally clean, the one across the longest edge keeps the parts compact.
    const double cost = std::floor(4 * cells_cut_off(regions, d, cut) / total_cells(regions) + 0.5) +
                        1 / static_cast<double>(box[d].length());
    if (cost < least_cost) {
      least_cost = cost;
      best_dimension = d;
      best_cut = cut;
    }
  }
  Box lower = box;
  Box upper = box;
  lower[best_dimension].high = best_cut - 1;
  upper[best_dimension].low = best_cut;
  Regions upper_regions = clip(regions, upper);
  regions = clip(regions, lower);
  split(std::move(regions), target, parts);
  split(std::move(upper_regions), target, parts);
}

}  // namespace

void check_region_count(double count, double cells) {
  if (count <= most_regions) return;
  throw error(sqlstate::limit_exceeded, "cannot visit {:.3g} cells in one query", cells)
      .with_detail(fmt::format("The limit is {:.3g}.", most_regions * chunk_cells))
      .with_hint("Select a part of the array with between or subarray.");
}

double total_cells(const Regions& regions) {
  double cells = 0;
  for (const Region& region : regions) cells += region.cells;
  return cells;
}

Box bounding_box(const Regions& regions) {
  Box box;
  for (const Region& region : regions) extend(box, region.box);
  return box;
}

Regions clip(const Regions& regions, const Box& box) {
  Regions parts;
  for (const Region& region : regions) {
    if (!overlaps(region.box, box)) continue;
    Box part = intersect(region.box, box);
    const double cells = std::ceil(region.cells * (volume(part) / volume(region.box)));
    parts.push_back({std::move(part), cells});
  }
  return parts;
}

std::vector<int64_t> balanced_edges(const Box& box, double cells) {
  std::vector<int64_t> edges(box.size(), 1);
  for (double size = 1; size * 2 <= cells; size *= 2) {
    // Doubles the shortest edge that does not span its axis yet; of equals the last, which is contiguous.
    size_t shortest = box.size();
    for (size_t d = 0; d < box.size(); ++d) {
      const bool can_grow = edges[d] < box[d].length() && edges[d] <= max_coordinate;
      if (can_grow && (shortest == box.size() || edges[d] <= edges[shortest])) shortest = d;
    }
    if (shortest == box.size()) break;
    edges[shortest] *= 2;
  }
  return edges;
}

std::vector<int64_t> edges_following(const Regions& regions) {
  const Box all = bounding_box(regions);
  std::vector<int64_t> edges(all.size(), 1);
  double cells = 1;
  for (size_t d = 0; d < all.size(); ++d) {
    for (const Region& region : regions) {
      // The highest bit in which the ends differ.
      const int bits = std::bit_width(static_cast<uint64_t>(region.box[d].low ^ region.box[d].high));
      if (bits > 32) return balanced_edges(all);
      edges[d] = std::max(edges[d], int64_t{1} << bits);
    }
    cells *= static_cast<double>(std::min(edges[d], all[d].length()));
  }
  return cells >= chunk_cells / 2 && cells <= 4 * chunk_cells ? edges : balanced_edges(all);
}

Regions grid_regions(const Box& box, std::span<const int64_t> edges) {
  if (is_empty(box)) return {};
  Box grid(box.size());
  for (size_t d = 0; d < box.size(); ++d) {
    grid[d] = {floor_divide(box[d].low, edges[d]), floor_divide(box[d].high, edges[d])};
  }
  check_region_count(volume(grid), volume(box));
  Regions regions;
  regions.reserve(static_cast<size_t>(volume(grid)));
  Point at = low_corner(grid);
  do {
    checkpoint();
    Box part(box.size());
    for (size_t d = 0; d < box.size(); ++d) {
      part[d] = intersect(box[d], {at[d] * edges[d], at[d] * edges[d] + (edges[d] - 1)});
    }
    const double cells = volume(part);
    regions.push_back({std::move(part), cells});
  } while (next_point(at, grid));
  return regions;
}

Regions partition(Regions regions, double cells) {
  merge_repeats(regions);
  check_region_count(total_cells(regions) / std::max(cells, chunk_cells), total_cells(regions));
  Regions parts;
  split(std::move(regions), std::max(cells, 1.0), parts);
  return parts;
}

std::vector<Coordinate> starts_within(const Regions& regions, size_t dimension, Range range) {
  std::vector<Coordinate> starts;
  for (const Region& region : regions) {
    const Coordinate start = region.box[dimension].low;
    if (start > range.low && start <= range.high) starts.push_back(start);
  }
  return starts;
}

Coordinate cut_point(const Regions& regions, size_t dimension, Range range) {
  std::vector<Coordinate> starts = starts_within(regions, dimension, range);
  if (starts.empty()) return roundest_inside(range);
  const auto middle = starts.begin() + static_cast<ptrdiff_t>((starts.size() - 1) / 2);
  std::nth_element(starts.begin(), middle, starts.end());
  return *middle;
}

RegionIndex::RegionIndex(Regions regions) : regions_(std::move(regions)), order_(regions_.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  if (!regions_.empty()) build(0, regions_.size());
}

void RegionIndex::build(size_t first, size_t count) {
  constexpr size_t leaf_size = 8;
  checkpoint();
  const std::span<size_t> members(order_.data() + first, count);
  Box box;
  for (const size_t member : members) extend(box, regions_[member].box);
  const size_t branch = branches_.size();
  branches_.push_back({box, first, count, 0});
  if (count <= leaf_size) return;

  // Splits on the axis along which the most regions lie side by side.
  const auto spread = [&](size_t d) {
    return box[d].length() / std::max<int64_t>(1, regions_[members[0]].box[d].length());
  };
  size_t axis = 0;
  for (size_t d = 1; d < box.size(); ++d) axis = spread(d) > spread(axis) ? d : axis;
  const size_t half = count / 2;
  std::nth_element(members.begin(), members.begin() + static_cast<ptrdiff_t>(half), members.end(),
                   [&](size_t a, size_t b) { return regions_[a].box[axis].low < regions_[b].box[axis].low; });
  build(first, half);
  branches_[branch].upper = branches_.size();
  build(first + half, count - half);
}

std::vector<size_t> RegionIndex::overlapping(const Box& box) const {
  std::vector<size_t> found;
  // The tree is balanced, so one place for each bit of a count is enough.
  std::array<size_t, 64> pending;
  pending[0] = 0;
  for (size_t count = !branches_.empty(); count > 0;) {
    const size_t place = pending[--count];
    const Branch& branch = branches_[place];
    if (!overlaps(branch.box, box)) continue;
    if (branch.upper != 0) {
      pending[count++] = branch.upper;
      pending[count++] = place + 1;
      continue;
    }
    for (const size_t member : std::span(order_).subspan(branch.first, branch.count)) {
      if (overlaps(regions_[member].box, box)) found.push_back(member);
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

void RegionIndex::for_each_part(const Box& box, FunctionRef<void(size_t, const Box&)> visit) const {
  for (const size_t place : overlapping(box)) {
    checkpoint();
    visit(place, intersect(regions_[place].box, box));
  }
}

}  // namespace scidb
