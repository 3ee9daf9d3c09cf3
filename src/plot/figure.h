// A figure: panels on a grid, each with two scales and some marks. Marks only point at their data, which must outlive
// the drawing. A value that is not finite leaves a gap. However many values there are, the work of drawing them is
// bounded by the pixels.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "plot/axis.h"
#include "plot/picture.h"
#include "plot/style.h"

namespace scidb::plot {

using Numbers = std::span<const double>;

// A line, markers or both. A mark with a name is listed in the legend.
struct Curve {
  Numbers x, y;
  Style style = {};
  std::string name = {};
};

// From zero. `x` holds the rising edges of the bars if it is one longer than `heights`, and an infinite edge is the
// side of the panel. Otherwise it holds their places, and each bar runs from x + offset to x + offset + width.
struct Bars {
  Numbers x, heights;
  Colour colour = cycle_colour(0);
  std::string name = {};
  double offset = 0, width = 0;
};

// Shades between two curves.
struct Band {
  Numbers x, low, high;
  Colour colour = cycle_colour(0);
  std::string name = {};
};

// Cells between finite, rising edges, in the panel's colours. A pixel over several cells shows their mean.
struct Mesh {
  Numbers x_edges, y_edges;
  Numbers values;  // cell (x, y) is at x * y cells + y, or with `by_rows` at y * x cells + x
  bool by_rows = false;
};

// An upright trace at each x, which swings sideways with the values.
struct Wiggles {
  Numbers x, y;
  Numbers values;  // trace after trace
  Style style = {};
  double scale = 1;  // at 1, the largest swing reaches the next trace
  bool filled = false;
};

// Points, lines and areas.
struct Shapes {
  enum class Kind : uint8_t { Point, Line, Area, Hole };  // a hole is in the area before it
  struct Part {
    Kind kind;
    size_t end;    // of its vertices, which follow those of the part before
    double value;  // picks one of the panel's colours; NaN for the style's
  };

  Numbers x, y;
  std::span<const Part> parts;
  Style style = {};
  std::string name = {};
};

using Mark = std::variant<Curve, Bars, Band, Mesh, Wiggles, Shapes>;

struct Limits {
  double low, high;
};

struct Scale {
  std::string label = {};
  Quantity quantity = Quantity::Real;
  std::optional<Limits> limits = {};  // by default, those of the marks
  bool flipped = false;
  std::optional<TickFormat> format = {};
  std::function<std::vector<Tick>(int count)> ticks = {};  // in place of round values
};

struct Colouring {
  ColourMap map = {};
  std::optional<Limits> limits = {};
  bool has_bar = true;
  std::string label = {};
};

// matplotlib's places, in its order.
enum class LegendPlace : uint8_t {
  Best,
  UpperRight,
  UpperLeft,
  LowerLeft,
  LowerRight,
  Right,
  CentreLeft,
  CentreRight,
  LowerCentre,
  UpperCentre,
  Centre,
};

// Cells of the figure's grid, counted from 0 at the top left.
struct Cells {
  int column = 0, row = 0, columns = 1, rows = 1;
};

struct Panel {
  std::string title = {};
  Scale x = {}, y = {};
  std::vector<Mark> marks = {};  // later ones cover earlier ones
  Colouring colouring = {};
  std::optional<Colour> background = {};
  std::optional<LegendPlace> legend = {};
  std::optional<Style> grid = {};
  bool has_zero_line = false;
  bool keeps_shapes = false;  // a unit is as long on both scales, unless one has limits
  Cells cells = {};
};

struct Figure {
  std::string title = {};
  std::vector<Panel> panels = {};
  int columns = 1, rows = 1;
  int width = 640, height = 480;  // pixels
  double dots_per_inch = 100;     // sizes text, lines and markers
};

// The bytes of an image file.
std::string draw(const Figure& figure, ImageFormat format);

}  // namespace scidb::plot
