#include "array/coded.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>

#include "array/decimal.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

using Form = CodedColumn::Form;
using Text = std::string_view;

template <class T>
uint64_t load(const char* bytes) {
  T word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

size_t hash_of(uint64_t bits) { return ((bits ^ bits >> 32) * 0x9e3779b97f4a7c15U) >> 32; }
size_t hash_of(Text text) { return hash_text(text); }

Column unscaled(const CodedColumn& coded) {
  const Column& integers = coded.values;
  const auto text = std::make_shared<TextArena>();
  Column column = Column::allocate(TypeId::Numeric, integers.size);
  for (size_t row = 0; row < column.size; ++row) {
    const int64_t integer =
        integers.type == TypeId::Int32 ? integers.data<int32_t>()[row] : integers.data<int64_t>()[row];
    const int shown = coded.shown_scales ? coded.shown_scales.data<uint8_t>()[row] : coded.scale;
    column.data<Text>()[row] = scaled_text(integer, coded.scale, shown, *text);
  }
  column.text = text;
  return column;
}

Column looked_up(const CodedColumn& coded) {
  const size_t size = coded.values.size;
  Column column{coded.entries.type, size, Buffer::allocate(size, sizeof(Text)), {}, coded.entries.text};
  std::transform(coded.values.data<uint16_t>(), coded.values.data<uint16_t>() + size, column.data<Text>(),
                 [entries = coded.entries.data<Text>()](uint16_t code) { return entries[code]; });
  return column;
}

// Brings every integer to the greatest scale, unless one overflows.
bool align_scales(CodedColumn& scaled) {
  auto* integers = scaled.values.data<int64_t>();
  for (size_t row = 0; row < scaled.values.size; ++row) {
    const auto factor = static_cast<int64_t>(powers_of_ten[scaled.scale - scaled.shown_scales.data<uint8_t>()[row]]);
    if (__builtin_mul_overflow(integers[row], factor, &integers[row])) return false;
  }
  return true;
}

}  // namespace

Text scaled_text(int64_t integer, int scale, int shown, TextArena& text) {
  if (shown < scale) integer /= static_cast<int64_t>(powers_of_ten[scale - shown]);
  Decimal::Text room;
  return text.copy(Decimal{integer, std::min(shown, scale)}.write(room));
}

std::optional<CodedColumn> scale_decimals(const Column& decimals, const Buffer& absent) {
  const size_t size = decimals.size;
  const Buffer gaps = either(absent, decimals.missing, size);
  CodedColumn scaled{Column::allocate(TypeId::Int64, size), Form::Scaled, {}, 0, Column::allocate(TypeId::UInt8, size)};
  int least_scale = most_int64_scale + 1;
  for (size_t row = 0; row < size; ++row) {
    const bool counts = !gaps || gaps.as<uint8_t>()[row] == 0;
    const std::optional<Decimal> value = counts ? Decimal::parse(decimals.data<Text>()[row]) : Decimal{0, 0};
    if (!value || value->scale > most_int64_scale || value->integer != static_cast<int64_t>(value->integer)) {
      return std::nullopt;
    }
    scaled.values.data<int64_t>()[row] = static_cast<int64_t>(value->integer);
    scaled.shown_scales.data<uint8_t>()[row] = value->scale;
    scaled.scale = std::max(scaled.scale, value->scale);
    if (counts) least_scale = std::min(least_scale, value->scale);
  }
  if (least_scale > scaled.scale) return std::nullopt;
  if (least_scale == scaled.scale) scaled.shown_scales = {};
  if (scaled.shown_scales && !align_scales(scaled)) return std::nullopt;
  scaled.values.missing = decimals.missing;
  return scaled;
}

void narrow_integers(CodedColumn& scaled) {
  const std::span wide(scaled.values.data<int64_t>(), scaled.values.size);
  Column narrow{TypeId::Int32, wide.size(), Buffer::allocate(wide.size(), sizeof(int32_t)), scaled.values.missing};
  uint64_t beyond = 0;
  for (size_t row = 0; row < wide.size(); ++row) {
    narrow.data<int32_t>()[row] = static_cast<int32_t>(wide[row]);
    beyond |= static_cast<uint64_t>(wide[row] - INT32_MIN) >> 32;
  }
  if (beyond == 0) scaled.values = std::move(narrow);
}

uint64_t hash_text(Text text) {
  const char* const bytes = text.data();
  const size_t size = text.size();
  if (size > 16) return std::hash<Text>()(text);
  uint64_t front = 0, back = 0;
  if (size >= 8) {
    front = load<uint64_t>(bytes), back = load<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    front = load<uint32_t>(bytes), back = load<uint32_t>(bytes + size - 4);
  } else if (size > 0) {
    front = load<uint8_t>(bytes) << 8 | load<uint8_t>(bytes + size / 2), back = load<uint8_t>(bytes + size - 1);
  }
  const auto product =
      static_cast<unsigned __int128>(front ^ 0x9e3779b97f4a7c15U) * ((back + size) ^ 0xbf58476d1ce4e5b9U);
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

std::optional<Dictionary> build_dictionary(const Column& values, size_t step, size_t most) {
  return with_width(width_of(values.type), [&]<class T>(T) -> std::optional<Dictionary> {
    const T* data = values.data<T>();
    const size_t mask = std::bit_ceil(4 * most) - 1;
    Vector<Row> slots(mask + 1, no_row);
    Dictionary dictionary;
    dictionary.codes.reserve(values.size / step + 1);
    // Values that were chosen to collide must not make this quadratic.
    size_t probes_left = 4 * values.size;
    for (size_t row = 0; row < values.size; row += step) {
      size_t slot = hash_of(data[row]) & mask;
      for (; slots[slot] != no_row && data[dictionary.first_rows[slots[slot]]] != data[row]; slot = (slot + 1) & mask) {
        if (--probes_left == 0) return std::nullopt;
      }
      if (slots[slot] == no_row) {
        if (dictionary.first_rows.size() == most) return std::nullopt;
        slots[slot] = dictionary.first_rows.size();
        dictionary.first_rows.push_back(row);
      }
      dictionary.codes.push_back(slots[slot]);
    }
    return dictionary;
  });
}

CodedColumn dictionary_column(Column entries, std::span<const Row> codes) {
  CodedColumn coded{Column::allocate(TypeId::UInt16, codes.size()), Form::Dictionary, std::move(entries)};
  std::copy(codes.begin(), codes.end(), coded.values.data<uint16_t>());
  return coded;
}

CodedColumn code_column(const Column& column, const Buffer& absent) {
  if (!column || !is_bytes(column.type) || column.size < 2) return {column};
  if (column.type == TypeId::Numeric) {
    std::optional<CodedColumn> scaled = scale_decimals(column, absent);
    if (scaled) narrow_integers(*scaled);
    return scaled.value_or(CodedColumn{column});
  }
  // Text that hardly repeats is given up after a sample.
  constexpr size_t sample = 2048;
  if (column.size > 2 * sample && !build_dictionary(column, column.size / sample, sample * 15 / 16)) return {column};
  const auto found = build_dictionary(column, 1, std::min(column.size / 2, CodedColumn::most_entries));
  if (!found) return {column};
  Column values = column;
  values.missing = {};
  CodedColumn coded = dictionary_column(take(values, found->first_rows), found->codes);
  coded.values.missing = column.missing;
  return coded;
}

CodedTile code_tile(Tile tile) {
  std::vector<CodedColumn> columns;
  for (const Column& column : std::exchange(tile.columns, {})) columns.push_back(code_column(column, tile.absent));
  return {std::move(tile), std::move(columns)};
}

CodedTile code_tile(Tile tile, const std::vector<bool>& wanted) {
  tile.columns.resize(wanted.size());
  for (size_t place = 0; place < wanted.size(); ++place) {
    if (!wanted[place]) tile.columns[place] = {};
  }
  return code_tile(std::move(tile));
}

Column plain_column(const CodedColumn& coded) {
  if (coded.form == Form::Plain) return coded.values;
  Column column = coded.form == Form::Scaled ? unscaled(coded) : looked_up(coded);
  column.missing = coded.values.missing;
  return column;
}

CodedTile crop(CodedTile tile, const Box& box) {
  for (const CodedColumn& column : tile.columns)
    tile.cells.columns.insert(tile.cells.columns.end(), {column.values, column.shown_scales});
  tile.cells = crop(tile.cells, box);
  if (tile.cells.size == 0) return {};
  const std::vector<Column> parts = std::exchange(tile.cells.columns, {});
  for (size_t place = 0; place < tile.columns.size(); ++place) {
    tile.columns[place].values = parts[2 * place];
    tile.columns[place].shown_scales = parts[2 * place + 1];
  }
  return tile;
}

Tile plain_tile(const CodedTile& coded) {
  Tile tile = coded.cells;
  tile.columns.reserve(coded.columns.size());
  for (const CodedColumn& column : coded.columns) tile.columns.push_back(plain_column(column));
  return tile;
}

}  // namespace scidb
