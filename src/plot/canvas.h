// A picture being drawn. Lengths are in pixels, from the top left corner.
#pragma once

#include <cairo.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plot/picture.h"
#include "plot/style.h"

namespace scidb::plot {

struct Position {
  double x, y;
};

struct Rectangle {
  double right() const { return left + width; }
  double bottom() const { return top + height; }
  Rectangle widened(double by) const { return {left - by, top - by, width + 2 * by, height + 2 * by}; }
  bool contains(Position at) const { return at.x >= left && at.x <= right() && at.y >= top && at.y <= bottom(); }

  double left, top, width, height;
};

// Runs of straight lines.
struct Path {
  struct Step {
    Position to;
    bool starts_run;
  };

  void move_to(Position to) { steps.push_back({to, true}); }
  void line_to(Position to) { steps.push_back({to, steps.empty()}); }
  void add_line(Position from, Position to) { move_to(from), line_to(to); }
  void add_rectangle(const Rectangle& area);

  Vector<Step> steps;
};

struct Pen {
  Colour colour;
  double width = 1;
  Dash dash = Dash::Solid;
  bool has_corners = true;  // if not, level and upright lines are drawn much faster

  // The lengths of the dashes and of the gaps, in turn.
  std::vector<double> pattern() const;
};

// A marker, around the origin.
struct Stamp {
  Path outline;
  bool filled;
  Pen pen;
};

struct TextStyle {
  double size;
  double anchor = 0.5;  // the share of the text that lies before the point
  bool upwards = false;
  double room = 1e9;  // longer text is cut short
};

inline constexpr Colour ink = {0.1, 0.1, 0.1};

class Canvas {
 public:
  // White.
  static std::unique_ptr<Canvas> make(int width, int height, ImageFormat format);
  virtual ~Canvas() = default;

  virtual void stroke(const Path& path, const Pen& pen) = 0;
  // A run inside another is a hole.
  virtual void fill(const Path& path, Colour colour) = 0;
  virtual void stamp(const Stamp& stamp, std::span<const Position> places) = 0;
  // The picture has alpha, which is 0 or 255, and a pixel for each of the canvas.
  virtual void paste(const Picture& picture, Position corner) = 0;
  // Keeps all that `draw` draws inside the area.
  virtual void clipped(const Rectangle& area, FunctionRef<void()> draw) = 0;
  // Centred on the height of the point.
  void write(std::string_view text, Position at, const TextStyle& style);
  double width_of(std::string_view text, const TextStyle& style);

  // The file.
  virtual std::string finish() = 0;

 protected:
  Canvas(int width, int height);
  // The text is clean, and starts on the baseline `before` ahead of the point.
  virtual void show(const std::string& text, Position at, double before, const TextStyle& style) = 0;
  cairo_t* cairo() const { return cairo_.get(); }

 private:
  double advance_of(const std::string& text);
  std::string fitted(std::string_view text, const TextStyle& style);

  Reservation pixels_;
  std::unique_ptr<cairo_t, void (*)(cairo_t*)> cairo_;
};

}  // namespace scidb::plot
