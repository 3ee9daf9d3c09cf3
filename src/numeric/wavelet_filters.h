// Wavelet filters, computed from their definitions and laid out as PyWavelets lays them out.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace scidb::numeric {

// Both of one even length.
struct FilterPair {
  std::vector<double> low, high;
};

struct Wavelet {
  FilterPair analysis, synthesis;
};

inline constexpr std::string_view wavelet_names =
    "haar, db1 to db38, sym2 to sym20, coif1 to coif17, dmey, and bior or rbio with 1.1, 1.3, 1.5, 2.2, 2.4, 2.6, 2.8, "
    "3.1, 3.3, 3.5, 3.7, 3.9, 4.4, 5.5 or 6.8";

std::optional<Wavelet> find_wavelet(std::string_view name);

}  // namespace scidb::numeric
