#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "numeric/decompositions.h"
#include "numeric/loops.h"
#include "numeric/matrices.h"
#include "numeric/product.h"

namespace scidb::numeric {
namespace {

using MatrixView = Eigen::Map<RowMajor>;

constexpr Index panel_width = 48;

// Takes from each other row of a row-major panel the multiple of the pivot's that it has in the column.
SCIDB_WIDE_SIMD void clear_column(double* panel, Index rows, Index width, Index pivot_row, Index column) {
  const double* pivots = panel + pivot_row * width;
  for (double* row = panel; row < panel + rows * width; row += width) {
    if (row == pivots) continue;
    const double factor = row[column];
#pragma omp simd
    for (Index place = 0; place < width; ++place) row[place] -= factor * pivots[place];
    row[column] = 0 - factor * pivots[column];
  }
}

// Gauss-Jordan steps within some columns, which end up holding what the same steps do to the others.
bool eliminate_panel(MatrixView& matrix, Index first, Index width, std::vector<Index>& pivots) {
  RowMajor panel = matrix.middleCols(first, width);
  for (Index column = 0; column < width; ++column) {
    checkpoint();
    const Index row = first + column;
    Index below = 0;
    if (!(panel.col(column).tail(panel.rows() - row).cwiseAbs().maxCoeff(&below) > 0)) return false;
    pivots.push_back(row + below);
    matrix.row(row).swap(matrix.row(row + below));
    panel.row(row).swap(panel.row(row + below));
    const double pivot = std::exchange(panel(row, column), 1.0);
    panel.row(row) /= pivot;
    clear_column(panel.data(), panel.rows(), width, row, column);
  }
  matrix.middleCols(first, width) = panel;
  return true;
}

// Carries a panel's steps over to the other columns, as one product.
void apply_panel(MatrixView& matrix, Index first, Index width) {
  const Index size = matrix.rows();
  const RowMajor panel = matrix.middleCols(first, width);
  const size_t right_panels = panels_for(size, right_panel_lines);
  std::vector<double> right(right_panels * right_panel_lines * width);
  pack_right(&matrix(first, 0), width, size, right.data());
  matrix.middleRows(first, width).setZero();
  const auto add_to_rows = [&](size_t start, size_t count) {
    std::vector<double> left(panels_for(count, left_panel_lines) * left_panel_lines * width);
    pack_left(panel.row(static_cast<Index>(start)).data(), count, width, left.data());
    const size_t whole_rows = count - count % left_panel_lines, whole_columns = size - size % right_panel_lines;
    add_product(left.data(), whole_rows / left_panel_lines, right.data(), whole_columns / right_panel_lines, width,
                matrix.data() + start * size, size);
    // Panels that reach past the matrix.
    const auto add_edge = [&](size_t row, size_t rows, size_t column, size_t columns) {
      const size_t down = panels_for(rows, left_panel_lines), across = panels_for(columns, right_panel_lines);
      RowMajor sums = RowMajor::Zero(down * left_panel_lines, across * right_panel_lines);
      add_product(left.data() + row * width, down, right.data() + column * width, across, width, sums.data(),
                  sums.cols());
      matrix.block(start + row, column, rows, columns) += sums.topLeftCorner(rows, columns);
    };
    if (whole_columns < static_cast<size_t>(size)) add_edge(0, count, whole_columns, size - whole_columns);
    if (whole_rows < count) add_edge(whole_rows, count - whole_rows, 0, whole_columns);
  };
  for_each_piece_in_parallel(size, add_to_rows, left_panel_lines * (4 + task_values / 2 / (left_panel_lines * size)));
  matrix.middleCols(first, width) = panel;
}

// Visits each row, with a checkpoint before it.
template <class Visitor>
void for_each_row(MatrixView& matrix, const Visitor& visit) {
  for (Index row = 0; row < matrix.rows(); ++row) {
    checkpoint();
    visit(row, matrix.row(row));
  }
}

double largest_row_sum(MatrixView& matrix) {
  double largest = 0;
  for_each_row(matrix, [&](Index, auto values) {
    const double sum = values.cwiseAbs().sum();
    if (!(sum <= largest) && !std::isnan(largest)) largest = sum;
  });
  return largest;
}

}  // namespace

// Eigen's LU could not be stopped, and would not use our product.
bool invert(double* values, size_t size) {
  const auto order = static_cast<Index>(size);
  MatrixView matrix(values, order, order);
  // Rows and columns in different units must not look like a singular matrix.
  Eigen::RowVectorXd row_scales(order), column_scales = Eigen::RowVectorXd::Zero(order);
  for_each_row(matrix, [&](Index row, auto line) {
    line *= row_scales[row] = scale_for(line.cwiseAbs().maxCoeff());
    column_scales = column_scales.cwiseMax(line.cwiseAbs());
  });
  column_scales = column_scales.unaryExpr(&scale_for);
  for_each_row(matrix, [&](Index, auto line) { line.array() *= column_scales.array(); });
  const double norm = largest_row_sum(matrix);

  std::vector<Index> pivots;
  for (Index first = 0; first < order; first += panel_width) {
    const Index width = std::min(panel_width, order - first);
    if (!eliminate_panel(matrix, first, width, pivots)) return false;
    apply_panel(matrix, first, width);
  }
  if (!(norm * largest_row_sum(matrix) * std::numeric_limits<double>::epsilon() < 1)) return false;
  for_each_row(matrix, [&](Index row, auto line) {
    for (Index column = order; column-- > 0;) std::swap(line[column], line[pivots[column]]);
    line.array() *= row_scales.array() * column_scales[row];
  });
  return true;
}

}  // namespace scidb::numeric
