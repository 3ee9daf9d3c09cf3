#pragma once

#include <optional>
#include <string>

#include "plot/axis.h"
#include "plot/colour.h"

namespace scidb::plot {

// The pixels that a heatmap has for its cells.
inline constexpr int64_t widest_raster = 900, tallest_raster = 600;

// Row-major, from the first position of each axis. NaN where there is no value.
struct Raster {
  size_t height, width;
  Vector<double> values;
};

struct Heatmap {
  std::string title;
  Axis horizontal;
  std::optional<Axis> vertical;
  Raster raster;
};

// Numeric labels rise upwards and to the right, as on a map. Otherwise the first cell is at the top left.
std::string draw_png(const Heatmap& heatmap);

}  // namespace scidb::plot
