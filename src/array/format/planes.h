// Integers as planes of their first bytes, their second bytes and so on, each compressed alone. That codes a byte in
// about as many bits as it is rare, which bit packing cannot.
#pragma once

#include <cstdint>
#include <span>

#include "array/format/bytes.h"

namespace scidb {

void write_planes(ByteWriter& out, std::span<const int64_t> integers);
Vector<int64_t> read_planes(ByteReader& in, size_t count);

}  // namespace scidb
