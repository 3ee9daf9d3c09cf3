// Exact arithmetic on numeric. Each expression here works on text, and so on any value. For a tile whose decimals are
// scaled integers it can be restated on those, which is what makes it fast.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "array/function_ref.h"
#include "engine/expression/expression.h"

#include "pg/scan/plan.h"

namespace scidb::pg {

enum class DecimalOperation { Add, Subtract, Multiply, Negate, Absolute, Round, OfInteger, ToDouble };

// The built-in operator or function on that many decimals, if it is one of ours.
std::optional<DecimalOperation> find_decimal_operation(std::string_view name, int argument_count);
// Round takes a constant count of digits, from 0 to most_int64_scale.
ExpressionPtr decimal_call(DecimalOperation operation, std::vector<ExpressionPtr> arguments);
// PostgreSQL's order, in which NaN comes last. Negative, zero or positive.
int compare_decimals(std::string_view left, std::string_view right);
ExpressionPtr decimal_compare(Comparison how, ExpressionPtr left, ExpressionPtr right);

// Thrown at a step that reads all of its input before it gives a row, once it has learnt that it must go about it in
// another way. It then starts over.
struct StartOver {};

// What is known of the values of one expression, so that they can be handled as int64. It only ever gets worse.
struct DecimalLayout {
  std::atomic<int> scale = -1;      // the greatest, or -1 until a value is met
  std::atomic<bool> mixed = false;  // some value shows fewer decimals
  std::atomic<bool> wide = false;   // some value is no int64 at that scale
};
// The values times 10^scale. Throws StartOver when the scale grows, at a wide value, and at mixed ones unless allowed.
ExpressionPtr decimal_integers(ExpressionPtr value, const std::shared_ptr<DecimalLayout>& layout, bool allows_mixed);
// How many decimals each value shows, as a uint8.
ExpressionPtr decimals_shown(ExpressionPtr value);

// Decimals as integers over a power of ten.
struct ScaledExpression {
  ExpressionPtr integers;  // int64
  int scale = 0;
  ExpressionPtr shown = {};  // uint8; null if each value shows `scale` decimals
};
// Thrown by an expression that was restated, at a result that its integers cannot hold.
struct TooWide {};

// The parts of a tile's expressions that `restate_decimals` leaves to its caller.
struct Restating {
  FunctionRef<std::optional<ScaledExpression>(size_t attribute)> scaled;
  FunctionRef<ExpressionPtr(const ExpressionPtr&)> other;
};
// An expression that takes decimals and gives something else, restated on scaled integers. Null for any other.
ExpressionPtr restate_decimals(const Expression& expression, const Restating& restating);
// Any integer as an int64.
ExpressionPtr widened(ExpressionPtr integer);
ExpressionPtr decimal_text(const ScaledExpression& value);

}  // namespace scidb::pg
