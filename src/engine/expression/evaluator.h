#pragma once

#include <memory>

#include "array/tile.h"
#include "engine/expression/expression.h"

namespace scidb {

// An expression compiled to a list of vector steps. Many threads may use one at once.
class Evaluator {
 public:
  explicit Evaluator(ExpressionPtr expression);

  // A value for each row of the tile. Empty cells raise no error.
  Column evaluate(const Tile& tile) const;
  // For an expression that reads only attribute 0.
  Column evaluate_on(Column input) const;

  struct Program;

 private:
  std::shared_ptr<const Program> program_;
};

// The value of an expression that reads no cell.
Value evaluate_constant(const ExpressionPtr& expression);

}  // namespace scidb
