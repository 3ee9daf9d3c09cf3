// Filtering and transforming dense arrays of doubles, which are in row-major order.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "array/box.h"

namespace scidb::numeric {

using Shape = std::vector<size_t>;

// An array as seen along one axis: `outer` slabs, each of `length` rows of `inner` values.
struct Lines {
  static Lines along(const Shape& shape, size_t axis);
  size_t size() const { return outer * length * inner; }

  size_t outer, length, inner;
};

// The Fourier transform of every line, in place.
void transform_lines(Lines lines, double* real, double* imaginary, bool inverse);

// Copies `count` neighbouring lines, whose values are `stride` apart, to lie one after the other, and back.
void gather_lines(const double* spread, size_t length, size_t stride, size_t count, double* packed);
void scatter_lines(const double* packed, size_t length, size_t stride, size_t count, double* spread);

struct Tap {
  size_t offset;
  double weight;
};
// sums[i] = the sum of weight * source[i + offset]
void sum_taps(std::span<const Tap> taps, const double* source, std::span<double> sums);

struct Grid {
  const double* values;
  Box box;
};

enum class ConvolutionMethod { Quickest, Summation, Fourier };

// At each point p of `wanted`, the sum of signal[p - q] * kernel[q]. Both are zero outside their boxes.
void convolve(const Grid& signal, const Grid& kernel, const Box& wanted, double* result,
              ConvolutionMethod method = ConvolutionMethod::Quickest);

}  // namespace scidb::numeric
