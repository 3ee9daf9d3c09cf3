// Makes a join on ranges into one on equal keys. The rows' bounds cut the line into intervals: a value's key is the
// number of its interval, and a row is listed under each interval that its range meets.
#pragma once

#include <memory>
#include <span>

#include "engine/collect/rows.h"

namespace scidb {

// A bound for each row. NaN is the greatest number, and a missing bound admits nothing.
struct RangeBound {
  Column values;
  bool is_upper, is_strict;
};

struct RangeKeys {
  ExpressionPtr key;  // an int32, which is null if the value is
  Batch rows;         // with their keys in a new first column; there is at least one
  bool is_exact;      // if not, a row that has a value's key may still not admit the value
};

// The bounds, of which there must be some, have the value's type: a number, a decimal, a date or a time.
RangeKeys key_by_ranges(ExpressionPtr value, std::span<const RangeBound> bounds, const Batch& rows);

}  // namespace scidb
