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

// The states are shaped [outer][axis.inputs][inner], and the result [outer][axis.outputs][inner].
FoldStates slide(const Fold& fold, Planes states, size_t outer, SlideAxis axis, size_t inner);

}  // namespace scidb
