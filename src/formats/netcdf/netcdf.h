// netCDF files, under the CF conventions.
#pragma once

#include <span>
#include <string>

#include "formats/export.h"
#include "formats/input_file.h"

namespace scidb::formats {

// These variables or, without any, all that share the largest shape. Reads only the boxes that are asked for.
NodePtr read_netcdf(const InputFile& file, std::span<const std::string> variables);
// A netCDF-4 file, made in memory.
void write_netcdf(Node& node, const ExportOptions& options, ByteSink sink);

}  // namespace scidb::formats
