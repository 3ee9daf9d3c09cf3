#pragma once

#include <string_view>

#include "storage/rows.h"

namespace scidb {

// The labels of a stored axis. Chunks address a label by its slot, which it keeps for good, so a label that comes late
// takes its sorted place without moving any cell. Slots and positions both count from 0 here.
class Axis {
 public:
  // `dimension.labels` are by slot.
  Axis(Dimension dimension, const AxisState& state);

  size_t size() const { return by_slot().size; }
  const Column& by_slot() const { return dimension_.labels; }
  LabelOrder order() const { return order_; }
  bool has_late_labels() const { return !slots_.empty(); }
  Column by_position() const;
  Row slot_at(Row position) const { return slots_.empty() ? position : slots_[position]; }

  // For labels of the axis's type; no_row for one that it lacks.
  Vector<Row> positions_of(const Column& labels) const;
  // The slot of each label, which is a new one if need be. An axis without labels takes `order_if_empty`.
  Vector<Row> add(const Column& labels, LabelOrder order_if_empty, std::string_view array);

 private:
  bool precedes(const Column& left, Row left_row, const Column& right, Row right_row) const;
  void sort_slots();
  void check_room(size_t count, const Value& example, std::string_view array) const;

  Dimension dimension_;
  LabelOrder order_;
  Vector<Row> slots_;  // by position; empty while each slot is its position
};

}  // namespace scidb
