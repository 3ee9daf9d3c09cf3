// Folds that read integers of up to 32 bits as they are, of which a vector holds up to eight times as many.
#pragma once

#include "engine/aggregate/fold.h"

namespace scidb {

// Has the states and the results of the fold of int64 or uint64 for a sum, and else of doubles. Null unless the input
// is such an integer or a bool, and the kind is Sum, Mean, Least or Greatest.
const Fold* narrow_fold(FoldKind kind, TypeId input);

}  // namespace scidb
