// One attribute of one chunk: its missing bytes and its values, perhaps compressed.
#pragma once

#include "array/format/bytes.h"
#include "array/format/chunk_format.h"

namespace scidb {

struct EncodedBlock {
  Bytes bytes;
  Statistics statistics;
};

// `absent` marks the rows of empty cells, and may be null.
EncodedBlock encode_block(const Column& column, const Buffer& absent, const Attribute& attribute);
CodedColumn decode_block(const Bytes& block, const ChunkDirectory::Entry& entry, size_t rows, const Buffer& absent);

// Bytes of at most `greatest`, of which `zeros` must be 0.
Buffer decode_mask(ByteReader& in, size_t size, size_t zeros, uint8_t greatest);
// Values that are all present, checked to be of their type.
Column decode_checked_values(ByteReader& in, TypeId type, size_t count);

}  // namespace scidb
