#include "array/labels.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "array/error.h"
#include "array/text.h"
#include "engine/runtime.h"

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

LabelIndex::LabelIndex(const Dimension& dimension) : labels_(dimension.labels), sorted_(labels_.size) {
  std::iota(sorted_.begin(), sorted_.end(), 0);
  const LabelOrder order = order_of(labels_);
  if (order == LabelOrder::Falling) std::reverse(sorted_.begin(), sorted_.end());
  if (order != LabelOrder::Unsorted) return;
  const auto order_between = [&](Row a, Row b) {
    checkpoint();
    return compare(labels_, a, labels_, b);
  };
  std::sort(sorted_.begin(), sorted_.end(), [&](Row a, Row b) { return order_between(a, b) < 0; });
  const auto repeat =
      std::adjacent_find(sorted_.begin(), sorted_.end(), [&](Row a, Row b) { return order_between(a, b) == 0; });
  if (repeat == sorted_.end()) return;
  throw error(sqlstate::data_exception, "dimension \"{}\" has the label {} twice, so it cannot be matched",
              dimension.name, to_literal(labels_.at(*repeat)))
      .with_hint(
          fmt::format("Give it distinct labels, or none with relabel(array, {}, null).", quote_name(dimension.name)));
}

Vector<Row> LabelIndex::find(const Column& values) const {
  Vector<Row> rows(values.size, no_row);
  for (size_t i = 0; i < values.size; ++i) {
    if (i > 0 && compare(values, i, values, i - 1) == 0) {
      rows[i] = rows[i - 1];
      continue;
    }
    checkpoint();
    const auto found = std::partition_point(sorted_.begin(), sorted_.end(),
                                            [&](Row row) { return compare(labels_, row, values, i) < 0; });
    if (found != sorted_.end() && compare(labels_, *found, values, i) == 0) rows[i] = *found;
  }
  return rows;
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
