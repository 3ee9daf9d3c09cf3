#pragma once

#include <string>
#include <vector>

#include "array/box.h"
#include "array/column.h"

namespace scidb::plot {

struct Tick {
  double share;  // of the way along its axis
  std::string text;
};

// About `count` round numbers from `low` to `high`.
std::vector<Tick> number_ticks(double low, double high, int count);

// Positions side by side, each as wide as the others.
struct Axis {
  // Whether the labels are numbers that only rise, or only fall.
  bool rises() const;
  bool falls() const;
  // At most about `count`, counted from the first position.
  std::vector<Tick> ticks(int count) const;

  std::string title;
  Range positions;
  Column labels;  // one for each position, or none
};

}  // namespace scidb::plot
