// What a scan of stored chunks offers beyond a Node's cells.
#pragma once

#include "array/coded.h"
#include "array/format/chunk_format.h"
#include "engine/node.h"

namespace scidb {

class StoredCells : public Node {
 public:
  using Node::Node;

  // As `produce`, but text and decimals keep the form that they are stored in.
  virtual void produce_coded(const Box& box, FunctionRef<void(const CodedTile&)> sink) const = 0;
  // Whether `admits` takes an attribute's statistics in any chunk that was opened and overlaps the box.
  virtual bool may_hold(const Box& box, size_t attribute, FunctionRef<bool(const Statistics&)> admits) const = 0;
  // At the next opening alone, the reader will also drop each cell whose value is strictly between these bounds. False
  // if that spares no reading.
  virtual bool drop_between(const ValueBounds& /*gap*/) { return false; }
};

inline bool may_lie_within(const Statistics& statistics, const ValueBounds& bounds) {
  if (statistics.nans > 0) return true;
  const auto precedes = [](const Value& left, const Value& right) {
    return !left.is_null() && !right.is_null() && left.type == right.type && compare(left, right) < 0;
  };
  return statistics.values > 0 && !precedes(statistics.max, bounds.low) && !precedes(bounds.high, statistics.min);
}

}  // namespace scidb
