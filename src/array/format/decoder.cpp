#include <algorithm>
#include <numeric>

#include "array/calendar.h"
#include "array/decimal.h"
#include "array/format/codecs.h"
#include "array/format/planes.h"
#include "array/simd.h"

namespace scidb {
namespace {

// The encoder's deepest is zoned times, as runs, of a dictionary, of differences, of packed numbers, with exceptions.
constexpr int deepest_nesting = 6;

Column decode(ByteReader& in, TypeId type, size_t count, int depth);

Column decode_rows(ByteReader& in, size_t count, int depth) { return decode(in, TypeId::UInt32, count, depth + 1); }
std::span<const Row> rows_of(const Column& column) { return {column.data<Row>(), column.size}; }
uint64_t sum_of(std::span<const Row> rows) { return std::accumulate(rows.begin(), rows.end(), uint64_t{0}); }

SCIDB_SIMD Row greatest(const Row* rows, size_t count) {
  Row most = 0;
  for (size_t i = 0; i < count; ++i) most = std::max(most, rows[i]);
  return most;
}

Column decode_places(ByteReader& in, size_t count, size_t limit, int depth) {
  Column places = decode_rows(in, count, depth);
  if (greatest(places.data<Row>(), count) >= limit) throw corrupt("a reference points outside its block");
  return places;
}

Column decode_raw_numbers(ByteReader& in, TypeId type, size_t count) {
  in.align();
  Bytes bytes = in.share(count * width_of(type));
  if (reinterpret_cast<uintptr_t>(bytes.view().data()) % width_of(type) != 0) bytes = Bytes::copy_of(bytes.view());
  return {type, count, bytes.buffer};
}

Column decode_raw_text(ByteReader& in, TypeId type, size_t count, int depth) {
  const Column lengths = decode_rows(in, count, depth);
  const Bytes text = in.share(sum_of(rows_of(lengths)));
  Column values = {type, count, Buffer::allocate(count, sizeof(std::string_view)), {}, text.buffer.owner()};
  const char* next = text.view().data();
  auto* out = values.data<std::string_view>();
  const bool any_bytes_will_do = is_well_formed(type, {});
  for (const Row length : rows_of(lengths)) {
    *out = {next, length};
    if (!any_bytes_will_do && !is_well_formed(type, *out)) throw corrupt("a value does not fit its type");
    ++out;
    next += length;
  }
  return values;
}

Column decode_constant(ByteReader& in, TypeId type, size_t count) {
  const Value value = in.get_value(type);
  if (value.is_null()) throw corrupt("a constant is missing");
  return Column::repeat(value, count);
}

CodedColumn decode_scaled(ByteReader& in, size_t count) {
  CodedColumn scaled{.values = {}, .form = CodedColumn::Form::Scaled};
  scaled.scale = static_cast<int>(in.get_count(most_int64_scale));
  const bool has_shown_scales = in.get_flag();
  scaled.values = decode(in, TypeId::Int64, count, 0);
  narrow_integers(scaled);
  if (!has_shown_scales) return scaled;
  scaled.shown_scales = decode(in, TypeId::UInt8, count, 0);
  const uint8_t* shown = scaled.shown_scales.data<uint8_t>();
  if (*std::max_element(shown, shown + count) > scaled.scale) throw corrupt("a decimal shows too many digits");
  return scaled;
}

Column decode_packed(ByteReader& in, TypeId type, size_t count, int depth, bool from_planes) {
  const Mapping mapping = Mapping::read(in, type);
  if (!from_planes && count / group_size > in.remaining()) throw corrupt("it ends too early");
  const Vector<int64_t> all = from_planes ? read_planes(in, count) : Vector<int64_t>();
  const size_t width = width_of(type);
  Column values = Column::allocate(type, count);
  alignas(64) Group integers;
  for (size_t first = 0; first < count; first += group_size) {
    const size_t size = std::min(group_size, count - first);
    if (from_planes) {
      std::copy_n(all.data() + first, size, integers.begin());
    } else {
      unpack_group(in, integers, size);
    }
    mapping.from_integers(type, integers, size, values.data<char>() + first * width);
  }
  const size_t exception_count = in.get_count(count);
  if (exception_count == 0) return values;
  const Column rows = decode_places(in, exception_count, count, depth);
  const Column exceptions = decode(in, type, exception_count, depth + 1);
  with_width(width, [&]<class T>(T) {
    for (size_t i = 0; i < exception_count; ++i) values.data<T>()[rows.data<Row>()[i]] = exceptions.data<T>()[i];
  });
  return values;
}

template <class T>
SCIDB_SIMD void repeat_each(const T* values, std::span<const Row> lengths, T* out) {
  for (const Row length : lengths) out = std::fill_n(out, length, T{*values++});
}

Column decode_runs(ByteReader& in, TypeId type, size_t count, int depth) {
  const size_t runs = in.get_count(count);
  const Column lengths = decode_rows(in, runs, depth);
  if (sum_of(rows_of(lengths)) != count) throw corrupt("runs do not add up");
  const Column distinct = decode(in, type, runs, depth + 1);
  Column values = Column::allocate(type, count);
  values.text = distinct.text;
  with_width(width_of(type), [&]<class T>(T) { repeat_each(distinct.data<T>(), rows_of(lengths), values.data<T>()); });
  return values;
}

Column decode_dictionary(ByteReader& in, TypeId type, size_t count, int depth) {
  const Column entries = decode(in, type, in.get_count(count), depth + 1);
  return take(entries, rows_of(decode_places(in, count, entries.size, depth)));
}

Column decode_differences(ByteReader& in, TypeId type, size_t count, int depth) {
  if (is_bytes(type) || width_of(type) < sizeof(int32_t)) throw corrupt("a codec does not suit its type");
  const Value first = in.get_value(type);
  const bool is_wide = width_of(type) == sizeof(int64_t);
  const Column differences = decode(in, is_wide ? TypeId::Int64 : TypeId::Int32, count - 1, depth + 1);
  Column values = Column::allocate(type, count);
  const auto add_up = [&]<class T>(const T* steps) {
    *values.data<T>() = first.as<T>();
    std::inclusive_scan(steps, steps + count - 1, values.data<T>() + 1, std::plus(), first.as<T>());
  };
  is_wide ? add_up(differences.data<uint64_t>()) : add_up(differences.data<uint32_t>());
  return values;
}

Column decode_zoned(ByteReader& in, TypeId type, size_t count, int depth) {
  if (type != TypeId::DateTimeTz) throw corrupt("a codec does not suit its type");
  const int64_t unit = in.get_flag() ? microseconds_per_second : 1;
  const Column instants = decode(in, TypeId::Int64, count, depth + 1),
               offsets = decode(in, TypeId::Int32, count, depth + 1);
  const Buffer text = Buffer::allocate(count, ZonedTime::width);
  Column times = {type, count, Buffer::allocate(count, sizeof(std::string_view)), {}, text.owner()};
  for (size_t row = 0; row < count; ++row) {
    char* const bytes = text.as<char>() + row * ZonedTime::width;
    ZonedTime{instants.data<int64_t>()[row] * unit, offsets.data<int32_t>()[row]}.to_bytes().copy(bytes,
                                                                                                  ZonedTime::width);
    times.data<std::string_view>()[row] = {bytes, ZonedTime::width};
  }
  return times;
}

Column decode(ByteReader& in, TypeId type, size_t count, int depth) {
  if (count == 0) return Column::allocate(type, 0);
  if (depth > deepest_nesting) throw corrupt("codecs are nested too deeply");
  switch (in.get<Codec>()) {
    case Codec::Raw:
      return is_bytes(type) ? decode_raw_text(in, type, count, depth) : decode_raw_numbers(in, type, count);
    case Codec::Constant: return decode_constant(in, type, count);
    case Codec::Packed: return decode_packed(in, type, count, depth, false);
    case Codec::Planes: return decode_packed(in, type, count, depth, true);
    case Codec::Differences: return decode_differences(in, type, count, depth);
    case Codec::Zoned: return decode_zoned(in, type, count, depth);
    case Codec::Runs: return decode_runs(in, type, count, depth);
    case Codec::Dictionary: return decode_dictionary(in, type, count, depth);
    case Codec::Decimal: throw corrupt("a codec does not suit its type");
  }
  throw corrupt("a codec is unknown");
}

}  // namespace

Column decode_values(ByteReader& in, TypeId type, size_t count) { return decode(in, type, count, 0); }

CodedColumn decode_coded(ByteReader& in, TypeId type, size_t count) {
  if (count == 0 || !is_bytes(type)) return {decode_values(in, type, count)};
  const auto codec = ByteReader(in).get<Codec>();
  const bool is_coded =
      type == TypeId::Numeric ? codec == Codec::Decimal : codec == Codec::Constant || codec == Codec::Dictionary;
  if (!is_coded) return {decode_values(in, type, count)};
  in.get<Codec>();
  if (codec == Codec::Decimal) return decode_scaled(in, count);
  if (codec == Codec::Constant) {
    return {Column::repeat(Value::zero(TypeId::UInt16), count), CodedColumn::Form::Dictionary,
            decode_constant(in, type, 1)};
  }
  Column entries = decode(in, type, in.get_count(count), 1);
  const Column codes = decode_places(in, count, entries.size, 0);
  if (entries.size > CodedColumn::most_entries) return {take(entries, rows_of(codes))};
  return dictionary_column(std::move(entries), rows_of(codes));
}

}  // namespace scidb
