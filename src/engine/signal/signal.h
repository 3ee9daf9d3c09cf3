// Steps that filter or transform whole lines of an array. The attributes of their inputs are doubles.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "engine/node.h"

namespace scidb {

// Some lines along one axis, one after the other. There is a pointer for each attribute.
struct LineBatch {
  size_t count, length, result_length;
  const Coordinate* places;  // of the cells of a lone line that has gaps, from the start of the axis; else null
  std::span<const double* const> inputs;
  std::span<double* const> results;
};

struct LineStep {
  using Kernel = std::function<void(const LineBatch&)>;

  std::string name;
  size_t axis;
  // Of the result, for lines of this length.
  std::function<size_t(size_t length)> result_length;
  // Many threads call it at once.
  Kernel kernel;
  // If so, a null is passed as NaN, and a NaN comes back as null. If not, a null or an empty cell is an error.
  bool allows_gaps = false;
};

// The result differs from the input in its attributes and on that axis. A line without any cell stays so, and on an
// unbounded axis lines end where the last cell does.
NodePtr make_line_step(NodePtr input, Schema schema, LineStep step);

// All `length` bins of the Fourier transform of real values along two axes, from bins 0 to length / 2 of the one that
// is `halved`. `half` is a line step along the other, which is bounded, and has a real and an imaginary part.
NodePtr make_conjugate_halves(NodePtr half, size_t halved, int64_t length, size_t whole);

// Each attribute convolved with the kernel's only one, at the points of the schema that some cell reaches. The kernel
// has the input's rank, and its first cell is moved to `origin`. Empty cells count as zeros, and a null is an error.
NodePtr make_convolution(NodePtr input, NodePtr kernel, Point origin, Schema schema);

}  // namespace scidb
