#include "plot/colour.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

#include "array/text.h"
#include "plot/palettes.h"

namespace scidb::plot {
namespace {

struct NamedColour {
  std::string_view name;
  unsigned rgb;
};

constexpr NamedColour cycle[] = {{"tab:blue", 0x1f77b4}, {"tab:orange", 0xff7f0e}, {"tab:green", 0x2ca02c},
                                 {"tab:red", 0xd62728},  {"tab:purple", 0x9467bd}, {"tab:brown", 0x8c564b},
                                 {"tab:pink", 0xe377c2}, {"tab:gray", 0x7f7f7f},   {"tab:olive", 0xbcbd22},
                                 {"tab:cyan", 0x17becf}};
constexpr NamedColour letters[] = {{"b", 0x0000ff}, {"g", 0x008000}, {"r", 0xff0000}, {"c", 0x00bfbf},
                                   {"m", 0xbf00bf}, {"y", 0xbfbf00}, {"k", 0x000000}, {"w", 0xffffff}};

std::optional<unsigned> whole_number(std::string_view digits, int base) {
  unsigned number = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number, base);
  return failure == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

std::optional<Colour> hexadecimal_colour(std::string_view digits) {
  std::string full;
  for (const char digit : digits) full.append(digits.size() <= 4 ? 2 : 1, digit);
  if (full.size() == 6) full += "ff";
  const std::optional<unsigned> rgba = full.size() == 8 ? whole_number(full, 16) : std::nullopt;
  return rgba ? std::optional(Colour::of(*rgba >> 8).faded((*rgba & 255) / 255.0)) : std::nullopt;
}

std::optional<Colour> colour_among(std::span<const NamedColour> colours, std::string_view name) {
  for (const NamedColour& colour : colours) {
    if (colour.name == name) return Colour::of(colour.rgb);
  }
  return std::nullopt;
}

std::optional<Colour> css_colour(std::string_view name) {
  const size_t at = css_colours.find(fmt::format(" {}#", name));
  if (at == std::string_view::npos) return std::nullopt;
  return hexadecimal_colour(css_colours.substr(at + name.size() + 2, 6));
}

std::optional<Colour> gray_level(std::string_view text) {
  const std::optional<Value> number = parse_value(TypeId::Double, text);
  const double level = number ? number->as<double>() : -1;
  return level >= 0 && level <= 1 ? std::optional(Colour{level, level, level}) : std::nullopt;
}

}  // namespace

void Colour::write(unsigned char* pixel) const {
  for (const double channel : {red, green, blue}) *pixel++ = static_cast<unsigned char>(std::lrint(255 * channel));
}

Colour cycle_colour(size_t place) { return Colour::of(cycle[place % std::size(cycle)].rgb); }

std::optional<Colour> letter_colour(std::string_view letter) { return colour_among(letters, letter); }

std::optional<Colour> find_colour(std::string_view name) {
  const std::string lower = to_lower(trim(name));
  if (lower == "none") return Colour{0, 0, 0, 0};
  if (lower.starts_with('#')) return hexadecimal_colour(lower.substr(1));
  if (lower.starts_with("tab:")) return colour_among(cycle, lower == "tab:grey" ? "tab:gray" : lower);
  if (lower.starts_with("xkcd:")) return css_colour(lower.substr(5));
  if (const auto place = lower.starts_with('c') ? whole_number(lower.substr(1), 10) : std::nullopt)
    return cycle_colour(*place);
  if (const std::optional<Colour> letter = letter_colour(lower)) return letter;
  const std::optional<Colour> named = css_colour(lower);
  return named ? named : gray_level(lower);
}

double share_of(double value, double low, double high) {
  const double span = high / 2 - low / 2;
  return span > 0 ? std::clamp((value / 2 - low / 2) / span, 0.0, 1.0) : 0.5;
}

ColourMap::ColourMap() : ColourMap(palettes[0].stops) {}

ColourMap::ColourMap(std::string_view stops) {
  for (size_t at = 0; at < stops.size(); at += 7) stops_.push_back(*hexadecimal_colour(stops.substr(at, 6)));
}

std::optional<ColourMap> ColourMap::find(std::string_view name) {
  const bool reversed = name.ends_with("_r");
  if (reversed) name.remove_suffix(2);
  for (const Palette& palette : palettes) {
    if (palette.name != (name == "grey" ? "gray" : name)) continue;
    ColourMap map(palette.stops);
    if (reversed) std::reverse(map.stops_.begin(), map.stops_.end());
    return map;
  }
  return std::nullopt;
}

std::vector<std::string> ColourMap::names() {
  std::vector<std::string> names;
  for (const Palette& palette : palettes) names.emplace_back(palette.name);
  return names;
}

Colour ColourMap::at(double share) const {
  const double place = share * (stops_.size() - 1);
  const size_t below = std::min(static_cast<size_t>(place), stops_.size() - 2);
  const auto mix = [&](double Colour::*channel) {
    return stops_[below].*channel + (stops_[below + 1].*channel - stops_[below].*channel) * (place - below);
  };
  return {mix(&Colour::red), mix(&Colour::green), mix(&Colour::blue)};
}

}  // namespace scidb::plot
