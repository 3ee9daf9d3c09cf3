#pragma once

#include <memory>

#include "engine/collect/rows.h"
#include "engine/stored_cells.h"

namespace scidb::pg {

// The cells where the condition, which may be null, is true, with the outputs as their attributes. Text and decimals
// are not decoded for it: each expression is restated for the codes of each chunk.
NodePtr select_coded(const std::shared_ptr<StoredCells>& source, ExpressionPtr condition,
                     std::vector<Attribute> attributes, Expressions outputs);

}  // namespace scidb::pg
