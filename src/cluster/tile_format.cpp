// The part of plan_format.h that is about cells: tiles, columns and rows.
#include <algorithm>

#include "array/format/chunk_format.h"
#include "cluster/plan_format.h"
#include "engine/runtime.h"

namespace scidb::cluster {

void write_tile(ByteWriter& out, const Tile& tile) {
  Tile stored = tile;
  stored.columns.clear();
  out.put_count(tile.columns.size());
  for (const Column& column : tile.columns) {
    out.put_count(static_cast<bool>(column));
    if (column) stored.columns.push_back(column);
  }
  out.put_text(encode_chunk(stored, {}).bytes.view());
}

Tile read_tile(ByteReader& in, const Schema& schema) {
  if (in.get_count() != schema.attributes.size()) throw malformed("a tile has other attributes than its array");
  std::vector<size_t> places;
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    if (in.get_flag()) places.push_back(place);
  }
  Tile tile = decode_chunk(Bytes::copy_of(in.get_text()));
  const auto has_type = [&](size_t place, const Column& column) {
    return schema.attributes[place].type.id == column.type;
  };
  if (tile.size == 0 || tile.box.size() != schema.rank() ||
      !std::equal(places.begin(), places.end(), tile.columns.begin(), tile.columns.end(), has_type)) {
    throw malformed("a tile does not fit its array");
  }
  std::vector<Column> columns(schema.attributes.size());
  for (size_t stored = 0; stored < places.size(); ++stored) columns[places[stored]] = std::move(tile.columns[stored]);
  tile.columns = std::move(columns);
  return tile;
}

void keep_attributes(Tile& tile, const std::vector<bool>& wanted) {
  tile.columns.resize(wanted.size());
  for (size_t place = 0; place < wanted.size(); ++place) {
    if (!wanted[place]) tile.columns[place] = {};
    if (wanted[place] && !tile.columns[place]) throw malformed("a tile lacks an attribute");
  }
}

void write_column(ByteWriter& out, const Column& column) {
  out.put(column.type);
  out.put_count(column.size);
  if (column.size > 0) write_tile(out, Tile::dense({{1, static_cast<Coordinate>(column.size)}}, {column}));
}

Column read_column(ByteReader& in) {
  const TypeId type = in.get_type();
  if (in.get_count() == 0) return Column::allocate(type, 0);
  Tile tile = read_tile(in, {{{"value", type}}, {{"i"}}});
  keep_attributes(tile, {true});
  return tile.columns.front();
}

// Small batches travel together, since each tile has a header of some hundred bytes.
void write_rows(ByteWriter& out, const RowSet& rows) {
  constexpr Coordinate enough_rows = 4096;
  for (size_t place = 0; place < rows.batch_count();) {
    std::vector<Batch> batches;
    Coordinate count = 0;
    for (; place < rows.batch_count() && count < enough_rows; ++place) {
      checkpoint();
      count += static_cast<Coordinate>(row_count(batches.emplace_back(rows.batch(place))));
    }
    if (count == 0) continue;
    out.put_count(true);
    write_tile(out, Tile::dense({{1, count}}, concatenate(batches)));
  }
  out.put_count(false);
}

void read_rows(ByteReader& in, std::vector<Attribute> columns, FunctionRef<void(Batch)> take) {
  const Schema schema{std::move(columns), {{"row"}}};
  while (in.get_flag()) {
    checkpoint();
    take(read_tile(in, schema).columns);
  }
}

}  // namespace scidb::cluster
