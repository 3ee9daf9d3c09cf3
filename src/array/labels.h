// The labels of an axis.
#pragma once

#include "array/schema.h"

namespace scidb {

enum class LabelOrder { Rising, Falling, Unsorted };

// Fewer than two labels count as rising, and a repeated label as unsorted.
LabelOrder order_of(const Column& labels);

// Whether two axes have the same labels in the same places.
bool same_labels(const Column& a, const Column& b);
// What rows show for these positions: their labels, or the positions themselves.
Column dimension_values(const Dimension& dimension, const Column& coordinates);

}  // namespace scidb
