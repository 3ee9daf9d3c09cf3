#pragma once

#include "numeric/fourier.h"
#include "numeric/lines.h"
#include "numeric/per_thread.h"

namespace scidb::numeric {

enum class Direction { Forward, Inverse };

// Fourier transforms for all the threads of a statement, each of which keeps its tables from one line to the next.
// A source without an imaginary part is real. Any other may also be the target.
class Transformer {
 public:
  void transform_line(size_t length, ConstParts source, Parts target, Direction direction = Direction::Forward) const;
  // Forward, of `count` lines that follow each other. The count changes no bit of any.
  void transform_lines(size_t length, size_t count, ConstParts source, Parts target) const;
  // Only bins 0 to length / 2, of which the others are the conjugates.
  void transform_to_half(size_t length, const double* source, Parts target, Direction direction) const;
  // The same forward, of `count` lines that follow each other, as their halves then do.
  void transform_to_halves(size_t length, size_t count, const double* source, Parts target) const;
  // Along every axis of a line or a matrix.
  void transform(const Shape& shape, ConstParts source, Parts target, Direction direction = Direction::Forward) const;

 private:
  // The first `count` of them, in place.
  void transform_columns(size_t height, size_t width, size_t count, Parts values, Direction direction) const;

  PerThread<Fourier> complex_;
  PerThread<RealFourier> real_;
  PerThread<ShortFourier> short_;
  PerThread<ShortRealFourier> short_real_;
};

}  // namespace scidb::numeric
