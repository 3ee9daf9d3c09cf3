#include "numeric/interpolation.h"

#include <algorithm>
#include <limits>
#include <type_traits>

namespace scidb::numeric {
namespace {

// The tridiagonal equations for a cubic spline's slopes, one for each knot.
class SplineEquations {
 public:
  SplineEquations(Values knots, Values values, const InterpolationRule& rule)
      : knots_(knots), values_(values), rule_(rule), last_(knots.size() - 1) {}

  // Thomas's algorithm.
  void solve(std::span<double> slopes) const {
    Vector<double> above(last_ + 1);
    double previous_above = 0, previous_slope = 0;
    for_each_index(last_ + 1, [&](size_t knot) {
      const Equation row = equation(knot);
      const double pivot = row.own - row.before * previous_above;
      above[knot] = previous_above = row.after / pivot;
      slopes[knot] = previous_slope = (row.value - row.before * previous_slope) / pivot;
    });
    for_each_index(last_,
                   [&](size_t back) { slopes[last_ - back - 1] -= above[last_ - back - 1] * slopes[last_ - back]; });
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
    : knots_(knots), values_(ValueRuns::of(values, knots.empty() ? 1 : values.size() / knots.size())), rule_(rule) {
  if (rule.method != Interpolation::Spline || knots.size() < 2) return;
  slopes_.resize(values.size());
  for (size_t curve = 0; curve < values_.count; ++curve)
    SplineEquations(knots, values_[curve], rule).solve(Runs<double>::of(slopes_, values_.count)[curve]);
}

void Interpolator::evaluate(Values places, std::span<double> into) const {
  values_.count == 1 ? evaluate(places, std::integral_constant<size_t, 1>(), into)
                     : evaluate(places, values_.count, into);
}

void Interpolator::evaluate(Values places, auto curves, std::span<double> into) const {
  size_t left = 0;
  for_each_index(places.size(), [&](size_t index) {
    const double place = places[index];
    const auto write = [&](const auto& value_of) {
      for (size_t curve = 0; curve < curves; ++curve) into[curve * places.size() + index] = value_of(curve);
    };
    if (knots_.empty() || !(place >= knots_.front() && place <= knots_.back()))
      return write([](size_t /*curve*/) { return std::numeric_limits<double>::quiet_NaN(); });
    left = knot_before(knots_, place, left);
    if (place == knots_[left]) return write([&](size_t curve) { return values_[curve][left]; });
    write([&](size_t curve) { return between(left, curve, place); });
  });
}

inline double Interpolator::between(size_t left, size_t curve, double place) const {
  const double width = knots_[left + 1] - knots_[left], offset = place - knots_[left];
  const double from = values_[curve][left], to = values_[curve][left + 1], chord = (to - from) / width;
  switch (rule_.method) {
    case Interpolation::Linear: return from + chord * offset;
    case Interpolation::Lag: return from;
    case Interpolation::Lead: return to;
    case Interpolation::Nearest: return offset <= knots_[left + 1] - place ? from : to;
    case Interpolation::Weighted: return (1 - rule_.weight) * from + rule_.weight * to;
    case Interpolation::Spline: break;
  }
  const double* const slopes = &slopes_[curve * knots_.size() + left];
  const double share = offset / width, bend = slopes[0] + slopes[1] - 2 * chord;
  return from + offset * (slopes[0] + share * (chord - slopes[0] - bend + share * bend));
}

}  // namespace scidb::numeric
