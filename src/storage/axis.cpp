#include "storage/axis.h"
#include "engine/label_index.h"

#include <algorithm>
#include <numeric>

#include "array/text.h"
#include "engine/runtime.h"

namespace scidb {

Axis::Axis(Dimension dimension, const AxisState& state) : dimension_(std::move(dimension)), order_(state.order) {
  if (state.has_late_labels) sort_slots();
}

bool Axis::precedes(const Column& left, Row left_row, const Column& right, Row right_row) const {
  checkpoint();
  const int comparison = compare(left, left_row, right, right_row);
  return order_ == LabelOrder::Falling ? comparison > 0 : comparison < 0;
}

// Most labels came in order, so only the rest are sorted.
void Axis::sort_slots() {
  const auto by_label = [&](Row left, Row right) { return precedes(by_slot(), left, by_slot(), right); };
  Vector<Row> timely, late;
  for (Row slot = 0; slot < size(); ++slot)
    (timely.empty() || by_label(timely.back(), slot) ? timely : late).push_back(slot);
  std::stable_sort(late.begin(), late.end(), by_label);
  slots_.resize(size());
  std::merge(timely.begin(), timely.end(), late.begin(), late.end(), slots_.begin(), by_label);
}

Column Axis::by_position() const { return slots_.empty() ? by_slot() : take(by_slot(), slots_); }

Vector<Row> Axis::positions_of(const Column& labels) const {
  if (order_ == LabelOrder::Unsorted && size() > 0) return LabelIndex(dimension_).find(labels);
  Vector<Row> positions(labels.size, no_row);
  for (Row row = 0; row < labels.size; ++row) {
    Row low = 0, high = size();
    while (low < high) {
      const Row middle = std::midpoint(low, high);
      if (precedes(by_slot(), slot_at(middle), labels, row)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    if (low < size() && compare(by_slot(), slot_at(low), labels, row) == 0) positions[row] = low;
  }
  return positions;
}

void Axis::check_room(size_t count, const Value& example, std::string_view array) const {
  const auto room = static_cast<size_t>(std::min<int64_t>(dimension_.range.length(), no_row));
  if (size() + count <= room) return;
  throw error(sqlstate::outside_bounds, "dimension \"{}\" of array \"{}\" has no label {} and no room for it",
              dimension_.name, array, to_literal(example))
      .with_detail(fmt::format("It has {} labels of at most {}, and {} are new.", size(), room, count))
      .with_hint(
          "Cells are matched by label. Give the source the same labels with relabel(A, dimension, expression), "
          "or declare the dimension unbounded.");
}

Vector<Row> Axis::add(const Column& labels, LabelOrder order_if_empty, std::string_view array) {
  Vector<Row> slots = positions_of(labels), unknown;
  for (Row row = 0; row < labels.size; ++row) {
    if (slots[row] == no_row) {
      unknown.push_back(row);
    } else {
      slots[row] = slot_at(slots[row]);
    }
  }
  if (unknown.empty()) return slots;
  if (size() == 0) order_ = order_if_empty;

  const auto by_label = [&](Row left, Row right) { return precedes(labels, left, labels, right); };
  std::stable_sort(unknown.begin(), unknown.end(), by_label);
  Vector<Row> distinct;
  for (const Row row : unknown) {
    if (distinct.empty() || by_label(distinct.back(), row)) distinct.push_back(row);
  }
  check_room(distinct.size(), labels.at(distinct.back()), array);
  if (order_ == LabelOrder::Unsorted) std::sort(distinct.begin(), distinct.end());
  for (size_t place = 0; place < distinct.size(); ++place) slots[distinct[place]] = size() + place;
  for (size_t place = 1; place < unknown.size(); ++place) {
    if (slots[unknown[place]] == no_row) slots[unknown[place]] = slots[unknown[place - 1]];
  }

  const bool is_late = order_ != LabelOrder::Unsorted && size() > 0 &&
                       (has_late_labels() || precedes(labels, distinct.front(), by_slot(), size() - 1));
  const Column added = take(labels, distinct);
  dimension_.labels = size() == 0 ? added : concatenate(std::vector{by_slot(), added});
  if (is_late) sort_slots();
  return slots;
}

}  // namespace scidb
