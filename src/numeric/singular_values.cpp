// Golub and Reinsch's decomposition. Eigen's own cannot be stopped, and takes over a minute to compile.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "numeric/decompositions.h"
#include "numeric/matrices.h"

namespace scidb::numeric {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Takes (along, across) to (length, 0).
struct Rotation {
  Rotation(double along, double across) : length(std::hypot(along, across)) {
    if (length == 0) return;
    cosine = along / length;
    sine = across / length;
  }
  void apply(double& a, double& b) const {
    const double turned = cosine * a + sine * b;
    b = cosine * b - sine * a;
    a = turned;
  }

  double length, cosine = 1, sine = 0;
};

// Householder reflections; number k acts from row k + offset on, and is held in that part of column k.
struct Reflections {
  // Turns column k into the reflection that clears it, and returns the value that is left at its top.
  double make(Index k) {
    auto column = vectors.col(k).tail(vectors.rows() - k - offset);
    double top = 0;
    column.makeHouseholderInPlace(weights.emplace_back(), top);
    column[0] = 1;
    return top;
  }
  void apply(Index k, MatrixXd& target, Index first_column, const Poll& poll) const {
    const auto normal = vectors.col(k).tail(vectors.rows() - k - offset);
    for (Index column = first_column; column < target.cols(); ++column) {
      poll();
      auto values = target.col(column).tail(normal.size());
      values -= weights[k] * normal.dot(values) * normal;
    }
  }
  MatrixXd product(const Poll& poll) const {
    MatrixXd result(vectors.rows(), vectors.cols());
    for (Index column = 0; column < result.cols(); ++column) {
      poll();
      result.col(column).setUnit(column);
    }
    for (auto k = static_cast<Index>(weights.size()); k-- > 0;) apply(k, result, k, poll);
    return result;
  }

  MatrixXd vectors;
  Index offset;
  std::vector<double> weights = {};
};

// Of a matrix with no more columns than rows. The rotations do not depend on the singular vectors, so either side can
// be computed alone and still agree with the other in its signs.
class Decomposition {
 public:
  Decomposition(MatrixXd tall, SingularFactor wanted, const Poll& poll)
      : poll_(poll), wanted_(wanted), diagonal_(tall.cols()), above_(VectorXd::Zero(tall.cols())) {
    const Index size = tall.cols();
    Reflections left{std::move(tall), 0}, right{MatrixXd(size, size), 1};
    MatrixXd& rest = left.vectors;
    for (Index k = 0; k < size; ++k) {
      diagonal_[k] = left.make(k);
      left.apply(k, rest, k + 1, poll);
      if (k + 1 == size) break;
      right.vectors.col(k) = rest.row(k);
      above_[k] = right.make(k);
      reflect_rows(rest, k + 1, right.vectors.col(k), right.weights[k]);
    }
    if (wanted != SingularFactor::Values) vectors_ = (wanted == SingularFactor::Left ? left : right).product(poll);
  }

  bool diagonalize() {
    const double negligible = epsilon * std::max(diagonal_.cwiseAbs().maxCoeff(), above_.cwiseAbs().maxCoeff());
    Index steps_left = 60 * diagonal_.size();
    for (Index last = diagonal_.size() - 1; last > 0;) {
      Index first = last;
      while (first > 0 && std::abs(above_[first - 1]) > negligible && std::abs(diagonal_[first - 1]) > negligible)
        --first;
      if (first > 0 && std::abs(above_[first - 1]) > negligible) clear_row(first - 1, last);
      if (first == last) {
        --last;
      } else if (steps_left-- > 0) {
        sweep(first, last);
      } else {
        return false;
      }
    }
    return true;
  }

  const VectorXd& signed_values() const { return diagonal_; }
  const MatrixXd& vectors() const { return vectors_; }

 private:
  void reflect_rows(MatrixXd& matrix, Index first, const VectorXd& normal, double weight) const {
    VectorXd along = VectorXd::Zero(matrix.rows() - first);
    for (Index column = first; column < matrix.cols(); ++column) {
      poll_();
      along += normal[column] * matrix.col(column).tail(along.size());
    }
    for (Index column = first; column < matrix.cols(); ++column) {
      poll_();
      matrix.col(column).tail(along.size()) -= weight * normal[column] * along;
    }
  }

  void rotate(SingularFactor side, const Rotation turn, Index a, Index b) {
    poll_();
    if (side != wanted_) return;
    double *first = vectors_.col(a).data(), *second = vectors_.col(b).data();
    for (Index row = 0, rows = vectors_.rows(); row < rows; ++row) turn.apply(first[row], second[row]);
  }

  // A zero on the diagonal lets the rest of its row be rotated away, which splits the matrix there.
  void clear_row(Index row, Index last) {
    double stray = std::exchange(above_[row], 0);
    for (Index k = row + 1; k <= last; ++k) {
      const Rotation turn(diagonal_[k], std::exchange(stray, 0));
      diagonal_[k] = turn.length;
      if (k < last) turn.apply(above_[k], stray);
      rotate(SingularFactor::Left, turn, k, row);
    }
  }

  // Wilkinson's: the eigenvalue of the last corner of the matrix's square that is nearer to its last entry.
  double shift(Index first, Index last) const {
    const auto squared = [](double value) { return value * value; };
    const double upper = squared(diagonal_[last - 1]) + (last - 1 > first ? squared(above_[last - 2]) : 0);
    const double lower = squared(diagonal_[last]) + squared(above_[last - 1]);
    const double corner = diagonal_[last - 1] * above_[last - 1], half_gap = (upper - lower) / 2;
    return lower - squared(corner) / (half_gap + std::copysign(std::hypot(half_gap, corner), half_gap));
  }

  // One implicit QR step, which chases a stray entry down the diagonal.
  void sweep(Index first, Index last) {
    double lead = diagonal_[first] * diagonal_[first] - shift(first, last), stray = diagonal_[first] * above_[first];
    for (Index k = first; k < last; ++k) {
      const Rotation columns(lead, std::exchange(stray, 0));
      if (k > first) above_[k - 1] = columns.length;
      columns.apply(diagonal_[k], above_[k]);
      columns.apply(stray, diagonal_[k + 1]);
      rotate(SingularFactor::Right, columns, k, k + 1);

      const Rotation rows(diagonal_[k], std::exchange(stray, 0));
      diagonal_[k] = rows.length;
      rows.apply(above_[k], diagonal_[k + 1]);
      if (k + 1 < last) rows.apply(stray, above_[k + 1]);
      rotate(SingularFactor::Left, rows, k, k + 1);
      lead = above_[k];
    }
  }

  const Poll& poll_;
  SingularFactor wanted_;
  VectorXd diagonal_, above_;
  MatrixXd vectors_;
};

// The matrix, or its transpose if it is wide, times `scale`.
MatrixXd tall_copy(const double* matrix, Index rows, Index columns, double scale, const Poll& poll) {
  const bool is_wide = columns > rows;
  MatrixXd tall(std::max(rows, columns), std::min(rows, columns));
  for (Index row = 0; row < rows; ++row) {
    poll();
    for (Index column = 0; column < columns; ++column)
      (is_wide ? tall(column, row) : tall(row, column)) = *matrix++ * scale;
  }
  return tall;
}

}  // namespace

bool singular_factor(const double* matrix, size_t rows, size_t columns, SingularFactor factor, double* result,
                     const Poll& poll) {
  using enum SingularFactor;
  const auto height = static_cast<Index>(rows), width = static_cast<Index>(columns), rank = std::min(height, width);
  const double largest = Eigen::Map<const VectorXd>(matrix, height * width).cwiseAbs().maxCoeff();
  const double scale = scale_for(largest);
  const SingularFactor side = factor == Values || width <= height ? factor : factor == Left ? Right : Left;
  Decomposition parts(tall_copy(matrix, height, width, scale, poll), side, poll);
  if (!parts.diagonalize()) return false;

  const VectorXd& values = parts.signed_values();
  std::vector<Index> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return std::abs(values[a]) > std::abs(values[b]); });
  for (Index place = 0; place < rank; ++place) {
    poll();
    const Index from = order[place];
    const double sign = factor == Right && values[from] < 0 ? -1 : 1;
    if (factor == Values) result[place] = std::abs(values[from]) / scale;
    for (Index entry = 0; entry < parts.vectors().rows(); ++entry) {
      result[factor == Left ? entry * rank + place : place * width + entry] = sign * parts.vectors()(entry, from);
    }
  }
  return true;
}

}  // namespace scidb::numeric
