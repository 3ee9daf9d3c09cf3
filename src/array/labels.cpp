#include "array/labels.h"

#include <algorithm>
#include <functional>

namespace scidb {

LabelOrder order_of(const Column& labels) {
  if (labels.type == TypeId::Int64 && !labels.missing) {
    const std::span values(labels.data<int64_t>(), labels.size);
    if (std::ranges::adjacent_find(values, std::greater_equal()) == values.end()) return LabelOrder::Rising;
  }
  bool rising = true;
  bool falling = true;
  for (size_t row = 1; row < labels.size && (rising || falling); ++row) {
    const int order = compare(labels, row - 1, labels, row);
    rising &= order < 0;
    falling &= order > 0;
  }
  if (rising) return LabelOrder::Rising;
  return falling ? LabelOrder::Falling : LabelOrder::Unsorted;
}

bool same_labels(const Column& a, const Column& b) {
  if (a.size != b.size || a.type != b.type) return false;
  for (size_t row = 0; row < a.size; ++row) {
    if (compare(a, row, b, row) != 0) return false;
  }
  return true;
}

Column dimension_values(const Dimension& dimension, const Column& coordinates) {
  if (!dimension.is_labelled()) return coordinates;
  if (!dimension.labels) return Column::repeat(Value::null(dimension.label_type), coordinates.size);
  Vector<Row> rows(coordinates.size);
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto row = static_cast<uint64_t>(coordinates.data<Coordinate>()[i] - dimension.range.low);
    rows[i] = row < dimension.labels.size ? static_cast<Row>(row) : no_row;
  }
  return take(dimension.labels, rows);
}

}  // namespace scidb
