#include "plot/heatmap.h"

#include <algorithm>
#include <numeric>

#include "plot/marks.h"

namespace scidb::plot {
namespace {

// About what the text around the cells takes.
constexpr double side_margins = 190, end_margins = 105, shortest_side = 260;

// Blue to red about zero if the values lie well to both sides of it, and else viridis.
Colouring colouring_of(const Raster& raster) {
  Extent extent;
  extent.add(raster.values);
  const double reach = std::max(-extent.low, extent.high);
  if (extent.empty() || std::min(-extent.low, extent.high) <= reach / 4) return {};
  return {*ColourMap::find("RdBu_r"), Limits{-reach, reach}};
}

std::vector<double> edges_of(size_t cells) {
  std::vector<double> edges(cells + 1);
  std::iota(edges.begin(), edges.end(), 0.0);
  return edges;
}

Scale scale_of(const std::optional<Axis>& axis, bool flipped) {
  return {.label = axis ? axis->title : "", .flipped = flipped, .ticks = [axis](int count) {
            return axis ? axis->ticks(count) : std::vector<Tick>();
          }};
}

}  // namespace

std::string draw_png(const Heatmap& heatmap) {
  const Raster& raster = heatmap.raster;
  const std::vector<double> x_edges = edges_of(raster.width), y_edges = edges_of(raster.height);
  const Panel panel = {.title = heatmap.title,
                       .x = scale_of(heatmap.horizontal, heatmap.horizontal.falls()),
                       .y = scale_of(heatmap.vertical, !heatmap.vertical || !heatmap.vertical->rises()),
                       .marks = {Mesh{x_edges, y_edges, raster.values, true}},
                       .colouring = colouring_of(raster),
                       .background = Colour{0.8, 0.8, 0.8}};
  // Cells are square unless that would make the picture a sliver.
  const double rows = heatmap.vertical ? heatmap.vertical->positions.length() : 1,
               columns = heatmap.horizontal.positions.length();
  const double cell = std::min(widest_raster / columns, tallest_raster / rows);
  return draw({.panels = {panel},
               .width = static_cast<int>(side_margins + std::max({cell * columns, shortest_side, 1.0 * raster.width})),
               .height = static_cast<int>(end_margins + std::max({cell * rows, shortest_side, 1.0 * raster.height}))},
              ImageFormat::Png);
}

}  // namespace scidb::plot
