// SciDB's text formats, CSV and TSV.
#pragma once

#include "formats/export.h"
#include "formats/format_name.h"

namespace scidb::formats {

// `text`, `dense`, `sparse`, `lsparse` and `store`.
void write_text(Node& node, const FormatName& format, const ExportOptions& options, ByteSink sink);
// `csv`, `tsv`, their `+` forms and `dcsv`.
void write_lines(Node& node, const FormatName& format, const ExportOptions& options, ByteSink sink);
// The text format as one chunk that spans the array, with a position only where a cell does not follow the last.
void write_literal(Node& node, ByteSink sink);

}  // namespace scidb::formats
