#include "engine/aggregate/slide.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "engine/runtime.h"

namespace scidb {
namespace {

// Up to this many parts, combining them in SIMD is faster than a scan.
constexpr size_t most_parts = 16;
// A scan runs over short windows of this width, which fill the lanes of a vector.
constexpr size_t scanned_block = 4;
// Up to this width, a window's lines are combined outright.
constexpr size_t narrow_width = 4;

bool are_states(const Fold& fold, const Values& values) { return fold.state_is_value && !values.skip; }

// The values' states, which are made in `room` unless the values can serve.
Planes lifted(const Fold& fold, const Values& values, size_t size, Planes room) {
  if (are_states(fold, values)) return {reinterpret_cast<double*>(const_cast<char*>(values.data)), 0};
  fold.lift(room, values, size);
  return room;
}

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
    const size_t first = axis.lead * inner, length = axis.inputs * inner;
    for (size_t o = 0; o < outer; ++o) {
      const Planes line = padded.planes() + o * pitch;
      fold.clear(line, first);
      copy_states(fold, line + first, in + o * length, length);
      fold.clear(line + (first + length), pitch - first - length);
    }
    in = padded.planes();
  }

  const size_t best = best_block(axis.width), block = best > 0 ? best : scanned_block;
  const size_t step = block * inner, blocks = axis.width / block;
  Stage shorts(in), suffixes, prefixes;
  if (block > 1) {
    shorts = Stage(fold, size);
    Parts singles;
    singles.add(in, block, inner);
    singles.combine(fold, shorts.planes, size - step + inner);
  }
  Parts parts;
  if (best > 0) {
    parts.add(shorts.planes, blocks, step);
  } else {
    // With runs one shorter than the window, every window has a part in each of two.
    const size_t scanned = size / step * step;
    fold.clear(shorts.planes + (size - step + inner), step - inner);
    suffixes = Stage(fold, scanned);
    prefixes = Stage(fold, scanned);
    fold.scan_blocks(suffixes.planes, prefixes.planes, shorts.planes, scanned, blocks - 1, step);
    parts.add(suffixes.planes);
    parts.add(prefixes.planes + (blocks - 1) * step);
  }
  parts.add(in + blocks * step, axis.width % block, inner);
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
  if (inner < long_line || axis.width <= narrow_width) {
    Stage all = are_states(fold, values) ? Stage() : Stage(fold, axis.inputs * inner);
    all.planes = lifted(fold, values, axis.inputs * inner, all.planes);
    return slide(fold, std::move(all), 1, axis, inner);
  }
  // Lifting a line each time it is needed is cheaper than keeping all their states.
  const auto line = [&](size_t i, Planes room) { return lifted(fold, values + i * inner, inner, room); };
  Stage result(fold, axis.outputs * inner);
  slide_lines(fold, line, result.planes, axis, inner, FoldStates(fold, 2 * inner).planes());
  return result;
}

TallSlide::TallSlide(const Fold& fold, size_t pieces, size_t inner)
    : fold_(&fold), pieces_(pieces), inner_(inner), totals_(fold, (pieces + 2) * inner) {
  fold.clear(total(pieces), 2 * inner);
}

// To slide_lines, all that lies between the two pieces is one line.
Stage TallSlide::windows(const std::optional<Values>& leaving, const std::optional<Values>& entering,
                         size_t lines) const {
  const auto line = [&](size_t i, Planes room) {
    if (i == lines) {
      fold_->combine(room, total(piece_ + 1), total(pieces_ + 1), inner_);
      return room;
    }
    const std::optional<Values>& values = i < lines ? leaving : entering;
    return values ? lifted(*fold_, *values + i % (lines + 1) * inner_, inner_, room) : total(pieces_);
  };
  Stage result(*fold_, lines * inner_);
  slide_lines(*fold_, line, result.planes, {2 * lines + 1, lines, lines + 2, 0}, inner_,
              FoldStates(*fold_, 2 * inner_).planes());
  return result;
}

void TallSlide::enter(const std::optional<Values>& entering, size_t lines) {
  const Planes own = total(piece_), entered = total(pieces_ + 1);
  fold_->clear(own, inner_);
  if (entering) fold_->add_rows(own, *entering, inner_, lines, inner_);
  fold_->combine(entered, entered, own, inner_);
  if (++piece_ == pieces_) {
    while (--piece_ > 0) fold_->combine(total(piece_ - 1), total(piece_ - 1), total(piece_), inner_);
    fold_->clear(entered, inner_);
  }
}

}  // namespace scidb
