// Where the rows of a layer gather while one task runs its instances.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/collect/row_set.h"
#include "engine/node.h"
#include "uaf/function.h"

namespace scidb::uaf {

// The columns of a layer's rows: the identifiers, ROW_I and COLUMN_I where it has them, and its own.
std::vector<Field> row_fields(std::span<const Field> identifiers, const Layer& layer);
// How many rows of so many columns to make, or to read back, at once.
size_t rows_at_once(size_t columns);
// A closed set of a layer's rows, as a node whose regions have no more than that.
NodePtr make_layer_rows(const Schema& schema, std::shared_ptr<RowSet> rows);

class LayerWriter {
 public:
  enum class Start { Null, Unset };

  // `wanted` has a flag for each of the row_fields, or none if the layer is not wanted.
  LayerWriter(const Layer& layer, std::span<const Field> identifiers, const std::vector<bool>& wanted);

  size_t rows_per_piece() const { return rows_per_piece_; }
  bool is_full() const { return size_ >= rows_per_piece_; }
  // So many for each of the `joined` instances. `instances_left` counts those, and tells how much room to make.
  Rows add(size_t each, Start start = Start::Null, size_t joined = 1, size_t instances_left = 1);
  // Forgets the rows since the last instance ended.
  void drop_instance() { null_end_ = size_ = instance_start(); }
  // Puts a row of nulls in their place.
  void replace_by_failure(std::string_view reason);
  // Gives the rows since the last instance ended the identifiers of a series, or null ones. If it `goes_on`, so does
  // the count of its rows. Joined instances each get their own identifiers, and the first one's axes.
  void end_instance(const Series* series, bool goes_on);
  // Hands over the rows in pieces, and is empty again. A column that is not wanted is a place holder.
  void take(FunctionRef<void(Batch)> sink);

 private:
  friend class Rows;

  // Until the rows are taken, a null Double is null_real. The other types have missing bytes.
  enum Place : size_t { RowIndex, ColumnIndex, FirstOwn };

  // Instances that follow each other, with as many rows each.
  struct Group {
    size_t end, each, instances_through;
  };

  size_t instance_start() const { return groups_.empty() ? 0 : groups_.back().end; }
  // Kernels may read back their own columns, so only an axis can be left out.
  bool is_kept(size_t place) const { return place >= FirstOwn || wanted_[place]; }
  void grow(size_t capacity);
  // Repeats the rows from `first` on, `each` at a time, up to the last.
  void repeat_rows(const Column& column, size_t first, size_t each) const;
  Batch piece_of(const Batch& identifiers, size_t first, size_t count) const;
  const Column& checked(size_t place, TypeId type) const;
  [[noreturn]] void refuse_type(TypeId type) const;
  void set(size_t place, size_t row, const Cell& cell);
  void set_converted(size_t place, size_t row, const Cell& cell);
  void copy(size_t place, size_t row, const Column& values, size_t first, size_t count);
  // Each value `repeat` times in a row, and all of them again until `count` rows are filled.
  void spread(size_t place, size_t row, size_t count, const Column& values, size_t repeat);

  const Layer& layer_;
  std::vector<Column> columns_;  // with room for capacity_ rows; an axis that the layer lacks has no type
  std::vector<uint8_t> wanted_, wanted_identifiers_;
  std::vector<size_t> nulled_[2];  // for each Start, the places that it makes null
  size_t rows_per_piece_, size_ = 0, capacity_ = 0;
  size_t null_end_ = 0;      // the rows from size_ to before this one are null already
  size_t earlier_rows_ = 0;  // of an instance that goes on
  std::shared_ptr<TextArena> text_ = std::make_shared<TextArena>();
  std::vector<ColumnBuilder> identifiers_;  // a value for each instance that has rows
  Vector<Group> groups_;
};

}  // namespace scidb::uaf
