#include "formats/input_file.h"

#include <algorithm>

#include "array/error.h"

namespace scidb::formats {
namespace {

class MemoryFile final : public InputFile {
 public:
  explicit MemoryFile(Bytes bytes) : bytes_(std::move(bytes)) {}
  uint64_t size() const override { return bytes_.size; }
  Bytes read(uint64_t offset, size_t count) const override {
    if (offset > size() || count > size() - offset) throw error(sqlstate::bad_file_format, "file is truncated");
    return {bytes_.buffer.from(offset), count};
  }

 private:
  Bytes bytes_;
};

}  // namespace

Bytes InputFile::read_up_to(uint64_t offset, size_t count) const {
  return offset < size() ? read(offset, std::min<uint64_t>(count, size() - offset)) : Bytes();
}

InputFilePtr file_in_memory(Bytes bytes) { return std::make_shared<MemoryFile>(std::move(bytes)); }

}  // namespace scidb::formats
