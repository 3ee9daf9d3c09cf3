#include "storage/index_rows.h"

#include <algorithm>

namespace scidb {
namespace {

constexpr size_t index_key_size = 2;

// Each of these rows starts its summary with the hash of its payload.
NewRow make_row(RowKind kind, std::string key, int64_t version, std::string_view summary, Bytes payload) {
  ByteWriter hash;
  hash.put(hash_bytes(payload.view()));
  return {{kind, std::move(key), version, still_current, std::string(hash.view()).append(summary)}, std::move(payload)};
}

Bytes payload_of(ChunkTable& table, const StoredRow& row) {
  PayloadReader reader(table);
  Bytes payload = reader.add(row, {0, row.payload_size}, ByteReader(row.summary).get<uint64_t>());
  reader.finish();
  return payload;
}

std::optional<StoredRow> find_row(ChunkTable& table, RowKind kind, size_t attribute) {
  const std::unique_ptr<RowCursor> cursor = table.cursor();
  cursor->seek({.kind = kind, .low_key = index_key(attribute), .high_key = index_key(attribute)});
  return next_row(table, *cursor);
}

void replace_row(ChunkTable& table, RowKind kind, const IndexHead& head, const ByteWriter& payload) {
  if (const std::optional<StoredRow> old = find_row(table, kind, head.attribute)) table.remove(*old);
  const NewRow row = make_row(kind, index_key(head.attribute), head.version, {}, payload.bytes());
  insert_row(table, row.row, row.payload.view());
}

void put_counts(ByteWriter& out, const CodeCounts& counts) {
  for (const uint64_t count : counts) out.put_count(count);
}

CodeCounts get_counts(ByteReader& in) {
  CodeCounts counts;
  for (uint64_t& count : counts) count = in.get_count();
  return counts;
}

uint64_t fingerprint(const Fragment& fragment, size_t attribute) {
  return fragment.block_hashes[0] + fragment.block_hashes[attribute + 1] + fragment.directory.rows;
}

Column codes_of(const Bins& map, const Tile& tile, const Column& values) {
  Column codes{TypeId::UInt8, tile.size, Buffer::filled(tile.size, null_code)};
  auto* const out = codes.data<uint8_t>();
  for_each_row_block(tile, values, [&](const RowBlock& rows) {
    std::array<uint32_t, RowBlock::capacity> bins;
    std::array<Key, RowBlock::capacity> keys;
    if (has_real_keys(values.type)) {
      read_keys(values, rows, keys.data());
      map.place({keys.data(), rows.size}, bins.data());
      for (size_t i = 0; i < rows.size; ++i) bins[i] = keys[i] == nan_key ? nan_code : bins[i];
    } else {
      map.place(values, rows, bins.data());
    }
    for (size_t i = 0; i < rows.size; ++i) out[rows[i]] = static_cast<uint8_t>(bins[i]);
  });
  return codes;
}

}  // namespace

NewRow Sketch::make(const IndexHead& head, const Fragment& fragment, const Tile& tile) {
  const Column codes = codes_of(head.code_map, tile, tile.columns[head.attribute]);
  CodeCounts counts{};
  for (const uint8_t code : std::span(codes.data<uint8_t>(), codes.size)) ++counts[code];
  ByteWriter summary;
  summary.put(fingerprint(fragment, head.attribute));
  for (const uint64_t count : counts) summary.put(static_cast<uint16_t>(std::min<uint64_t>(count, UINT16_MAX)));
  const Attribute attribute{"code", TypeId::UInt8, false};
  const Tile line = Tile::dense({{1, static_cast<Coordinate>(codes.size)}}, {codes});
  return make_row(RowKind::Sketch, index_key(head.attribute) + fragment.row.key, fragment.row.first_version,
                  summary.view(), encode_chunk(line, {&attribute, 1}).bytes);
}

std::optional<SmallCodeCounts> Sketch::counts(const Fragment& fragment, size_t attribute) const {
  ByteReader in(row_.summary);
  in.take(sizeof(uint64_t));
  if (attribute >= fragment.attribute_count() || in.get<uint64_t>() != fingerprint(fragment, attribute)) {
    return std::nullopt;
  }
  return in.get<SmallCodeCounts>();
}

Column Sketch::codes(ChunkTable& table, const Fragment& fragment) const {
  const Tile line = decode_chunk(payload_of(table, row_));
  if (line.size != fragment.directory.rows || line.columns.size() != 1 || line.columns[0].type != TypeId::UInt8) {
    throw damaged(table, "an index does not fit its chunk");
  }
  return line.columns[0];
}

std::string index_key(size_t attribute) { return {static_cast<char>(attribute >> 8), static_cast<char>(attribute)}; }

// Each is sought by itself, since a transaction that keeps writing leaves dead rows between them.
std::vector<size_t> find_indexes(ChunkTable& table) {
  std::vector<size_t> attributes;
  const std::unique_ptr<RowCursor> cursor = table.cursor();
  RowRange range{RowKind::Index};
  cursor->seek(range);
  while (const std::optional<StoredRow> row = next_row(table, *cursor)) {
    if (row->key.size() != index_key_size) throw damaged(table, "an index has a key of the wrong length");
    attributes.push_back(size_t{static_cast<uint8_t>(row->key[0])} << 8 | static_cast<uint8_t>(row->key[1]));
    range.high_key = row->key;
    range.below_high_key = true;
    cursor->seek(range);
  }
  std::reverse(attributes.begin(), attributes.end());
  return attributes;
}

std::optional<IndexHead> read_index_head(const ChunkSet& cells, size_t attribute) {
  if (attribute >= cells.schema().attributes.size()) return std::nullopt;
  const std::optional<StoredRow> row = find_row(cells.table(), RowKind::Index, attribute);
  if (!row) return std::nullopt;
  ByteReader in(payload_of(cells.table(), *row));
  const TypeId type = in.get_type(), cut_type = has_keys(type) ? TypeId::Int64 : type;
  if (type != cells.schema().attributes[attribute].type.id) return std::nullopt;
  const uint64_t cell_count = in.get_count(), changes_left = in.get_count(), room = in.get_count();
  const bool has_few_values = in.get_flag();
  std::vector<Value> cuts(in.get_count(nan_code - 1));
  for (Value& cut : cuts) cut = in.get_value(cut_type);
  const auto is_before = [](const Value& a, const Value& b) { return compare(a, b) < 0; };
  if (!std::is_sorted(cuts.begin(), cuts.end(), is_before) || (!cuts.empty() && cuts.front().is_null())) {
    throw damaged(cells.table(), "the codes of an index are out of order");
  }
  return IndexHead{attribute,          {type, Column::from_values(cut_type, cuts)},
                   get_counts(in),     Tally::read(in, type),
                   row->first_version, cell_count,
                   changes_left,       room,
                   has_few_values};
}

void write_index_head(ChunkTable& table, const IndexHead& head) {
  ByteWriter out;
  out.put(head.pending.type());
  out.put_count(head.cells);
  out.put_count(head.changes_left);
  out.put_count(head.room);
  out.put_count(head.has_few_values);
  const Column& cuts = head.code_map.cuts();
  out.put_count(cuts.size);
  for (size_t cut = 0; cut < cuts.size; ++cut) out.put_value(cuts.at(cut));
  put_counts(out, head.first_counts);
  head.pending.write(out);
  replace_row(table, RowKind::Index, head, out);
}

Bytes read_tally(ChunkTable& table, const IndexHead& head) {
  const std::optional<StoredRow> row = find_row(table, RowKind::Tally, head.attribute);
  if (!row) throw damaged(table, "a part of an index is missing");
  return payload_of(table, *row);
}

Tally decode_tally(const ChunkTable& table, const IndexHead& head, const Bytes& stored) {
  ByteReader in(stored);
  Tally tally = Tally::read(in, head.pending.type());
  tally.add(head.pending);
  auto left = static_cast<int64_t>(head.cells);
  const auto fits = [&](int64_t count) { return count >= 0 && count <= std::exchange(left, left - count); };
  if (!fits(tally.nans) ||
      !std::all_of(tally.leaves().begin(), tally.leaves().end(), [&](const Leaf& leaf) { return fits(leaf.count); })) {
    throw damaged(table, "an index holds an impossible count");
  }
  return tally;
}

void write_tally(ChunkTable& table, const IndexHead& head, const Tally& tally) {
  ByteWriter out;
  tally.write(out);
  replace_row(table, RowKind::Tally, head, out);
}

void for_each_index_row(ChunkTable& table, size_t attribute, FunctionRef<void(StoredRow)> visit) {
  for (const RowKind kind : {RowKind::Index, RowKind::Tally, RowKind::Sketch}) {
    for_each_row(
        table,
        {.kind = kind, .low_key = index_key(attribute), .high_key = index_key(attribute + 1), .below_high_key = true},
        visit);
  }
}

}  // namespace scidb
