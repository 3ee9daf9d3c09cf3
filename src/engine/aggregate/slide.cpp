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
constexpr size_t widest_vector = 8;

bool are_states(const Fold& fold, const Values& values) { return fold.state_is_value && !values.skip; }

Planes as_states(const Values& values) { return {reinterpret_cast<double*>(const_cast<char*>(values.data)), 0}; }

// Van Herk and Gil-Werman: cut the axis into blocks of the window's width. Every window is then the end of one block
// and the start of the next. `input(i, room)` gives a line, which it may make in `room`.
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

void slide_narrow(const Fold& fold, StateLines in, StateLines out, SlideAxis axis) {
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(axis.outputs); ++i) {
    const size_t first = std::max<ptrdiff_t>(i - axis.lead, 0), end = std::min(i - axis.lead + axis.width, axis.inputs);
    Parts lines;
    lines.add(in[first], end - first, in.pitch);
    lines.combine(fold, out[i], in.pitch);
  }
}

FoldStates scratch_for(const Fold& fold, size_t inner) { return {fold, 2 * inner}; }

// A window is some short windows of this width in a row, and single states for the rest. 0 if that takes too many.
size_t best_block(size_t width, bool in_registers) {
  if (in_registers && width <= most_parts) return width;
  size_t best = 0;
  size_t fewest = most_parts + 1;
  for (size_t block = 1; block <= std::min(width, most_parts); ++block) {
    // Storing the short windows costs about as much as two parts.
    const size_t parts = (block == 1 ? 0 : in_registers ? 4 : block + 2) + width / block + width % block;
    if (parts < fewest) std::tie(best, fewest) = std::pair(block, parts);
  }
  return best;
}

}  // namespace

AxisSlide::AxisSlide(const Fold& fold, size_t most_outer, SlideAxis axis, size_t inner)
    : fold_(&fold), axis_(axis), inner_(inner) {
  if (inner >= long_line) {
    scratch_ = scratch_for(fold, inner);
    return;
  }
  const size_t pitch = (axis.outputs + axis.width - 1) * inner, size = most_outer * pitch;
  if (axis.lead != 0 || axis.inputs * inner != pitch) {
    padded_ = FoldStates(fold, size);
    const size_t first = axis.lead * inner, end = first + axis.inputs * inner;
    for (size_t line = 0; line < size; line += pitch) {
      fold.clear(padded_.planes() + line, first);
      fold.clear(padded_.planes() + (line + end), pitch - end);
    }
  }
  in_registers_ = inner == 1 && axis.outputs >= widest_vector && !fold.short_windows.empty();
  const size_t best = best_block(axis.width, in_registers_);
  block_ = best > 0 ? best : scanned_block;
  blocks_ = axis.width / block_;
  if (block_ > 1 && block_ < axis.width) shorts_ = FoldStates(fold, size);
  if (best > 0) return;
  suffixes_ = FoldStates(fold, size);
  prefixes_ = FoldStates(fold, size);
}

void AxisSlide::run(Planes in, Planes out, size_t outer, const char* lifted, const double* divisors) const {
  if (inner_ < long_line)
    return run_flat(in, out, outer, lifted ? lifted : reinterpret_cast<const char*>(in.data), divisors);
  for (size_t o = 0; o < outer; ++o) {
    const StateLines from{in + o * axis_.inputs * inner_, inner_}, to{out + o * axis_.outputs * inner_, inner_};
    const auto line = [=](size_t i, Planes) { return from[i]; };
    axis_.width <= narrow_width ? slide_narrow(*fold_, from, to, axis_)
                                : slide_wide(*fold_, line, to, axis_, inner_, scratch_.planes());
  }
}

void AxisSlide::make_shorts(Planes in, Planes out, size_t size, const char* lifted, const double* divisors) const {
  if (in_registers_) return fold_->short_windows[block_ - 2](out.data, in.data, size, lifted, divisors);
  Parts singles;
  singles.add(in, block_, inner_);
  singles.combine(*fold_, out, size);
}

// Treats all lines as one long one. Windows that straddle two are computed too, and not used.
void AxisSlide::run_flat(Planes in, Planes out, size_t outer, const char* lifted, const double* divisors) const {
  const Fold& fold = *fold_;
  const size_t pitch = (axis_.outputs + axis_.width - 1) * inner_, size = outer * pitch, step = block_ * inner_;
  if (padded_) {
    const size_t first = axis_.lead * inner_, length = axis_.inputs * inner_;
    for (size_t o = 0; o < outer; ++o)
      copy_states(fold, padded_.planes() + (o * pitch + first), in + o * length, length);
    in = padded_.planes();
  }

  const size_t length = axis_.outputs * inner_;
  if (block_ == axis_.width) {
    for (size_t o = 0; o < outer; ++o)
      make_shorts(in + o * pitch, out + o * length, length, lifted + o * length * sizeof(double),
                  divisors ? divisors + o * length : nullptr);
    return;
  }
  const Planes shorts = shorts_ ? shorts_.planes() : in;
  if (shorts_) make_shorts(in, shorts, size - step + inner_, lifted);
  Parts parts;
  if (suffixes_) {
    // With runs one shorter than the window, every window has a part in each of two.
    fold.clear(shorts + (size - step + inner_), step - inner_);
    fold.scan_blocks(suffixes_.planes(), prefixes_.planes(), shorts, size / step * step, blocks_ - 1, step);
    parts.add(suffixes_.planes());
    parts.add(prefixes_.planes() + (blocks_ - 1) * step);
  } else {
    parts.add(shorts, blocks_, step);
  }
  parts.add(in + blocks_ * step, axis_.width - blocks_ * block_, inner_);
  for (size_t o = 0; o < outer; ++o, parts.advance(pitch)) parts.combine(fold, out + o * length, length);
}

Stage slide(const Fold& fold, Stage stage, SlideAxis axis, size_t inner) {
  checkpoint();
  if (axis.width == 1) return stage;
  Stage result(fold, axis.outputs * inner);
  AxisSlide(fold, 1, axis, inner).run(stage.planes, result.planes, 1);
  return result;
}

Stage slide_values(const Fold& fold, Values values, SlideAxis axis, size_t inner) {
  if (are_states(fold, values)) return slide(fold, Stage(as_states(values)), axis, inner);
  Stage all(fold, axis.inputs * inner);
  fold.lift(all.planes, values, axis.inputs * inner);
  return slide(fold, std::move(all), axis, inner);
}

void ValueLines::add_block(const std::optional<Values>& values, size_t lines) {
  const ptrdiff_t first = std::exchange(lines_, lines_ + static_cast<ptrdiff_t>(lines));
  if (values) blocks_.push_back({*values, first, lines_});
}

std::optional<Values> ValueLines::values_at(ptrdiff_t line) const {
  for (const auto& [values, first, end] : blocks_) {
    if (line >= first && line < end) return values + (line - first) * length_;
  }
  return std::nullopt;
}

Planes ValueLines::states(const Fold& fold, ptrdiff_t line, Planes room) const {
  if (const std::optional<Values> values = values_at(line); values && are_states(fold, *values))
    return as_states(*values);
  lift(fold, line, room);
  return room;
}

std::span<const char> ValueLines::lift(const Fold& fold, ptrdiff_t line, Planes states) const {
  const std::optional<Values> values = values_at(line);
  values ? fold.lift(states, *values, length_) : fold.clear(states, length_);
  return values ? std::span(values->data, length_ * values->width) : std::span<const char>();
}

void ValueLines::add_to(const Fold& fold, Planes totals, ptrdiff_t first, size_t count) const {
  for (const Block& block : blocks_) {
    const ptrdiff_t low = std::max(first, block.first),
                    end = std::min(first + static_cast<ptrdiff_t>(count), block.end);
    if (low < end) fold.add_rows(totals, block.values + (low - block.first) * length_, length_, end - low, length_);
  }
}

RingSlide::RingSlide(const Fold& fold, std::span<const ValueLines> strips, ptrdiff_t first, size_t width)
    : fold_(&fold), strips_(strips), line_(first), width_(width) {
  if (width == 1) return;
  for (const ValueLines& strip : strips) length_ += strip.length();
  const size_t used = std::exchange(length_, (length_ + widest_vector - 1) / widest_vector * widest_vector);
  ring_ = FoldStates(fold, (width + 1) * length_);
  for (size_t place = 0; place < width; ++place) fold.clear(slot(place) + used, length_ - used);
  // The first block has no suffixes before it.
  for (; place_ + 1 < width; ++place_) {
    checkpoint();
    lift_next(slot(place_));
    if (place_ > 0) fold.combine(slot(width), prefix(), slot(place_), length_);
  }
}

std::span<const char> RingSlide::lift_next(Planes states) {
  std::span<const char> longest;
  for (const ValueLines& strip : strips_) {
    const std::span<const char> values = strip.lift(*fold_, line_, std::exchange(states, states + strip.length()));
    if (values.size() > longest.size()) longest = values;
  }
  ++line_;
  return longest;
}

std::span<const char> RingSlide::advance(Planes out) {
  if (width_ == 1) return lift_next(out);
  const Planes next = slot(place_);
  const std::span<const char> lifted = lift_next(next);
  if (place_ + 1 == width_) {
    fold_->combine(out, prefix(), next, length_);
    while (--place_ > 0) fold_->combine(slot(place_), slot(place_), slot(place_ + 1), length_);
  } else {
    place_ == 0 ? fold_->combine(out, slot(1), next, length_)
                : fold_->extend(out, slot(place_ + 1), slot(width_), prefix(), next, length_);
    ++place_;
  }
  return lifted;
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
