// What chunks take at rest.
#pragma once

#include <span>
#include <vector>

#include "storage/catalog.h"
#include "storage/rows.h"

namespace scidb {

// Of one chunk, whose base comes first.
ChunkUsage usage_of(std::span<const Fragment> fragments, const Schema& schema);
// Of the chunks that storing the node as a new array would make. Opens it.
std::vector<ChunkUsage> usage_if_stored(const NodePtr& source);

}  // namespace scidb
