// NumPy's .npy files.
#pragma once

#include "formats/export.h"
#include "formats/input_file.h"

namespace scidb::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// Attribute `v`, or a record's fields, over `i0`, `i1`, ... Reads only the boxes that are asked for.
NodePtr read_npy(InputFilePtr file);
// Several attributes make a record. A missing value or an empty cell becomes NaN or NaT, or an error in other types.
void write_npy(Node& node, const ExportOptions& options, ByteSink sink);

}  // namespace scidb::formats
