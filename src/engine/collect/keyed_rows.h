// The small side of a join by value. The large side is only streamed past it.
#pragma once

#include <memory>

#include "engine/collect/rows.h"

namespace scidb {

// Rows in memory that are found by their keys, which are equal as in a KeyTable.
class KeyedRows {
 public:
  // Whether so many rows may be held beside those of a few other sets.
  static bool fit(double rows, double bytes);
  enum class Matching {
    EqualKeys,
    NullsToo,   // a null equals a null
    AnyAtLast,  // keys that no row has find one more row, of nulls
  };
  // The first `key_count` columns are the keys, and the others the values. There must be some rows.
  KeyedRows(const Batch& rows, size_t key_count, Matching matching);

  size_t size() const;
  size_t width() const { return values_.size(); }
  // Of one key.
  size_t most_rows() const;
  bool has_repeated_keys() const { return most_rows() > 1; }
  // An int32 that is null where no row has these keys, whose types are those of the rows' own. Unless keys repeat, it
  // is the row.
  ExpressionPtr key_number(Expressions keys) const;
  // For one key. It is null if that is.
  ExpressionPtr has_key(ExpressionPtr key) const;
  // Each cell once for each row that has its keys, along one more dimension. One more attribute is that row.
  NodePtr each_match(const NodePtr& cells, Expressions keys) const;
  // These two are for AnyAtLast. The last attribute of the cells is their key_number, and becomes a row for which the
  // test, which reads it there, is true. A cell without such a row gets the one of nulls, which is never tested.
  NodePtr each_passing_match(const NodePtr& numbered, ExpressionPtr test) const;
  NodePtr first_passing_match(const NodePtr& numbered, ExpressionPtr test) const;
  // Also for AnyAtLast: of the rows with a key_number, the one at this place, or else the row of nulls.
  ExpressionPtr nth_row(ExpressionPtr number, Row place) const;
  // In the order of the rows that these give.
  const Column& values(size_t column) const { return values_[column]; }

  struct Index;

 private:
  std::shared_ptr<Index> index_;
  Batch values_;  // in the order of the keys' numbers
};

// The column's value at an int32 row. Where that is null, it is any value of the column, which must have some.
ExpressionPtr value_at_row(Column values, const Type& type, ExpressionPtr row);

}  // namespace scidb
