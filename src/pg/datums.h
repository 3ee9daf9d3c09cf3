// Columns to and from the server's values. Stored bytes are never cast to a Datum, since they can be forged.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "array/column.h"
#include "array/decimal.h"
#include "pg/types.h"

#include "pg/lifetime.h"

namespace scidb::pg {

// Fills a value and a flag for each row. `type` is the one that shows the column. Allocates in the current context.
void to_datums(const Column& column, const SqlType& type, Datum* values, bool* nulls);
// `shown` is the values' type, which must be the one that shows `type`. A value that does not fit is an error.
Column from_datums(TypeId type, Oid shown, std::span<const Datum> values, const bool* nulls);
Value value_of_datum(TypeId type, Oid shown, Datum value, bool is_null);
// When the statement began, in microseconds since 1970.
int64_t statement_time();

// The text of a numeric. It lies in `room` or, for a very long one, in the current context.
std::string_view numeric_text(Datum value, Decimal::Text& room);
// In the current context.
Datum numeric_datum(Decimal value);

// The content of a text, a bytea or another varlena, in the current context if it had to be fetched.
std::string_view varlena_view(Datum value);
// The bytes as they lie. They must outlive every use of the result.
inline Bytes borrow_bytes(std::string_view bytes) { return {Buffer(nullptr, bytes.data()), bytes.size()}; }
// Refuses more than one value can hold.
Datum make_varlena(std::string_view bytes);
// Also refuses what is not text in the database's encoding.
Datum make_text(std::string_view text);

// Puts a text or a bytea together from pieces, in the current context.
class VarlenaBuilder {
 public:
  void append(std::string_view bytes);
  Datum finish_bytes();
  Datum finish_text();

 private:
  char* data_ = nullptr;
  size_t size_ = VARHDRSZ;
  size_t capacity_ = 0;
};

// Gathers rows from the executor, and turns them into columns a batch at a time.
class RowBatch {
 public:
  explicit RowBatch(std::vector<RowColumn> columns);

  // Copies the values. Returns whether the batch is now full.
  bool add(const Datum* values, const bool* nulls);
  size_t size() const { return size_; }
  // Leaves the batch empty.
  std::vector<Column> take_columns();

 private:
  struct Layout {
    int16 length;
    bool by_value;
  };
  Datum keep(Datum value, int16 length);
  Datum keep_in_context(Datum value, int16 length);

  std::vector<RowColumn> columns_;
  std::vector<Layout> layouts_;
  size_t capacity_;
  Buffer values_, nulls_;  // a column after another
  size_t size_ = 0;
  size_t kept_bytes_ = 0, most_kept_bytes_;
  Buffer plain_values_;  // those that are passed by reference, and need only be copied
  ScratchContext kept_;
};

}  // namespace scidb::pg
