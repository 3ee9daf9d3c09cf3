#include "array/format/block.h"

#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "array/format/codecs.h"
#include "array/function_ref.h"
#include "array/simd.h"
#include "array/text.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

// The numbers are part of the stored format.
enum class Compressor : uint8_t { None = 0, Lz4 = 1, Zstd = 2 };

constexpr size_t longest_text_bound = 64;

struct Level {
  std::string_view name;
  Effort effort;
  Compressor compressor = Compressor::None;
  int strength = 0;
  bool tries_raw = true;  // bit packing hides the repeats that a compressor looks for, so either may win
};

// The seven levels of a materialized table, and then SciDB's compressors.
constexpr Level levels[] = {
    {"none", Effort::None},
    {"fastest", Effort::Table},
    {"faster", Effort::Table, Compressor::Lz4, 0, false},
    {"fast", Effort::Table, Compressor::Lz4, LZ4HC_CLEVEL_MIN},
    {"small", Effort::Table, Compressor::Zstd, 3},
    {"smaller", Effort::Thorough, Compressor::Zstd, 9},
    {"smallest", Effort::Thorough, Compressor::Zstd, 17},
    {"lz4", Effort::Light, Compressor::Lz4},
    {"zstd", Effort::Light, Compressor::Zstd, 3},
    {"zlib", Effort::Light, Compressor::Zstd, 3},
    {"bzlib", Effort::Light, Compressor::Zstd, 3},
};

// SciDB's names for light compressors, and those that we do not know, get the light codecs alone.
Level level_named(std::string_view declared) {
  const std::string name = to_lower(declared);
  const auto* found =
      std::find_if(std::begin(levels), std::end(levels), [&](const Level& level) { return level.name == name; });
  return found == std::end(levels) ? Level{"", Effort::Light} : *found;
}

// Gives the block itself unless compressing makes it smaller.
Bytes compress(const Bytes& block, Compressor compressor, int strength) {
  if (block.size > LZ4_MAX_INPUT_SIZE) return block;
  ByteWriter out;
  out.put(compressor);
  out.put_count(block.size);
  char* target = out.room(block.size);
  const char* source = block.view().data();
  const size_t size = compressor == Compressor::Zstd ? ZSTD_compress(target, block.size, source, block.size, strength)
                      : strength > 0                 ? LZ4_compress_HC(source, target, block.size, block.size, strength)
                                                     : LZ4_compress_default(source, target, block.size, block.size);
  if (size == 0 || ZSTD_isError(size) || out.size() + size >= block.size) return block;
  out.advance(size);
  return out.bytes();
}

Bytes encode_at(const Level& level, FunctionRef<Bytes(Effort)> write) {
  Bytes encoded = write(level.effort);
  if (level.compressor == Compressor::None) return encoded;
  // A weak setting tells which form compresses better.
  const int weak = std::min(level.strength, 3);
  Bytes best = compress(encoded, level.compressor, weak);
  // A block that is not compressed is read in place, which is worth an eighth of it.
  if (!level.tries_raw) return best.size < encoded.size - encoded.size / 8 ? best : encoded;
  const Bytes raw = write(Effort::None);
  if (const Bytes compressed = compress(raw, level.compressor, weak); compressed.size < best.size)
    encoded = raw, best = compressed;
  if (weak == level.strength || best.size == encoded.size) return best;
  const Bytes strong = compress(encoded, level.compressor, level.strength);
  return strong.size < best.size ? strong : best;
}

Bytes decompress(const Bytes& block) {
  ByteReader in(block);
  const auto compressor = in.get<Compressor>();
  if (compressor == Compressor::None) return block;
  if (compressor > Compressor::Zstd || block.size > LZ4_MAX_INPUT_SIZE) throw corrupt("a compressor is unknown");
  const size_t size = in.get_count(LZ4_MAX_INPUT_SIZE);
  const std::string_view source = in.take(in.remaining());
  Bytes plain = {Buffer::allocate(size), size};
  char* target = plain.buffer.as<char>();
  const size_t found = compressor == Compressor::Lz4 ? LZ4_decompress_safe(source.data(), target, source.size(), size)
                                                     : ZSTD_decompress(target, size, source.data(), source.size());
  if (found != size) throw corrupt("a block does not decompress");
  return plain;
}

std::optional<Scaling> scaling_of(const Attribute& attribute, TypeId type) {
  if (!is_floating(type)) return std::nullopt;
  const auto number = [&](std::string_view key) -> std::optional<double> {
    const std::string* text = find_property(attribute.properties, key);
    const std::optional<Value> value = text ? parse_value(type, *text) : std::nullopt;
    if (!value) return std::nullopt;
    return type == TypeId::Float ? value->as<float>() : value->as<double>();
  };
  const std::optional<double> scale = number("scale_factor"), offset = number("add_offset");
  if (!scale && !offset) return std::nullopt;
  const Scaling scaling = {scale.value_or(1), offset.value_or(0)};
  return std::isfinite(scaling.scale) && std::isfinite(scaling.offset) ? std::optional(scaling) : std::nullopt;
}

// Masks come in runs, so both directions move a stretch at once where it has no gap.
constexpr size_t stretch = sizeof(uint64_t);
bool stretch_is_clear(const uint8_t* mask) {
  uint64_t word;
  std::memcpy(&word, mask, sizeof word);
  return word == 0;
}

// The `count` values whose byte in the mask is 0.
Column compact(const Column& column, const Buffer& gaps, size_t count) {
  if (count == column.size) return {column.type, count, column.values, {}, column.text};
  const size_t width = width_of(column.type);
  Column kept = {column.type, count, Buffer::allocate(count + 1, width), {}, column.text};
  with_width(width, [&]<class T>(T) {
    const uint8_t* mask = gaps.as<uint8_t>();
    const T* in = column.data<T>();
    T* out = kept.data<T>();
    for (size_t row = 0, size = column.size; row < size;) {
      const size_t end = std::min(row + stretch, size);
      if (end - row == stretch && stretch_is_clear(mask + row)) {
        out = std::copy_n(in + row, stretch, out);
        row = end;
      }
      for (; row < end; ++row) {
        *out = in[row];
        out += mask[row] == 0;
      }
    }
  });
  return kept;
}

template <class T>
SCIDB_SIMD void spread(const T* __restrict in, const uint8_t* mask, size_t size, T* __restrict out) {
  static constexpr T zero = {};
  for (size_t row = 0; row < size;) {
    const size_t end = std::min(row + stretch, size);
    if (end - row == stretch && stretch_is_clear(mask + row)) {
      std::memcpy(out + row, in, stretch * sizeof(T));
      in += stretch;
      row = end;
    }
    for (; row < end; ++row) {
      const std::array<const T*, 2> sources = {&zero, in};  // a table, because a branch here is mispredicted
      out[row] = *sources[mask[row] == 0];
      in += mask[row] == 0;
    }
  }
}

// The reverse of compact, with zeros in the gaps.
Column expand(const Column& kept, const Buffer& gaps, size_t size) {
  if (kept.size == size) return kept;
  const size_t width = width_of(kept.type);
  Column column = {kept.type, size, Buffer::allocate(size, width), {}, kept.text};
  with_width(width, [&]<class T>(T) { spread(kept.data<T>(), gaps.as<uint8_t>(), size, column.data<T>()); });
  return column;
}

template <class T>
struct Extremes {
  T least, greatest;
  size_t nans;
};

template <class T>
SCIDB_SIMD Extremes<T> find_extremes(const T* values, size_t count) {
  using Limits = std::numeric_limits<T>;
  T least = Limits::has_infinity ? Limits::infinity() : Limits::max();
  T greatest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  uint32_t nans = 0;
#pragma omp simd reduction(min : least) reduction(max : greatest) reduction(+ : nans)
  for (size_t i = 0; i < count; ++i) {
    least = values[i] < least ? values[i] : least;
    greatest = values[i] > greatest ? values[i] : greatest;
    if constexpr (std::is_floating_point_v<T>) nans += std::isnan(values[i]);
  }
  return {least, greatest, nans};
}

// Values that came from a dictionary share their characters, and need be compared only once.
std::pair<const std::string_view*, const std::string_view*> text_extremes(std::span<const std::string_view> texts) {
  std::array<std::string_view, 1024> seen{};
  const std::string_view *least = texts.data(), *greatest = texts.data();
  for (const std::string_view& text : texts) {
    std::string_view& earlier = seen[reinterpret_cast<uintptr_t>(text.data()) / 4 % seen.size()];
    if (earlier.data() == text.data() && earlier.size() == text.size() && !text.empty()) continue;
    earlier = text;
    if (text < *least) {
      least = &text;
    } else if (*greatest < text) {
      greatest = &text;
    }
  }
  return {least, greatest};
}

// Other SQL types do not order as their text does.
bool is_character_type(const Type& type) {
  return type.sql_name.starts_with("character") &&
         (type.sql_name.ends_with(')') || type.sql_name == "character varying");
}

Statistics statistics_of(const CodedColumn& decimals, size_t nulls) {
  const Extremes<int64_t> extremes = find_extremes(decimals.values.data<int64_t>(), decimals.values.size);
  TextArena text;
  const auto value_of = [&](int64_t integer) {
    return Value::of(TypeId::Numeric, scaled_text(integer, decimals.scale, decimals.scale, text));
  };
  return {value_of(extremes.least), value_of(extremes.greatest), decimals.values.size, nulls};
}

Statistics statistics_of(const Column& values, size_t nulls, const Type& declared) {
  Statistics statistics = {Value::null(values.type), Value::null(values.type), values.size, nulls};
  with_storage_type(values.type, [&]<class T>(T) {
    const T* data = values.data<T>();
    if constexpr (std::is_arithmetic_v<T>) {
      const Extremes<T> extremes = find_extremes(data, values.size);
      statistics.nans = extremes.nans;
      if (extremes.nans == values.size) return;
      statistics.min = Value::of(values.type, extremes.least);
      statistics.max = Value::of(values.type, extremes.greatest);
    } else if ((values.type == TypeId::String || values.type == TypeId::DateTimeTz || is_character_type(declared)) &&
               values.size > 0) {
      const auto [least, greatest] = text_extremes({data, values.size});
      if (std::max(least->size(), greatest->size()) > longest_text_bound) return;
      statistics.min = Value::of(values.type, *least);
      statistics.max = Value::of(values.type, *greatest);
    }
  });
  return statistics;
}

void check_at_most(const Column& bytes, uint8_t greatest) {
  if (find_extremes(bytes.data<uint8_t>(), bytes.size).greatest > greatest) throw corrupt("a byte is out of range");
}

}  // namespace

EncodedBlock encode_block(const Column& column, const Buffer& absent, const Attribute& attribute) {
  const Buffer gaps = either(absent, column.missing, column.size);
  const size_t cells = absent ? count_zeros(absent.as<uint8_t>(), column.size) : column.size;
  const Column values = compact(column, gaps, gaps ? count_zeros(gaps.as<uint8_t>(), column.size) : column.size);
  const std::optional<CodedColumn> decimals = values.type == TypeId::Numeric ? scale_decimals(values) : std::nullopt;
  const auto write = [&](Effort effort) {
    ByteWriter out(is_bytes(values.type) ? 0 : values.size * width_of(values.type) + 64);
    out.put(Compressor::None);
    if (values.size < cells) encode_values(out, compact({TypeId::UInt8, column.size, column.missing}, absent, cells));
    if (decimals) {
      encode_scaled(out, *decimals, effort);
    } else {
      encode_values(out, values, scaling_of(attribute, values.type), effort);
    }
    return out.bytes();
  };
  const Bytes block = encode_at(level_named(attribute.compression), write);
  const size_t nulls = cells - values.size;
  return {block, decimals ? statistics_of(*decimals, nulls) : statistics_of(values, nulls, attribute.type)};
}

CodedColumn decode_block(const Bytes& block, const ChunkDirectory::Entry& entry, size_t rows, const Buffer& absent) {
  ByteReader in(decompress(block));
  if (in.get<Compressor>() != Compressor::None) throw corrupt("a block is compressed twice");
  const size_t present = entry.statistics.values, cells = present + entry.statistics.nulls;
  Buffer missing;
  if (present < cells) {
    missing =
        expand({TypeId::UInt8, cells, decode_mask(in, cells, present, 1 + max_missing_code)}, absent, rows).values;
  }
  CodedColumn column = decode_coded(in, entry.type, present);
  in.expect_end();
  if (entry.type == TypeId::Bool) check_at_most(column.values, 1);
  const Buffer gaps = either(absent, missing, rows);
  column.values = expand(column.values, gaps, rows);
  if (column.shown_scales) column.shown_scales = expand(column.shown_scales, gaps, rows);
  column.values.missing = missing;
  return column;
}

Buffer decode_mask(ByteReader& in, size_t size, size_t zeros, uint8_t greatest) {
  const Column mask = decode_values(in, TypeId::UInt8, size);
  check_at_most(mask, greatest);
  if (count_zeros(mask.data<uint8_t>(), size) != zeros) throw corrupt("a mask disagrees with its directory");
  return mask.values;
}

Column decode_checked_values(ByteReader& in, TypeId type, size_t count) {
  Column values = decode_values(in, type, count);
  if (type == TypeId::Bool) check_at_most(values, 1);
  return values;
}

}  // namespace scidb
