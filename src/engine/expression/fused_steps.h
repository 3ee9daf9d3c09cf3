// The interpreter of fused arithmetic, which keeps a block of values in registers.
#pragma once

#include <array>
#include <cstddef>
#include <span>

namespace scidb::fused {

// Holds a constant or a partial result, at any width of vector.
struct alignas(64) Block : std::array<double, 64> {};

// Each works on the accumulator and an operand.
enum class Operation {
  Load,
  Widen,
  Store,
  Add,
  Multiply,
  Subtract,
  SubtractFrom,
  Divide,
  DivideInto,
  Root,
  Abs,
  Negate
};

// The operand of a row lies at `start + row * width`.
struct Instruction {
  Operation operation;
  const void* start;
  size_t width;
  bool is_first_read;  // of an argument
};

// For vectors of 4 or 8 lanes.
template <size_t lanes>
void run(std::span<const Instruction> instructions, size_t rows);

}  // namespace scidb::fused
