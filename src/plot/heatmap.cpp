#include "plot/heatmap.h"

#include <algorithm>
#include <cmath>

#include "plot/canvas.h"

namespace scidb::plot {
namespace {

constexpr double left_margin = 124, top_margin = 48, right_margin = 140, bottom_margin = 62;
constexpr double bar_gap = 22, bar_width = 18, shortest_side = 240;
constexpr size_t bar_steps = 256;
constexpr Colour no_value = {0.8, 0.8, 0.8};

// Cells are square unless that would make the picture a sliver.
Rectangle plot_area(const Heatmap& heatmap) {
  const double rows = heatmap.vertical ? heatmap.vertical->positions.length() : 1,
               columns = heatmap.horizontal.positions.length();
  const double cell = std::min(widest_raster / columns, tallest_raster / rows);
  return {left_margin, top_margin, std::round(std::max({cell * columns, shortest_side, 1.0 * heatmap.raster.width})),
          std::round(std::max({cell * rows, shortest_side, 1.0 * heatmap.raster.height}))};
}

ColourScale scale_of(const Raster& raster) {
  double least = INFINITY, greatest = -INFINITY;
  for (const double value : raster.values) {
    if (std::isfinite(value)) least = std::min(least, value), greatest = std::max(greatest, value);
  }
  return least <= greatest ? ColourScale(least, greatest) : ColourScale(0, 1);
}

std::vector<Tick> ticks_of(const Axis& axis, double count, bool reversed) {
  std::vector<Tick> ticks = axis.ticks(static_cast<int>(count));
  for (Tick& tick : ticks) tick.share = reversed ? 1 - tick.share : tick.share;
  return ticks;
}

void draw_colour_bar(Canvas& canvas, const Rectangle& plot, const ColourScale& scale) {
  const Rectangle bar = {plot.right() + bar_gap, plot.top, bar_width, plot.height};
  canvas.fill_grid(bar, bar_steps, 1, [&](size_t row, size_t) { return scale.at_share(1 - (row + 0.5) / bar_steps); });
  canvas.outline(bar);
  canvas.draw_ticks(bar, Side::Right, number_ticks(scale.low(), scale.high(), static_cast<int>(bar.height / 40)));
}

}  // namespace

std::string draw_png(const Heatmap& heatmap) {
  const Raster& raster = heatmap.raster;
  const Rectangle plot = plot_area(heatmap);
  const ColourScale scale = scale_of(raster);
  const bool upwards = heatmap.vertical && heatmap.vertical->rises(), leftwards = heatmap.horizontal.falls();
  Canvas canvas(static_cast<int>(plot.right() + right_margin), static_cast<int>(plot.bottom() + bottom_margin));
  canvas.fill_grid(plot, raster.height, raster.width, [&](size_t row, size_t column) {
    const double value = raster.values[(upwards ? raster.height - 1 - row : row) * raster.width +
                                       (leftwards ? raster.width - 1 - column : column)];
    return std::isnan(value) ? no_value : scale.of(value);
  });
  canvas.outline(plot);
  draw_colour_bar(canvas, plot, scale);

  const double middle = plot.left + plot.width / 2;
  canvas.draw_text(heatmap.title, middle, top_margin / 2, {.size = 16, .room = plot.width + 2 * left_margin});
  canvas.draw_ticks(plot, Side::Bottom, ticks_of(heatmap.horizontal, plot.width / 70, leftwards));
  canvas.draw_text(heatmap.horizontal.title, middle, plot.bottom() + 42, {.room = plot.width});
  if (heatmap.vertical) {
    canvas.draw_ticks(plot, Side::Left, ticks_of(*heatmap.vertical, plot.height / 40, !upwards));
    canvas.draw_text(heatmap.vertical->title, 18, plot.top + plot.height / 2, {.upwards = true, .room = plot.height});
  }
  return canvas.png();
}

}  // namespace scidb::plot
