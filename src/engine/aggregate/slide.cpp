#include "engine/aggregate/slide.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "engine/runtime.h"

namespace scidb {
namespace {

// Lines this long are worth a SIMD call each.
constexpr size_t long_line = 32;
// Up to this many parts, combining them in SIMD is faster than a scalar scan.
constexpr size_t most_parts = 20;
// Up to this width, a window's lines are combined outright.
constexpr size_t narrow_width = 4;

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

// Arrays of states whose combination at each place is the window that starts there.
class Parts {
 public:
  // Adds `count` of them, `step` apart.
  void add(Planes first, size_t count = 1, size_t step = 0) {
    for (size_t i = 0; i < count; ++i) parts_[size_++] = first + i * step;
  }
  void combine(const Fold& fold, Planes out, size_t size) const { fold.combine_all(out, {parts_.data(), size_}, size); }
  void advance(size_t states) {
    for (Planes& part : std::span(parts_.data(), size_)) part = part + states;
  }

 private:
  std::array<Planes, most_parts> parts_;
  size_t size_ = 0;
};

void slide_narrow(const Fold& fold, Planes in, Planes out, SlideAxis axis, size_t inner) {
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(axis.outputs); ++i) {
    const size_t first = std::max<ptrdiff_t>(i - axis.lead, 0);
    Parts lines;
    lines.add(in + first * inner, std::min(i - axis.lead + axis.width, axis.inputs) - first, inner);
    lines.combine(fold, out + i * inner, inner);
  }
}

// A window is some short windows of this width in a row, and single states for the rest. 0 if that takes too many.
size_t best_block(size_t width) {
  size_t best = 0;
  size_t fewest = most_parts + 1;
  for (size_t block = 1; block * block <= width && block < most_parts; ++block) {
    // Storing the short windows costs about as much as two parts.
    const size_t parts = (block > 1 ? block + 2 : 0) + width / block + width % block;
    if (parts < fewest) std::tie(best, fewest) = std::pair(block, parts);
  }
  return best;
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

  FoldStates a, b;
  Parts parts;
  if (const size_t block = best_block(axis.width); block == 1) {
    parts.add(in, axis.width, inner);
  } else if (block > 1) {
    a = FoldStates(fold, size);
    Parts singles;
    singles.add(in, block, inner);
    singles.combine(fold, a.planes(), size - (block - 1) * inner);
    parts.add(a.planes(), axis.width / block, block * inner);
    parts.add(in + axis.width / block * block * inner, axis.width % block, inner);
  } else {
    // With blocks one shorter than the window, every window has a part in each of two.
    a = FoldStates(fold, size);
    b = FoldStates(fold, size);
    fold.scan_blocks(a.planes(), b.planes(), in, size, axis.width - 1, inner);
    parts.add(a.planes());
    parts.add(b.planes() + (axis.width - 1) * inner);
  }
  const size_t length = axis.outputs * inner;
  for (size_t o = 0; o < outer; ++o, parts.advance(pitch)) parts.combine(fold, out + o * length, length);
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
    const Planes in = stage.planes + o * axis.inputs * inner;
    const Planes out = result.planes + o * axis.outputs * inner;
    if (axis.width <= narrow_width) {
      slide_narrow(fold, in, out, axis, inner);
    } else {
      slide_lines(
          fold, [&](size_t i, Planes) { return in + i * inner; }, out, axis, inner, scratch.planes());
    }
  }
  return result;
}

Stage slide_values(const Fold& fold, Values values, SlideAxis axis, size_t inner) {
  if (fold.state_is_value && !values.skip) {
    return slide(fold, Stage({reinterpret_cast<double*>(const_cast<char*>(values.data)), 0}), 1, axis, inner);
  }
  if (inner < long_line || axis.width <= narrow_width) {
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
