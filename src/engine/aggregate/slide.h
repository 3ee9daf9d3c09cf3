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
// The same from values, for the outermost axis.
Stage slide_values(const Fold& fold, Values values, SlideAxis axis, size_t inner);

// The outermost axis, for a window whose lines together would not fit the caches. The axis is cut into blocks one
// shorter than the window, and each block into the same pieces. The windows of a piece are then made of its own lines,
// those of the same piece in the next block, and whole pieces between, of which only the totals are kept.
class TallSlide {
 public:
  TallSlide(const Fold& fold, size_t pieces, size_t inner);

  // These take each piece in turn, with no values where all its lines are empty. The first block only enters. From then
  // on, `windows` first gives those that start in the piece that leaves.
  Stage windows(const std::optional<Values>& leaving, const std::optional<Values>& entering, size_t lines) const;
  void enter(const std::optional<Values>& entering, size_t lines);

 private:
  Planes total(size_t piece) const { return totals_.planes() + piece * inner_; }

  const Fold* fold_;
  size_t pieces_, inner_;
  size_t piece_ = 0;
  // Before the piece that is next, the entering block's; from it on, each with all the later ones of the leaving block.
  // Then a line without values, and the total of what has entered of this block.
  FoldStates totals_;
};

}  // namespace scidb
