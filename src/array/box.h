#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace scidb {

using Coordinate = int64_t;
// SciDB's limits. As the end of a dimension, the greatest means unbounded. A length always fits an int64.
inline constexpr Coordinate max_coordinate = (Coordinate{1} << 62) - 1;
inline constexpr Coordinate min_coordinate = -max_coordinate;

// Both ends are included.
struct Range {
  Coordinate low = min_coordinate;
  Coordinate high = max_coordinate;

  bool empty() const { return low > high; }
  int64_t length() const { return empty() ? 0 : high - low + 1; }
  bool contains(Coordinate at) const { return low <= at && at <= high; }
  bool operator==(const Range&) const = default;
};

inline Range intersect(Range a, Range b) { return {a.low > b.low ? a.low : b.low, a.high < b.high ? a.high : b.high}; }

// One range for each dimension.
using Box = std::vector<Range>;
using Point = std::vector<Coordinate>;

bool is_empty(const Box& box);
// A double, because the volume of a sparse array can pass 2^64.
double volume(const Box& box);
Box intersect(const Box& a, const Box& b);
bool overlaps(const Box& a, const Box& b);
bool contains(const Box& outer, const Box& inner);
// Grows `box` to hold `other`. A box without ranges stands for nothing so far.
void extend(Box& box, const Box& other);
Point low_corner(const Box& box);
// Row-major strides, for a box that is small enough to be dense.
std::vector<size_t> strides_of(const Box& box);
// Where a point lies in a dense box that starts at 0.
inline size_t offset_at(std::span<const Coordinate> point, std::span<const size_t> strides) {
  size_t offset = 0;
  for (size_t d = 0; d < point.size(); ++d) offset += point[d] * strides[d];
  return offset;
}
// Steps to the next point in row-major order, over the first `point.size()` dimensions. False after the last.
bool next_point(std::span<Coordinate> point, const Box& box);
// `{1,2}`
std::string point_text(std::span<const Coordinate> point);

// Rounds down. The divisor must be positive.
constexpr int64_t floor_divide(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0); }
// The nearest coordinate to a result of wide arithmetic.
constexpr Coordinate clamp_coordinate(__int128 value) {
  if (value < min_coordinate) return min_coordinate;
  return value > max_coordinate ? max_coordinate : static_cast<Coordinate>(value);
}

}  // namespace scidb
