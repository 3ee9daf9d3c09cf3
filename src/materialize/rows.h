// Passes over any number of rows, on the engine's spilling sets and its sorter.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "array/schema.h"
#include "engine/collect/ordering.h"
#include "engine/collect/row_set.h"

namespace scidb::materializing {

// A closed set.
using Rows = std::shared_ptr<RowSet>;

// Gives int64 ranks that order and compare as the values do. It belongs on the backend's thread.
using Ranker = std::function<Column(const Column&)>;

// Any thread may call it.
using Conversion = std::function<Column(const Column&)>;

// One column of the rows.
struct Field {
  Attribute attribute;
  Ranker rank = {};        // if only the server can compare its values
  bool is_padded = false;  // its text ends in blanks that do not count

  // For a column that the rows hold in a narrow form: how to get its values, and keys that sort as those do.
  Conversion widen = {}, sortable = {};
};
using Fields = std::vector<Field>;
std::vector<std::string> names_of(std::span<const Field> fields);
// With the values of the fields, and no further columns.
Batch widened(Batch batch, std::span<const Field> fields);

struct Key {
  size_t column;
  bool descending = false;
  Ranker rank = {};
  Conversion sortable = {};
};
using Keys = std::vector<Key>;
Keys keys_of(const Fields& fields, std::span<const size_t> columns);
// For the columns that comparable_keys gives.
std::vector<SortKey> directions_of(const Keys& keys);
Keys operator+(Keys first, const Keys& second);

// A bit for each row. Many threads may set bits at once.
class Marks {
 public:
  explicit Marks(int64_t size) : size_(size), words_(size / 64 + 1) {}

  int64_t size() const { return size_; }
  void set(int64_t row);
  // Sets the bits from `first` on whose byte is not 0.
  void set(int64_t first, std::span<const uint8_t> flags);
  bool has(int64_t row) const { return (words_[row / 64] >> (row % 64) & 1) != 0; }
  // The first marked row from `row` on, or size().
  int64_t next(int64_t row) const;
  int64_t count(int64_t first, int64_t end) const;

 private:
  int64_t size_;
  Vector<uint64_t> words_;
};

// Both get each batch, in parallel, with the number of its first row. The second takes the rows out of the set.
using BatchChange = FunctionRef<Batch(Batch, int64_t)>;
Rows derive(const RowSet& rows, BatchChange change);
Rows transform(Rows rows, BatchChange change);
void for_each_batch(const RowSet& rows, FunctionRef<void(const Batch&, int64_t)> visit);
// The rows from `first` up to `end`, in their order, a batch at a time.
void read_rows(const RowSet& rows, int64_t first, int64_t end, FunctionRef<void(Batch, int64_t)> visit);
Batch row_at(const RowSet& rows, int64_t number);
// With place holders for the other columns, and none past `width`.
Batch only_columns(const Batch& batch, std::span<const size_t> columns, size_t width);
// Drops each row that has the same bits as the one before it. The batch has rows.
Batch without_repeats(const Batch& batch);

// Stable, with nulls first and then NaNs. The columns from `width` on are dropped.
Rows sort_by(Rows rows, const Keys& keys, size_t width = SIZE_MAX);
Vector<Row> order_by(const Batch& batch, const Keys& keys);
// The rows that differ from the one before in a key, and the first. A null equals a null.
Marks mark_runs(const RowSet& rows, const Keys& keys);
// A column for each key, which the engine orders quickly and as the key's values are ordered.
Batch comparable_keys(const Batch& batch, const Keys& keys);
// The rows whose keys are below those of the row before.
Marks mark_descents(const RowSet& rows, const Keys& keys);

}  // namespace scidb::materializing
