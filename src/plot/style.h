// How a curve looks, in matplotlib's terms. Sizes are in points, of which an inch has 72.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "plot/colour.h"

namespace scidb::plot {

enum class Dash : uint8_t { None, Solid, Dashed, DashDot, Dotted };

inline constexpr char no_marker = ' ';
inline constexpr std::string_view marker_symbols = ".,ov^<>12348spP*hH+xXDd|_";

struct Style {
  Colour colour = cycle_colour(0);
  Dash dash = Dash::Solid;
  double line_width = 1.5;
  char marker = no_marker;  // one of marker_symbols
  double marker_size = 6;
};

// `-`, `--`, `-.`, `:`, their names, or `none`.
std::optional<Dash> find_dash(std::string_view name);
// A symbol, or `none`.
std::optional<char> find_marker(std::string_view name);

// What a format string such as `r--o` sets. A marker without a line style means no line.
struct StyleFormat {
  static std::optional<StyleFormat> parse(std::string_view text);

  std::optional<Colour> colour;
  std::optional<Dash> dash;
  std::optional<char> marker;
};

}  // namespace scidb::plot
