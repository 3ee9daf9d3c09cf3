#pragma once

#include <cstddef>
#include <span>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

// Lag takes the knot on the left and Lead the one on the right. Nearest takes the left one of two equally near.
enum class Interpolation { Linear, Lag, Lead, Nearest, Weighted, Spline };
enum class SplineEnds { Natural, Clamped, NotAKnot };

struct InterpolationRule {
  Interpolation method = Interpolation::Linear;
  double weight = 0.5;  // of the knot on the right, for Weighted
  SplineEnds ends = SplineEnds::NotAKnot;
  double first_slope = 0, last_slope = 0;  // for Clamped
};

// A curve through the points (knots[i], values[i]). The knots rise strictly, and both spans outlive the curve. Further
// runs of as many values make further curves, whose results follow each other too.
class Interpolator {
 public:
  Interpolator(Values knots, Values values, const InterpolationRule& rule);

  // Gives NaN outside the knots. Places may come in any order; rising ones are found fastest.
  void evaluate(Values places, std::span<double> into) const;

 private:
  void evaluate(Values places, auto curves, std::span<double> into) const;
  double between(size_t left, size_t curve, double place) const;

  Values knots_;
  ValueRuns values_;
  InterpolationRule rule_;
  Vector<double> slopes_;  // of a spline, at each knot
};

}  // namespace scidb::numeric
