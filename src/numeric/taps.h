// A weighted sum of shifted runs, which is the kernel of both convolution and wavelets.
#pragma once

#include <cstddef>
#include <span>

namespace scidb::numeric {

struct Tap {
  size_t offset;
  double weight;
};
// sums[i] = the sum of weight * source[i + offset]. It is quickest if taps that are a vector apart follow each other.
void sum_taps(std::span<const Tap> taps, const double* source, std::span<double> sums);

}  // namespace scidb::numeric
