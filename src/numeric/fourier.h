// Discrete Fourier transforms, in n log n steps at every length. Real and imaginary parts are separate arrays.
//
// A transform keeps tables and working memory, so it pays to use one for many series, but only on one thread. A long
// one shares its own work among the threads.
#pragma once

#include <cstddef>
#include <memory>

#include "array/memory.h"

namespace scidb::numeric {

struct ConstParts {
  ConstParts from(size_t first) const { return {real + first, imaginary ? imaginary + first : nullptr}; }

  const double *real, *imaginary;
};

struct Parts {
  Parts from(size_t first) const { return {real + first, imaginary + first}; }
  operator ConstParts() const { return {real, imaginary}; }

  double *real, *imaginary;
};

// The product may take the place of `a`.
void multiply_parts(ConstParts a, ConstParts b, size_t count, Parts product);

// A length from `least` on, and not much above it, that is even and among the quickest to transform.
size_t fast_fourier_length(size_t least);

class Fourier {
 public:
  // The length is at least 1.
  explicit Fourier(size_t length) : Fourier(length, length) {}
  // Only the first `bins` of a result are defined.
  Fourier(size_t length, size_t bins);
  ~Fourier();

  // X[k] = sum of x[t] * exp(-2 pi i k t / length). The target may be the source.
  void forward(ConstParts source, Parts target);
  // The same for real values, but only bins 0 to length / 2 are defined. The target must have room for all.
  void forward_real(const double* values, Parts target);
  // Undoes `forward`, so it divides by the length.
  void inverse(ConstParts source, Parts target);

  class Method;

 private:
  size_t length_;
  std::unique_ptr<Method> method_;
};

// For many short lines, each of which takes a SIMD lane.
class ShortFourier {
 public:
  static constexpr size_t longest = 64;

  explicit ShortFourier(size_t length);
  ~ShortFourier();

  // Of `count` lines that follow each other. A source without an imaginary part is real.
  void forward(ConstParts source, size_t count, Parts target);

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

// For bins 0 to length / 2 of as short lines of real values. Plain sums, with a bin in each lane, take less time than
// turning lines into lanes.
class ShortRealFourier {
 public:
  explicit ShortRealFourier(size_t length);

  // Of `count` lines that follow each other, as their bins then do.
  void forward(const double* values, size_t count, Parts target) const;

 private:
  size_t length_;
  Vector<double> roots_;  // for each group of bins and each pair of points, the cosines and then the sines
};

// For real values, in about half the time. It deals in bins 0 to length / 2, of which the rest are the conjugates.
class RealFourier {
 public:
  explicit RealFourier(size_t length);

  size_t length() const { return length_; }
  size_t bins() const { return length_ / 2 + 1; }
  void forward(const double* values, double* real, double* imaginary);
  // With the conjugates too.
  void forward_whole(const double* values, double* real, double* imaginary);
  // Overwrites the bins.
  void inverse(double* real, double* imaginary, double* values);

 private:
  size_t length_;
  Fourier complex_;
  // For an even length, the roots of unity that part the even places from the odd. Otherwise, room for all bins.
  Buffer real_, imaginary_;
};

}  // namespace scidb::numeric
