#include <algorithm>
#include <atomic>
#include <cmath>

#include "array/calendar.h"
#include "array/format/bytes.h"
#include "formats/cell_order.h"
#include "formats/npy.h"
#include "formats/text_blocks.h"

namespace scidb::formats {
namespace {

constexpr int64_t not_a_time = INT64_MIN;
constexpr size_t header_alignment = 64;

struct FieldLayout {
  std::string dtype;
  size_t width;
};

bool is_written_as_text(TypeId type) { return type == TypeId::Char || (is_bytes(type) && type != TypeId::DateTimeTz); }

// May use `storage`.
std::string_view text_at(const Column& column, size_t row, std::string& storage) {
  if (column.type == TypeId::String) return column.data<std::string_view>()[row];
  return storage = to_text(column.at(row));
}

size_t longest_text(const DenseView& view, size_t attribute) {
  std::atomic<size_t> longest = 1;
  view.survey([&](const Tile& tile) {
    const Column& column = tile.columns[attribute];
    std::string storage;
    for (size_t row = 0; row < tile.size; ++row) {
      if (tile.is_absent(row) || column.is_missing(row)) continue;
      const std::string_view text = text_at(column, row, storage);
      const size_t length = std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
      for (size_t known = longest; known < length && !longest.compare_exchange_weak(known, length);) continue;
    }
  });
  return longest;
}

FieldLayout layout_of(const DenseView& view, size_t attribute) {
  const TypeId type = view.schema().attributes[attribute].type.id;
  if (is_written_as_text(type)) {
    const size_t length = longest_text(view, attribute);
    return {fmt::format("<U{}", length), 4 * length};
  }
  if (type == TypeId::Date) return {"<M8[D]", 8};
  if (type == TypeId::DateTime || type == TypeId::DateTimeTz) return {"<M8[us]", 8};
  const char kind = is_floating(type) ? 'f' : is_signed(type) ? 'i' : is_unsigned(type) ? 'u' : 'b';
  return {fmt::format("{}{}{}", width_of(type) == 1 ? '|' : '<', kind, width_of(type)), width_of(type)};
}

std::string python_string(std::string_view text) {
  std::string quoted = "'";
  for (const unsigned char byte : text) {
    if (byte == '\'' || byte == '\\') quoted += '\\';
    quoted += byte < ' ' ? fmt::format("\\x{:02x}", byte) : std::string(1, byte);
  }
  return quoted + "'";
}

Bytes header_of(const DenseView& view, std::span<const FieldLayout> fields) {
  const Schema schema = storable(view.schema());
  std::string records, shape;
  for (size_t place = 0; place < fields.size(); ++place) {
    records += fmt::format("({}, '{}'), ", python_string(schema.attributes[place].name), fields[place].dtype);
  }
  for (const Range& range : view.box()) shape += fmt::format("{}, ", range.length());
  const std::string text =
      fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({})}}",
                  fields.size() == 1 ? python_string(fields[0].dtype) : "[" + records + "]", shape);
  // Most readers know only version 1, which has a short header in Latin-1.
  const bool simple = text.size() < UINT16_MAX - header_alignment &&
                      std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; });
  const size_t prefix = simple ? 10 : 12, padding = header_alignment - 1 - (prefix + text.size()) % header_alignment;
  ByteWriter out;
  out.append(npy_magic);
  out.put<uint16_t>(simple ? 1 : 3);
  simple ? out.put<uint16_t>(text.size() + padding + 1) : out.put<uint32_t>(text.size() + padding + 1);
  out.append(text);
  out.fill(padding, ' ');
  out.put('\n');
  return out.bytes();
}

void write_texts(const Column& column, size_t width, char* out, size_t stride) {
  std::string storage;
  for (size_t row = 0; row < column.size; ++row) {
    const std::string_view text = text_at(column, row, storage);
    char* at = out + row * stride;
    std::memset(at, 0, width);
    // Opening a converter costs far more than a short string does.
    if (std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; })) {
      for (size_t place = 0; place < text.size(); ++place) at[place * sizeof(uint32_t)] = text[place];
    } else if (transcode(text, "UTF-8", "UTF-32LE",
                         [&](std::string_view part) { at = std::copy(part.begin(), part.end(), at); })) {
      throw error(sqlstate::data_exception, "the string {} is not valid UTF-8", excerpt(text));
    }
  }
}

template <class T, class Read>
void write_each(size_t count, const uint8_t* gaps, T filler, char* out, size_t stride, const Read& read) {
  for (size_t row = 0; row < count; ++row) {
    const T value = gaps && gaps[row] ? filler : read(row);
    std::memcpy(out + row * stride, &value, sizeof value);
  }
}

void write_field(const Column& column, const uint8_t* gaps, size_t width, char* out, size_t stride) {
  const auto write = [&](auto filler, const auto& read) { write_each(column.size, gaps, filler, out, stride, read); };
  switch (column.type) {
    case TypeId::Float: return write(std::nanf(""), [&](size_t row) { return column.data<float>()[row]; });
    case TypeId::Double: return write(std::nan(""), [&](size_t row) { return column.data<double>()[row]; });
    case TypeId::DateTime: return write(not_a_time, [&](size_t row) { return column.data<int64_t>()[row]; });
    case TypeId::Date: return write(not_a_time, [&](size_t row) { return column.data<int32_t>()[row]; });
    case TypeId::DateTimeTz:
      return write(not_a_time,
                   [&](size_t row) { return ZonedTime::from_bytes(column.data<std::string_view>()[row]).utc; });
    default:
      if (is_written_as_text(column.type)) return write_texts(column, width, out, stride);
      with_width(width, [&]<class T>(T zero) { write(zero, [&](size_t row) { return column.data<T>()[row]; }); });
  }
}

// The rows without a value, or null if there are none. Refuses them in a type that cannot mark them.
Buffer gaps_of(const Tile& tile, size_t place, const Attribute& attribute) {
  Buffer gaps = either(tile.absent, tile.columns[place].missing, tile.size);
  if (!gaps || count_zeros(gaps.as<uint8_t>(), tile.size) == tile.size) return {};
  const TypeId type = attribute.type.id;
  if (is_floating(type) || is_time(type)) return gaps;
  const uint8_t* first = gaps.as<uint8_t>();
  const size_t row = std::find_if(first, first + tile.size, [](uint8_t gap) { return gap != 0; }) - first;
  throw error(sqlstate::data_exception, "attribute \"{}\" has no value at {}, and NumPy has no null for type {}",
              attribute.name, point_text(tile.point_at(row)), type_name(attribute.type))
      .with_hint("Convert it to double, whose gaps become NaN, or fill the gaps with substitute() and merge().");
}

}  // namespace

void write_npy(Node& node, const ExportOptions& options, ByteSink sink) {
  const std::vector<Attribute>& attributes = node.schema().attributes;
  const DenseView view(node, std::any_of(attributes.begin(), attributes.end(), [](const Attribute& attribute) {
                         return is_written_as_text(attribute.type.id);
                       }));
  std::vector<FieldLayout> fields;
  size_t stride = 0;
  while (fields.size() < attributes.size()) stride += fields.emplace_back(layout_of(view, fields.size())).width;
  check_size(volume(view.box()) * stride, options);
  sink(header_of(view, fields).view());

  ByteWriter records;
  view.for_each_slab([&](const Tile& tile) {
    size_t offset = 0;
    for (size_t place = 0; place < fields.size(); offset += fields[place++].width) {
      const Column& column = tile.columns[place];
      const Buffer gaps = gaps_of(tile, place, attributes[place]);
      if (fields.size() == 1 && !gaps && is_number(column.type)) return sink({column.data<char>(), tile.size * stride});
      write_field(column, gaps.as<uint8_t>(), fields[place].width, records.room(tile.size * stride) + offset, stride);
    }
    sink({records.room(0), tile.size * stride});
  });
}

}  // namespace scidb::formats
