// Linear least squares by Householder's QR, a block of rows at a time: the design matrix is never held whole.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "array/function_ref.h"
#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

// They differ only where the terms are collinear: Qr gives up, and PseudoInverse finds the shortest solution.
enum class Solver { Qr, PseudoInverse };

struct LinearFit {
  Vector<double> coefficients;
  Vector<double> standard_errors;  // NaN without residual freedom
  double residual_squares = 0;
  size_t rank = 0;
  size_t residual_freedom = 0;  // rows less rank
};

class LeastSquares {
 public:
  // Writes rows of one column, from `first_row` on. The response is the column after the last term.
  using ColumnSource = FunctionRef<void(size_t column, size_t first_row, std::span<double> into)>;

  explicit LeastSquares(size_t terms);
  // Takes in rows [first_row, end_row). It may be called again, also after solving.
  void add_rows(size_t first_row, size_t end_row, ColumnSource source);
  // For rows that were weighted by zero: they give no freedom.
  void discount_rows(size_t count) { rows_ -= count; }

  // Gives nothing if a value was not finite, or the solver cannot cope.
  std::optional<LinearFit> solve(Solver solver = Solver::Qr) const;
  // These two regress on the first few terms alone.
  double residual_squares_of_leading(size_t terms) const;
  // NaN if the last of them is a combination of the others.
  double last_coefficient_of_leading(size_t terms) const;

 private:
  Values factor_column(size_t column) const { return {&factor_[column * (terms_ + 1)], column + 1}; }
  void reflect(size_t column, double* block, size_t rows);

  size_t terms_;
  size_t rows_ = 0;
  Vector<double> factor_;  // R of the terms and the response together, by columns
};

// Regresses on whole columns. An empty one stands for the constant 1.
std::optional<LinearFit> fit_least_squares(std::span<const Values> terms, Values response, Solver solver = Solver::Qr);

}  // namespace scidb::numeric
