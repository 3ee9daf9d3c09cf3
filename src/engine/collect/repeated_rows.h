#pragma once

#include "engine/collect/rows.h"

namespace scidb {

// The rows of a closed set as a line of cells from 0, each as many times as an int64 of its columns says, if that is
// above 0. The count is never null. Copies are made only as they are read.
NodePtr make_repeated(Schema schema, std::shared_ptr<RowSet> rows, ExpressionPtr copies);

}  // namespace scidb
