#include "engine/aggregate/slide.h"

#include <algorithm>
#include <bit>

#include "engine/runtime.h"

namespace scidb {
namespace {

// Lines this long are worth a SIMD call each.
constexpr size_t long_line = 32;
// Up to this many SIMD passes are faster than one scalar scan.
constexpr int most_doubling_passes = 8;

// Van Herk and Gil-Werman: cut the axis into blocks of the window's width. Every window is then the end of one block
// and the start of the next.
// `input(i, room)` gives a line, which it may make in `room`. `scratch` holds two lines.
template <class Input>
void slide_lines(const Fold& fold, const Input& input, Planes out, SlideAxis axis, size_t inner, Planes scratch) {
  const auto width = static_cast<ptrdiff_t>(axis.width);
  const auto inputs = static_cast<ptrdiff_t>(axis.inputs);
  const auto outputs = static_cast<ptrdiff_t>(axis.outputs);
  const Planes room = scratch + inner;
  for (ptrdiff_t first = 0; first < outputs; first += width) {
    const ptrdiff_t start = first - axis.lead;
    const ptrdiff_t count = std::min(width, outputs - first);
    const auto output = [&](ptrdiff_t k) { return k < count ? out + (first + k) * inner : scratch; };

    ptrdiff_t k = std::min(width, inputs - start) - 1;
    Planes suffix = input(start + k, output(k));
    if (k < count && suffix.data != output(k).data) copy_states(fold, output(k), suffix, inner);
    for (--k; k >= 0; --k) {
      if (k % 16 == 15) checkpoint();
      if (start + k >= 0) {
        fold.combine(output(k), suffix, input(start + k, room), inner);
        suffix = output(k);
      } else if (k < count) {
        copy_states(fold, output(k), suffix, inner);
      }
    }

    if (start + width >= inputs) continue;
    Planes prefix = input(start + width, scratch);
    for (k = 1; k < count; ++k) {
      if (k % 16 == 15) checkpoint();
      if (const ptrdiff_t last = start + width + k - 1; k > 1 && last < inputs) {
        fold.combine(scratch, prefix, input(last, room), inner);
        prefix = scratch;
      }
      fold.combine(output(k), output(k), prefix, inner);
    }
  }
}

// Two arrays of states whose combination at each place is the window that starts there.
struct Halves {
  Planes first, second;
};

// Windows of 1, 2, 4, ... states come from two of half the width, and any other is a row of those.
Halves by_doubling(const Fold& fold, Planes power, size_t size, size_t width, size_t step, Planes scratch, Planes sum) {
  Planes total = power;
  size_t covered = 0;
  for (size_t span = 1;; span *= 2) {
    if (span * 2 > width) return {total, power + covered * step};
    if (width == span * 2) return {power, power + span * step};
    const size_t doubled = size - (2 * span - 1) * step;
    if (width & span) {
      if (covered > 0) fold.combine(sum, total, power + covered * step, doubled);
      if (covered == 0 && span > 1) copy_states(fold, sum, power, doubled);
      if (span > 1) total = sum;
      covered += span;
    }
    fold.combine(scratch, power, power + span * step, doubled);
    power = scratch;
  }
}

// Treats all lines as one long one. Windows that straddle two are computed too, and not used.
void slide_flat(const Fold& fold, Planes in, Planes out, size_t outer, SlideAxis axis, size_t inner) {
  const size_t pitch = (axis.outputs + axis.width - 1) * inner;
  const size_t size = outer * pitch;
  FoldStates padded;
  if (axis.lead != 0 || axis.inputs * inner != pitch) {
    padded = FoldStates(fold, size);
    fold.clear(padded.planes(), size);
    for (size_t o = 0; o < outer; ++o) {
      copy_states(fold, padded.planes() + (o * pitch + axis.lead * inner), in + o * axis.inputs * inner,
                  axis.inputs * inner);
    }
    in = padded.planes();
  }

  const FoldStates a(fold, size);
  const FoldStates b(fold, size);
  Halves halves{};
  if (static_cast<int>(std::bit_width(axis.width)) + std::popcount(axis.width) - 2 <= most_doubling_passes) {
    halves = by_doubling(fold, in, size, axis.width, inner, a.planes(), b.planes());
  } else {
    // With blocks one shorter than the window, every window has a part in each of two.
    fold.scan_blocks(a.planes(), b.planes(), in, size, axis.width - 1, inner);
    halves = {a.planes(), b.planes() + (axis.width - 1) * inner};
  }
  const size_t length = axis.outputs * inner;
  for (size_t o = 0; o < outer; ++o)
    fold.combine(out + o * length, halves.first + o * pitch, halves.second + o * pitch, length);
}

}  // namespace

Stage slide(const Fold& fold, Stage stage, size_t outer, SlideAxis axis, size_t inner) {
  checkpoint();
  if (axis.width == 1) return stage;
  Stage result(fold, outer * axis.outputs * inner);
  if (inner < long_line) {
    slide_flat(fold, stage.planes, result.planes, outer, axis, inner);
    return result;
  }
  const FoldStates scratch(fold, 2 * inner);
  for (size_t o = 0; o < outer; ++o) {
    const auto line = [&](size_t i, Planes) { return stage.planes + (o * axis.inputs + i) * inner; };
    slide_lines(fold, line, result.planes + o * axis.outputs * inner, axis, inner, scratch.planes());
  }
  return result;
}

Stage slide_values(const Fold& fold, Values values, SlideAxis axis, size_t inner) {
  if (fold.state_is_value && !values.skip) {
    return slide(fold, Stage({reinterpret_cast<double*>(const_cast<char*>(values.data)), 0}), 1, axis, inner);
  }
  if (inner < long_line || axis.width == 1) {
    Stage lifted(fold, axis.inputs * inner);
    fold.lift(lifted.planes, values, axis.inputs * inner);
    return slide(fold, std::move(lifted), 1, axis, inner);
  }
  // Lifting a line each time it is needed is cheaper than keeping all their states.
  const auto line = [&](size_t i, Planes room) {
    fold.lift(room, values + i * inner, inner);
    return room;
  };
  Stage result(fold, axis.outputs * inner);
  slide_lines(fold, line, result.planes, axis, inner, FoldStates(fold, 2 * inner).planes());
  return result;
}

}  // namespace scidb
