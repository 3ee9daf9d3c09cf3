// FastBit's condition language, as a parser in front of the engine's expressions.
#pragma once

#include <string_view>

#include "distribution/source.h"

namespace scidb::distribution {

// Null for a blank text or `*`, which select every row.
ExpressionPtr parse_condition(std::string_view text, const Source& source);

}  // namespace scidb::distribution
