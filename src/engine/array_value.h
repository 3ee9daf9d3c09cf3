// A `scidb_array` value as a plan's input, and as its result.
#pragma once

#include "engine/node.h"

namespace scidb {

// Decodes only the chunks and attributes that are read.
NodePtr scan_array_value(const Bytes& value);
// The schema that a value made of these cells would have.
Schema schema_as_value(const Schema& given);
// Opens and reads the node. Refuses a result that could not be dumped and restored as one value.
Bytes make_array_value(Node& node);
// For bytes from outside: decodes all of the value, and refuses what make_array_value would.
void check_array_value(const Bytes& value);

}  // namespace scidb
