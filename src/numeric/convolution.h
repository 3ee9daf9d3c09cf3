// Convolving dense arrays of doubles, which are in row-major order.
#pragma once

#include <cstddef>
#include <map>

#include "engine/mutex.h"
#include "numeric/transformer.h"

namespace scidb::numeric {

struct Grid {
  const double* values;
  Box box;
};

enum class ConvolutionMethod { Quickest, Summation, Fourier };

// Convolves any number of signals with one kernel, whose values must outlive it. Many threads may use it at once.
class Convolver {
 public:
  explicit Convolver(Grid kernel, ConvolutionMethod method = ConvolutionMethod::Quickest);

  // At each point p of `wanted`, the sum of signal[p - q] * kernel[q]. Both are zero outside their boxes. Whole
  // numbers give whole numbers by either method.
  void convolve(const Grid& signal, const Box& wanted, double* result) const;

 private:
  class Blocks;
  struct Job;
  void convolve_pair(const Job& job, size_t pair, Parts frames) const;
  Buffer spectrum_for(const Blocks& blocks) const;

  Grid kernel_;
  ConvolutionMethod method_;
  bool is_whole_;  // the kernel holds only whole numbers
  Transformer transformer_;
  mutable Mutex mutex_;
  mutable std::map<Shape, Buffer> spectra_;  // of the kernel, for the first few shapes of blocks
};

}  // namespace scidb::numeric
