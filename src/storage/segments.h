// The segments of a materialized table: each has a range of positions of its own, and fills it from the start.
#pragma once

#include <cstdint>
#include <vector>

#include "array/schema.h"

namespace scidb {

inline constexpr int segment_bits = 40;
inline constexpr int64_t max_segments = 100'000;

constexpr Range segment_range(int64_t segment) {
  return {segment << segment_bits, ((segment + 1) << segment_bits) - 1};
}
constexpr int64_t segment_of(Coordinate position) { return position >> segment_bits; }

// Places among a schema's attributes.
using AttributeList = std::vector<size_t>;

// How one version of a table is laid out.
struct Segmentation {
  int64_t count = 0;
  // False once cells were written in another way than by materializing. The next three then promise nothing.
  bool is_intact = true;
  // Rows that agree on one of these lists are in one segment. A null agrees with a null.
  std::vector<AttributeList> whole = {};
  // Each segment rises on these, from nulls and NaNs on, but for the `unsorted` ones.
  AttributeList order = {};
  std::vector<int64_t> unsorted = {};
  // The attributes of <materialize> that stay with the table.
  Properties settings = {};
};

}  // namespace scidb
