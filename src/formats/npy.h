// NumPy's .npy files.
#pragma once

#include <functional>
#include <string>

#include "formats/export.h"
#include "formats/input_file.h"

namespace scidb::formats {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// Called on the backend's thread.
using Warn = std::function<void(const std::string&)>;

// Attribute `v`, or a record's fields, over `i0`, `i1`, ... Reads only the boxes that are asked for.
NodePtr read_npy(InputFilePtr file, Warn warn);
// Several attributes make a record. A missing value or an empty cell becomes NaN or NaT, or an error in other types.
void write_npy(Node& node, const ExportOptions& options, ByteSink sink);

}  // namespace scidb::formats
