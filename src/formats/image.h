// Pictures in and out.
#pragma once

#include "formats/export.h"
#include "formats/input_file.h"
#include "plot/picture.h"

namespace scidb::formats {

// A PNG or a JPEG, as `gray` or `red`, `green` and `blue`, and any `alpha`, over `y` and `x`.
NodePtr read_image(const InputFile& file);
// The same with a byte for each channel. One with more pixels than that is refused before it is decoded.
plot::Picture read_picture(std::string_view file, size_t most_pixels);
// A pixel for each position, with the first dimension running down.
void write_png(Node& node, const ExportOptions& options, ByteSink sink);
// The first attribute in colours, with axes and a colour bar.
void write_heatmap(Node& node, ByteSink sink);

}  // namespace scidb::formats
