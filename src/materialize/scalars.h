// 1010data's operators and scalar functions, put together from the engine's kernels. N/A is a null that equals itself
// and is below every value.
#pragma once

#include <string_view>
#include <vector>

#include "engine/expression/expression.h"

namespace scidb::materializing {

// A bool that is never null. A number must be 0 or 1, and N/A is false.
ExpressionPtr truth_of(const ExpressionPtr& value);
// An int64. A fraction is an error.
ExpressionPtr integer_of(const ExpressionPtr& value);
// An int64 or a double.
ExpressionPtr number_of(const ExpressionPtr& value);
ExpressionPtr without_padding(ExpressionPtr text);
ExpressionPtr if_null(const ExpressionPtr& value, const ExpressionPtr& otherwise);

// `right` is null for an operator with one operand.
ExpressionPtr apply_operator(std::string_view symbol, const ExpressionPtr& left, const ExpressionPtr& right);
ExpressionPtr apply_function(std::string_view name, std::vector<ExpressionPtr> arguments);

}  // namespace scidb::materializing
