#include "numeric/time_warping.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace scidb::numeric {
namespace {

using Fields = std::span<const Values>;

// The points on the right that one on the left may be paired with.
struct Reach {
  size_t first, end;
};

struct Halved {
  explicit Halved(Fields whole) {
    for (const Values field : whole) {
      Vector<double>& means = storage.emplace_back((field.size() + 1) / 2);
      for_each_index(means.size(), [&](size_t point) {
        means[point] = field[2 * point] / 2 + field[std::min(2 * point + 1, field.size() - 1)] / 2;
      });
      fields.emplace_back(means);
    }
  }

  std::vector<Vector<double>> storage;
  std::vector<Values> fields;
};

Vector<Reach> around(const Vector<Warp::Pair>& coarse_path, size_t height, size_t width, size_t radius) {
  const size_t coarse_height = coarse_path.back().left + 1;
  Vector<Reach> coarse(coarse_height, {SIZE_MAX, 0}), reaches(height);
  for_each_index(coarse_path.size(), [&](size_t step) {
    Reach& reach = coarse[coarse_path[step].left];
    reach = {std::min(reach.first, coarse_path[step].right), coarse_path[step].right + 1};
  });
  for_each_index(height, [&](size_t row) {
    const size_t first = coarse[row / 2 - std::min(row / 2, radius)].first;
    const size_t end = coarse[std::min(row / 2 + radius, coarse_height - 1)].end;
    reaches[row] = {2 * (first - std::min(first, radius)), std::min(2 * (end + radius), width)};
  });
  return reaches;
}

// From one point on the left to consecutive points on the right.
void measure(Fields left, size_t row, Fields right, size_t first, PointDistance distance, std::span<double> into) {
  const bool squares = distance == PointDistance::Euclidean && left.size() > 1;
  std::fill(into.begin(), into.end(), 0);
  for (size_t field = 0; field < left.size(); ++field) {
    const double value = left[field][row], *others = &right[field][first];
    for (size_t i = 0; i < into.size(); ++i) {
      const double gap = std::abs(value - others[i]);
      into[i] += squares ? gap * gap : gap;
    }
  }
  if (squares) std::transform(into.begin(), into.end(), into.begin(), [](double sum) { return std::sqrt(sum); });
  if (distance == PointDistance::Binary) {
    std::replace_if(
        into.begin(), into.end(), [](double sum) { return sum > 0; }, 1);
  }
}

// How a cell was reached: by a step on the left, on the right, or both.
enum Move : uint8_t { Left = 1, Right = 2, Both = 3 };

Warp best_path(Fields left, Fields right, PointDistance distance, const Vector<Reach>& reaches) {
  const size_t width = right[0].size();
  Vector<size_t> offsets = {0};
  for (const Reach& reach : reaches) offsets.push_back(offsets.back() + reach.end - reach.first);
  Vector<Move> moves;
  moves.reserve(offsets.back());
  Vector<double> totals(width, HUGE_VAL), costs(width);
  for (size_t row = 0; row < reaches.size(); ++row) {
    const Reach reach = reaches[row];
    const bool has_diagonal = row > 0 && reach.first > reaches[row - 1].first;
    double diagonal = row == 0 ? 0 : has_diagonal ? totals[reach.first - 1] : HUGE_VAL, beside = HUGE_VAL;
    for_each_piece(reach.end - reach.first, [&](size_t skipped, size_t count) {
      const size_t first = reach.first + skipped;
      measure(left, row, right, first, distance, std::span(costs).first(count));
      for (size_t i = 0; i < count; ++i) {
        const double above = totals[first + i], least = std::min({diagonal, above, beside});
        moves.push_back(least == diagonal ? Both : least == above ? Left : Right);
        totals[first + i] = beside = least + costs[i];
        diagonal = above;
      }
    });
  }

  Warp result = {totals.back(), {{reaches.size() - 1, width - 1}}};
  for (Warp::Pair at = result.path[0]; at.left + at.right > 0; result.path.push_back(at)) {
    // Totals that overflowed may point outside the reach.
    const size_t column = std::clamp(at.right, reaches[at.left].first, reaches[at.left].end - 1);
    const Move move = at.left == 0    ? Right
                      : at.right == 0 ? Left
                                      : moves[offsets[at.left] + column - reaches[at.left].first];
    at = {at.left - (move != Right), at.right - (move != Left)};
  }
  std::reverse(result.path.begin(), result.path.end());
  return result;
}

}  // namespace

Warp warp(Fields left, Fields right, PointDistance distance, size_t radius) {
  const size_t height = left[0].size(), width = right[0].size();
  if (std::min(height, width) <= radius + 2) return best_path(left, right, distance, Vector<Reach>(height, {0, width}));
  // Means of two points are seldom equal, so they are compared by how far apart they are.
  const PointDistance coarse_distance = distance == PointDistance::Binary ? PointDistance::Manhattan : distance;
  const Warp coarse = warp(Halved(left).fields, Halved(right).fields, coarse_distance, radius);
  return best_path(left, right, distance, around(coarse.path, height, width, radius));
}

}  // namespace scidb::numeric
