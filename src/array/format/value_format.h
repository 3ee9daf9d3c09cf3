// The stored forms of a schema, and of a whole array as one `scidb_array` value.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "array/schema.h"
#include "array/tile.h"

namespace scidb {

inline constexpr size_t max_properties = 65536;  // of one attribute, axis or array
inline constexpr size_t max_value_chunks = 65536;

class ByteReader;
class ByteWriter;
void write_properties(ByteWriter& out, const Properties& properties);
Properties read_properties(ByteReader& in);

// With its labels, defaults and properties.
Bytes encode_schema(const Schema& schema);
Schema decode_schema(std::string_view bytes);

// The chunks come from encode_chunk, and their boxes are disjoint.
Bytes encode_array(const Schema& schema, std::span<const Bytes> chunks);

// Checked so far that the chunks' directories agree with the schema. Whether their boxes are disjoint is left to the
// engine, which has an index for that.
struct EncodedArray {
  Schema schema;
  std::vector<Bytes> chunks;
};
EncodedArray decode_array(const Bytes& bytes);

}  // namespace scidb
