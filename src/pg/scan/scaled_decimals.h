// Decimals as integers over a power of ten, and checked int64 arithmetic on them.
#pragma once

#include <optional>

#include "engine/expression/expression.h"
#include "pg/scan/decimal_arithmetic.h"

#include "pg/scan/plan.h"

namespace scidb::pg {

// Thrown by these expressions, and by those on packed decimals, at a result that they cannot hold.
struct TooWide {};

struct ScaledExpression {
  bool is_always_null() const { return integers->kind == Expression::Kind::Constant && integers->constant.is_null(); }
  // For a scale that is no less than ours.
  ExpressionPtr at_scale(int wanted) const;
  // How many decimals each value shows. It is never null.
  ExpressionPtr shown_scales() const;

  ExpressionPtr integers;  // int64
  int scale = 0;
  ExpressionPtr shown = {};  // uint8; null if each value shows `scale` decimals
};
using MaybeScaled = std::optional<ScaledExpression>;

// Any integer as an int64.
ExpressionPtr widened(ExpressionPtr integer);
MaybeScaled scaled_constant(const Value& decimal);
// Nothing for a quotient, or a result with too many decimals.
MaybeScaled scaled_operation(DecimalOperation operation, const ScaledExpression& a, const ScaledExpression& b);
// For the operations on one decimal that give one. `integer` is the second argument of those that take one.
ScaledExpression scaled_operation(DecimalOperation operation, const ScaledExpression& value, int32_t integer);
ScaledExpression scaled_choice(const ExpressionPtr& condition, ScaledExpression then, ScaledExpression otherwise);

ExpressionPtr scaled_compare(Comparison how, const ScaledExpression& left, const ScaledExpression& right);
ExpressionPtr scaled_to_double(const ScaledExpression& value);
// As decimals_shown.
ExpressionPtr scaled_shown(const ScaledExpression& value);
ExpressionPtr decimal_text(const ScaledExpression& value);
// What decimal_text was given. Nothing for any other expression.
MaybeScaled scaled_behind(const Expression& text);

}  // namespace scidb::pg
