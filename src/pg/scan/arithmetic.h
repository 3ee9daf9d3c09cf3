// Operators, functions and casts with PostgreSQL's rules, where AFL's differ: a result that overflows, underflows or
// is not defined is an error.
#pragma once

#include <string_view>
#include <vector>

#include "engine/expression/expression.h"

namespace scidb::pg {

// The place of the operator or function that takes this many values of the type and gives one, or -1.
int find_kernel(std::string_view name, TypeId type, int argument_count);
ExpressionPtr sql_call(int kernel, std::vector<ExpressionPtr> arguments);

// Between two types of number, or from what holds a SQL type to its computing type.
ExpressionPtr sql_cast(ExpressionPtr value, TypeId type);
// A date plus or minus an int32 count of days, or a date minus a date. Null for other types.
ExpressionPtr date_arithmetic(char symbol, ExpressionPtr date, ExpressionPtr other);

}  // namespace scidb::pg
