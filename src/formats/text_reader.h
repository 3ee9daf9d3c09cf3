#pragma once

#include "engine/node.h"
#include "formats/cell_builder.h"

namespace scidb::formats {

// SciDB's text format, in its dense and sparse forms.
NodePtr read_text(const Schema& schema, const InputFile& file, const ImportOptions& options);

}  // namespace scidb::formats
