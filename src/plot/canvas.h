// A picture being drawn, on cairo. Lengths are in pixels, from the top left corner.
#pragma once

#include <cairo.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "array/function_ref.h"
#include "plot/axis.h"
#include "plot/colour.h"

namespace scidb::plot {

struct Rectangle {
  double right() const { return left + width; }
  double bottom() const { return top + height; }

  double left, top, width, height;
};

enum class Side { Left, Right, Bottom };

class Canvas {
 public:
  // White.
  Canvas(int width, int height);

  // Stretches a grid of colours over the area. `colour_at` takes a row from the top and a column from the left.
  void fill_grid(const Rectangle& area, size_t rows, size_t columns, FunctionRef<Colour(size_t, size_t)> colour_at);
  void outline(const Rectangle& area);
  // A tick's share counts from the left, or from the bottom. One whose text would run into the last is left bare.
  void draw_ticks(const Rectangle& area, Side side, std::span<const Tick> ticks);

  struct TextStyle {
    double size = 13;
    double anchor = 0.5;  // the share of the text that lies before the point
    bool upwards = false;
    double room = 150;  // longer text is cut short
  };
  void draw_text(std::string_view text, double x, double y, const TextStyle& style);

  std::string png() const;

 private:
  using Surface = std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)>;
  static Surface new_surface(int width, int height);
  std::string fitted(std::string_view text, const TextStyle& style);
  double width_of(const std::string& text);

  Surface surface_;
  std::unique_ptr<cairo_t, void (*)(cairo_t*)> pen_;
};

}  // namespace scidb::plot
