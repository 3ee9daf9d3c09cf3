#pragma once

#include <vector>

#include "engine/node.h"

namespace scidb {

// The cells of each input after those of the one before, told apart by a new first dimension. The inputs' attributes
// have the same types, but their ranks may differ. Text and decimals that an input has as codes stay so.
NodePtr make_stack(std::vector<NodePtr> inputs);

}  // namespace scidb
