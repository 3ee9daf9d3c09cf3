#pragma once

#include <memory>

#include "formats/child_process.h"
#include "formats/input_file.h"
#include "formats/netcdf/contents.h"

namespace scidb::formats {

// Of each variable, libnetcdf keeps this much decompressed, or else two chunks.
inline constexpr size_t chunk_cache_bytes = size_t{16} << 20;

// A netCDF file that is open for reading. libnetcdf is not thread-safe, crashes on some corrupt files, and follows
// names in a file to other files and to URLs. So it runs in a child process that is given the bytes and no name.
class NetcdfDataset {
 public:
  explicit NetcdfDataset(const InputFile& file);

  const NetcdfContents& contents() const { return contents_; }
  // The values as the file has them, with a range for each of the variable's dimensions. Any thread may read.
  Column read(size_t variable, const Box& box) const;

 private:
  std::unique_ptr<ChildProcess> library_;
  NetcdfContents contents_;
};

}  // namespace scidb::formats
