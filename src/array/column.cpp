#include "array/column.h"

#include <algorithm>
#include <cstring>

#include "array/error.h"
#include "array/order.h"
#include "array/simd.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

SCIDB_WIDE_SIMD bool has_no_row(std::span<const Row> rows) {
  Row greatest = 0;
  for (const Row row : rows) greatest = std::max(greatest, row);
  return greatest == no_row;
}

template <class T>
void take_values(const T* from, std::span<const Row> rows, bool has_gaps, T* __restrict to, T otherwise) {
  const size_t size = rows.size();
  if (has_gaps) {
    for (size_t i = 0; i < size; ++i) to[i] = rows[i] == no_row ? otherwise : from[rows[i]];
    return;
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < size; ++i) to[i] = from[rows[i]];
}

template <class T>
SCIDB_SIMD void repeat_each(const T* from, size_t count, size_t times, T* to, size_t size) {
  if (times == 1) std::copy_n(from, count, to);
  for (size_t i = 0; times > 1 && i < count; ++i) std::fill_n(to + i * times, times, from[i]);
  // What is done doubles, while it is short enough to be read from the L1 cache.
  for (size_t done = count * times, step = done; done < size; done += step, step = step < 512 ? done : step) {
    std::copy_n(to, std::min(step, size - done), to + done);
  }
}

template <class T>
SCIDB_SIMD size_t count_changes(const T* values, size_t count) {
  uint32_t changes = 0;
  for (size_t i = 1; i < count; ++i) changes += values[i] != values[i - 1];
  return changes;
}

}  // namespace

Column Column::allocate(TypeId type, size_t size) {
  if (size >= no_row) throw error(sqlstate::limit_exceeded, "cannot hold {} values in one column", size);
  Column column{type, size, Buffer::allocate(size, width_of(type))};
  if (is_bytes(type)) std::uninitialized_fill_n(column.data<std::string_view>(), size, std::string_view());
  return column;
}

Column Column::repeat(const Value& value, size_t size) {
  Column column = allocate(value.type, size);
  with_width(width_of(value.type), [&]<class T>(T content) {
    if constexpr (std::is_arithmetic_v<T>) {
      content = value.as<T>();
    } else {
      const Bytes text = Bytes::copy_of(value.bytes);
      column.text = text.buffer.owner();
      content = text.view();
    }
    std::fill_n(column.data<T>(), size, content);
  });
  if (value.is_null()) column.missing = Buffer::filled(size, value.missing);
  return column;
}

Column Column::from_values(TypeId type, std::span<const Value> values) {
  ColumnBuilder builder(type, values.size());
  for (const Value& value : values) builder.push_value(value);
  return builder.finish();
}

Value Column::at(size_t row) const {
  if (is_missing(row)) return Value::null(type, missing_bytes()[row]);
  return with_width(width_of(type), [&]<class T>(T) { return Value::of(type, data<T>()[row]); });
}

Column Column::slice(size_t first, size_t count) const {
  if (!values) return {};
  return {type, count, values.from(first * width_of(type)), missing.from(first), text};
}

bool Column::has_missing() const { return count_zeros(missing_bytes(), size) < size; }

size_t Column::byte_size() const {
  if (!values) return 0;
  size_t bytes = size * (width_of(type) + static_cast<bool>(missing));
  if (is_bytes(type)) {
    for (const std::string_view value : std::span(data<std::string_view>(), size)) bytes += value.size();
  }
  return bytes;
}

SCIDB_SIMD void mark_no_rows(std::span<const Row> rows, uint8_t* __restrict marks) {
  for (size_t i = 0; i < rows.size(); ++i) marks[i] = rows[i] == no_row;
}

Buffer no_row_marks(std::span<const Row> rows) {
  Buffer marks = Buffer::allocate(rows.size());
  mark_no_rows(rows, marks.as<uint8_t>());
  return marks;
}

SCIDB_SIMD void redirect_rows(const uint8_t* __restrict mask, Row other, std::span<Row> rows) {
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = mask[i] != 0 ? other : rows[i];
}

size_t count_runs(const Column& values) {
  return 1 +
         with_width(width_of(values.type), [&]<class T>(T) { return count_changes(values.data<T>(), values.size); });
}

Column take(const Column& column, std::span<const Row> rows) {
  if (!column) return {};
  Column taken = Column::allocate(column.type, rows.size());
  taken.text = column.text;
  const bool has_gaps = has_no_row(rows);
  with_width(width_of(column.type),
             [&]<class T>(T zero) { take_values(column.data<T>(), rows, has_gaps, taken.data<T>(), zero); });
  if (column.missing) {
    taken.missing = Buffer::allocate(rows.size());
    take_values(column.missing_bytes(), rows, has_gaps, taken.missing_bytes(), plain_null);
  } else if (has_gaps) {
    taken.missing = no_row_marks(rows);
  }
  return taken;
}

std::vector<Column> take(std::span<const Column> columns, std::span<const Row> rows) {
  std::vector<Column> taken;
  taken.reserve(columns.size());
  for (const Column& column : columns) taken.push_back(take(column, rows));
  return taken;
}

Column repeat_values(const Column& column, size_t times, size_t size) {
  Column repeated = Column::allocate(column.type, size);
  repeated.text = column.text;
  with_width(width_of(column.type),
             [&]<class T>(T) { repeat_each(column.data<T>(), column.size, times, repeated.data<T>(), size); });
  if (column.missing) {
    repeated.missing = Buffer::allocate(size);
    repeat_each(column.missing_bytes(), column.size, times, repeated.missing_bytes(), size);
  }
  return repeated;
}

Column concatenate(std::span<const Column> parts) {
  if (parts.size() == 1) return parts.front();
  size_t size = 0;
  bool any_missing = false;
  for (const Column& part : parts) {
    if (!part) return {};
    size += part.size;
    any_missing |= static_cast<bool>(part.missing);
  }
  Column whole = Column::allocate(parts.front().type, size);
  if (any_missing) whole.missing = Buffer::filled(size, 0);
  const auto text = is_bytes(whole.type) ? std::make_shared<TextArena>() : nullptr;
  const size_t width = width_of(whole.type);
  size_t first = 0;
  for (const Column& part : parts) {
    std::memcpy(whole.data<char>() + first * width, part.data<char>(), part.size * width);
    if (part.missing) std::memcpy(whole.missing_bytes() + first, part.missing_bytes(), part.size);
    if (text) text->keep(part.text);
    first += part.size;
  }
  whole.text = text;
  return whole;
}

Column detach(const Column& column) {
  if (!column) return {};
  const auto copy_of = [](const Buffer& buffer, size_t size) {
    return Bytes::copy_of({buffer.as<char>(), size}).buffer;
  };
  Column copy{column.type, column.size, copy_of(column.values, column.size * width_of(column.type))};
  if (column.missing) copy.missing = copy_of(column.missing, column.size);
  if (is_bytes(column.type)) {
    const auto text = std::make_shared<TextArena>();
    for (std::string_view& value : std::span(copy.data<std::string_view>(), copy.size)) value = text->copy(value);
    copy.text = text;
  }
  return copy;
}

int compare(const Column& left, size_t left_row, const Column& right, size_t right_row) {
  if (left.is_missing(left_row) || right.is_missing(right_row)) return compare(left.at(left_row), right.at(right_row));
  return with_storage_type(left.type, [&]<class T>(T) {
    const T a = left.data<T>()[left_row];
    const T b = right.data<T>()[right_row];
    if constexpr (std::is_arithmetic_v<T>) {
      return compare_numbers(a, b);
    } else {
      return compare_bytes(left.type, a, b);
    }
  });
}

ColumnBuilder::ColumnBuilder(TypeId type, size_t expected_size)
    : column_{type},
      first_capacity_(std::max<size_t>(expected_size, 8)),
      text_(is_bytes(type) ? std::make_shared<TextArena>() : nullptr) {}

void ColumnBuilder::grow() {
  const size_t capacity = std::max(capacity_ * 2, first_capacity_);
  Column grown = Column::allocate(column_.type, capacity);
  std::copy_n(column_.data<char>(), column_.size * width_of(column_.type), grown.data<char>());
  if (column_.missing) {
    grown.missing = Buffer::filled(capacity, 0);
    std::copy_n(column_.missing_bytes(), column_.size, grown.missing_bytes());
  }
  grown.size = column_.size;
  column_ = std::move(grown);
  capacity_ = capacity;
}

void ColumnBuilder::push_missing(uint8_t missing) {
  with_width(width_of(column_.type), [&](auto zero) { push(zero); });
  if (!column_.missing) column_.missing = Buffer::filled(capacity_, 0);
  column_.missing_bytes()[column_.size - 1] = missing;
}

void ColumnBuilder::push_value(const Value& value) {
  if (value.is_null()) return push_missing(value.missing);
  with_width(width_of(column_.type), [&]<class T>(T) { push(value.as<T>()); });
}

void ColumnBuilder::push_from(const Column& column, size_t row) {
  if (column.is_missing(row)) return push_missing(column.missing_bytes()[row]);
  with_width(width_of(column_.type), [&]<class T>(T) { push(column.data<T>()[row]); });
}

Column ColumnBuilder::finish() {
  if (!column_) grow();
  Column finished = std::move(column_);
  finished.text = text_;
  *this = ColumnBuilder(finished.type, first_capacity_);
  return finished;
}

}  // namespace scidb
