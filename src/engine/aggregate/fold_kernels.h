#pragma once

#include "engine/aggregate/fold.h"

namespace scidb::folding {

// A Fold without its `finish`, on vectors of 4 or 8 lanes. Both give the same bits.
template <size_t lanes>
Fold kernels_of(FoldKind kind, TypeId input);

}  // namespace scidb::folding
