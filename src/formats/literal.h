#pragma once

#include <string_view>

#include "engine/node.h"

namespace scidb::formats {

// The cells of a literal in SciDB's text format, such as `[[1,2],[3,4]]`. It is parsed when the node is opened.
NodePtr make_literal(Schema schema, std::string_view text);

}  // namespace scidb::formats
