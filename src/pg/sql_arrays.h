// PostgreSQL's own arrays, to and from elements and columns. Results lie in the current context.
#pragma once

#include <span>

#include "array/column.h"
#include "array/error.h"
#include "pg/types.h"

namespace scidb::pg {

struct SqlArray {
  Oid type;
  std::span<Datum> values;
  bool* nulls;
  std::span<const int> lengths;
};
SqlArray unpack_array(Datum array);
// Each dimension starts at 1.
Datum pack_array(const SqlArray& array);

struct ArrayColumn {
  Type type;
  Column column;
  std::span<const int> lengths;
};
// Decimals become doubles. The column may borrow from the array.
ArrayColumn unpack_column(Datum array);
// `shown` is the type that shows the column. SQL's own cast takes it to `element`, and rounds where AFL's truncates.
Datum pack_column(const Column& column, const SqlType& shown, Oid element, std::span<const int> lengths);

Error cannot_cast_array(Oid from, Oid to);

}  // namespace scidb::pg
