// Expressions with PostgreSQL's rules, where AFL's differ: NaN equals itself and is the greatest number, and a result
// that overflows, underflows or is not defined is an error.
#pragma once

#include <string_view>
#include <vector>

#include "array/error.h"
#include "engine/expression/expression.h"

#include "pg/scan/plan.h"

namespace scidb::pg {

Error float_overflow();

// The type in which the engine computes with a SQL type, or Void if it does not. Both kinds of timestamp are instants.
TypeId computing_type(Oid type);

// A call of a kernel that the engine does not know by name.
ExpressionPtr call_kernel(std::string_view name, void (*kernel)(const KernelCall&), TypeId result,
                          std::vector<ExpressionPtr> arguments, bool can_fail = true, Owner state = {});

// The place of the operator or function that takes this many values of the type and gives one, or -1.
int find_kernel(std::string_view name, TypeId type, int argument_count);
ExpressionPtr sql_call(int kernel, std::vector<ExpressionPtr> arguments);

// Between two types of number, or from what holds a SQL type to its computing type.
ExpressionPtr sql_cast(ExpressionPtr value, TypeId type);
// The two sides have one type.
ExpressionPtr sql_compare(Comparison how, ExpressionPtr left, ExpressionPtr right);
// The pattern's only special character is %.
ExpressionPtr sql_like(ExpressionPtr text, std::string_view pattern);
// The count of whole steps from 1970 to a time, and the time at which such a step starts. Infinities stay as they are.
ExpressionPtr step_of_time(ExpressionPtr time, int64_t seconds);
ExpressionPtr time_of_step(ExpressionPtr step, int64_t seconds);
// Whether an int64 is in the rising list.
ExpressionPtr is_among(ExpressionPtr value, Vector<int64_t> members);
// An int64 that orders and compares as the value does, for a computing type other than text and numeric.
ExpressionPtr sql_rank(ExpressionPtr value);

}  // namespace scidb::pg
