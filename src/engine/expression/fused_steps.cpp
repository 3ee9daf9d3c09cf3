// Compiled once for each width of vector.
#include "engine/expression/fused_steps.h"

#include "array/lanes.h"
#include "array/read_ahead.h"
#include "array/simd.h"

namespace scidb::fused {
namespace {

constexpr size_t lanes = SCIDB_LANES;
using Vector = simd::VectorOf<double, lanes>;

// The accumulator has this many vectors, which leaves half of AVX2's registers for operands.
constexpr size_t vectors = 8;
constexpr size_t block_values = vectors * lanes;
static_assert(block_values * sizeof(double) <= sizeof(Block));

template <class V, size_t count>
void run_rows(std::span<const Instruction> instructions, size_t row) {
  std::array<V, count> held{};
  for (const auto& [operation, start, width, is_first_read] : instructions) {
    char* place = static_cast<char*>(const_cast<void*>(start)) + row * width;
    auto* operand = reinterpret_cast<simd::Unaligned<V>*>(place);
    const auto each = [&](const auto& visit) {
#pragma GCC unroll 8
      for (size_t i = 0; i < count; ++i) held[i] = visit(i);
    };
    switch (operation) {
      case Operation::Load: each([&](size_t i) { return operand[i].value; }); break;
      case Operation::Widen:
        each([&](size_t i) { return simd::load_lanes<V>(reinterpret_cast<const float*>(place) + i * lanes); });
        break;
      case Operation::Store: each([&](size_t i) { return operand[i].value = held[i]; }); break;
      case Operation::Add: each([&](size_t i) { return held[i] + operand[i].value; }); break;
      case Operation::Multiply: each([&](size_t i) { return held[i] * operand[i].value; }); break;
      case Operation::Subtract: each([&](size_t i) { return held[i] - operand[i].value; }); break;
      case Operation::SubtractFrom: each([&](size_t i) { return operand[i].value - held[i]; }); break;
      case Operation::Divide: each([&](size_t i) { return held[i] / operand[i].value; }); break;
      case Operation::DivideInto: each([&](size_t i) { return operand[i].value / held[i]; }); break;
      case Operation::Root:
        each([&](size_t i) { return simd::map_lanes(held[i], [](double x) { return __builtin_sqrt(x); }); });
        break;
      case Operation::Abs:
        each([&](size_t i) { return simd::map_lanes(held[i], [](double x) { return __builtin_fabs(x); }); });
        break;
      case Operation::Negate: each([&](size_t i) { return -held[i]; }); break;
    }
  }
}

void ask_for_arguments(std::span<const Instruction> instructions, size_t row) {
  for (const auto& [operation, start, width, is_first_read] : instructions) {
    if (is_first_read) read_ahead(start, row * width + 2 * page_bytes, block_values * width);
  }
}

// CPUs with AVX-512 stream best when they are asked ahead. Older ones read further ahead in two streams than in one, so
// there the two halves take turns.
SCIDB_SIMD void run_instructions(std::span<const Instruction> instructions, size_t size) {
  const size_t blocks = size / block_values, half = (blocks + 1) / 2;
  for (size_t turn = 0; turn < blocks; ++turn) {
    const size_t first = (lanes == 8 ? turn : turn / 2 + turn % 2 * half) * block_values;
    if (lanes == 8) ask_for_arguments(instructions, first);
    run_rows<Vector, vectors>(instructions, first);
  }
  size_t row = blocks * block_values;
  for (; row + lanes <= size; row += lanes) run_rows<Vector, 1>(instructions, row);
  for (; row < size; ++row) run_rows<double, 1>(instructions, row);
}

}  // namespace

template <>
void run<lanes>(std::span<const Instruction> instructions, size_t rows) {
  run_instructions(instructions, rows);
}

}  // namespace scidb::fused
