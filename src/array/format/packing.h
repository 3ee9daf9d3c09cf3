// Frame of reference with bit packing, a group of integers at a time.
#pragma once

#include <array>
#include <cstdint>

#include "array/format/bytes.h"

namespace scidb {

inline constexpr size_t group_size = 512;
using Group = std::array<int64_t, group_size>;

// The bits that each of the first `count` integers takes when packed.
int packed_width(const Group& group, size_t count);
// May overwrite the integers past `count`, as may unpack_group.
void pack_group(ByteWriter& out, Group& group, size_t count);
void unpack_group(ByteReader& in, Group& group, size_t count);

}  // namespace scidb
