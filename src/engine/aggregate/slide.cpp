#include "engine/aggregate/slide.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "array/read_ahead.h"
#include "array/simd.h"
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
template <class Input>
void slide_wide(const Fold& fold, const Input& input, StateLines out, SlideAxis axis, size_t inner, Planes scratch) {
  const auto width = static_cast<ptrdiff_t>(axis.width);
  const auto inputs = static_cast<ptrdiff_t>(axis.inputs);
  const auto outputs = static_cast<ptrdiff_t>(axis.outputs);
  const Planes room = scratch + inner;
  for (ptrdiff_t first = 0; first < outputs; first += width) {
    const ptrdiff_t start = first - axis.lead;
    const ptrdiff_t count = std::min(width, outputs - first);
    const auto output = [&](ptrdiff_t k) { return k < count ? out[first + k] : scratch; };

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

template <class Input>
void slide_narrow(const Fold& fold, const Input& input, StateLines out, SlideAxis axis, size_t inner, Planes scratch) {
  std::array<Planes, narrow_width> held;
  size_t next = 0;
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(axis.outputs); ++i) {
    const size_t first = std::max<ptrdiff_t>(i - axis.lead, 0), end = std::min(i - axis.lead + axis.width, axis.inputs);
    for (; next < end; ++next) held[next % narrow_width] = input(next, scratch + next % narrow_width * inner);
    Parts lines;
    for (size_t line = first; line < end; ++line) lines.add(held[line % narrow_width]);
    lines.combine(fold, out[i], inner);
  }
}

// `input(i, room)` gives a line, which it may make in `room`.
template <class Input>
void slide_lines(const Fold& fold, const Input& input, StateLines out, SlideAxis axis, size_t inner, Planes scratch) {
  axis.width <= narrow_width ? slide_narrow(fold, input, out, axis, inner, scratch)
                             : slide_wide(fold, input, out, axis, inner, scratch);
}

FoldStates scratch_for(const Fold& fold, size_t inner) { return {fold, narrow_width * inner}; }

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
  const FoldStates scratch = scratch_for(fold, inner);
  for (size_t o = 0; o < outer; ++o) {
    const auto line = [in = stage.planes + o * axis.inputs * inner, inner](size_t i, Planes) { return in + i * inner; };
    slide_lines(fold, line, {result.planes + o * axis.outputs * inner, inner}, axis, inner, scratch.planes());
  }
  return result;
}

Stage slide_values(const Fold& fold, Values values, SlideAxis axis, size_t inner) {
  Stage all = are_states(fold, values) ? Stage() : Stage(fold, axis.inputs * inner);
  all.planes = lifted(fold, values, axis.inputs * inner, all.planes);
  return slide(fold, std::move(all), 1, axis, inner);
}

void ValueLines::add_block(const std::optional<Values>& values, size_t lines) {
  for (size_t line = 0; line < lines; ++line) {
    lines_.push_back({values ? std::optional(*values + line * length_) : std::nullopt, lines - line});
  }
}

Planes ValueLines::states(const Fold& fold, ptrdiff_t line, Planes room) const {
  if (line >= 0 && line < std::ssize(lines_)) {
    if (const std::optional<Values>& values = lines_[line].values) return lifted(fold, *values, length_, room);
  }
  fold.clear(room, length_);
  return room;
}

template <class Visit>
void ValueLines::for_each_run(ptrdiff_t first, size_t count, const Visit& visit) const {
  const ptrdiff_t end = std::min(first + static_cast<ptrdiff_t>(count), std::ssize(lines_));
  for (ptrdiff_t line = std::max<ptrdiff_t>(first, 0); line < end;) {
    const auto& [values, to_end] = lines_[line];
    const ptrdiff_t rows = std::min(static_cast<ptrdiff_t>(to_end), end - line);
    if (values) visit(*values, static_cast<size_t>(rows));
    line += rows;
  }
}

void ValueLines::add_to(const Fold& fold, Planes totals, ptrdiff_t first, size_t count) const {
  for_each_run(first, count,
               [&](Values values, size_t rows) { fold.add_rows(totals, values, length_, rows, length_); });
}

// CPUs with AVX-512 read best in one stream, and older ones in four.
void ValueLines::fetch(ptrdiff_t first, size_t count) const {
  for_each_run(first, count, [&](Values values, size_t rows) {
    const size_t streams = simd::has_eight_lanes() ? 1 : 4;
    const size_t stream = rows * length_ * values.width / streams;
    const volatile char* bytes = values.data;
    for (size_t at = 0; at < stream; at += cache_line) {
      for (size_t s = 0; s < streams; ++s) static_cast<void>(bytes[s * stream + at]);
    }
  });
}

// Lifting a line each time it is needed is cheaper than keeping all their states.
void slide_down(const Fold& fold, const ValueLines& lines, size_t first, SlideAxis axis, StateLines out) {
  checkpoint();
  if (axis.width <= narrow_width || simd::has_eight_lanes()) {
    lines.fetch(static_cast<ptrdiff_t>(first + axis.inputs - axis.outputs), axis.outputs);
  }
  const auto line = [&](size_t i, Planes room) { return lines.states(fold, static_cast<ptrdiff_t>(first + i), room); };
  slide_lines(fold, line, out, axis, lines.length(), scratch_for(fold, lines.length()).planes());
}

TallSlide::TallSlide(const Fold& fold, const ValueLines& lines, size_t pieces)
    : fold_(&fold), lines_(&lines), pieces_(pieces), inner_(lines.length()), totals_(fold, (pieces + 2) * inner_) {
  fold.clear(total(pieces), 2 * inner_);
}

// To slide_wide, all that lies between the two pieces is one line.
void TallSlide::write_windows(ptrdiff_t leaving, ptrdiff_t entering, size_t count, StateLines out) const {
  const auto line = [&, between = static_cast<ptrdiff_t>(count)](ptrdiff_t i, Planes room) {
    if (i != between) return lines_->states(*fold_, i < between ? leaving + i : entering + (i - between - 1), room);
    fold_->combine(room, total(piece_ + 1), total(pieces_ + 1), inner_);
    return room;
  };
  slide_wide(*fold_, line, out, {2 * count + 1, count, count + 2, 0}, inner_, scratch_for(*fold_, inner_).planes());
}

void TallSlide::advance(ptrdiff_t leaving, ptrdiff_t entering, size_t count, const StateLines* out) {
  const Planes own = total(piece_), entered = total(pieces_ + 1);
  fold_->clear(own, inner_);
  lines_->add_to(*fold_, own, entering, count);
  if (out) write_windows(leaving, entering, count, *out);
  fold_->combine(entered, entered, own, inner_);
  if (++piece_ == pieces_) {
    while (--piece_ > 0) fold_->combine(total(piece_ - 1), total(piece_ - 1), total(piece_), inner_);
    fold_->clear(entered, inner_);
  }
}

}  // namespace scidb
