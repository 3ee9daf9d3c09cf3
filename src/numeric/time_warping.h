// Dynamic time warping by Salvador and Chan's FastDTW: the best path at half the resolution, refined within a radius.
#pragma once

#include <cstddef>
#include <span>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

// Between two points. Binary is 0 if all their fields are equal, and else 1.
enum class PointDistance { Euclidean, Manhattan, Binary };

struct Warp {
  struct Pair {
    size_t left, right;
  };

  double distance;  // summed along the path
  Vector<Pair> path;
};

// Each side is the same number of fields, of at least one finite point. It is exact if a side has no more than
// radius + 2 points.
Warp warp(std::span<const Values> left, std::span<const Values> right, PointDistance distance, size_t radius);

}  // namespace scidb::numeric
