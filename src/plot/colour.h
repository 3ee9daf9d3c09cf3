// Colours and colour maps, by matplotlib's names.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace scidb::plot {

// Each from 0 to 1.
struct Colour {
  static constexpr Colour of(unsigned rgb) {
    return {(rgb >> 16 & 255) / 255.0, (rgb >> 8 & 255) / 255.0, (rgb & 255) / 255.0};
  }
  Colour faded(double share) const { return {red, green, blue, alpha * share}; }
  // Red, green and blue, a byte each.
  void write(unsigned char* pixel) const;

  double red, green, blue, alpha = 1;
};

// The ten colours that curves take in turn.
Colour cycle_colour(size_t place);
// One of `bgrcmykw`.
std::optional<Colour> letter_colour(std::string_view letter);
// `r`, `C3`, `tab:blue`, a name of CSS, `#rgb`, `#rrggbb`, `#rrggbbaa`, a gray from `0` to `1`, or `none`.
std::optional<Colour> find_colour(std::string_view name);

// How far a value is from `low` to `high`, held between 0 and 1. It cannot overflow.
double share_of(double value, double low, double high);

class ColourMap {
 public:
  // Viridis.
  ColourMap();
  // With `_r` at its end, a name gives the map in reverse.
  static std::optional<ColourMap> find(std::string_view name);
  static std::vector<std::string> names();

  // From 0 to 1.
  Colour at(double share) const;

 private:
  explicit ColourMap(std::string_view stops);

  std::vector<Colour> stops_;
};

}  // namespace scidb::plot
