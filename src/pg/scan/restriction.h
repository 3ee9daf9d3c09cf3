// A scan's conditions, as a plan that reads as little as they allow.
#pragma once

#include "engine/node.h"
#include "pg/scan/translation.h"

namespace scidb::pg {

// The cells of the source that pass each condition. These are tested in order.
NodePtr restrict_cells(NodePtr source, const List* conditions, const Translator& translate);

// For a source that is looked into many times: opens all of it once, and from then on only finds its regions.
NodePtr keep_open(const NodePtr& source);

}  // namespace scidb::pg
