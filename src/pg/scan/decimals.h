// Exact arithmetic on numeric. Each expression here works on text, and so on any value. restated_decimals.h makes it
// fast for a tile whose decimals are scaled integers.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/expression/expression.h"
#include "pg/scan/decimal_arithmetic.h"

#include "pg/scan/plan.h"

namespace scidb::pg {

// The built-in operator or function on that many arguments, if it is one of ours.
std::optional<DecimalOperation> find_decimal_operation(std::string_view name, int argument_count);
// Whether a quotient gives the term its digits, which are then too many for an int64.
bool has_quotient(Term term);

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
// Each value as a PackedDecimal. NaN and the infinities stay text, and a value that does not fit becomes no bytes.
ExpressionPtr packed_decimals(ExpressionPtr value);

// One use of a layout, which counts on what was known when it was made.
struct LayoutUse {
  // Takes in values of this scale, some of which show fewer decimals if `varies`. Returns the scale to bring them to.
  int admit(int scale, bool varies) const;
  [[noreturn]] void give_up() const;

  std::shared_ptr<DecimalLayout> layout;
  bool allows_mixed;
};

// Which of the functions above made an expression, if one did, and with what.
struct DecimalCall {
  enum class Kind { Other, Operation, Compare, Integers, Shown, Packed };
  explicit DecimalCall(const Function& function);

  Kind kind = Kind::Other;
  DecimalOperation operation = {};
  Comparison how = {};
  const LayoutUse* use = nullptr;
};

}  // namespace scidb::pg
