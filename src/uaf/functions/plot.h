// One entry of TD_PLOT's PLOTS: what its parameters say, and the marks that it makes of an input's instances.
#pragma once

#include <deque>
#include <map>
#include <span>

#include "formats/geometry.h"
#include "plot/figure.h"
#include "uaf/function.h"

namespace scidb::uaf {

enum class PlotType { Line, Scatter, Bar, Correlation, Mesh, Wiggle, Geometry };

// What was said of a series; the rest is left as it was.
struct SeriesStyle {
  plot::Style over(plot::Style style) const;

  plot::StyleFormat format;
  std::optional<double> line_width, marker_size;
  std::optional<std::string> name;
};

// The numbers that marks point at, other than the payloads themselves.
struct PlotData {
  std::deque<Vector<double>> numbers;
  std::deque<formats::Geometry> geometries;
};

struct Plot {
  void add_marks(std::span<const Series> instances, plot::Panel& target, PlotData& data) const;

  size_t input;
  PlotType type;
  plot::Panel panel;  // without marks
  SeriesStyle style;
  std::map<size_t, SeriesStyle> series;  // by place, from 0
  double wiggle_scale;
  bool fills_wiggles;
};

}  // namespace scidb::uaf
