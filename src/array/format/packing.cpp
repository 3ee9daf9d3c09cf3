// Integer i goes to lane i % 8, and each lane is its own stream of 64-bit words. So all lanes shift alike, in vectors.
#include "array/format/packing.h"

#include <algorithm>

#include "array/lanes.h"
#include "array/simd.h"

namespace scidb {
namespace {

constexpr size_t lane_count = 8;
constexpr size_t row_bytes = lane_count * sizeof(uint64_t);
using Lanes = simd::VectorOf<uint64_t>;
struct __attribute__((packed, may_alias)) Unaligned {
  Lanes lanes;
};
constexpr size_t vectors_per_row = row_bytes / sizeof(Lanes);

struct Frame {
  int64_t base;
  int width;
};

SCIDB_SIMD Frame frame_of(const int64_t* integers, size_t count) {
  int64_t least = INT64_MAX, greatest = INT64_MIN;
  for (size_t i = 0; i < count; ++i) {
    least = std::min(least, integers[i]);
    greatest = std::max(greatest, integers[i]);
  }
  return {least, static_cast<int>(std::bit_width(static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least)))};
}

size_t rows_for(size_t count) { return (count + lane_count - 1) / lane_count; }
size_t words_per_lane(size_t rows, size_t width) { return (rows * width + 63) / 64; }

SCIDB_SIMD void pack_rows(const int64_t* integers, size_t rows, uint64_t base, size_t width, char* packed) {
  for (size_t half = 0; half < vectors_per_row; ++half) {
    const auto* in = reinterpret_cast<const Unaligned*>(integers) + half;
    auto* out = reinterpret_cast<Unaligned*>(packed) + half;
    Lanes word = {};
    size_t used = 0;
    for (size_t row = 0; row < rows; ++row) {
      const Lanes offsets = in[row * vectors_per_row].lanes - base;
      word |= offsets << used;
      used += width;
      if (used < 64) continue;
      out->lanes = word;
      out += vectors_per_row;
      used -= 64;
      word = offsets >> (width - used - 1) >> 1;
    }
    if (used > 0) out->lanes = word;
  }
}

SCIDB_SIMD void unpack_rows(const char* packed, size_t rows, uint64_t base, size_t width, int64_t* integers) {
  const uint64_t mask = ~uint64_t{0} >> (64 - width);
  const auto* in = reinterpret_cast<const Unaligned*>(packed);
  auto* out = reinterpret_cast<Unaligned*>(integers);
  for (size_t row = 0, bit = 0; row < rows; ++row, bit += width) {
    const Unaligned* first = in + bit / 64 * vectors_per_row;
    const Unaligned* last = in + (bit + width - 1) / 64 * vectors_per_row;
    const size_t shift = bit % 64;
    for (size_t half = 0; half < vectors_per_row; ++half) {
      out++->lanes = (((first[half].lanes >> shift) | (last[half].lanes << (63 - shift) << 1)) & mask) + base;
    }
  }
}

}  // namespace

int packed_width(const Group& group, size_t count) { return frame_of(group.data(), count).width; }

void pack_group(ByteWriter& out, Group& group, size_t count) {
  const Frame frame = frame_of(group.data(), count);
  out.put<uint8_t>(frame.width);
  out.put_signed(frame.base);
  if (frame.width == 0) return;
  const size_t rows = rows_for(count), bytes = words_per_lane(rows, frame.width) * row_bytes;
  std::fill(group.begin() + count, group.begin() + rows * lane_count, frame.base);
  pack_rows(group.data(), rows, frame.base, frame.width, out.room(bytes));
  out.advance(bytes);
}

void unpack_group(ByteReader& in, Group& group, size_t count) {
  const size_t width = in.get_count(64), rows = rows_for(count);
  const int64_t base = in.get_signed();
  if (width == 0) return group.fill(base);
  unpack_rows(in.take(words_per_lane(rows, width) * row_bytes).data(), rows, base, width, group.data());
}

}  // namespace scidb
