#pragma once

#include <cstdint>
#include <memory>

#include "array/memory.h"

namespace scidb::formats {

// A regular file on the server that is open for reading, or a file's bytes. Any thread may read it.
class InputFile {
 public:
  virtual ~InputFile() = default;
  virtual uint64_t size() const = 0;
  // Throws if the file is shorter.
  virtual Bytes read(uint64_t offset, size_t count) const = 0;
  // For a library that maps the file. Negative if the bytes are in memory.
  virtual int descriptor() const { return -1; }

  // As many of these bytes as the file has.
  Bytes read_up_to(uint64_t offset, size_t count) const;
};

using InputFilePtr = std::shared_ptr<InputFile>;

InputFilePtr file_in_memory(Bytes bytes);

}  // namespace scidb::formats
