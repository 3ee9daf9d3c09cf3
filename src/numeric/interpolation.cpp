#include "numeric/interpolation.h"

#include <algorithm>
#include <limits>

namespace scidb::numeric {
namespace {

// The tridiagonal equations for a cubic spline's slopes, one for each knot.
class SplineEquations {
 public:
  SplineEquations(Values knots, Values values, const InterpolationRule& rule)
      : knots_(knots), values_(values), rule_(rule), last_(knots.size() - 1) {}

  // Thomas's algorithm.
  Vector<double> solve() const {
    Vector<double> slopes(last_ + 1), above(last_ + 1);
    double previous_above = 0, previous_slope = 0;
    for_each_index(last_ + 1, [&](size_t knot) {
      const Equation row = equation(knot);
      const double pivot = row.own - row.before * previous_above;
      above[knot] = previous_above = row.after / pivot;
      slopes[knot] = previous_slope = (row.value - row.before * previous_slope) / pivot;
    });
    for_each_index(last_,
                   [&](size_t back) { slopes[last_ - back - 1] -= above[last_ - back - 1] * slopes[last_ - back]; });
    return slopes;
  }

 private:
  struct Equation {
    double before, own, after, value;
  };
  struct EndEquation {
    double own, inner, value;
  };

  double width(size_t gap) const { return knots_[gap + 1] - knots_[gap]; }
  double chord(size_t gap) const { return (values_[gap + 1] - values_[gap]) / width(gap); }

  Equation equation(size_t knot) const {
    if (knot == 0) {
      const EndEquation end = end_equation(0, 1, rule_.first_slope);
      return {0, end.own, end.inner, end.value};
    }
    if (knot == last_) {
      const EndEquation end = end_equation(last_ - 1, last_ - 2, rule_.last_slope);
      return {end.inner, end.own, 0, end.value};
    }
    const double left = width(knot - 1), right = width(knot);
    return {right, 2 * (left + right), left, 3 * (right * chord(knot - 1) + left * chord(knot))};
  }

  // Not-a-knot ends make a line of two points, and a parabola of three.
  EndEquation end_equation(size_t outer_gap, size_t inner_gap, double slope) const {
    if (rule_.ends == SplineEnds::Clamped) return {1, 0, slope};
    if (rule_.ends == SplineEnds::Natural || last_ == 1) return {2, 1, 3 * chord(outer_gap)};
    if (last_ == 2) return {1, 1, 2 * chord(outer_gap)};
    const double outer = width(outer_gap), inner = width(inner_gap), both = outer + inner;
    return {inner, both, ((outer + 2 * both) * inner * chord(outer_gap) + outer * outer * chord(inner_gap)) / both};
  }

  Values knots_, values_;
  const InterpolationRule& rule_;
  size_t last_;
};

// The last knot at or before a place that lies within the knots.
size_t knot_before(Values knots, double place, size_t guess) {
  constexpr size_t near = 16;
  if (knots[guess] <= place && (guess + near >= knots.size() || place < knots[guess + near])) {
    while (guess + 1 < knots.size() && knots[guess + 1] <= place) ++guess;
    return guess;
  }
  return std::upper_bound(knots.begin(), knots.end(), place) - knots.begin() - 1;
}

}  // namespace

Interpolator::Interpolator(Values knots, Values values, const InterpolationRule& rule)
    : knots_(knots), values_(values), rule_(rule) {
  if (rule.method == Interpolation::Spline && knots.size() > 1) slopes_ = SplineEquations(knots, values, rule).solve();
}

void Interpolator::evaluate(Values places, std::span<double> into) const {
  size_t left = 0;
  for_each_index(places.size(), [&](size_t index) {
    const double place = places[index];
    if (knots_.empty() || !(place >= knots_.front() && place <= knots_.back())) {
      into[index] = std::numeric_limits<double>::quiet_NaN();
      return;
    }
    left = knot_before(knots_, place, left);
    into[index] = place == knots_[left] ? values_[left] : between(left, place);
  });
}

inline double Interpolator::between(size_t left, double place) const {
  const double width = knots_[left + 1] - knots_[left], offset = place - knots_[left];
  const double from = values_[left], to = values_[left + 1], chord = (to - from) / width;
  switch (rule_.method) {
    case Interpolation::Linear: return from + chord * offset;
    case Interpolation::Lag: return from;
    case Interpolation::Lead: return to;
    case Interpolation::Nearest: return offset <= knots_[left + 1] - place ? from : to;
    case Interpolation::Weighted: return (1 - rule_.weight) * from + rule_.weight * to;
    case Interpolation::Spline: break;
  }
  const double share = offset / width, bend = slopes_[left] + slopes_[left + 1] - 2 * chord;
  return from + offset * (slopes_[left] + share * (chord - slopes_[left] - bend + share * bend));
}

}  // namespace scidb::numeric
