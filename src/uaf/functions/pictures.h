// What TD_PLOT shares with the functions that turn matrices into images and back.
#pragma once

#include <optional>
#include <string_view>

#include "plot/figure.h"
#include "uaf/parameters.h"

namespace scidb::uaf {

inline constexpr size_t most_pixels = 4'000'000;

// By the text parameter of that name.
plot::ColourMap colour_map_in(const Arguments& arguments, std::string_view name);
// Two numbers, of which the first is the lower.
std::optional<plot::Limits> limits_in(const Arguments& arguments, std::string_view name);

}  // namespace scidb::uaf
