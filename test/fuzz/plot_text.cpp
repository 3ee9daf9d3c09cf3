// The small languages of a plot: geometries, colours, styles and tick formats. What parses is also drawn.
#include <cstdint>
#include <cstdlib>

#include "formats/geometry.h"
#include "plot/figure.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  plot::find_colour(text);
  plot::StyleFormat::parse(text);
  for (const plot::Quantity quantity : {plot::Quantity::Real, plot::Quantity::Time}) {
    if (const auto format = plot::TickFormat::parse(text, quantity)) format->write(-1234567.5);
  }
  formats::Geometry geometry;
  if (!geometry.add(text)) return 0;
  if (geometry.x.size() != (geometry.parts.empty() ? 0 : geometry.parts.back().end)) std::abort();
  const plot::Panel panel = {.title = std::string(text),
                             .marks = {plot::Shapes{geometry.x, geometry.y, geometry.parts}},
                             .keeps_shapes = true};
  plot::draw({.panels = {panel}}, plot::ImageFormat::Svg);
  return 0;
}
