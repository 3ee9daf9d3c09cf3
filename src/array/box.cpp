#include "array/box.h"

#include <algorithm>

namespace scidb {

bool is_empty(const Box& box) {
  return std::any_of(box.begin(), box.end(), [](Range range) { return range.empty(); });
}

double volume(const Box& box) {
  double product = 1;
  for (const Range range : box) {
    if (range.empty()) return 0;
    product = std::min(product * static_cast<double>(range.length()), 1e280);
  }
  return product;
}

Box intersect(const Box& a, const Box& b) {
  Box common(a.size());
  for (size_t d = 0; d < a.size(); ++d) common[d] = intersect(a[d], b[d]);
  return common;
}

bool overlaps(const Box& a, const Box& b) {
  for (size_t d = 0; d < a.size(); ++d) {
    if (intersect(a[d], b[d]).empty()) return false;
  }
  return true;
}

bool contains(const Box& outer, const Box& inner) {
  for (size_t d = 0; d < outer.size(); ++d) {
    if (inner[d].low < outer[d].low || inner[d].high > outer[d].high) return false;
  }
  return true;
}

void extend(Box& box, const Box& other) {
  if (box.empty()) box = other;
  for (size_t d = 0; d < other.size(); ++d) {
    box[d] = {std::min(box[d].low, other[d].low), std::max(box[d].high, other[d].high)};
  }
}

Point low_corner(const Box& box) {
  Point corner(box.size());
  for (size_t d = 0; d < box.size(); ++d) corner[d] = box[d].low;
  return corner;
}

std::vector<size_t> strides_of(const Box& box) {
  std::vector<size_t> strides(box.size(), 1);
  for (size_t d = box.size(); d-- > 1;) strides[d - 1] = strides[d] * box[d].length();
  return strides;
}

bool next_point(std::span<Coordinate> point, const Box& box) {
  for (size_t d = point.size(); d-- > 0;) {
    if (point[d]++ < box[d].high) return true;
    point[d] = box[d].low;
  }
  return false;
}

std::string point_text(std::span<const Coordinate> point) {
  std::string text = "{";
  for (size_t d = 0; d < point.size(); ++d) text.append(d > 0, ',') += std::to_string(point[d]);
  return text += '}';
}

}  // namespace scidb
