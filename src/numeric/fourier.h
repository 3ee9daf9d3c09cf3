// Discrete Fourier transforms, in n log n steps at every length. Real and imaginary parts are separate arrays.
//
// A transform keeps tables and working memory, so it pays to use one for many series, but only on one thread.
#pragma once

#include <cstddef>
#include <memory>

#include "array/memory.h"
#include "numeric/decompositions.h"

namespace scidb::numeric {

// The first length from `least` on that is even and has no prime factor above 5. Those are the quickest.
size_t fast_fourier_length(size_t least);

class Fourier {
 public:
  // The length is at least 1.
  Fourier(size_t length, const Poll& poll);
  ~Fourier();

  // In place: X[k] = sum of x[t] * exp(-2 pi i k t / length).
  void forward(double* real, double* imaginary);
  // Undoes `forward`, so it divides by the length.
  void inverse(double* real, double* imaginary);

  class Method;

 private:
  size_t length_;
  std::unique_ptr<Method> method_;
};

// For real values, in about half the time. It deals in bins 0 to length / 2, of which the rest are the conjugates.
class RealFourier {
 public:
  RealFourier(size_t length, const Poll& poll);

  size_t length() const { return length_; }
  size_t bins() const { return length_ / 2 + 1; }
  void forward(const double* values, double* real, double* imaginary);
  // With the conjugates too.
  void forward_whole(const double* values, double* real, double* imaginary);
  // Overwrites the bins.
  void inverse(double* real, double* imaginary, double* values);

 private:
  size_t length_;
  Poll poll_;
  Fourier complex_;
  // For an even length, the roots of unity that part the even places from the odd. Otherwise, room for all bins.
  Buffer real_, imaginary_;
};

}  // namespace scidb::numeric
