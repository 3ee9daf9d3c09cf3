#pragma once

#include <string>
#include <vector>

#include "array/types.h"
#include "formats/input_file.h"

namespace scidb::formats {

struct NpyField {
  std::string name;
  TypeId type;
  char kind;  // NumPy's letter
  bool big_endian;
  size_t offset, width;   // in a record
  std::string unit = {};  // of a time
};

// Checked against the size of its file.
struct NpyHeader {
  std::vector<NpyField> fields;
  size_t record_width = 0;
  std::vector<int64_t> shape;  // a scalar's is {1}
  bool fortran_order = false;
  uint64_t data_offset = 0;
};

NpyHeader read_npy_header(const InputFile& file);

}  // namespace scidb::formats
