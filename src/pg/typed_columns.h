#pragma once

#include <optional>
#include <string_view>

#include "engine/node.h"

namespace scidb::pg {

void install_typed_columns();

// What the planner wants to know of a query's result.
struct Description {
  Schema schema;
  double cells;
};
// The parser has mostly just described the literal that the planner asks about, and that can mean reading a file.
// Gives that description, once.
std::optional<Description> take_parsed_description(std::string_view statement);

}  // namespace scidb::pg
