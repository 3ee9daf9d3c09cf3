#include "array/format/planes.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

namespace scidb {

void write_planes(ByteWriter& out, std::span<const int64_t> integers) {
  const auto [least, greatest] = std::minmax_element(integers.begin(), integers.end());
  const auto base = static_cast<uint64_t>(*least);
  const size_t planes = (std::bit_width(static_cast<uint64_t>(*greatest) - base) + 7) / 8;
  out.put_signed(*least);
  out.put_count(planes);

  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  // Short matches among a few distinct bytes are chance, and cost more than they save.
  constexpr int shortest_match = 7;
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, shortest_match);
  Vector<char> plane(integers.size()), compressed(ZSTD_compressBound(integers.size()));
  for (size_t shift = 0; shift < 8 * planes; shift += 8) {
    std::transform(integers.begin(), integers.end(), plane.begin(), [=](int64_t integer) {
      return static_cast<char>((static_cast<uint64_t>(integer) - base) >> shift);
    });
    const size_t size = ZSTD_compress2(context.get(), compressed.data(), compressed.size(), plane.data(), plane.size());
    if (ZSTD_isError(size)) throw std::bad_alloc();
    out.put_text({compressed.data(), size});
  }
}

Vector<int64_t> read_planes(ByteReader& in, size_t count) {
  Vector<int64_t> integers(count, in.get_signed());
  Vector<uint8_t> plane(count);
  for (size_t shift = 0, bits = 8 * in.get_count(sizeof(int64_t)); shift < bits; shift += 8) {
    const std::string_view compressed = in.get_text();
    if (ZSTD_decompress(plane.data(), count, compressed.data(), compressed.size()) != count) {
      throw corrupt("a block does not decompress");
    }
    for (size_t row = 0; row < count; ++row) integers[row] += static_cast<int64_t>(uint64_t{plane[row]} << shift);
  }
  return integers;
}

}  // namespace scidb
