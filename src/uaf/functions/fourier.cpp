// The Fourier transforms, their inverses and conversions, and convolution.
#include <algorithm>

#include "array/text.h"
#include "engine/collect/batch_store.h"
#include "numeric/sums.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Shape;

// Moves the first `starts[axis]` places of each axis to its end. Unless `row_major`, a matrix is also transposed.
void reorder(std::span<double> values, const Shape& shape, const Shape& starts, bool row_major) {
  const size_t width = shape.back(), height = values.size() / width, left = starts.back();
  const size_t top = shape.size() == 2 ? starts[0] : 0;
  if (top == 0 && left == 0 && row_major) return;
  const Buffer memory = Buffer::allocate(values.size(), sizeof(double));
  const std::span<double> before(memory.as<double>(), values.size());
  copy_values(values, before);
  for (size_t row = 0; row < height; ++row) {
    const double* source = &before[(row + top) % height * width];
    if (row_major) {
      copy_values({source + left, width - left}, values.subspan(row * width, width - left));
      copy_values({source, left}, values.subspan(row * width + width - left, left));
    } else {
      for_each_index(width, [&](size_t at) { values[at * height + row] = source[(left + at) % width]; });
    }
  }
}

// What the six functions do alike: they write bins or points in some order, with their axes.
class BinWriter {
 public:
  // Without frequencies, rows are numbered from 0.
  BinWriter(Call& call, std::optional<Frequencies> frequencies, bool centred)
      : columns_(call, call.input()),
        frequencies_(frequencies),
        centred_(centred),
        row_major_(!call.input().is_matrix() || call.row_major()) {
    call.layer().row_type = frequencies ? frequencies->type() : TypeId::Int64;
    if (call.input().is_matrix()) call.layer().column_type = call.layer().row_type;
    if (frequencies) call.set_property("bins", centred ? "centred" : "raw");
  }

  // `fill` writes a variable in row-major order, from bin 0 on.
  void write(Instance& instance, FunctionRef<void(const Variable&, std::span<double>, std::span<double>)> fill) const {
    const Series& series = instance.input();
    const Shape shape = shape_of(series);
    Shape starts;
    std::vector<Column> axes;
    for (const size_t length : shape) {
      starts.push_back(centred_ ? (length - length / 2) % length : 0);
      axes.push_back(frequencies_ ? frequencies_->whole_axis(length, centred_) : sequence_column(0, length));
    }
    const Rows rows = instance.add_rows(primary, series.size);
    shape.size() == 1 ? rows.set_axis(axes[0]) : rows.set_axes(axes[0], axes[1], row_major_);
    for (size_t variable = 0; variable < variable_count(*series.input); ++variable) {
      fill(Variable(series, variable), rows.reals(2 * variable), rows.reals(2 * variable + 1));
      for (const size_t part : {0, 1}) reorder(rows.reals(2 * variable + part), shape, starts, row_major_);
    }
    columns_.finish(rows);
  }

 private:
  ComplexColumns columns_;
  std::optional<Frequencies> frequencies_;
  bool centred_, row_major_;
};

// Finds bin 0 from the indexes, which are negative before it.
class BinReader {
 public:
  // `parameter` is what claimed that the bins are centred or not.
  BinReader(const Call& call, std::optional<bool> claims_centred, std::string_view parameter)
      : claims_centred_(claims_centred),
        parameter_(parameter),
        is_own_(call.input().art && find_property(call.input().art->properties, "bins")) {}

  // In the order from bin 0 on.
  void read(Instance& instance, const Variable& variable, std::span<double> real, std::span<double> imaginary) const {
    const Series& series = instance.input();
    Shape starts = {negative_count(instance, series.axis)};
    if (series.column_axis) starts.push_back(negative_count(instance, series.column_axis));
    copy_values(variable.real, real);
    copy_values(variable.imaginary, imaginary);
    for (const std::span<double> part : {real, imaginary}) reorder(part, shape_of(series), starts, true);
  }

 private:
  size_t negative_count(Instance& instance, const Column& axis) const {
    const Vector<double> indexes = numbers_of(axis);
    const size_t count = std::lower_bound(indexes.begin(), indexes.end(), 0.0) - indexes.begin();
    if (count > 0 ? count == indexes.size() || indexes[count] != 0 : is_own_ && indexes[0] != 0)
      throw error(sqlstate::data_exception, "it has no bin 0: its indexes start at {}", to_text(axis.at(0)));
    if (indexes.size() == 1 || claims_centred_.value_or(count > 0) == (count > 0)) return count;
    if (count == 0 && !is_own_) {
      throw error(sqlstate::data_exception, "{} says that bin 0 is in the middle, but the indexes start at {}",
                  parameter_, to_text(axis.at(0)))
          .with_hint("Index such bins from -N / 2, or say that they are in raw order.");
    }
    instance.warn(fmt::format("{} does not describe the input, so the order of its indexes was followed", parameter_));
    return count;
  }

  std::optional<bool> claims_centred_;
  std::string_view parameter_;
  bool is_own_;
};

Kernel bind_forward(Call& call) {
  const Transformer transformer;
  const BinWriter writer(call, Frequencies(call.arguments()), call.arguments().flag("HUMAN_READABLE"));
  return [=](Instance& instance) {
    writer.write(instance, [&](const Variable& variable, std::span<double> real, std::span<double> imaginary) {
      transformer.forward(variable, shape_of(instance.input()), real, imaginary);
    });
  };
}

Kernel bind_inverse(Call& call) {
  const Arguments& arguments = call.arguments();
  const BinReader reader(
      call, arguments.has("HUMAN_READABLE") ? std::optional(arguments.flag("HUMAN_READABLE")) : std::nullopt,
      "HUMAN_READABLE");
  const BinWriter writer(call, std::nullopt, false);
  return [=](Instance& instance) {
    const Shape shape = shape_of(instance.input());
    writer.write(instance, [&](const Variable& variable, std::span<double> real, std::span<double> imaginary) {
      reader.read(instance, variable, real, imaginary);
      for (size_t axis = 0; axis < shape.size(); ++axis)
        numeric::transform_lines(numeric::Lines::along(shape, axis), real.data(), imaginary.data(), true);
    });
  };
}

Kernel bind_conversion(Call& call) {
  const bool centres = call.arguments().text("CONV") == "RAW_TO_HR";
  const BinReader reader(call, !centres, "CONV");
  const BinWriter writer(call, Frequencies(call.arguments()), centres);
  return [=](Instance& instance) {
    writer.write(instance, [&](const Variable& variable, std::span<double> real, std::span<double> imaginary) {
      reader.read(instance, variable, real, imaginary);
    });
  };
}

Box box_of(const Shape& shape) {
  Box box;
  for (const size_t length : shape) box.push_back({0, static_cast<Coordinate>(length) - 1});
  return box;
}

// The full convolution of two series or matrices, a part at a time.
class Convolver {
 public:
  Convolver(const Series& left, const Series& right, numeric::ConvolutionMethod method)
      : left_(box_of(shape_of(left))), right_(box_of(shape_of(right))), full_(left_), method_(method) {
    for (size_t axis = 0; axis < full_.size(); ++axis) full_[axis].high += right_[axis].high;
  }

  const Box& box() const { return full_; }

  void run(const Variable& left, const Variable& right, std::span<double> real, std::span<double> imaginary) const {
    convolve(left.real, right.real, real);
    copy_values({}, imaginary);
    add(1, left.real, right.imaginary, imaginary);
    add(1, left.imaginary, right.real, imaginary);
    add(-1, left.imaginary, right.imaginary, real);
  }

 private:
  void convolve(numeric::Values left, numeric::Values right, std::span<double> result) const {
    numeric::Grid larger = {left.data(), left_}, smaller = {right.data(), right_};
    if (left.size() < right.size()) std::swap(larger, smaller);
    numeric::convolve(larger, smaller, full_, result.data(), method_);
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
    const Convolver convolver(instance.input(0), instance.input(1), method);
    const Box& box = convolver.box();
    const Rows rows = is_matrix ? instance.add_matrix(primary, box[0].length(), box[1].length())
                                : instance.add_rows(primary, box[0].length());
    for (size_t at = 0; at < std::max(left_count, right_count); ++at) {
      convolver.run(Variable(instance.input(0), at % left_count), Variable(instance.input(1), at % right_count),
                    rows.reals(2 * at), rows.reals(2 * at + 1));
    }
    columns.finish(rows);
  };
}

constexpr std::string_view complex_results =
    "`real_<field>` and `imag_<field>` for each variable or, in a polar CONTENT, `amplitude_<field>` and "
    "`phase_<field>`. A variable of two fields gives its first name to the first, and its second to the second.";

std::vector<Parameter> inverse_parameters() {
  return {
      flag("HUMAN_READABLE", "Whether the input has bin 0 in its middle. Its indexes tell, so this is only checked.")
          .or_else("1"),
      algorithm_parameter()};
}

std::vector<Parameter> conversion_parameters() {
  return joined({choice("CONV", {"HR_TO_RAW", "RAW_TO_HR"}, "Raw bins run from 0, and human-readable ones from -N / 2.")
                     .required()},
                frequency_parameters());
}

Parameter convolution_parameter() {
  return choice("ALGORITHM", {"CONV_SUMMATION", "CONV_DFFT"}, "By default the quicker. They differ only in rounding.");
}

const Registration forward({
    .name = "TD_DFFT",
    .id = 501,
    .family = Family::Signal,
    .summary =
        "The Fourier transform of a series of N points: X[k] = sum of x[t] exp(-2 pi i k t / N), as NumPy's `fft`.",
    .results = complex_results,
    .inputs = {signal_input("The series to transform.", Takes::Series)},
    .parameters = transform_parameters(),
    .output_contents = paired_contents,
    .example = "EXECUTE FUNCTION TD_DFFT(\n  " SIGNAL_SPEC
               ",\n  FUNC_PARAMS(FREQ_STYLE(K_SAMPLE_RATE), HUMAN_READABLE(0)))",
    .bind = bind_forward,
});

const Registration forward_2d({
    .name = "TD_DFFT2",
    .id = 502,
    .family = Family::Signal,
    .summary = "The Fourier transform of a matrix along both axes, as NumPy's `fft2`.",
    .results = complex_results,
    .inputs = {signal_input("The matrix to transform.", Takes::Matrix)},
    .parameters = transform_parameters(),
    .output_contents = paired_contents,
    .takes_row_major = true,
    .example = "EXECUTE FUNCTION TD_DFFT2(\n  " GRID_SPEC ",\n  FUNC_PARAMS(HUMAN_READABLE(0)))",
    .bind = bind_forward,
});

const Registration inverse({
    .name = "TD_IDFFT",
    .id = 503,
    .family = Family::Signal,
    .summary = "Undoes TD_DFFT, as NumPy's `ifft`. Bins with negative indexes are those before bin 0, so either order "
               "and any FREQ_STYLE gives the series back.",
    .results = complex_results,
    .inputs = {signal_input("The bins.", Takes::Series)},
    .parameters = inverse_parameters(),
    .output_contents = paired_contents,
    .example = "EXECUTE FUNCTION INTO VOLATILE ART(bins) TD_DFFT(\n  " SIGNAL_SPEC
               ");\nEXECUTE FUNCTION TD_IDFFT(ART_SPEC(TABLE_NAME(bins)))",
    .bind = bind_inverse,
});

const Registration inverse_2d({
    .name = "TD_IDFFT2",
    .id = 504,
    .family = Family::Signal,
    .summary = "Undoes TD_DFFT2, as NumPy's `ifft2`. The order of the bins is read from their indexes.",
    .results = complex_results,
    .inputs = {signal_input("The bins.", Takes::Matrix)},
    .parameters = inverse_parameters(),
    .output_contents = paired_contents,
    .takes_row_major = true,
    .example = "EXECUTE FUNCTION INTO VOLATILE ART(bins) TD_DFFT2(\n  " GRID_SPEC
               ");\nEXECUTE FUNCTION TD_IDFFT2(ART_SPEC(TABLE_NAME(bins)))",
    .bind = bind_inverse,
});

const Registration conversion({
    .name = "TD_DFFTCONV",
    .id = 505,
    .family = Family::Signal,
    .summary = "Gives the bins of TD_DFFT another order, other indexes, or another form.",
    .results = complex_results,
    .inputs = {signal_input("The bins.", Takes::Series, paired_contents)},
    .parameters = conversion_parameters(),
    .output_contents = paired_contents,
    .example = "EXECUTE FUNCTION INTO VOLATILE ART(bins) TD_DFFT(\n  " SIGNAL_SPEC
               ");\nEXECUTE FUNCTION TD_DFFTCONV(ART_SPEC(TABLE_NAME(bins)), FUNC_PARAMS(CONV(HR_TO_RAW)))",
    .bind = bind_conversion,
});

const Registration conversion_2d({
    .name = "TD_DFFT2CONV",
    .id = 506,
    .family = Family::Signal,
    .summary = "Gives the bins of TD_DFFT2 another order, other indexes, or another form.",
    .results = complex_results,
    .inputs = {signal_input("The bins.", Takes::Matrix, paired_contents)},
    .parameters = conversion_parameters(),
    .output_contents = paired_contents,
    .takes_row_major = true,
    .example = "EXECUTE FUNCTION INTO VOLATILE ART(bins) TD_DFFT2(\n  " GRID_SPEC
               ");\nEXECUTE FUNCTION TD_DFFT2CONV(ART_SPEC(TABLE_NAME(bins)), FUNC_PARAMS(CONV(HR_TO_RAW)))",
    .bind = bind_conversion,
});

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
