#pragma once

#include <span>

namespace scidb::plot {

// Each from 0 to 1.
struct Colour {
  double red, green, blue;
};

// How far a value is from `low` to `high`, held between 0 and 1. It cannot overflow.
double share_of(double value, double low, double high);

class ColourScale {
 public:
  // Blue to red about zero if the values lie well to both sides of it, and else viridis.
  ColourScale(double least, double greatest);

  double low() const { return low_; }
  double high() const { return high_; }
  Colour at_share(double share) const;
  Colour of(double value) const { return at_share(share_of(value, low_, high_)); }

 private:
  double low_, high_;
  std::span<const unsigned> stops_;
};

}  // namespace scidb::plot
