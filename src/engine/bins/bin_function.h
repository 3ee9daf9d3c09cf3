#pragma once

#include <span>

#include "engine/expression/expression.h"

namespace scidb {

// An int32: how many of the cuts are not above the value. They are its type's keys, and rise.
ExpressionPtr bin_of(ExpressionPtr value, std::span<const int64_t> cuts);

}  // namespace scidb
