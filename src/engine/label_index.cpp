#include "engine/label_index.h"

#include <algorithm>
#include <numeric>

#include "array/error.h"
#include "array/text.h"
#include "engine/runtime.h"

namespace scidb {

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

}  // namespace scidb
