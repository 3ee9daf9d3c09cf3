#include "numeric/least_squares.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/runtime.h"
#include "numeric/decompositions.h"
#include "numeric/matrices.h"

namespace scidb::numeric {
namespace {

using Triangle = Eigen::Map<const MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;

// Of columns that are scaled to length 1. NIST's Filip, the worst that anyone expects to solve, has 5e9.
constexpr double largest_condition = 1e13;
// A block of this many values stays in the L1 cache.
constexpr size_t block_values = 3072;

bool is_safe_square(double square) { return square > 1e-200 && square < 1e200; }

double unit_scale(Values values, double other = 0) {
  double largest = std::abs(other);
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return scale_for(largest);
}

double length_of(Values values) {
  if (const double square = sum_of_squares(values); is_safe_square(square)) return std::sqrt(square);
  const double scale = unit_scale(values);
  double square = 0;
  for (const double value : values) square += (value * scale) * (value * scale);
  return std::sqrt(square) / scale;
}

template <class Line>
double length_of_line(const Line& line) {
  return length_of({line.data(), static_cast<size_t>(line.size())});
}

VectorXd column_lengths(const Triangle& triangle) {
  VectorXd lengths(triangle.cols());
  for (Index column = 0; column < triangle.cols(); ++column) lengths[column] = length_of_line(triangle.col(column));
  return lengths;
}

// Takes the projected response to the coefficients.
struct Inverse {
  RowMajor matrix;
  size_t rank;
};

std::optional<Inverse> exact_inverse(const Triangle& triangle) {
  const Index size = triangle.cols();
  const VectorXd lengths = column_lengths(triangle);
  RowMajor inverse = RowMajor::Identity(size, size);
  for (Index row = size; row-- > 0;) {
    checkpoint();
    for (Index later = row + 1; later < size; ++later)
      inverse.row(row).tail(size - later) -= triangle(row, later) * inverse.row(later).tail(size - later);
    inverse.row(row) /= triangle(row, row);
    if (!(lengths[row] * length_of_line(inverse.row(row)) < largest_condition)) return std::nullopt;
  }
  return Inverse{std::move(inverse), static_cast<size_t>(size)};
}

// The rank is judged with the columns at one scale, so that their units do not decide it.
std::optional<Inverse> pseudo_inverse(const Triangle& triangle) {
  const Index size = triangle.cols();
  const auto factor = [&](const RowMajor& matrix, SingularFactor which, double* result) {
    return singular_factor(matrix.data(), size, size, which, result);
  };
  const RowMajor matrix = triangle;
  const VectorXd lengths = column_lengths(triangle).cwiseMax(std::numeric_limits<double>::min());
  RowMajor left(size, size), right(size, size);
  VectorXd values(size);
  if (!factor(matrix * lengths.cwiseInverse().asDiagonal(), SingularFactor::Values, values.data())) return std::nullopt;
  const Index rank = (values.array() * largest_condition > values[0]).count();
  if (!factor(matrix, SingularFactor::Values, values.data()) || !factor(matrix, SingularFactor::Left, left.data()) ||
      !factor(matrix, SingularFactor::Right, right.data()))
    return std::nullopt;
  left.transposeInPlace();
  RowMajor inverse = RowMajor::Zero(size, size);
  for (Index row = 0; row < size; ++row) {
    checkpoint();
    for (Index k = 0; k < rank; ++k) inverse.row(row) += right(k, row) / values[k] * left.row(k);
  }
  return Inverse{std::move(inverse), static_cast<size_t>(rank)};
}

// Back substitution loses fewer digits than a product with the inverse.
void substitute(const Triangle& triangle, Eigen::Map<VectorXd>& values) {
  for (Index row = triangle.cols(); row-- > 0;) {
    values[row] /= triangle(row, row);
    values.head(row) -= values[row] * triangle.col(row).head(row);
  }
}

}  // namespace

LeastSquares::LeastSquares(size_t terms) : terms_(terms), factor_((terms + 1) * (terms + 1)) {}

void LeastSquares::add_rows(size_t first_row, size_t end_row, ColumnSource source) {
  if (end_row <= first_row) return;
  const size_t columns = terms_ + 1;
  const size_t block_rows = std::min(end_row - first_row, std::max<size_t>(block_values / columns & ~size_t{15}, 128));
  const Buffer buffer = Buffer::allocate(block_rows * columns, sizeof(double));
  auto* block = buffer.as<double>();
  for (size_t row = first_row; row < end_row; row += block_rows) {
    const size_t rows = std::min(block_rows, end_row - row);
    for (size_t column = 0; column < columns; ++column) source(column, row, {block + column * rows, rows});
    for (size_t column = 0; column < columns; ++column) reflect(column, block, rows);
  }
  rows_ += end_row - first_row;
}

// Folds a column of the block into the factor's diagonal, and does the same to the columns after it.
void LeastSquares::reflect(size_t column, double* block, size_t rows) {
  const size_t columns = terms_ + 1;
  const std::span normal(block + column * rows, rows);
  double& diagonal = factor_[column * columns + column];
  double scale = 1, square = diagonal * diagonal + dot(normal, normal);
  if (!is_safe_square(square)) {
    scale = unit_scale(normal, diagonal);
    for (double& value : normal) value *= scale;
    square = (diagonal * scale) * (diagonal * scale) + dot(normal, normal);
    if (square == 0) return;
  }
  const double top = -std::copysign(std::sqrt(square), diagonal), lead = diagonal * scale - top;
  diagonal = top / scale;
  for (size_t later = column + 1; later < columns; ++later) {
    const std::span values(block + later * rows, rows);
    double& entry = factor_[later * columns + column];
    // For a single row, calling the kernels would be all of the cost.
    const double weight = (lead * entry + (rows == 1 ? normal[0] * values[0] : dot(normal, values))) / (top * lead);
    entry += weight * lead;
    if (rows == 1) {
      values[0] += weight * normal[0];
    } else {
      add_multiple(values, weight, normal);
    }
  }
}

std::optional<LinearFit> LeastSquares::solve(Solver solver) const {
  if (!all_finite(factor_)) return std::nullopt;
  const Reservation for_eigen(5 * terms_ * terms_ * sizeof(double));
  const auto size = static_cast<Index>(terms_);
  const Triangle triangle(factor_.data(), size, size, Eigen::OuterStride<>(static_cast<Index>(terms_ + 1)));
  std::optional<Inverse> inverse = exact_inverse(triangle);
  if (!inverse && solver == Solver::PseudoInverse) inverse = pseudo_inverse(triangle);
  if (!inverse || inverse->rank > rows_) return std::nullopt;

  const Values response = factor_column(terms_);
  LinearFit fit{.coefficients = {response.begin(), response.begin() + size},
                .standard_errors = Vector<double>(terms_),
                .rank = inverse->rank,
                .residual_freedom = rows_ - inverse->rank};
  Eigen::Map<VectorXd> coefficients(fit.coefficients.data(), size);
  double residual = length_of(response.subspan(terms_));
  if (fit.rank == terms_) {
    substitute(triangle, coefficients);
  } else {
    VectorXd unexplained = coefficients;
    for (Index term = 0; term < size; ++term) coefficients[term] = inverse->matrix.row(term).dot(unexplained);
    for (Index term = 0; term < size; ++term) unexplained -= coefficients[term] * triangle.col(term);
    residual = std::hypot(residual, length_of_line(unexplained));
  }
  fit.residual_squares = residual * residual;
  const double deviation = fit.residual_freedom > 0 ? residual / std::sqrt(fit.residual_freedom) : NAN;
  for (Index term = 0; term < size; ++term)
    fit.standard_errors[term] = deviation * length_of_line(inverse->matrix.row(term));
  return fit;
}

double LeastSquares::residual_squares_of_leading(size_t terms) const {
  return sum_of_squares(factor_column(terms_).subspan(terms));
}

double LeastSquares::last_coefficient_of_leading(size_t terms) const {
  const Values last = factor_column(terms - 1);
  if (!(std::abs(last.back()) * largest_condition > length_of(last))) return NAN;
  return factor_column(terms_)[terms - 1] / last.back();
}

std::optional<LinearFit> fit_least_squares(std::span<const Values> terms, Values response, Solver solver) {
  LeastSquares problem(terms.size());
  problem.add_rows(0, response.size(), [&](size_t column, size_t first_row, std::span<double> into) {
    const Values values = column < terms.size() ? terms[column] : response;
    if (values.empty()) {
      std::fill(into.begin(), into.end(), 1.0);
    } else {
      std::copy_n(&values[first_row], into.size(), into.begin());
    }
  });
  return problem.solve(solver);
}

}  // namespace scidb::numeric
