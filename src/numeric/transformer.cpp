#include "numeric/transformer.h"

#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

// The right half of the transform of a real matrix is the conjugate of the left, turned about bin 0.
void complete_by_symmetry(size_t height, size_t width, Parts bins) {
  const auto complete_rows = [&](size_t first, size_t count) {
    for (size_t row = first; row < first + count; ++row) {
      const Parts known = bins.from((height - row) % height * width), missing = bins.from(row * width);
      for_each_index((width - 1) / 2, [&](size_t at) {
        missing.real[width - 1 - at] = known.real[at + 1];
        missing.imaginary[width - 1 - at] = 0 - known.imaginary[at + 1];
      });
    }
  };
  for_each_piece_in_parallel(height, complete_rows, 1 + task_values / width);
}

// From bins of the forward transform of real values.
void make_inverse(Parts bins, size_t count, double length) {
  for_each_index(count, [=](size_t at) {
    bins.real[at] /= length;
    bins.imaginary[at] = 0 - bins.imaginary[at] / length;
  });
}

}  // namespace

void Transformer::transform_line(size_t length, ConstParts source, Parts target, Direction direction) const {
  if (source.imaginary) {
    const auto run = [&](Fourier& fourier) {
      direction == Direction::Forward ? fourier.forward(source, target) : fourier.inverse(source, target);
    };
    return complex_.with(
        length, [&] { return Fourier(length); }, run);
  }
  const auto run = [&](RealFourier& fourier) { fourier.forward_whole(source.real, target.real, target.imaginary); };
  real_.with(
      length, [&] { return RealFourier(length); }, run);
  if (direction == Direction::Inverse) make_inverse(target, length, length);
}

void Transformer::transform_lines(size_t length, size_t count, ConstParts source, Parts target) const {
  if (length <= ShortFourier::longest) {
    return short_.with(
        length, [&] { return ShortFourier(length); },
        [&](ShortFourier& fourier) { fourier.forward(source, count, target); });
  }
  for (size_t line = 0; line < count; ++line)
    transform_line(length, source.from(line * length), target.from(line * length));
}

void Transformer::transform_to_half(size_t length, const double* source, Parts target, Direction direction) const {
  const auto run = [&](RealFourier& fourier) { fourier.forward(source, target.real, target.imaginary); };
  real_.with(
      length, [&] { return RealFourier(length); }, run);
  if (direction == Direction::Inverse) make_inverse(target, length / 2 + 1, length);
}

void Transformer::transform_to_halves(size_t length, size_t count, const double* source, Parts target) const {
  if (length <= ShortFourier::longest) {
    return short_real_.with(
        length, [&] { return ShortRealFourier(length); },
        [&](const ShortRealFourier& fourier) { fourier.forward(source, count, target); });
  }
  for (size_t line = 0; line < count; ++line)
    transform_to_half(length, source + line * length, target.from(line * (length / 2 + 1)), Direction::Forward);
}

void Transformer::transform(const Shape& shape, ConstParts source, Parts target, Direction direction) const {
  if (shape.size() == 1) return transform_line(shape[0], source, target, direction);
  const size_t height = shape[0], width = shape[1];
  const auto transform_rows = [&](size_t first, size_t count) {
    for (size_t row = first; row < first + count; ++row) {
      const ConstParts line = source.from(row * width);
      line.imaginary ? transform_line(width, line, target.from(row * width), direction)
                     : transform_to_half(width, line.real, target.from(row * width), direction);
    }
  };
  // Tasks lie far enough apart that threads do not wait for each other's first touch of a huge page.
  for_each_piece_in_parallel(height, transform_rows, 1 + 16 * task_values / width);
  transform_columns(height, width, source.imaginary ? width : width / 2 + 1, target, direction);
  if (!source.imaginary) complete_by_symmetry(height, width, target);
}

void Transformer::transform_columns(size_t height, size_t width, size_t count, Parts values,
                                    Direction direction) const {
  if (height == 1) return;
  const auto run = [&](size_t first, size_t columns) {
    const size_t room = std::min(columns, lines_at_once) * height;
    const Buffer memory = Buffer::allocate(2 * room, sizeof(double));
    const Parts packed = {memory.as<double>(), memory.as<double>() + room};
    const auto run_together = [&](size_t offset, size_t lines) {
      const Parts spread = values.from(first + offset);
      gather_lines(spread.real, height, width, lines, packed.real);
      gather_lines(spread.imaginary, height, width, lines, packed.imaginary);
      for (size_t line = 0; line < lines; ++line)
        transform_line(height, packed.from(line * height), packed.from(line * height), direction);
      scatter_lines(packed.real, height, width, lines, spread.real);
      scatter_lines(packed.imaginary, height, width, lines, spread.imaginary);
    };
    for_each_piece(columns, run_together, lines_at_once);
  };
  for_each_piece_in_parallel(count, run, lines_at_once * (1 + task_values / (lines_at_once * height)));
}

}  // namespace scidb::numeric
