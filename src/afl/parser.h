#pragma once

#include <string_view>
#include <vector>

#include "afl/syntax.h"
#include "array/error.h"

namespace scidb::afl {

// How deep brackets may nest, and how deep a phrase may be when each link of a chain such as a + b + c counts too.
inline constexpr size_t max_nesting = 200;
inline constexpr size_t max_depth = 1000;

// Statements separated by semicolons. `create [temp] array A schema` becomes create_array(A, schema, temp).
std::vector<Syntax> parse_statements(std::string_view text);
// One argument of an operator: an expression, a name, an aggregate or a schema.
Syntax parse_argument(std::string_view text);
// A schema at the start of the text, which is left at what follows it.
Syntax parse_leading_schema(std::string_view& text);
std::vector<Macro> parse_module(std::string_view text);

// Runs `work`, and gives an error that has no text yet the one that its position refers to.
template <class Work>
auto within_text(std::string_view text, const Work& work) {
  try {
    return work();
  } catch (Error& failure) {
    if (failure.statement.empty()) failure.statement = text;
    throw;
  }
}

}  // namespace scidb::afl
