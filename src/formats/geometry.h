// Points, lines and polygons, from text.
#pragma once

#include <string_view>

#include "array/memory.h"
#include "plot/figure.h"

namespace scidb::formats {

// In the form that a figure draws.
struct Geometry {
  // Adds well-known text, or the text of PostgreSQL's point, lseg, path or polygon. Heights and measures are dropped.
  // Returns false, having added some of it, if the text is neither.
  bool add(std::string_view text, double value = 0);

  Vector<double> x, y;
  Vector<plot::Shapes::Part> parts;
};

}  // namespace scidb::formats
