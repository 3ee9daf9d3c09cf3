// Nodes that read less of a source, or open it less often.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/stored_cells.h"

namespace scidb::pg {

// Whether a chunk with these statistics of one attribute can have a cell that passes.
struct ChunkTest {
  size_t attribute;
  std::function<bool(const Statistics&)> admits;
  bool can_fail = false;
};

// What the conditions say of where cells may be.
struct Limits {
  Box box;
  // For each dimension, the only positions in the box that can pass, rising; none if any can.
  std::vector<Vector<Coordinate>> positions;
  std::vector<ValueBounds> bounds;
  std::vector<ChunkTest> tests;
};

// Has every cell that is within the limits, and may have others.
std::shared_ptr<StoredCells> make_narrowed(const NodePtr& source, Limits limits);
// What make_narrowed gave, as a step that other servers can run.
NodePtr narrowed_for_servers(const std::shared_ptr<StoredCells>& narrowed);

// For a source that is looked into many times: opens all of it once, and from then on only finds its regions.
NodePtr keep_open(const NodePtr& source);

}  // namespace scidb::pg
