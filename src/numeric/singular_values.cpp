// Golub and Reinsch's decomposition. Eigen's own cannot be stopped, and takes over a minute to compile.
#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "array/simd.h"
#include "numeric/decompositions.h"
#include "numeric/matrices.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Takes (along, across) to (length, 0).
struct Rotation {
  Rotation(double along, double across) : length(std::sqrt(along * along + across * across)) {
    // The matrix is scaled, so no square overflows.
    if (length < 1e-140) length = std::hypot(along, across);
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

struct ColumnRotation {
  Rotation turn;
  Index first, second;
};

// A few rows of one column.
struct alignas(64) ColumnBand : std::array<double, 64> {};

SCIDB_WIDE_SIMD void rotate_columns(std::span<const ColumnRotation> rotations, ColumnBand* columns, size_t rows) {
  for (const auto& [rotation, first, second] : rotations) {
    const Rotation turn = rotation;
    double *a = columns[first].data(), *b = columns[second].data();
#pragma omp simd
    for (size_t row = 0; row < rows; ++row) turn.apply(a[row], b[row]);
  }
}

// A store across two cache lines costs double. So columns are padded with zeros, and a pass starts at a multiple of
// this.
constexpr Index row_group = 16;

Index padded(Index rows) { return (rows + row_group - 1) / row_group * row_group; }

// Calls visit(first, count) for whole groups of rows, from the one that holds `row`.
void for_rows_from(Index row, Index rows, const auto& visit) {
  const auto start = static_cast<size_t>(row / row_group * row_group);
  for_each_piece(rows - start, [&](size_t first, size_t count) { visit(start + first, count); });
}

// Adds factor * source to the target, and returns the dot product of that and `other`.
SCIDB_WIDE_SIMD double add_and_dot(double* __restrict target, double factor, const double* source, const double* other,
                                   size_t size) {
  double sums[row_group] = {}, total = 0;
  for (size_t at = 0; at < size; at += row_group) {
#pragma GCC unroll 16
    for (size_t lane = 0; lane < row_group; ++lane)
      sums[lane] += other[at + lane] * (target[at + lane] += factor * source[at + lane]);
  }
  for (size_t lane = 0; lane < row_group / 4; ++lane)
    total += (sums[lane] + sums[lane + 8]) + (sums[lane + 4] + sums[lane + 12]);
  return total;
}

// The same on columns, of which `source` and `other` are zero above `row`.
double add_and_dot(MatrixXd::ColXpr target, Index row, double factor, const double* source, const double* other) {
  double total = 0;
  for_rows_from(row, target.size(), [&](size_t first, size_t count) {
    total += add_and_dot(target.data() + first, factor, source + first, other + first, count);
  });
  return total;
}

// Adds factor * source to the target, and then weight * target to the sums.
SCIDB_WIDE_SIMD void add_and_pass_on(double* __restrict target, double factor, const double* source, double weight,
                                     double* __restrict sums, size_t size) {
#pragma GCC unroll 2
  for (size_t at = 0; at < size; ++at) sums[at] += weight * (target[at] += factor * source[at]);
}

// Shares columns among the threads, step after step. A thread prefers the tasks that it had before, whose columns are
// still in its cache.
class ColumnTasks {
 public:
  static constexpr Index most = 16;

  static Index count_for(const MatrixXd& matrix, Index first) {
    const Index columns = matrix.cols() - first;
    return std::clamp<Index>(columns * (matrix.rows() - first) / static_cast<Index>(task_values), 1,
                             std::clamp<Index>(columns / 8, 1, most));
  }

  // For the columns from `first` on. `visit` gets a range of them, and the task's number.
  void run(const MatrixXd& matrix, Index first, const auto& visit) {
    const Index columns = matrix.cols() - first, count = count_for(matrix, first);
    std::array<std::atomic<bool>, most> is_taken = {};
    const auto before = threads_;
    parallel_for(count, [&](size_t) {
      const std::thread::id self = std::this_thread::get_id();
      Index task = 0;
      while (task < count && (before[task] != self || is_taken[task].exchange(true))) ++task;
      if (task == count) {
        for (--task; is_taken[task].exchange(true);) --task;
      }
      threads_[task] = self;
      visit(first + columns * task / count, first + columns * (task + 1) / count, task);
    });
  }

 private:
  std::array<std::thread::id, most> threads_;
};

// Householder reflections; number k acts from row k + offset on, and is held in column k, with zeros above.
struct Reflections {
  // Turns column k into the reflection that clears it, and returns the value that is left at its top.
  double make(Index k) {
    auto column = vectors.col(k).tail(vectors.rows() - k - offset);
    double top = 0;
    column.makeHouseholderInPlace(weights.emplace_back(), top);
    column[0] = 1;
    vectors.col(k).head(k + offset).setZero();
    return top;
  }
  const double* normal(Index k) const { return vectors.col(k).data(); }

  // A few columns take all their reflections while they are in the cache. A pass over one ends a reflection, and
  // starts the next.
  MatrixXd product() const {
    constexpr size_t together = 6;
    MatrixXd result(vectors.rows(), vectors.cols());
    const Index count = std::ssize(weights);
    const auto reflect_columns = [&](size_t start, size_t columns) {
      const auto first = static_cast<Index>(start), end = static_cast<Index>(start + columns);
      const Index last = std::min(end, count) - 1;
      double dots[together] = {};
      for (Index column = first; column < end; ++column) {
        result.col(column).setUnit(column);
        if (last >= 0) dots[column - first] = vectors(column, last);
      }
      for (Index k = last; k >= 0; --k) {
        const Index next = std::max<Index>(k - 1, 0);
        for (Index column = first; column < end; ++column) {
          double& dot = dots[column - first];
          dot = add_and_dot(result.col(column), next + offset, -weights[k] * dot, normal(k), normal(next));
        }
      }
    };
    for_each_piece_in_parallel(result.cols(), reflect_columns, together);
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
  Decomposition(MatrixXd tall, SingularFactor wanted)
      : wanted_(wanted), diagonal_(tall.cols()), above_(VectorXd::Zero(tall.cols())) {
    const Index size = tall.cols();
    Reflections left{std::move(tall), 0}, right{MatrixXd::Zero(padded(size), size), 1};
    MatrixXd& rest = left.vectors;
    // Each step makes one pass: the rows' products with their normal are added up in one, and taken off in the next.
    VectorXd along = VectorXd::Zero(rest.rows());
    MatrixXd sums(rest.rows(), ColumnTasks::count_for(rest, 1));
    ColumnTasks tasks;
    const auto share_of_along = [&](Index k, Index column) {
      return k > 0 ? -right.weights[k - 1] * right.vectors(column, k - 1) : 0;
    };
    for (Index k = 0; k < size; ++k) {
      rest.col(k) += share_of_along(k, k) * along;
      diagonal_[k] = left.make(k);
      if (k + 1 == size) break;
      const Index below = rest.rows() - k - 1;
      tasks.run(rest, k + 1, [&](Index first, Index end, Index task) {
        sums.col(task).setZero();
        for (Index column = first; column < end; ++column) {
          const double* normal = left.normal(k);
          const double factor =
              -left.weights[k] * add_and_dot(rest.col(column), k, share_of_along(k, column), along.data(), normal);
          const double top = right.vectors(column, k) = rest(k, column) + factor;
          for_rows_from(k, rest.rows(), [&](size_t row, size_t count) {
            add_and_pass_on(rest.col(column).data() + row, factor, normal + row, column > k + 1 ? top : 0,
                            sums.col(task).data() + row, count);
          });
        }
      });
      above_[k] = right.make(k);
      // After its leading 1, the normal is the row over this divisor.
      const double divisor = right.weights[k] == 0 ? 1 : rest(k, k + 1) - above_[k];
      for (Index task = 1; task < ColumnTasks::count_for(rest, k + 1); ++task)
        sums.col(0).tail(below) += sums.col(task).tail(below);
      along.tail(below) = rest.col(k + 1).tail(below) + sums.col(0).tail(below) / divisor;
      along[k] = 0;
    }
    if (wanted != SingularFactor::Values) vectors_ = (wanted == SingularFactor::Left ? left : right).product();
  }

  bool diagonalize() {
    const double negligible = epsilon * std::max(diagonal_.cwiseAbs().maxCoeff(), above_.cwiseAbs().maxCoeff());
    Index steps_left = 60 * diagonal_.size();
    for (Index last = diagonal_.size() - 1; last > 0;) {
      checkpoint();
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
    apply_rotations();
    return true;
  }

  const VectorXd& signed_values() const { return diagonal_; }
  const MatrixXd& vectors() const { return vectors_; }

 private:
  void rotate(SingularFactor side, const Rotation turn, Index a, Index b) {
    constexpr size_t most_pending = 65536;
    if (side != wanted_) return;
    pending_.push_back({turn, a, b});
    if (pending_.size() == most_pending) apply_rotations();
  }

  // A copy of some rows takes many at once. It stays in the cache, and shares no line of it with another thread's.
  void apply_rotations() {
    const auto rotate_band = [&](size_t first, size_t rows) {
      Vector<ColumnBand> band(vectors_.cols());
      const auto rows_in = [&](Index column) { return vectors_.col(column).data() + first; };
      for (Index column = 0; column < vectors_.cols(); ++column)
        std::copy_n(rows_in(column), rows, band[column].data());
      rotate_columns(pending_, band.data(), rows);
      for (Index column = 0; column < vectors_.cols(); ++column)
        std::copy_n(band[column].data(), rows, rows_in(column));
    };
    if (!pending_.empty()) for_each_piece_in_parallel(vectors_.rows(), rotate_band, ColumnBand().size());
    pending_.clear();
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

  SingularFactor wanted_;
  VectorXd diagonal_, above_;
  MatrixXd vectors_;
  std::vector<ColumnRotation> pending_;
};

// The matrix, or its transpose if it is wide, times `scale`, and padded.
MatrixXd tall_copy(const double* matrix, Index rows, Index columns, double scale) {
  const bool is_wide = columns > rows;
  MatrixXd tall(padded(std::max(rows, columns)), std::min(rows, columns));
  tall.bottomRows(tall.rows() - std::max(rows, columns)).setZero();
  for (Index row = 0; row < rows; ++row) {
    checkpoint();
    for (Index column = 0; column < columns; ++column)
      (is_wide ? tall(column, row) : tall(row, column)) = *matrix++ * scale;
  }
  return tall;
}

}  // namespace

bool singular_factor(const double* matrix, size_t rows, size_t columns, SingularFactor factor, double* result) {
  using enum SingularFactor;
  const auto height = static_cast<Index>(rows), width = static_cast<Index>(columns), rank = std::min(height, width);
  const double largest = Eigen::Map<const VectorXd>(matrix, height * width).cwiseAbs().maxCoeff();
  const double scale = scale_for(largest);
  const SingularFactor side = factor == Values || width <= height ? factor : factor == Left ? Right : Left;
  Decomposition parts(tall_copy(matrix, height, width, scale), side);
  if (!parts.diagonalize()) return false;

  const VectorXd& values = parts.signed_values();
  std::vector<Index> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return std::abs(values[a]) > std::abs(values[b]); });
  for (Index place = 0; place < rank; ++place) {
    checkpoint();
    const Index from = order[place];
    const double sign = factor == Right && values[from] < 0 ? -1 : 1;
    if (factor == Values) result[place] = std::abs(values[from]) / scale;
    for (Index entry = 0; entry < (factor == Values ? 0 : factor == Left ? height : width); ++entry) {
      result[factor == Left ? entry * rank + place : place * width + entry] = sign * parts.vectors()(entry, from);
    }
  }
  return true;
}

}  // namespace scidb::numeric
