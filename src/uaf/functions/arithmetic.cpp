// Arithmetic on series and matrices.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

#include "engine/runtime.h"
#include "numeric/product.h"
#include "numeric/sums.h"
#include "uaf/function.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Values;

// In the order of MATHOP's choices.
enum class Operation { Add, Subtract, Multiply, Divide };

template <class Number>
Number operate(Operation operation, Number left, Number right) {
  if (operation == Operation::Add) return left + right;
  if (operation == Operation::Subtract) return left - right;
  return operation == Operation::Multiply ? left * right : left / right;
}

// How an input's fields make up its variables.
struct Payload {
  explicit Payload(const Input& input)
      : parts(is_paired(input) ? 2 : 1),
        variables(variable_count(input)),
        phase_unit(radians_per_unit(input.content)),
        is_polar((input.content & polar_contents) != 0) {}

  // A lone variable stands for each of the other side's.
  size_t field(size_t variable) const { return (variables == 1 ? 0 : variable) * parts; }
  std::complex<double> number(double first, double second) const {
    if (!is_polar) return {first, second};
    return {first * std::cos(second * phase_unit), first * std::sin(second * phase_unit)};
  }
  std::pair<double, double> pair(std::complex<double> number) const {
    if (!is_polar) return {number.real(), number.imag()};
    return {std::abs(number), std::arg(number) / phase_unit};
  }

  size_t parts, variables;
  double phase_unit;  // in radians
  bool is_polar;
};

struct BinaryOperation {
  void operator()(Instance& instance) const {
    const Series &first = instance.input(0), &second = instance.input(1);
    const bool is_matrix = first.input->is_matrix();
    if (is_matrix && (first.height() != second.height() || first.width() != second.width())) {
      throw failure("it is {} by {}, and the second matrix is {} by {}", first.height(), first.width(), second.height(),
                    second.width());
    }
    if (first.size != second.size)
      throw failure("it has {} points, and the second series has {}", first.size, second.size);
    bool divides_by_zero = false;
    const size_t joined = instance.join_adjacent();
    instance.for_each_stretch(first.size, 0, [&](size_t start, size_t each) {
      const size_t count = each * joined;
      const Rows rows = left.parts == 1 ? instance.add_unset_rows(primary, each) : instance.add_rows(primary, each);
      if (is_matrix) rows.number_cells(first.height(), first.width());
      rows.follow(first, start);
      for (size_t variable = 0; variable < std::max(left.variables, right.variables); ++variable) {
        const auto a = [&](size_t part) { return first.field(left.field(variable) + part, start, count); };
        const auto b = [&](size_t part) { return second.field(right.field(variable) + part, start, count); };
        divides_by_zero |= left.parts == 1 ? on_reals(a(0), b(0), rows.reals(variable))
                                           : on_pairs({a(0), a(1)}, {b(0), b(1)}, variable, rows);
      }
    });
    if (divides_by_zero) instance.warn("a division by zero gave null");
  }

  // Both return whether they met a zero divisor.
  bool on_reals(Values a, Values b, std::span<double> out) const {
    const auto compute = [&]<Operation known>() {
      const auto compute_row = [=](size_t /*run*/, size_t row) {
        const double x = a[row], y = b[row], result = operate(known, x, y);
        out[row] = (known == Operation::Divide && y == 0) | is_null(x) | is_null(y) ? null_real : result;
      };
      numeric::for_each_place_reading(numeric::ValueRuns::of(a), compute_row, b.data());
    };
    switch (operation) {
      case Operation::Add: compute.operator()<Operation::Add>(); break;
      case Operation::Subtract: compute.operator()<Operation::Subtract>(); break;
      case Operation::Multiply: compute.operator()<Operation::Multiply>(); break;
      case Operation::Divide: compute.operator()<Operation::Divide>(); break;
    }
    return operation == Operation::Divide && std::ranges::find(b, 0.0) != b.end();
  }

  bool on_pairs(std::array<Values, 2> a, std::array<Values, 2> b, size_t variable, const Rows& rows) const {
    const std::span<double> out[] = {rows.reals(2 * variable), rows.reals(2 * variable + 1)};
    bool met_zero = false;
    for_each_index(out[0].size(), [&](size_t row) {
      if (is_null(a[0][row]) || is_null(a[1][row]) || is_null(b[0][row]) || is_null(b[1][row])) return;
      const std::complex<double> operand = right.number(b[0][row], b[1][row]);
      if (operation == Operation::Divide && operand == 0.0) {
        met_zero = true;
        return;
      }
      std::tie(out[0][row], out[1][row]) = left.pair(operate(operation, left.number(a[0][row], a[1][row]), operand));
    });
    return met_zero;
  }

  Operation operation;
  Payload left, right;
};

Content multivariate(Content content) {
  if (content == Real) return MultivarReal;
  if (content == Complex) return MultivarComplex;
  return content == Radians ? MultivarRadians : content == Degrees ? MultivarDegrees : content;
}

Kernel bind_binary_operation(Call& call) {
  const Input &first = call.input(0), &second = call.input(1);
  const Payload left(first), right(second);
  if (left.parts != right.parts || left.is_polar != right.is_polar) {
    throw error(sqlstate::invalid_parameter, "CONTENT({}) and CONTENT({}) cannot be combined",
                content_name(first.content), content_name(second.content))
        .with_hint("Both must be real, both complex, or both amplitude and phase.");
  }
  if (left.variables != right.variables && std::min(left.variables, right.variables) > 1) {
    throw error(sqlstate::invalid_parameter, "the FIELDS make {} and {} variables, and must make as many or just one",
                left.variables, right.variables);
  }
  const bool second_is_wider = right.variables > left.variables;
  Layer& layer = call.layer();
  layer.add_each("OUT_", (second_is_wider ? second : first).fields);
  layer.content = second_is_wider ? multivariate(first.content) : first.content;
  layer.follows_input = true;
  if (first.is_matrix()) layer.column_type = TypeId::Int64;
  if (!first.is_matrix()) call.set_reading(Reading::InStretches);
  const bool is_spelled_out = call.arguments().text("MATHOP") == "MULTIPLY";
  return BinaryOperation{
      is_spelled_out ? Operation::Multiply : static_cast<Operation>(call.arguments().choice("MATHOP")), left, right};
}

Function binary_operation(std::string_view name, int id, unsigned takes, std::string_view summary,
                          std::string_view example) {
  const auto operand = [=](std::string_view description) {
    return InputRule{.description = description, .takes = takes, .contents = numeric_contents, .nulls = OnFlaw::Accept};
  };
  return {
      .name = name,
      .id = id,
      .family = Family::Preparation,
      .summary = summary,
      .results =
          "`out_<field>` for each field of the input that has more, or else of the first. Amplitude and phase are "
          "worked on as complex numbers. A null operand or a zero divisor gives null.",
      .inputs = {operand("The left operand."), operand("The right operand.")},
      .parameters =
          {choice("MATHOP", {"ADD", "SUB", "MUL", "DIV", "MULTIPLY"}, "The operation. MULTIPLY is MUL.").required()},
      .indexing = Indexing::Either,
      .example = example,
      .bind = bind_binary_operation,
  };
}

const Registration binary_series_operation(binary_operation(
    "TD_BINARYSERIESOP", 202, Takes::Series,
    "Adds, subtracts, multiplies or divides two series of one length, point by point. A side with one variable is "
    "repeated across the other's.",
    R"(EXECUTE FUNCTION TD_BINARYSERIESOP(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(price), CONTENT(REAL))),
  FUNC_PARAMS(MATHOP(MUL)), INPUT_FMT(INPUT_MODE(MATCH)), OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))))"));

constexpr std::string_view matrix_operation_example = R"(EXECUTE FUNCTION TD_BINARYMATRIXOP(
  MATRIX_SPEC(TABLE_NAME(grid), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
    PAYLOAD(FIELDS(v), CONTENT(REAL))) WHERE x > 0,
  MATRIX_SPEC(TABLE_NAME(grid), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
    PAYLOAD(FIELDS(v), CONTENT(REAL))) WHERE x < 7,
  FUNC_PARAMS(MATHOP(SUB)), INPUT_FMT(INPUT_MODE(MATCH))))";

const Registration binary_matrix_operation(
    binary_operation("TD_BINARYMATRIXOP", 203, Takes::Matrix,
                     "Adds, subtracts, multiplies or divides two matrices of one shape, cell by cell. A side with one "
                     "variable is repeated across the other's.",
                     matrix_operation_example));

// Whole panels on both sides, and few enough values for the L2 cache.
constexpr size_t block_edge = 240;

Vector<double> block_of(const Series& matrix, size_t first_row, size_t rows, size_t first_column, size_t columns) {
  Vector<double> block(rows * columns);
  for (size_t row = 0; row < rows; ++row)
    std::copy_n(&matrix.field()[(first_row + row) * matrix.width() + first_column], columns, &block[row * columns]);
  return block;
}

void multiply_block(const Series& left, const Series& right, size_t first_row, size_t first_column,
                    std::span<double> out) {
  const size_t rows = std::min(block_edge, left.height() - first_row);
  const size_t columns = std::min(block_edge, right.width() - first_column);
  const size_t left_panels = numeric::panels_for(rows, numeric::left_panel_lines);
  const size_t right_panels = numeric::panels_for(columns, numeric::right_panel_lines);
  const size_t height = left_panels * numeric::left_panel_lines, width = right_panels * numeric::right_panel_lines;
  const size_t deepest = std::min(block_edge, left.width());
  Vector<double> sums(height * width), packed_left(height * deepest), packed_right(width * deepest);
  const auto add_layer = [&](size_t inner, size_t depth) {
    numeric::pack_left(block_of(left, first_row, rows, inner, depth).data(), rows, depth, packed_left.data());
    numeric::pack_right(block_of(right, inner, depth, first_column, columns).data(), depth, columns,
                        packed_right.data());
    numeric::add_product(packed_left.data(), left_panels, packed_right.data(), right_panels, depth, sums.data(),
                         right_panels * numeric::right_panel_lines);
  };
  numeric::for_each_piece(left.width(), add_layer, block_edge);
  for (size_t row = 0; row < rows; ++row)
    std::copy_n(&sums[row * width], columns, &out[(first_row + row) * right.width() + first_column]);
}

Kernel bind_matrix_multiply(Call& call) {
  call.layer().add_each("", call.input().fields);
  call.layer().column_type = TypeId::Int64;
  return [](Instance& instance) {
    const Series &left = instance.input(0), &right = instance.input(1);
    if (left.width() != right.height())
      throw failure("it has {} columns, and the second matrix has {} rows", left.width(), right.height());
    const std::span<double> out = instance.add_matrix(primary, left.height(), right.width()).reals(0);
    const size_t across = numeric::panels_for(right.width(), block_edge);
    parallel_for(numeric::panels_for(left.height(), block_edge) * across, [&](size_t block) {
      multiply_block(left, right, block / across * block_edge, block % across * block_edge, out);
    });
  };
}

const Registration matrix_multiply({
    .name = "TD_MATRIXMULTIPLY",
    .id = 204,
    .family = Family::Preparation,
    .summary = "The product of an m by k matrix and a k by n one.",
    .results = "The m by n product, named after the first input's field.",
    .inputs = {{.description = "The left matrix.", .takes = Takes::Matrix, .contents = Real},
               {.description = "The right matrix.", .takes = Takes::Matrix, .contents = Real}},
    .example = R"(EXECUTE FUNCTION TD_MATRIXMULTIPLY(
  MATRIX_SPEC(TABLE_NAME(stencil), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
    PAYLOAD(FIELDS(v), CONTENT(REAL))),
  MATRIX_SPEC(TABLE_NAME(stencil), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
    PAYLOAD(FIELDS(v), CONTENT(REAL))),
  INPUT_FMT(INPUT_MODE(MATCH))))",
    .bind = bind_matrix_multiply,
});

}  // namespace
}  // namespace scidb::uaf
