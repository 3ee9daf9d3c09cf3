// A libFuzzer target for the stored format. test/fuzz/run builds and runs it.
#include <cstdint>
#include <cstdlib>

#include "array/error.h"
#include "array/format/chunk_format.h"
#include "array/format/value_format.h"

namespace scidb {
namespace {

// A few bytes can stand for billions of equal cells, which would only slow the search.
constexpr size_t budget = size_t{4} << 20;
constexpr size_t most_rows_to_compare = 4096;

bool same_cells(const Tile& a, const Tile& b) {
  bool same = a.size == b.size && a.box == b.box;
  for (size_t row = 0; same && row < a.size; ++row) {
    same = a.is_absent(row) == b.is_absent(row) && a.point_at(row) == b.point_at(row);
    for (size_t place = 0; same && !a.is_absent(row) && place < a.columns.size(); ++place) {
      same = a.columns[place].at(row) == b.columns[place].at(row);
    }
  }
  return same;
}

// Whatever decodes must also survive the encoder.
void check_chunk(const Bytes& chunk, std::span<const Attribute> attributes) {
  if (read_directory(chunk.view()).rows > 64 * most_rows_to_compare) return;
  const Tile tile = decode_chunk(chunk);
  if (tile.size > most_rows_to_compare) return;
  const Bytes again = encode_chunk(tile, attributes).bytes;
  try {
    if (!same_cells(tile, decode_chunk(again))) std::abort();
  } catch (const Error& failure) {
    if (failure.state != sqlstate::out_of_memory) std::abort();
  }
}

void check(const Bytes& bytes) {
  if (bytes.view().starts_with("SC")) return check_chunk(bytes, {});
  const EncodedArray array = decode_array(bytes);
  schema_text(array.schema, Dialect::Classic);
  for (const Bytes& chunk : array.chunks) check_chunk(chunk, array.schema.attributes);
}

}  // namespace
}  // namespace scidb

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace scidb;
  set_memory_limit(budget);
  try {
    // The fuzzer's own bytes, so that the sanitizer sees a read past their end.
    check({Buffer(std::make_shared<int>(), data), size});
  } catch (const Error& failure) {
    if (failure.state != sqlstate::corrupt_data && failure.state != sqlstate::out_of_memory) std::abort();
  }
  return 0;
}
