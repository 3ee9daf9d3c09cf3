// Drawing the marks of one panel.
#pragma once

#include <cmath>

#include "plot/canvas.h"
#include "plot/figure.h"

namespace scidb::plot {

// The finite values that marks have along one scale.
struct Extent {
  bool empty() const { return low > high; }
  void add(double value) {
    if (std::isfinite(value)) low = std::min(low, value), high = std::max(high, value);
  }
  void add(Numbers values);

  double low = INFINITY, high = -INFINITY;
  // Where the scale should end without a margin, if nothing lies beyond.
  double floor = NAN, ceiling = NAN;
};

struct Extents {
  void add(const Mark& mark);

  Extent x, y, colour;
};

// From values to pixels, along one scale.
class Projection {
 public:
  // `start` is the pixel of the low limit.
  Projection(Limits limits, double start, double end)
      : half_low_(limits.low / 2), factor_((end - start) / (limits.high / 2 - limits.low / 2)), start_(start) {}
  double operator()(double value) const { return start_ + (value / 2 - half_low_) * factor_; }
  double value_at(double pixel) const { return 2 * ((pixel - start_) / factor_ + half_low_); }

 private:
  double half_low_, factor_, start_;
};

struct Frame {
  Position at(double x_value, double y_value) const { return {x(x_value), y(y_value)}; }

  Canvas& canvas;
  Rectangle area;
  Projection x, y;
  double point;  // in pixels
  const ColourMap& colours;
  Limits colour_limits;
};

Pen pen_of(const Style& style, double point);
void draw_mark(const Frame& frame, const Mark& mark);
// The mark's name in the legend, or nothing.
std::string_view name_of(const Mark& mark);
// What stands beside the name of one of the marks.
void draw_sample(const Frame& frame, std::span<const Mark> marks, size_t place, const Rectangle& area);
// Adds a bounded number of the places that the mark covers.
void add_footprint(const Frame& frame, const Mark& mark, std::vector<Position>& places);

}  // namespace scidb::plot
