#include "storage/draft.h"

#include <algorithm>

#include "array/text.h"
#include "engine/nodes/nodes.h"
#include "storage/index_upkeep.h"

namespace scidb {

Draft::Draft(StoredArray& array, Author author)
    : array_(array),
      base_(array.newest()),
      record_(base_),
      version_{base_.number + 1, base_.number},
      axes_(array.schema().rank()) {
  record_.number = version_.number;
  record_.time = std::max(base_.time, array.relation().now());
  record_.by_sql = author == Author::Sql;
  if (base_.by_sql && record_.by_sql) {
    const std::optional<StoredRow> before = find_version(array.table(), base_.previous);
    version_.last_kept = before ? before->first_version : 0;
  }
  record_.previous = version_.last_kept;
}

Axis& Draft::axis(size_t dimension) {
  std::optional<Axis>& axis = axes_[dimension];
  if (axis) return *axis;
  return axis.emplace(array_.axis(base_, dimension));
}

void Draft::clear() {
  for (const RowKind kind : {RowKind::Cells, RowKind::Labels}) {
    for_each_row(array_.table(), {kind}, [&](const StoredRow& row) { version_.retire(array_.table(), row); });
  }
  base_.cells = {};
  base_.axes.assign(base_.axes.size(), {});
  record_.axes = base_.axes;
}

void Draft::set_labels(size_t dimension, Column labels) {
  Dimension labelled = array_.schema().dimensions[dimension];
  const AxisState state{.order = order_of(labels)};
  labelled.labels = std::move(labels);
  axes_[dimension].emplace(std::move(labelled), state);
}

Coordinate Draft::next_position(size_t dimension) {
  base_.cells.box = array_.occupied_slots(base_);
  base_.cells.is_tight = true;
  if (base_.cells.box.empty()) return array_.schema().dimensions[dimension].range.low;
  return base_.cells.box[dimension].high + 1;
}

std::string Draft::cell_text(const Point& slots) const {
  std::string text;
  for (size_t place = 0; place < slots.size(); ++place) {
    const Dimension& dimension = array_.schema().dimensions[place];
    const std::optional<Axis>& axis = axes_[place];
    const Value shown = axis ? axis->by_slot().at(slots[place] - dimension.range.low) : Value::integer(slots[place]);
    text += fmt::format("{}{} = {}", place == 0 ? "" : ", ", dimension.name, to_literal(shown));
  }
  return text;
}

void Draft::write_labels(size_t dimension, const Axis& axis) {
  const size_t stored = base_.axes[dimension].labels.cells;
  if (axis.size() == stored) return;
  ChunkSet set = array_.labels(base_, dimension);
  const Range slots{static_cast<Coordinate>(stored), static_cast<Coordinate>(axis.size()) - 1};
  const NodePtr added =
      make_tiles(set.schema(), {Tile::dense({slots}, {axis.by_slot().slice(stored, slots.length())})});
  record_.axes[dimension] = {write_chunks(std::move(set), {.overwritten = added}, version_), axis.order(),
                             axis.has_late_labels()};
}

void Draft::commit(const SetChange& change) {
  const bool adds_stray_cells = !change.is_segmented && (change.overwritten || change.inserted);
  if (record_.segmentation && adds_stray_cells) record_.segmentation->is_intact = false;
  const ChunkSet cells = array_.cells(base_);
  IndexUpkeep indexes(cells, base_.number);
  record_.cells = write_chunks(cells, change, {version_.number, version_.last_kept, &indexes});
  for (size_t dimension = 0; dimension < axes_.size(); ++dimension) {
    if (const std::optional<Axis>& axis = axes_[dimension]) write_labels(dimension, *axis);
  }
  ChunkTable& table = array_.table();
  if (base_.number == 0 || base_.number != version_.last_kept) {
    if (const std::optional<StoredRow> replaced = find_version(table, base_.number)) table.remove(*replaced);
  }
  write_version(table, record_, array_.schema());
  table.show_changes();
  indexes.finish(array_);
}

}  // namespace scidb
