#include "storage/cache_entry.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

namespace scidb {
namespace {

// An entry is a list of columns. Each is this header, the values, any missing bytes, and any characters. The value of
// a string is the offset of its end.
struct alignas(64) ColumnHeader {
  uint64_t size, text_size;
  TypeId type;
  bool has_missing;
};

size_t padded(size_t bytes) { return (bytes + sizeof(ColumnHeader) - 1) / sizeof(ColumnHeader) * sizeof(ColumnHeader); }

size_t value_bytes(const ColumnHeader& header) {
  return padded(header.size * (is_bytes(header.type) ? sizeof(uint64_t) : width_of(header.type)));
}
size_t missing_bytes(const ColumnHeader& header) { return header.has_missing ? padded(header.size) : 0; }
size_t total_bytes(const ColumnHeader& header) {
  return sizeof header + value_bytes(header) + missing_bytes(header) + padded(header.text_size);
}

std::span<const std::string_view> strings_of(const Column& column) {
  return {column.data<std::string_view>(), is_bytes(column.type) ? column.size : 0};
}

ColumnHeader header_of(const Column& column) {
  ColumnHeader header{column.size, 0, column.type, static_cast<bool>(column.missing)};
  for (const std::string_view text : strings_of(column)) header.text_size += text.size();
  return header;
}

void write_column(const Column& column, const ColumnHeader& header, char* out) {
  std::memcpy(out, &header, sizeof header);
  char* const values = out + sizeof header;
  char* const missing = values + value_bytes(header);
  if (header.has_missing) std::memcpy(missing, column.missing_bytes(), column.size);
  if (!is_bytes(column.type)) std::memcpy(values, column.data<char>(), column.size * width_of(column.type));
  char* const characters = missing + missing_bytes(header);
  auto* next_end = reinterpret_cast<uint64_t*>(values);
  uint64_t end = 0;
  for (const std::string_view text : strings_of(column)) {
    std::copy(text.begin(), text.end(), characters + end);
    *next_end++ = end += text.size();
  }
}

void add_entry(ChunkCache& cache, const CacheKey& key, std::span<const Column> columns) {
  std::vector<ColumnHeader> headers;
  size_t size = 0;
  for (const Column& column : columns) size += total_bytes(headers.emplace_back(header_of(column)));
  cache.add(key, size, [&](char* out) {
    for (size_t place = 0; place < columns.size(); ++place) {
      write_column(columns[place], headers[place], out);
      out += total_bytes(headers[place]);
    }
  });
}

Column read_column(const ColumnHeader& header, const Buffer& values) {
  Column column{header.type, header.size, values};
  const Buffer missing = values.from(value_bytes(header));
  if (is_bytes(header.type)) {
    column = Column::allocate(header.type, header.size);
    column.text = values.owner();
    const char* const characters = missing.as<char>() + missing_bytes(header);
    uint64_t start = 0;
    for (size_t row = 0; row < header.size; ++row) {
      const uint64_t end = values.as<uint64_t>()[row];
      column.data<std::string_view>()[row] = {characters + start, end - start};
      start = end;
    }
  }
  if (header.has_missing) column.missing = missing;
  return column;
}

// Empty if the lengths do not add up.
std::vector<Column> read_entry(const Bytes& entry) {
  std::vector<Column> columns;
  size_t offset = 0;
  while (offset + sizeof(ColumnHeader) <= entry.size) {
    ColumnHeader header;
    std::memcpy(&header, entry.buffer.as<char>() + offset, sizeof header);
    if (header.size > entry.size || total_bytes(header) > entry.size - offset) return {};
    columns.push_back(read_column(header, entry.buffer.from(offset + sizeof header)));
    offset += total_bytes(header);
  }
  return columns;
}

}  // namespace

// The first column has the ends of the box. The rest are the coordinates, or the bytes that mark empty cells.
void cache_positions(ChunkCache& cache, const CacheKey& key, const Tile& tile) {
  std::vector<Column> columns{Column::allocate(TypeId::Int64, 2 * tile.box.size())};
  std::copy(tile.box.begin(), tile.box.end(), columns[0].data<Range>());
  columns.insert(columns.end(), tile.coordinates.begin(), tile.coordinates.end());
  if (tile.absent) columns.push_back({TypeId::Bool, tile.size, tile.absent});
  add_entry(cache, key, columns);
}

std::optional<Tile> cached_positions(const Bytes& entry, size_t rank) {
  const std::vector<Column> columns = read_entry(entry);
  if (columns.empty() || columns[0].type != TypeId::Int64 || columns[0].size != 2 * rank) return std::nullopt;
  Box box(columns[0].data<Range>(), columns[0].data<Range>() + rank);
  if (columns.size() == rank + 1 && columns[1].type == TypeId::Int64) {
    return Tile{std::move(box), columns[1].size, {}, {columns.begin() + 1, columns.end()}, {}};
  }
  Tile tile = Tile::dense(std::move(box));
  if (columns.size() == 1) return tile;
  if (columns[1].type != TypeId::Bool || columns[1].size != tile.size) return std::nullopt;
  tile.absent = columns[1].values;
  return tile;
}

// After the values come the entries of a dictionary, or a scale and any scales that the values show.
void cache_column(ChunkCache& cache, const CacheKey& key, const CodedColumn& column) {
  std::vector<Column> columns{column.values};
  if (column.form == CodedColumn::Form::Dictionary) columns.push_back(column.entries);
  if (column.form == CodedColumn::Form::Scaled) columns.push_back(Column::repeat(Value::integer(column.scale), 1));
  if (column.shown_scales) columns.push_back(column.shown_scales);
  add_entry(cache, key, columns);
}

std::optional<CodedColumn> cached_column(const Bytes& entry, TypeId type, size_t size) {
  std::vector<Column> columns = read_entry(entry);
  if (columns.empty() || columns[0].size != size) return std::nullopt;
  CodedColumn column{std::move(columns[0])};
  if (columns.size() > 1 && is_bytes(columns[1].type)) {
    column.form = CodedColumn::Form::Dictionary;
    column.entries = std::move(columns[1]);
  } else if (columns.size() > 1) {
    column.form = CodedColumn::Form::Scaled;
    column.scale = static_cast<int>(*columns[1].data<int64_t>());
    if (columns.size() > 2) column.shown_scales = std::move(columns[2]);
  }
  return column.type() == type ? std::optional(std::move(column)) : std::nullopt;
}

}  // namespace scidb
