// Arithmetic on doubles, several operations in one pass.
#pragma once

#include "engine/expression/expression.h"

namespace scidb {

inline constexpr std::string_view fused_name = "fused arithmetic";

// Restates each run of + - * / sqrt and abs as one call, which keeps what lies between in registers. Memory, the
// divider and the adders then work at once. No bit of a result changes.
ExpressionPtr fuse_arithmetic(const ExpressionPtr& expression, size_t most_arguments);

}  // namespace scidb
