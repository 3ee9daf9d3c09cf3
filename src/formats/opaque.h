// The stored format as a file: a schema, then chunks. It is not SciDB's own opaque format, which is tied to a release.
#pragma once

#include "formats/export.h"
#include "formats/input_file.h"

namespace scidb::formats {

// The schema gives names and bounds, and the file its labels.
NodePtr make_opaque_input(Schema schema, InputFilePtr file);
void write_opaque(Node& node, ByteSink sink);

}  // namespace scidb::formats
