#pragma once

#include <functional>

#include "engine/node.h"
#include "storage/chunk_set.h"

namespace scidb {

// The cells of a set of chunks, with `schema` as the node's. `admit` sees each request first, and may refuse it; it
// also keeps the table alive.
NodePtr make_scan(ChunkSet set, Schema schema, std::function<void(const Request&)> admit);

}  // namespace scidb
