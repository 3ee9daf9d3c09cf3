#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "array/memory.h"
#include "array/types.h"
#include "array/value.h"

namespace scidb {

// The place of a value in one column. A column holds fewer than 2^32 values.
using Row = uint32_t;
inline constexpr Row no_row = UINT32_MAX;

// Values of one type, side by side. Copies share the bytes. Under a missing value or an empty cell lies an arbitrary
// number, or a string_view that is safe to read.
struct Column {
  // Numbers are left uninitialized and strings empty.
  static Column allocate(TypeId type, size_t size);
  static Column repeat(const Value& value, size_t size);
  static Column from_values(TypeId type, std::span<const Value> values);

  // False for the place holder of an attribute that nobody asked for.
  explicit operator bool() const { return static_cast<bool>(values); }
  template <class T>
  T* data() const {
    return values.as<T>();
  }
  // Null when no value is missing.
  uint8_t* missing_bytes() const { return missing.as<uint8_t>(); }
  bool is_missing(size_t row) const { return missing && missing_bytes()[row] != 0; }
  bool has_missing() const;
  Value at(size_t row) const;
  Column slice(size_t first, size_t count) const;
  // The memory that the values take, with their text.
  size_t byte_size() const;

  TypeId type = TypeId::Void;
  size_t size = 0;
  Buffer values = {};
  Buffer missing = {};
  Owner text = {};  // keeps the characters of strings alive
};

// The values at `rows`, where no_row gives a null. A place holder gives a place holder, here and below.
Column take(const Column& column, std::span<const Row> rows);
std::vector<Column> take(std::span<const Column> columns, std::span<const Row> rows);
// Writes a byte for each row: 1 if it is no_row.
void mark_no_rows(std::span<const Row> rows, uint8_t* marks);
Buffer no_row_marks(std::span<const Row> rows);
// Puts `other` in place of each row whose byte of the mask is set.
void redirect_rows(const uint8_t* mask, Row other, std::span<Row> rows);
// Each value `times` in a row, and all that over again until there are `size`, which must come out even.
Column repeat_values(const Column& column, size_t times, size_t size);
// There must be at least one part.
Column concatenate(std::span<const Column> parts);
// A copy whose strings no longer hold on to the text of others.
Column detach(const Column& column);
// AFL's order, for columns of one type.
int compare(const Column& left, size_t left_row, const Column& right, size_t right_row);
// Of neighbours with the same value, in a column that has rows. Missing rows count by what lies under them.
size_t count_runs(const Column& values);

// Makes a column one value at a time.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(TypeId type, size_t expected_size = 0);

  // T must be the storage type. Text is copied.
  template <class T>
  void push(T content) {
    if (column_.size == capacity_) grow();
    if constexpr (std::is_same_v<T, std::string_view>) content = text_->copy(content);
    column_.data<T>()[column_.size++] = content;
  }
  void push_missing(uint8_t missing = plain_null);
  void push_value(const Value& value);
  void push_from(const Column& column, size_t row);
  size_t size() const { return column_.size; }
  // Leaves the builder empty and ready for more.
  Column finish();

 private:
  void grow();

  Column column_;
  size_t capacity_ = 0;
  size_t first_capacity_;
  std::shared_ptr<TextArena> text_;
};

}  // namespace scidb
