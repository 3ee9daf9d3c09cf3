// The expressions for what each cell reads in its row of a small side.
#pragma once

#include <optional>

#include "engine/collect/keyed_rows.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

class RowReader {
 public:
  // For cells that know their row.
  explicit RowReader(ExpressionPtr row) : row_(std::move(row)) {}
  // For cells that find it by these keys, which may be one dimension. No key repeats.
  RowReader(const KeyedRows& keyed, const Expressions& keys, std::optional<KeyAxis> axis);

  // A function of the row, which is null for a cell that has none.
  ExpressionPtr read(FunctionRef<ExpressionPtr(ExpressionPtr)> of_row) const;
  ExpressionPtr column(const Column& values, const Type& type) const;

 private:
  ExpressionPtr row_;
  ExpressionPtr key_, row_of_input_;  // if results are remembered for each key
  bool is_tabulated_ = false;
};

}  // namespace scidb::pg
