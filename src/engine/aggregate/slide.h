// Moving windows over fold states, one axis at a time. No value is ever subtracted, so none leaves a residue, and the
// work for each state is bounded whatever the width.
#pragma once

#include <cstddef>

#include "engine/aggregate/fold.h"

namespace scidb {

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

}  // namespace scidb
