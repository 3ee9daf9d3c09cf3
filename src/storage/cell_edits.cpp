// SQL's writes: cells in any order, by label or by position, that become one version.
#include <algorithm>

#include "array/text.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/key_table.h"
#include "engine/collect/tile_store.h"
#include "engine/runtime.h"
#include "storage/draft.h"

namespace scidb {
namespace {

Column map_coordinates(size_t size, const auto& coordinate_at) {
  Column column = Column::allocate(TypeId::Int64, size);
  for (size_t row = 0; row < size; ++row) column.data<Coordinate>()[row] = coordinate_at(row);
  return column;
}

// Numbers the labels that a statement brings. They get their slots only when it is the statement's turn to write.
class LabelNumbers {
 public:
  explicit LabelNumbers(TypeId type) : labels_(type) {}

  Column number(const Column& labels) {
    Vector<Row> firsts;
    const Vector<Row> numbers = numbers_.insert({&labels, 1}, &firsts);
    for (const Row row : firsts) labels_.push_from(labels, row);
    return map_coordinates(labels.size, [&](size_t row) { return numbers[row]; });
  }
  Column finish() { return labels_.finish(); }

 private:
  ColumnBuilder labels_;
  KeyTable numbers_;
};

// The schema of the cells by slot.
Schema without_labels(Schema schema) {
  for (Dimension& dimension : schema.dimensions) dimension.label_type = TypeId::Void;
  return schema;
}

class Edits final : public CellEdits {
 public:
  Edits(std::shared_ptr<StoredArray> seen, TakeTurn take_turn)
      : seen_(std::move(seen)), take_turn_(std::move(take_turn)), axes_(schema().rank()) {
    for (const Dimension& dimension : schema().dimensions) new_labels_.emplace_back(dimension.value_type());
  }

  void insert(std::vector<Column> dimensions, std::vector<Column> attributes) override {
    const size_t size = dimensions.empty() ? attributes.front().size : dimensions.front().size;
    if (size == 0) return;
    check_attributes(attributes);
    for (size_t place = 0; place < dimensions.size(); ++place) {
      const Dimension& dimension = schema().dimensions[place];
      Column& values = dimensions[place];
      check_not_null(values, "dimension", dimension.name);
      values.missing = {};
      if (dimension.is_labelled()) {
        values = new_labels_[place].number(values);
      } else {
        const auto [least, greatest] = std::minmax_element(values.data<Coordinate>(), values.data<Coordinate>() + size);
        check_position(dimension, *least, schema().name);
        check_position(dimension, *greatest, schema().name);
      }
    }
    if (schema().dataframe) dimensions = {map_coordinates(size, [&](size_t row) { return inserted_rows_ + row; })};
    inserted_rows_ += size;
    dimensions.insert(dimensions.end(), attributes.begin(), attributes.end());
    inserted_.add(Tile::dense({{0, static_cast<Coordinate>(size) - 1}}, std::move(dimensions)));
  }

  void update(std::vector<Column> positions, std::vector<Column> attributes) override {
    check_attributes(attributes);
    collect(updated_, std::move(positions), std::move(attributes));
  }

  void erase(std::vector<Column> positions) override { collect(erased_, std::move(positions), {}); }

  std::vector<Column> positions_of(std::vector<Column> dimensions) override {
    for (size_t place = 0; place < dimensions.size(); ++place) {
      const Dimension& dimension = schema().dimensions[place];
      if (!dimension.is_labelled()) continue;
      const Vector<Row> rows = seen_axis(place).positions_of(dimensions[place]);
      if (std::find(rows.begin(), rows.end(), no_row) != rows.end()) throw concurrent_update(schema().name);
      dimensions[place] = map_coordinates(rows.size(), [&](size_t row) { return dimension.range.low + rows[row]; });
    }
    return dimensions;
  }

  void finish() override {
    if (inserted_rows_ == 0 && !updated_ && !erased_) return;
    SetChange change;
    if (erased_) change.erased = erased_->finish();
    if (updated_) change.overwritten = updated_->finish();
    const int64_t seen_version = erased_ || updated_ ? seen_->newest().number : 0;
    take_turn_([&](StoredArray& array) {
      Draft draft(array, Draft::Author::Sql);
      if (array.newest().number != seen_version) change.unchanged_since = seen_version;
      if (inserted_rows_ > 0) change.inserted = place_inserted(draft);
      change.refuse_occupied = [&](const Point& slots) {
        throw error(sqlstate::unique_violation, "array \"{}\" already has a cell at {}", schema().name,
                    draft.cell_text(slots))
            .with_hint("To overwrite it, use UPDATE or AFL's insert.");
      };
      draft.commit(change);
    });
  }

 private:
  const Schema& schema() const { return seen_->schema(); }

  const Axis& seen_axis(size_t dimension) {
    std::optional<Axis>& axis = axes_[dimension];
    if (axis) return *axis;
    return axis.emplace(seen_->axis(seen_->newest(), dimension));
  }

  void check_not_null(const Column& column, std::string_view kind, std::string_view name) const {
    if (!column.has_missing()) return;
    throw error(sqlstate::not_null_violation, "null value in {} \"{}\" of array \"{}\" violates not-null constraint",
                kind, name, schema().name);
  }

  void check_attributes(std::span<const Column> columns) const {
    for (size_t place = 0; place < columns.size(); ++place) {
      const Attribute& attribute = schema().attributes[place];
      if (!attribute.nullable) check_not_null(columns[place], "attribute", attribute.name);
    }
  }

  void collect(std::unique_ptr<CellCollector>& collector, std::vector<Column> positions, std::vector<Column> columns) {
    if (positions.front().size == 0) return;
    if (!collector) {
      Schema collected = without_labels(schema());
      collected.attributes.resize(columns.size());
      collector = std::make_unique<CellCollector>(std::move(collected), CellCollector::Collisions::FirstWins);
    }
    for (size_t place = 0; place < positions.size(); ++place) {
      if (!seen_->newest().axes[place].has_late_labels) continue;
      const Axis& axis = seen_axis(place);
      const Coordinate low = schema().dimensions[place].range.low;
      const Column given = positions[place];
      positions[place] = map_coordinates(
          given.size, [&](size_t row) { return low + axis.slot_at(given.data<Coordinate>()[row] - low); });
    }
    collector->add(std::move(positions), std::move(columns), batches_++);
  }

  NodePtr place_inserted(Draft& draft) {
    const size_t rank = schema().rank();
    std::vector<Vector<Row>> slots(rank);
    for (size_t place = 0; place < rank; ++place) {
      if (!schema().dimensions[place].is_labelled()) continue;
      slots[place] = draft.axis(place).add(new_labels_[place].finish(), LabelOrder::Rising, schema().name);
    }
    const Coordinate first_row = schema().dataframe ? draft.next_position(0) : 0;
    CellCollector collector(without_labels(schema()), CellCollector::Collisions::Error);
    parallel_for(inserted_.size(), [&](size_t batch) {
      const Tile rows = inserted_.get(batch);
      inserted_.drop(batch);
      std::vector<Column> coordinates(rows.columns.begin(), rows.columns.begin() + rank);
      for (size_t place = 0; place < rank; ++place) {
        const Coordinate* const given = rows.columns[place].data<Coordinate>();
        const Coordinate low = schema().dimensions[place].range.low;
        if (schema().dataframe) {
          coordinates[place] = map_coordinates(rows.size, [&](size_t row) { return first_row + given[row]; });
        } else if (!slots[place].empty()) {
          coordinates[place] = map_coordinates(rows.size, [&](size_t row) { return low + slots[place][given[row]]; });
        }
      }
      collector.add(std::move(coordinates), {rows.columns.begin() + rank, rows.columns.end()}, batch);
    });
    return collector.finish();
  }

  std::shared_ptr<StoredArray> seen_;
  TakeTurn take_turn_;
  std::vector<std::optional<Axis>> axes_;  // as the statement sees them
  std::vector<LabelNumbers> new_labels_;
  TileStore inserted_;  // the columns of a batch are the dimensions, with labels as numbers, then the attributes
  size_t inserted_rows_ = 0;
  std::unique_ptr<CellCollector> updated_, erased_;
  uint64_t batches_ = 0;
};

}  // namespace

std::unique_ptr<CellEdits> make_edits(std::shared_ptr<StoredArray> seen, TakeTurn take_turn) {
  return std::make_unique<Edits>(std::move(seen), std::move(take_turn));
}

}  // namespace scidb
