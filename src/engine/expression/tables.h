// Functions of one value, computed once for each distinct value. Throughout, `function` is an expression whose only
// input is attribute 0, and a result that can raise an error is not computed before a cell needs it.
#pragma once

#include <memory>
#include <shared_mutex>

#include "engine/collect/key_table.h"
#include "engine/expression/expression.h"

namespace scidb {

// Attribute 0, for a `function`.
ExpressionPtr function_input(const Type& type);
// Whether no part of the expression can fail, so that it may be computed for values that no cell needs.
bool is_harmless(const Expression& expression);
// The same expression on other arguments.
ExpressionPtr with_arguments(const ExpressionPtr& expression, std::vector<ExpressionPtr> arguments);

// function(entries[place - first]), where `place` is an integer that names an entry unless it is missing.
ExpressionPtr of_entries(ExpressionPtr function, Column entries, ExpressionPtr place, int64_t first = 0);
// The same for uint16 codes that are used many times. The results may be worked out at once.
ExpressionPtr of_codes(ExpressionPtr function, Column entries, ExpressionPtr codes);
// function(value). The results are remembered in a hash table and, for integers close together, in a plain one.
ExpressionPtr remembered(ExpressionPtr function, ExpressionPtr value);
// Whether any part of the expression is remembered.
bool remembers(const Expression& expression);
// Takes into the plain tables whatever depends on one of them alone.
ExpressionPtr with_tables_extended(const ExpressionPtr& expression);

// Gives distinct values the numbers from 1, in the order in which threads happen to meet them, and null the number 0.
class ValueNumbers {
 public:
  // Thrown when the values take too much memory, or when two are equal and yet look different, as 1.0 and 1.00 do.
  struct Unsuitable {
    const ValueNumbers* numbers;
  };

  explicit ValueNumbers(TypeId type);
  // An int32. Any thread may evaluate it.
  static ExpressionPtr number_of(const std::shared_ptr<ValueNumbers>& numbers, ExpressionPtr value);
  // Row i has the value with the number i. Any thread may call it, once no more are numbered.
  const Column& values();

 private:
  static void kernel(const KernelCall& call);
  void check_looks(const Column& values, const Vector<Row>& places) const;

  TypeId type_;
  std::shared_mutex mutex_;
  KeyTable table_;
  ColumnBuilder found_;
  Vector<uint64_t> looks_;  // for each number, what tells equal values apart
  size_t bytes_ = 0;
  Column values_;
};

}  // namespace scidb
