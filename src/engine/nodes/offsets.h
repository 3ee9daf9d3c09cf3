#pragma once

#include "array/memory.h"

namespace scidb {

// One axis for take_grid. A stride that has wrapped around goes backward.
inline Vector<size_t> spaced_offsets(int64_t count, size_t stride, size_t first = 0) {
  Vector<size_t> offsets(count);
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = first + i * stride;
  return offsets;
}

}  // namespace scidb
