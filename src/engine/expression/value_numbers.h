#pragma once

#include <memory>

#include "engine/collect/key_table.h"
#include "engine/expression/expression.h"
#include "engine/mutex.h"

namespace scidb {

// Gives distinct values the numbers from 1, in the order in which threads happen to meet them, and null the number 0.
class ValueNumbers {
 public:
  // Thrown when the values are too many or too large, or two are equal and yet look different, as 1.0 and 1.00 do.
  struct Unsuitable {
    const ValueNumbers* numbers;
  };

  ValueNumbers(TypeId type, size_t most);
  // An int32. Any thread may evaluate it.
  static ExpressionPtr number_of(const std::shared_ptr<ValueNumbers>& numbers, ExpressionPtr value);
  // Row i has the value with the number i. Any thread may call it, once no more are numbered.
  const Column& values();

 private:
  static void kernel(const KernelCall& call);
  void check_looks(const Column& values, const Vector<Row>& places) const;

  TypeId type_;
  size_t most_;
  SharedMutex mutex_;
  KeyTable table_;
  ColumnBuilder found_;
  Vector<uint64_t> looks_;  // for each number, what tells equal values apart
  size_t bytes_ = 0;
  Column values_;
};

}  // namespace scidb
