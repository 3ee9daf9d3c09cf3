// Moving windows over fold states, one axis at a time. No value is ever subtracted, so none leaves a residue, and the
// work for each state is bounded whatever the width.
#pragma once

#include <cstddef>
#include <optional>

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

// The states are shaped [outer][axis.inputs][inner], and the result [outer][axis.outputs][inner].
Stage slide(const Fold& fold, Stage stage, size_t outer, SlideAxis axis, size_t inner);
// The same from values, for an outermost axis with short lines.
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
  void add_to(const Fold& fold, Planes totals, ptrdiff_t first, size_t count) const;
  // Brings lines into the cache, faster than using them one by one would.
  void fetch(ptrdiff_t first, size_t count) const;

 private:
  template <class Visit>
  void for_each_run(ptrdiff_t first, size_t count, const Visit& visit) const;

  struct Line {
    std::optional<Values> values;
    size_t to_end;  // of its block
  };

  size_t length_;
  Vector<Line> lines_;
};

// Lines of states, each `pitch` after the last.
struct StateLines {
  Planes operator[](size_t line) const { return first + line * pitch; }

  Planes first;
  size_t pitch;
};

// The outermost axis, whose inputs start at line `first`.
void slide_down(const Fold& fold, const ValueLines& lines, size_t first, SlideAxis axis, StateLines out);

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
