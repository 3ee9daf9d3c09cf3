// Writing an array out as text or as a file.
#pragma once

#include <string_view>

#include "array/function_ref.h"
#include "array/text.h"
#include "engine/node.h"

namespace scidb::formats {

// Takes the output piece by piece, in order, on the backend's thread. The bytes last only for the call.
using ByteSink = FunctionRef<void(std::string_view)>;

struct ExportOptions {
  Dialect dialect = Dialect::Classic;  // picks the quotes around strings
  int digits = exact_digits;
  // An output that is sure to be larger is refused before it is written. By default, what a `bytea` holds.
  double size_limit = 1 << 30;
  bool is_printed = false;  // as iquery does, for people and not for a program to read
};

// Refuses an output of at least this size if it is past the limit.
void check_size(double bytes, const ExportOptions& options);

// Opens the node and writes it. The format is one of SciDB's, with any options after a colon, a binary template, `npy`,
// `netcdf`, `png` or `heatmap`. Any other is an error that lists them.
void export_array(Node& array, std::string_view format, const ExportOptions& options, ByteSink sink);

// The same for what iquery prints: six digits, and an error for a format that is not text.
void print_array(Node& node, std::string_view format, Dialect dialect, ByteSink sink);

}  // namespace scidb::formats
