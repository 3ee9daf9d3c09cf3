// Where the rows of a layer gather while one task runs its instances.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/collect/batch_store.h"
#include "uaf/function.h"

namespace scidb::uaf {

// The columns of a layer's rows: the identifiers, ROW_I and COLUMN_I where it has them, and its own.
std::vector<Field> row_fields(std::span<const Field> identifiers, const Layer& layer);

class LayerWriter {
 public:
  LayerWriter(const Layer& layer, std::span<const Field> identifiers);

  size_t size() const { return size_; }
  Rows add(size_t count);
  // Forgets the rows since the last instance ended.
  void drop_instance() { size_ = instance_start(); }
  // Puts a row of nulls in their place.
  void replace_by_failure(std::string_view reason);
  // Gives the rows since the last instance ended the identifiers of a series, or null ones.
  void end_instance(const Series* series);
  // Hands over the rows in pieces, and is empty again. A column that is not wanted is a place holder.
  void take(const std::vector<bool>& wanted, FunctionRef<void(Batch)> sink);

 private:
  friend class Rows;

  // Until the rows are taken, a null Double is null_real. The other types have missing bytes.
  enum Place : size_t { RowIndex, ColumnIndex, FirstOwn };

  size_t instance_start() const { return instance_ends_.empty() ? 0 : instance_ends_.back(); }
  void grow(size_t capacity);
  const Column& checked(size_t place, TypeId type) const;
  void set(size_t place, size_t row, const Cell& cell);
  void copy(size_t place, size_t row, const Column& values, size_t first, size_t count);
  // Each value `repeat` times in a row, and all of them again until `count` rows are filled.
  void spread(size_t place, size_t row, size_t count, const Column& values, size_t repeat);

  const Layer& layer_;
  std::vector<Column> columns_;  // with room for capacity_ rows; an axis that the layer lacks has no type
  size_t size_ = 0, capacity_ = 0;
  std::shared_ptr<TextArena> text_ = std::make_shared<TextArena>();
  std::vector<ColumnBuilder> identifiers_;  // a value for each instance that has rows
  Vector<size_t> instance_ends_;
};

}  // namespace scidb::uaf
