#include "numeric/convolution.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "array/memory.h"
#include "array/simd.h"
#include "engine/runtime.h"
#include "numeric/fourier.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

// They fill a cache line.
constexpr size_t lines_at_once = 8;
constexpr double values_per_task = 1 << 16, products_between_checkpoints = 1 << 22;
// A convolution by transforms costs as much as this many products, for each value and each doubling of the size.
constexpr double products_per_transform_step = 20;

using Lanes = double __attribute__((vector_size(32)));
constexpr size_t lanes = sizeof(Lanes) / sizeof(double);

// Lanes at any address.
struct [[gnu::packed]] Group {
  Group& operator+=(const Group& other) { return values += other.values, *this; }
  friend Group operator*(double factor, const Group& group) { return {factor * group.values}; }

  Lanes values;
};

constexpr size_t groups = 8;
constexpr ptrdiff_t most_chained = 4;

// Taps that are a group apart meet the same groups of values, which are therefore loaded once.
template <size_t chained>
[[gnu::always_inline]] inline void add_chain(const Tap* taps, const double* source, Group (&sums)[groups]) {
  const auto* values = reinterpret_cast<const Group*>(source + taps[0].offset);
#pragma GCC unroll 16
  for (size_t at = 0; at < groups + chained - 1; ++at) {
    const Group loaded = {values[at].values};
#pragma GCC unroll 4
    for (size_t tap = 0; tap < chained; ++tap) {
      if (at >= tap && at - tap < groups) sums[at - tap] += taps[tap].weight * loaded;
    }
  }
}

template <bool seeks_chains>
[[gnu::always_inline]] inline void sum_groups(std::span<const Tap> taps, const double* source, double* into) {
  Group sums[groups] = {};
  if constexpr (!seeks_chains) {
    for (const Tap& tap : taps) add_chain<1>(&tap, source, sums);
  } else {
    for (const Tap *tap = taps.data(), *end = tap + taps.size(); tap < end;) {
      ptrdiff_t chained = 1;
      while (chained < most_chained && chained < end - tap && tap[chained].offset == tap->offset + chained * lanes)
        ++chained;
      switch (chained) {
        case 1: add_chain<1>(tap, source, sums); break;
        case 2: add_chain<2>(tap, source, sums); break;
        case 3: add_chain<3>(tap, source, sums); break;
        default: add_chain<most_chained>(tap, source, sums);
      }
      tap += chained;
    }
  }
#pragma GCC unroll 8
  for (size_t at = 0; at < groups; ++at) reinterpret_cast<Group*>(into)[at].values = sums[at].values;
}

template <class Sum>
[[gnu::always_inline]] inline void sum_one(std::span<const Tap> taps, const double* source, double* into) {
  Sum sum = {};
  for (const Tap& tap : taps) sum += tap.weight * *reinterpret_cast<const Sum*>(source + tap.offset);
  *reinterpret_cast<Sum*>(into) = sum;
}

// The last groups overlap those before them, which is quicker than to take the rest one by one.
SCIDB_SIMD void sum_piece(std::span<const Tap> taps, const double* source, size_t count, double* sums) {
  const size_t step = count >= groups * lanes ? groups * lanes : count >= lanes ? lanes : 1;
  // Short chains save less than it costs to look for them.
  const bool has_chains = taps.size() > 2 && taps[2].offset == taps[0].offset + 2 * lanes;
  for (size_t next = 0; next < count; next += step) {
    const size_t at = std::min(next, count - step);
    if (step == groups * lanes && has_chains) sum_groups<true>(taps, source + at, sums + at);
    if (step == groups * lanes && !has_chains) sum_groups<false>(taps, source + at, sums + at);
    if (step == lanes) sum_one<Group>(taps, source + at, sums + at);
    if (step == 1) sum_one<double>(taps, source + at, sums + at);
  }
}

// A square at a time, as lines whose length is a power of two would push each other out of the cache.
void for_each_line_value(size_t length, size_t count, const auto& visit) {
  for_each_piece(length, [&](size_t first, size_t size) {
    for (size_t start = first; start < first + size; start += lines_at_once) {
      const size_t end = std::min(start + lines_at_once, first + size);
      for (size_t line = 0; line < count; ++line) {
        for (size_t at = start; at < end; ++at) visit(line, at);
      }
    }
  });
}

Shape shape_of(const Box& box) {
  Shape shape;
  for (const Range range : box) shape.push_back(range.length());
  return shape;
}

size_t offset_in(const Box& box, const Point& point) {
  size_t offset = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) offset = offset * box[axis].length() + (point[axis] - box[axis].low);
  return offset;
}

// Calls `visit` with the first point of each run along the last axis.
void for_each_run(const Box& box, FunctionRef<void(const Point&)> visit) {
  if (is_empty(box)) return;
  Point point = low_corner(box);
  do {
    checkpoint();
    visit(point);
  } while (next_point(std::span(point).first(box.size() - 1), box));
}

void copy_overlap(const Grid& source, const Box& target_box, double* target) {
  const Box common = intersect(source.box, target_box);
  for_each_run(common, [&](const Point& start) {
    std::copy_n(source.values + offset_in(source.box, start), common.back().length(),
                target + offset_in(target_box, start));
  });
}

Buffer zeros(size_t count) {
  Buffer buffer = Buffer::allocate(count, sizeof(double));
  for_each_piece(count, [&](size_t first, size_t size) { std::fill_n(buffer.as<double>() + first, size, 0.0); });
  return buffer;
}

// The grid's values over another box.
Buffer padded(const Grid& grid, const Box& box) {
  Buffer values = zeros(static_cast<size_t>(volume(box)));
  copy_overlap(grid, box, values.as<double>());
  return values;
}

// Where the signal is read for the wanted points.
Box reach_of(Box wanted, const Box& kernel) {
  for (size_t axis = 0; axis < wanted.size(); ++axis)
    wanted[axis] = {wanted[axis].low - kernel[axis].high, wanted[axis].high - kernel[axis].low};
  return wanted;
}

void convolve_by_summation(const Grid& signal, const Grid& kernel, const Box& wanted, double* result) {
  const Box reach = reach_of(wanted, kernel.box);
  const bool is_inside = contains(signal.box, reach);
  const Buffer copy = is_inside ? Buffer() : padded(signal, reach);
  const Grid source = is_inside ? signal : Grid{copy.as<double>(), reach};
  const std::vector<size_t> strides = strides_of(source.box);
  Vector<Tap> taps;
  for_each_run(kernel.box, [&](const Point& start) {
    size_t offset = 0;
    for (size_t axis = 0; axis < start.size(); ++axis) offset += (kernel.box[axis].high - start[axis]) * strides[axis];
    const size_t width = kernel.box.back().length();
    const double* last = kernel.values + taps.size() + width - 1;
    for (size_t lane = 0; lane < lanes; ++lane) {
      for (size_t step = lane; step < width; step += lanes)
        taps.push_back({offset - (width - 1) + step, *(last - step)});
    }
  });
  Point corner(wanted.size());
  for_each_run(wanted, [&](const Point& start) {
    for (size_t axis = 0; axis < start.size(); ++axis) corner[axis] = start[axis] - kernel.box[axis].high;
    sum_taps(taps, source.values + offset_in(source.box, corner),
             {result + offset_in(wanted, start), static_cast<size_t>(wanted.back().length())});
  });
}

// From the same corner, with lengths that are quick to transform.
Box transform_box(Box box) {
  for (Range& range : box)
    range.high = range.length() == 1 ? range.high : range.low + fast_fourier_length(range.length()) - 1;
  return box;
}

// Of real values, so only half of the last axis is kept.
class Spectrum {
 public:
  Spectrum(const Grid& grid, const Box& box) : shape_(shape_of(box)), rows_(shape_.back(), checkpoint) {
    width_ = std::exchange(shape_.back(), rows_.bins());
    const Lines lines = Lines::along(shape_, shape_.size() - 1);
    real_ = Buffer::allocate(lines.size(), sizeof(double));
    imaginary_ = Buffer::allocate(lines.size(), sizeof(double));
    const Buffer values = padded(grid, box);
    for (size_t row = 0; row < lines.outer; ++row) {
      checkpoint();
      rows_.forward(values.as<double>() + row * width_, real() + row * lines.length, imaginary() + row * lines.length);
    }
    transform_other_axes(false);
  }

  void multiply_by(const Spectrum& other) const {
    for_each_index(Lines::along(shape_, 0).size(),
                   [x = real(), y = imaginary(), u = other.real(), v = other.imaginary()](size_t at) {
                     const double product = x[at] * u[at] - y[at] * v[at];
                     y[at] = x[at] * v[at] + y[at] * u[at];
                     x[at] = product;
                   });
  }

  Buffer invert() {
    transform_other_axes(true);
    const Lines lines = Lines::along(shape_, shape_.size() - 1);
    Buffer values = Buffer::allocate(lines.outer * width_, sizeof(double));
    for (size_t row = 0; row < lines.outer; ++row) {
      checkpoint();
      rows_.inverse(real() + row * lines.length, imaginary() + row * lines.length, values.as<double>() + row * width_);
    }
    return values;
  }

 private:
  double* real() const { return real_.as<double>(); }
  double* imaginary() const { return imaginary_.as<double>(); }
  void transform_other_axes(bool inverse) const {
    for (size_t axis = 0; axis + 1 < shape_.size(); ++axis)
      transform_lines(Lines::along(shape_, axis), real(), imaginary(), inverse);
  }

  Shape shape_;
  RealFourier rows_;
  size_t width_ = 0;
  Buffer real_, imaginary_;
};

// The product of transforms is a circular convolution. What wraps around falls before the wanted points.
void convolve_by_transform(const Grid& signal, const Grid& kernel, const Box& wanted, double* result) {
  const Box signal_box = transform_box(reach_of(wanted, kernel.box));
  Box kernel_box = kernel.box, result_box = signal_box;
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    const Coordinate shift = kernel.box[axis].low;
    kernel_box[axis].high = shift + signal_box[axis].length() - 1;
    result_box[axis] = {signal_box[axis].low + shift, signal_box[axis].high + shift};
  }
  Spectrum spectrum(signal, signal_box);
  spectrum.multiply_by(Spectrum(kernel, kernel_box));
  const Buffer values = spectrum.invert();
  copy_overlap({values.as<double>(), result_box}, wanted, result);
}

bool is_transform_quicker(const Box& kernel, const Box& wanted) {
  const double size = volume(transform_box(reach_of(wanted, kernel)));
  // Runs that are too short for the lanes are summed slowly.
  const double slowness = wanted.back().length() < 32 ? 8 : 1;
  return slowness * volume(kernel) * volume(wanted) > products_per_transform_step * (size + 256) * std::log2(size + 1);
}

bool is_finite(const Grid& grid) { return all_finite({grid.values, static_cast<size_t>(volume(grid.box))}); }

}  // namespace

Lines Lines::along(const Shape& shape, size_t axis) {
  Lines lines = {1, shape[axis], 1};
  for (size_t other = 0; other < shape.size(); ++other) {
    if (other != axis) (other < axis ? lines.outer : lines.inner) *= shape[other];
  }
  return lines;
}

void gather_lines(const double* spread, size_t length, size_t stride, size_t count, double* packed) {
  for_each_line_value(length, count,
                      [=](size_t line, size_t at) { packed[line * length + at] = spread[at * stride + line]; });
}

void scatter_lines(const double* packed, size_t length, size_t stride, size_t count, double* spread) {
  for_each_line_value(length, count,
                      [=](size_t line, size_t at) { spread[at * stride + line] = packed[line * length + at]; });
}

void transform_lines(Lines lines, double* real, double* imaginary, bool inverse) {
  if (lines.length == 1) return;
  const size_t width = std::min(lines_at_once, lines.inner), across = (lines.inner + width - 1) / width;
  const size_t groups = lines.outer * across;
  const auto groups_per_task = static_cast<size_t>(std::ceil(values_per_task / (width * lines.length)));
  parallel_for((groups + groups_per_task - 1) / groups_per_task, [&](size_t task) {
    Fourier fourier(lines.length, checkpoint);
    const auto run = inverse ? &Fourier::inverse : &Fourier::forward;
    const Buffer packed = Buffer::allocate(lines.inner == 1 ? 1 : 2 * width * lines.length, sizeof(double));
    for (size_t group = task * groups_per_task; group < std::min(groups, (task + 1) * groups_per_task); ++group) {
      checkpoint();
      const size_t first = group % across * width, start = group / across * lines.length * lines.inner + first;
      if (lines.inner == 1) {
        (fourier.*run)(real + start, imaginary + start);
        continue;
      }
      const size_t count = std::min(width, lines.inner - first);
      double *x = packed.as<double>(), *y = x + width * lines.length;
      gather_lines(real + start, lines.length, lines.inner, count, x);
      gather_lines(imaginary + start, lines.length, lines.inner, count, y);
      for (size_t line = 0; line < count; ++line) (fourier.*run)(x + line * lines.length, y + line * lines.length);
      scatter_lines(x, lines.length, lines.inner, count, real + start);
      scatter_lines(y, lines.length, lines.inner, count, imaginary + start);
    }
  });
}

void sum_taps(std::span<const Tap> taps, const double* source, std::span<double> sums) {
  const size_t piece =
      8 * lanes * static_cast<size_t>(1 + products_between_checkpoints / (8 * lanes * (taps.size() + 1)));
  for_each_piece(
      sums.size(), [&](size_t first, size_t count) { sum_piece(taps, source + first, count, &sums[first]); }, piece);
}

void convolve(const Grid& signal, const Grid& kernel, const Box& wanted, double* result, ConvolutionMethod method) {
  const Coordinate length = wanted[0].length();
  const double slab = volume(wanted) / length;
  // Each block also reads the length of the kernel, which should be the lesser part of its work.
  const auto step = static_cast<Coordinate>(std::max(std::ceil(values_per_task / slab), 3.0 * kernel.box[0].length()));
  Box first_block = wanted;
  first_block[0].high = wanted[0].low + std::min(step, length) - 1;
  // A transform would spread a NaN over the whole block.
  const bool transforms = (method == ConvolutionMethod::Fourier ||
                           (method == ConvolutionMethod::Quickest && is_transform_quicker(kernel.box, first_block))) &&
                          is_finite(signal) && is_finite(kernel);
  parallel_for((length + step - 1) / step, [&](size_t task) {
    Box block = wanted;
    block[0].low += task * step;
    block[0].high = std::min(block[0].low + step - 1, wanted[0].high);
    (transforms ? convolve_by_transform : convolve_by_summation)(signal, kernel, block,
                                                                 result + offset_in(wanted, low_corner(block)));
  });
}

}  // namespace scidb::numeric
