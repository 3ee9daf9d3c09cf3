// The library of scalar functions, with AFL's rules for nulls, NaN, overflow and division.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "array/column.h"
#include "engine/expression/expression.h"

namespace scidb {

// Operators are functions too, named "+", "<=", "not" and so on.
const std::vector<Function>& scalar_functions();
void add_scalar_function(Function function);
bool is_from_library(const Function& function);

// Calls the overload that needs the cheapest implicit conversions. Throws if there is none.
ExpressionPtr call_function(std::string_view name, std::vector<ExpressionPtr> arguments);

// Any conversion that exists, explicit ones too. A value out of range, or text that does not parse, is an error.
ExpressionPtr cast(ExpressionPtr expression, const Type& type);
bool is_cast(const Expression& expression);
bool can_cast(const Type& from, const Type& to);
Value cast_value(const Value& value, TypeId type);
Column cast_column(const Column& column, TypeId type);
// The type that both convert to implicitly. Throws if there is none.
Type common_type(const Type& a, const Type& b);

// The expression as a value of the attribute: cast to its type, with an error for a null that it does not allow.
ExpressionPtr assign_to(ExpressionPtr expression, const Attribute& attribute);

}  // namespace scidb
