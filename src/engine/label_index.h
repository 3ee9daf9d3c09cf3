#pragma once

#include "array/labels.h"

namespace scidb {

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

}  // namespace scidb
