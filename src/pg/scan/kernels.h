// Tests, ranks and steps of time with PostgreSQL's rules, where AFL's differ: NaN equals itself and is the greatest
// number.
#pragma once

#include <string_view>
#include <vector>

#include "engine/expression/expression.h"

#include "pg/scan/plan.h"

namespace scidb::pg {

// The type in which the engine computes with a SQL type, or Void if it does not. Both kinds of timestamp are instants.
TypeId computing_type(Oid type);
inline bool is_computable(Oid type) { return computing_type(type) != TypeId::Void; }

// A call of a kernel that the engine does not know by name.
ExpressionPtr call_kernel(std::string_view name, void (*kernel)(const KernelCall&), TypeId result,
                          std::vector<ExpressionPtr> arguments, bool can_fail = true, Owner state = {});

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
