#include "plot/style.h"

#include <utility>

#include "array/text.h"

namespace scidb::plot {
namespace {

struct NamedDash {
  std::string_view symbol, name;
  Dash dash;
};

// A symbol comes before any that it starts with.
constexpr NamedDash dashes[] = {{"--", "dashed", Dash::Dashed},
                                {"-.", "dashdot", Dash::DashDot},
                                {"-", "solid", Dash::Solid},
                                {":", "dotted", Dash::Dotted}};

bool means_none(std::string_view name) { return trim(name).empty() || to_lower(name) == "none"; }

// Takes one line style, marker or colour off the start of the text. False if there is none, or it is the second.
bool take_format_part(std::string_view& text, StyleFormat& format) {
  for (const NamedDash& dash : dashes) {
    if (!text.starts_with(dash.symbol)) continue;
    text.remove_prefix(dash.symbol.size());
    return !std::exchange(format.dash, dash.dash);
  }
  const std::string_view part = text.substr(0, text[0] == 'C' ? 2 : 1);
  text.remove_prefix(part.size());
  if (marker_symbols.find(part[0]) != std::string_view::npos) return !std::exchange(format.marker, part[0]);
  const std::optional<Colour> colour = part.size() == 2 ? find_colour(part) : letter_colour(part);
  return colour && !std::exchange(format.colour, colour);
}

}  // namespace

std::optional<Dash> find_dash(std::string_view name) {
  for (const NamedDash& dash : dashes) {
    if (name == dash.symbol || to_lower(name) == dash.name) return dash.dash;
  }
  return means_none(name) ? std::optional(Dash::None) : std::nullopt;
}

std::optional<char> find_marker(std::string_view name) {
  if (name.size() == 1 && marker_symbols.find(name[0]) != std::string_view::npos) return name[0];
  return means_none(name) ? std::optional(no_marker) : std::nullopt;
}

std::optional<StyleFormat> StyleFormat::parse(std::string_view text) {
  text = trim(text);
  StyleFormat format;
  // The digits are markers here, not levels of gray.
  if (text.size() > 1) format.colour = find_colour(text);
  if (format.colour) return format;
  while (!text.empty()) {
    if (!take_format_part(text, format)) return std::nullopt;
  }
  if (format.marker && !format.dash) format.dash = Dash::None;
  return format;
}

}  // namespace scidb::plot
