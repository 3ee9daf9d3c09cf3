// The full convolution of series and of matrices.
#include "numeric/convolution.h"

#include <algorithm>

#include "numeric/sums.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

Box box_of(const numeric::Shape& shape) {
  Box box;
  for (const size_t length : shape) box.push_back({0, static_cast<Coordinate>(length) - 1});
  return box;
}

class FullConvolution {
 public:
  FullConvolution(const Series& left, const Series& right, numeric::ConvolutionMethod method)
      : left_(box_of(shape_of(left))), right_(box_of(shape_of(right))), full_(left_), method_(method) {
    for (size_t axis = 0; axis < full_.size(); ++axis) full_[axis].high += right_[axis].high;
  }

  const Box& box() const { return full_; }

  void real_part(const Variable& left, const Variable& right, std::span<double> result) const {
    convolve(left.real, right.real, result);
    add(-1, left.imaginary, right.imaginary, result);
  }

  void imaginary_part(const Variable& left, const Variable& right, std::span<double> result) const {
    copy_values({}, result);
    add(1, left.real, right.imaginary, result);
    add(1, left.imaginary, right.real, result);
  }

 private:
  void convolve(numeric::Values left, numeric::Values right, std::span<double> result) const {
    numeric::Grid larger = {left.data(), left_}, smaller = {right.data(), right_};
    if (left.size() < right.size()) std::swap(larger, smaller);
    numeric::Convolver(smaller, method_).convolve(larger, full_, result.data());
  }

  void add(double sign, numeric::Values left, numeric::Values right, std::span<double> result) const {
    if (left.empty() || right.empty()) return;
    const Buffer term = Buffer::allocate(result.size(), sizeof(double));
    convolve(left, right, {term.as<double>(), result.size()});
    numeric::add_multiple(result, sign, {term.as<double>(), result.size()});
  }

  Box left_, right_, full_;
  numeric::ConvolutionMethod method_;
};

Kernel bind_convolution(Call& call) {
  using enum numeric::ConvolutionMethod;
  const size_t left_count = variable_count(call.input(0)), right_count = variable_count(call.input(1));
  if (left_count != right_count && std::min(left_count, right_count) != 1) {
    throw error(sqlstate::invalid_parameter, "the inputs have {} and {} variables, but must have as many, or one",
                left_count, right_count);
  }
  const bool is_matrix = call.input().is_matrix();
  const numeric::ConvolutionMethod method = !call.arguments().has("ALGORITHM")                  ? Quickest
                                            : call.arguments().text("ALGORITHM") == "CONV_DFFT" ? Fourier
                                                                                                : Summation;
  const ComplexColumns columns(call, call.input(right_count > left_count));
  if (is_matrix) call.layer().column_type = TypeId::Int64;
  return [=](Instance& instance) {
    const FullConvolution convolution(instance.input(0), instance.input(1), method);
    const Box& box = convolution.box();
    const Rows rows = instance.add_unset_rows(primary, static_cast<size_t>(volume(box)));
    if (is_matrix) rows.number_cells(box[0].length(), box[1].length());
    for (size_t at = 0; at < std::max(left_count, right_count); ++at) {
      const Variable left(instance.input(0), at % left_count), right(instance.input(1), at % right_count);
      if (columns.needs(rows, 2 * at)) convolution.real_part(left, right, rows.reals(2 * at));
      if (columns.needs(rows, 2 * at + 1)) convolution.imaginary_part(left, right, rows.reals(2 * at + 1));
    }
    columns.finish(rows);
  };
}

Parameter convolution_parameter() {
  return choice("ALGORITHM", {"CONV_SUMMATION", "CONV_DFFT"}, "By default the quicker. They differ only in rounding.");
}

const Registration convolution({
    .name = "TD_CONVOLVE",
    .id = 508,
    .family = Family::Signal,
    .summary = "The full convolution of N points with M, which has N + M - 1, as NumPy's `convolve`. A side with one "
               "variable serves each variable of the other.",
    .results = complex_results,
    .inputs = {signal_input("The signal.", Takes::Series), signal_input("The kernel.", Takes::Series)},
    .parameters = {convolution_parameter()},
    .output_contents = paired_contents,
    .example = "EXECUTE FUNCTION TD_CONVOLVE(\n  " SIGNAL_SPEC R"(,
  SERIES_SPEC(TABLE_NAME(taps), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  INPUT_FMT(INPUT_MODE(MATCH))))",
    .bind = bind_convolution,
});

const Registration convolution_2d({
    .name = "TD_CONVOLVE2",
    .id = 509,
    .family = Family::Signal,
    .summary = "The full convolution of two matrices, as SciPy's `convolve2d`.",
    .results = complex_results,
    .inputs = {signal_input("The image.", Takes::Matrix), signal_input("The kernel.", Takes::Matrix)},
    .parameters = {convolution_parameter()},
    .output_contents = paired_contents,
    .example = "EXECUTE FUNCTION TD_CONVOLVE2(\n  " GRID_SPEC R"(,
  MATRIX_SPEC(TABLE_NAME(stencil), MATRIX_ID(id), ROW_AXIS(SEQUENCE(y)), COLUMN_AXIS(SEQUENCE(x)),
    PAYLOAD(FIELDS(v), CONTENT(REAL))),
  INPUT_FMT(INPUT_MODE(MATCH))))",
    .bind = bind_convolution,
});

}  // namespace
}  // namespace scidb::uaf
