// Pictures in and out.
#pragma once

#include "formats/export.h"
#include "formats/input_file.h"

namespace scidb::formats {

// A PNG or a JPEG, as `gray` or `red`, `green` and `blue`, and any `alpha`, over `y` and `x`.
NodePtr read_image(const InputFile& file);
// A pixel for each position, with the first dimension running down.
void write_png(Node& node, const ExportOptions& options, ByteSink sink);
// The first attribute in colours, with axes and a colour bar.
void write_heatmap(Node& node, ByteSink sink);

}  // namespace scidb::formats
