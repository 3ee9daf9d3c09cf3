// Windows of medians, without listing the values of each.
#pragma once

#include <vector>

#include "array/tile.h"

namespace scidb {

// Windows that lie wholly in a dense tile. Each is known by its first row.
struct WindowLayout {
  Box window, starts;           // both from 0
  std::vector<size_t> strides;  // of the tile
};

// Of doubles. The rows at which no window starts are left unset.
Column median_windows(const Column& values, const WindowLayout& layout);

}  // namespace scidb
