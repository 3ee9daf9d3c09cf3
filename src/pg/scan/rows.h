// From a plan's tiles to the executor's rows.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/read.h"

#include "pg/datums.h"

namespace scidb::pg {

// Some rows of a result. A column that nobody reads is a place holder.
struct Rows {
  size_t size;
  std::vector<Column> columns;
};

class RowSource {
 public:
  virtual ~RowSource() = default;
  virtual std::optional<Rows> next() = 0;
};
using RowSourcePtr = std::unique_ptr<RowSource>;

// What a column of the rows shows of each cell.
struct Field {
  enum class Kind { Nothing, Dimension, Position, Attribute };
  // By its place among row_columns(schema).
  static Field of_column(const Schema& schema, size_t column);

  Kind kind = Kind::Nothing;
  size_t place = 0;
};
std::vector<Field> every_field(const Schema& schema);
Request request_for_fields(const Schema& schema, const std::vector<Field>& fields);
// The fields of these rows of the tile.
Rows rows_at(const Schema& schema, const Tile& tile, const std::vector<Field>& fields, std::span<const Row> rows);

RowSourcePtr read_cells(NodePtr node, std::vector<Field> fields, TileReader::Order order);
// Of a node that is open, on this thread alone, until `next_box` gives null.
RowSourcePtr read_boxes(NodePtr node, std::vector<Field> fields, std::function<const Box*()> next_box);
// For a lookup in a stored array: all rows at once and in row-major order, without waking any thread. Null if they
// may be many.
RowSourcePtr read_few_cells(Node& node, const std::vector<Field>& fields);
// Gives these rows, once.
RowSourcePtr given_rows(Rows rows);

// Walks through rows, whose values it makes some hundreds at a time.
class RowCursor {
 public:
  // A column whose type is not valid is left out.
  explicit RowCursor(std::vector<SqlType> types);

  // Null gives no rows.
  void start(RowSourcePtr source);
  // Steps to a row whose values are made already, and cannot fail.
  bool advance_quickly() { return ++row_ < converted_; }
  bool advance() { return advance_quickly() || convert_more(); }
  // The values last until the next step.
  void copy_row(Datum* values, bool* nulls) const {
    const Datum* value = values_.data() + row_;
    const bool* null = nulls_.as<bool>() + row_;
    for (const size_t column : shown_) {
      values[column] = *value;
      nulls[column] = *null;
      value += capacity_;
      null += capacity_;
    }
  }
  // For an int64 column that was left out.
  int64_t integer_at(size_t column) const { return rows_.columns[column].data<int64_t>()[first_ + row_]; }

 private:
  bool convert_more();

  std::vector<SqlType> types_;
  std::vector<size_t> shown_;
  size_t capacity_;
  std::vector<Datum> values_;  // a column after another
  Buffer nulls_;
  ScratchContext memory_;
  RowSourcePtr source_;
  Rows rows_{};
  size_t first_ = 0, converted_ = 0;  // the part of rows_ whose values are made
  size_t row_ = 0;                    // within that part
};

}  // namespace scidb::pg
