// Finding positions on a labelled axis.
#pragma once

#include <optional>

#include "array/schema.h"

namespace scidb {

enum class LabelOrder { Rising, Falling, Unsorted };

// Fewer than two labels count as rising, and a repeated label as unsorted.
LabelOrder order_of(const Column& labels);

// Looks labels up by value. Refuses an axis with a repeated label, which cannot be matched.
class LabelIndex {
 public:
  explicit LabelIndex(const Dimension& dimension);
  // The row among the labels of each value, or no_row. The values have the labels' type.
  Vector<Row> find(const Column& values) const;

 private:
  Column labels_;
  Vector<Row> sorted_;
};

// Whether two axes have the same labels in the same places.
bool same_labels(const Column& a, const Column& b);
// What rows show for these positions: their labels, or the positions themselves.
Column dimension_values(const Dimension& dimension, const Column& coordinates);

}  // namespace scidb
