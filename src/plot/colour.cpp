#include "plot/colour.h"

#include <algorithm>
#include <cmath>

namespace scidb::plot {
namespace {

// By Nathaniel Smith and Stefan van der Walt, in the public domain.
constexpr unsigned viridis[] = {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c,
                                0x28ae80, 0x5ec962, 0xaddc30, 0xfde725};
constexpr unsigned blue_to_red[] = {0x123a73, 0x3f86c0, 0xa9cfe5, 0xf5f5f5, 0xf5b89a, 0xcd5442, 0x730a24};

}  // namespace

double share_of(double value, double low, double high) {
  const double span = high / 2 - low / 2;
  return span > 0 ? std::clamp((value / 2 - low / 2) / span, 0.0, 1.0) : 0.5;
}

ColourScale::ColourScale(double least, double greatest) : low_(least), high_(greatest), stops_(viridis) {
  const double reach = std::max(-least, greatest);
  if (std::min(-least, greatest) > reach / 4) {
    low_ = -reach;
    high_ = reach;
    stops_ = blue_to_red;
  }
}

Colour ColourScale::at_share(double share) const {
  const double place = share * (stops_.size() - 1);
  const size_t below = std::min(static_cast<size_t>(place), stops_.size() - 2);
  const auto channel = [&](int shift) {
    return std::lerp(1.0 * (stops_[below] >> shift & 255), 1.0 * (stops_[below + 1] >> shift & 255), place - below) /
           255;
  };
  return {channel(16), channel(8), channel(0)};
}

}  // namespace scidb::plot
