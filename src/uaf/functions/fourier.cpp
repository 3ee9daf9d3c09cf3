// The Fourier transforms, with their inverses and conversions.
#include <algorithm>
#include <numeric>

#include "array/text.h"
#include "engine/collect/batch_store.h"
#include "numeric/sums.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

void copy_rotated(std::span<const double> from, size_t start, std::span<double> to) {
  if (start < from.size()) copy_values(from.subspan(start), to.first(from.size() - start));
  if (start > 0) copy_values(from.first(start), to.last(start));
}

// Moves the first `top` rows and the first `left` columns to the end. The rows change places in cycles.
void rotate_in_place(std::span<double> values, size_t width, size_t top, size_t left) {
  constexpr size_t short_line = 512;
  if (top == 0 && left == 0) return;
  if (top == 0 && width <= short_line) {
    const auto rotate_row = [&](size_t row) {
      double *const line = &values[row * width], spare[short_line];
      if (2 * left == width) return void(std::swap_ranges(line, line + left, line + left));
      std::copy_n(line, width, spare);
      std::rotate_copy(spare, spare + left, spare + width, line);
    };
    return numeric::for_each_index(values.size() / width, rotate_row);
  }
  if (values.size() == width && 2 * left == width) {
    return numeric::for_each_piece_in_parallel(left, [&](size_t first, size_t count) {
      std::swap_ranges(&values[first], &values[first + count], &values[left + first]);
    });
  }
  const size_t height = values.size() / width, cycles = std::gcd(height, top);
  const auto row_at = [&](size_t row) { return values.subspan(row * width, width); };
  const auto run_cycles = [&](size_t first, size_t count) {
    const Buffer memory = Buffer::allocate(width, sizeof(double));
    const std::span<double> spare(memory.as<double>(), width);
    for (size_t start = first; start < first + count; ++start) {
      copy_values(row_at(start), spare);
      size_t row = start;
      for (; (row + top) % height != start; row = (row + top) % height) {
        checkpoint();
        copy_rotated(row_at((row + top) % height), left, row_at(row));
      }
      copy_rotated(spare, left, row_at(row));
    }
  };
  numeric::for_each_piece_in_parallel(cycles, run_cycles, 1 + numeric::task_values * cycles / values.size());
}

void transpose_in_place(std::span<double> values, size_t width) {
  const Buffer before = Buffer::allocate(values.size(), sizeof(double));
  const size_t height = values.size() / width;
  copy_values(values, {before.as<double>(), values.size()});
  const auto gather = [&](size_t first, size_t count) {
    numeric::gather_lines(before.as<double>() + first, height, width, count, &values[first * height]);
  };
  numeric::for_each_piece_in_parallel(width, gather, numeric::lines_at_once);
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

  // `fill` writes a variable in row-major order, from bin 0 on. Only series can be joined.
  void write(Instance& instance, FunctionRef<void(const Variable&, std::span<double>, std::span<double>)> fill) const {
    const Series& series = instance.input();
    const size_t width = series.column_axis ? series.width() : series.size,
                 height = series.column_axis ? series.height() : 1;
    const Rows rows = instance.add_unset_rows(primary, series.size);
    if (rows.wants_axes())
      series.column_axis ? rows.set_axes(axis(height), axis(width), row_major_) : rows.set_axis(axis(width));
    for (size_t variable = 0; variable < variable_count(*series.input); ++variable) {
      fill(Variable(series, variable), rows.reals(2 * variable), rows.reals(2 * variable + 1));
      for (const size_t column : {2 * variable, 2 * variable + 1}) {
        if (!columns_.needs(rows, column)) continue;
        rotate_in_place(rows.reals(column), width, first_bin(height), first_bin(width));
        if (!row_major_) transpose_in_place(rows.reals(column), width);
      }
    }
    columns_.finish(rows);
  }

 private:
  size_t first_bin(size_t length) const { return centred_ && length > 1 ? length - length / 2 : 0; }
  Column axis(size_t length) const {
    return frequencies_ ? frequencies_->whole_axis(length, centred_) : sequence_column(0, length);
  }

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
    const size_t first = negative_count(instance, series.axis);
    const size_t top = series.column_axis ? first : 0,
                 left = series.column_axis ? negative_count(instance, series.column_axis) : first;
    copy_values(variable.real, real);
    copy_values(variable.imaginary, imaginary);
    for (const std::span<double> part : {real, imaginary}) rotate_in_place(part, shape_of(series).back(), top, left);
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
  const numeric::Transformer transformer;
  const BinWriter writer(call, Frequencies(call.arguments()), call.arguments().flag("HUMAN_READABLE"));
  call.set_reading(Reading::WithoutAxis);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    if (!series.column_axis) instance.join_adjacent();
    const auto fill = [&](const Variable& variable, std::span<double> real, std::span<double> imaginary) {
      const numeric::Parts bins = {real.data(), imaginary.data()};
      series.column_axis ? transformer.transform(shape_of(series), variable.parts(), bins)
                         : transformer.transform_lines(series.size, series.joined, variable.parts(), bins);
    };
    writer.write(instance, fill);
  };
}

Kernel bind_inverse(Call& call) {
  const Arguments& arguments = call.arguments();
  const BinReader reader(
      call, arguments.has("HUMAN_READABLE") ? std::optional(arguments.flag("HUMAN_READABLE")) : std::nullopt,
      "HUMAN_READABLE");
  const BinWriter writer(call, std::nullopt, false);
  const numeric::Transformer transformer;
  return [=](Instance& instance) {
    writer.write(instance, [&](const Variable& variable, std::span<double> real, std::span<double> imaginary) {
      reader.read(instance, variable, real, imaginary);
      const numeric::Parts bins = {real.data(), imaginary.data()};
      transformer.transform(shape_of(instance.input()), bins, bins, numeric::Direction::Inverse);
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

}  // namespace
}  // namespace scidb::uaf
