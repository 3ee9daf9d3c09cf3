// Moving windows over fold states, one axis at a time. No value is ever subtracted, so none leaves a residue, and the
// work for each state is bounded whatever the width.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/aggregate/fold.h"

namespace scidb {

// Lines this long are worth a SIMD call each.
inline constexpr size_t long_line = 32;

// Output i combines the `width` inputs from i - lead on, as far as they exist. It has at least one.
struct SlideAxis {
  size_t inputs, outputs, width;
  ptrdiff_t lead;
};

// States of one fold, which may lie in someone else's memory.
struct Stage {
  explicit Stage(Planes borrowed = {}) : planes(borrowed) {}
  Stage(const Fold& fold, size_t size) : owned(fold, size), planes(owned.planes()) {}

  FoldStates owned;
  Planes planes;
};

// One axis, with the room that it needs for up to `most_outer` lines at a time.
class AxisSlide {
 public:
  AxisSlide(const Fold& fold, size_t most_outer, SlideAxis axis, size_t inner);

  // The states are shaped [outer][axis.inputs][inner], and the result [outer][axis.outputs][inner].
  // `lifted` are the values last read from memory, if those are not `in`.
  void run(Planes in, Planes out, size_t outer, const char* lifted = nullptr, const double* divisors = nullptr) const;
  bool reads_ahead() const { return in_registers_; }
  // Whether it takes `divisors`, one for each sum.
  bool can_divide() const { return in_registers_ && block_ == axis_.width; }

 private:
  void run_flat(Planes in, Planes out, size_t outer, const char* lifted, const double* divisors) const;
  void make_shorts(Planes in, Planes out, size_t size, const char* lifted, const double* divisors = nullptr) const;

  const Fold* fold_;
  SlideAxis axis_;
  size_t inner_;
  size_t block_ = 0, blocks_ = 0;  // a window is so many short windows of this width, and single states for the rest
  bool in_registers_ = false;
  FoldStates scratch_, padded_, shorts_, suffixes_, prefixes_;
};

// The only axis, or the outermost one if its lines are short.
Stage slide(const Fold& fold, Stage stage, SlideAxis axis, size_t inner);
Stage slide_values(const Fold& fold, Values values, SlideAxis axis, size_t inner);

// Equally long lines of values, in blocks that may lie anywhere.
class ValueLines {
 public:
  explicit ValueLines(size_t length) : length_(length) {}

  // A block has no values if all its cells are empty.
  void add_block(const std::optional<Values>& values, size_t lines);
  size_t length() const { return length_; }

  // A line's states, which are made in `room` unless its values can serve. Here and below, lines beyond the ends count
  // as empty.
  Planes states(const Fold& fold, ptrdiff_t line, Planes room) const;
  // Returns the values, if there are any.
  std::span<const char> lift(const Fold& fold, ptrdiff_t line, Planes states) const;
  void add_to(const Fold& fold, Planes totals, ptrdiff_t first, size_t count) const;

 private:
  std::optional<Values> values_at(ptrdiff_t line) const;

  struct Block {
    Values values;
    ptrdiff_t first, end;
  };

  size_t length_;
  ptrdiff_t lines_ = 0;
  std::vector<Block> blocks_;  // with values
};

// Lines of states, each `pitch` after the last.
struct StateLines {
  Planes operator[](size_t line) const { return first + line * pitch; }

  Planes first;
  size_t pitch;
};

// The outermost axis, a line at a time, so that memory delivers the next lines while this one is worked on in L1. It
// keeps one window's lines in a ring: those of the block that is entering, and after them the suffixes of the last.
class RingSlide {
 public:
  // A line is the same line of each strip. The first window starts at line `first`.
  RingSlide(const Fold& fold, std::span<const ValueLines> strips, ptrdiff_t first, size_t width);

  // Writes the next window, and up to a vector of garbage after it. Returns the values that it took from the longest
  // strip, ahead of which it has asked for only every other cache line.
  std::span<const char> advance(Planes out);

 private:
  std::span<const char> lift_next(Planes states);
  Planes slot(size_t place) const { return ring_.planes() + place * length_; }
  Planes prefix() const { return slot(place_ == 1 ? 0 : width_); }

  const Fold* fold_;
  std::span<const ValueLines> strips_;
  ptrdiff_t line_;
  size_t width_, length_ = 0;
  size_t place_ = 0;
  FoldStates ring_;  // with one more line, for the prefix
};

// The outermost axis, for a window whose lines together would not fit the caches. The axis is cut into blocks one
// shorter than the window, and each block into the same pieces. The windows of a piece are then made of its own lines,
// those of the same piece in the next block, and whole pieces between, of which only the totals are kept.
class TallSlide {
 public:
  TallSlide(const Fold& fold, const ValueLines& lines, size_t pieces);

  // Takes each piece in turn, by its first line. The first block only enters. From then on, `out` gets the windows that
  // start in the piece that leaves.
  void advance(ptrdiff_t leaving, ptrdiff_t entering, size_t count, const StateLines* out);

 private:
  void write_windows(ptrdiff_t leaving, ptrdiff_t entering, size_t count, StateLines out) const;
  Planes total(size_t piece) const { return totals_.planes() + piece * inner_; }

  const Fold* fold_;
  const ValueLines* lines_;
  size_t pieces_, inner_;
  size_t piece_ = 0;
  // Before the piece that is next, the entering block's; from it on, each with all the later ones of the leaving block.
  // Then a line without values, and the total of what has entered of this block.
  FoldStates totals_;
};

}  // namespace scidb
