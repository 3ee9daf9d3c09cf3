#pragma once

#include <optional>

#include "engine/node.h"

#include "pg/lists.h"

namespace scidb::pg {

void install_typed_columns();

// What the planner wants to know of a query's result.
struct Description {
  Schema schema;
  double cells;
};
// The parser has mostly just described the literal that the planner asks about, and that can mean reading a file.
// Gives that description, once, for the arguments of a call that was rewritten.
std::optional<Description> take_parsed_description(const List* arguments);

}  // namespace scidb::pg
