#include "storage/rows.h"

#include <algorithm>

#include <xxhash.h>
// Where the library has it, this makes its functions use the CPU's widest vectors.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include "array/format/bytes.h"
#include "array/format/value_format.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

constexpr int64_t table_format = 1;
constexpr size_t word_size = 8;
// pg_dump prints a row as hexadecimal text, and the server reads no line of 1 GB.
constexpr size_t largest_payload = size_t{480} << 20;
constexpr int64_t greatest_version = still_current / 2;

// A summary is a list of little-endian words.
void put(std::string& out, uint64_t word) { out.append(reinterpret_cast<const char*>(&word), word_size); }

class WordReader {
 public:
  WordReader(const ChunkTable& table, std::string_view bytes) : table_(table), bytes_(bytes) {}

  uint64_t any() {
    if (bytes_.size() < word_size) throw damaged(table_, "a row's summary is cut short");
    uint64_t word = 0;
    bytes_.copy(reinterpret_cast<char*>(&word), word_size);
    bytes_.remove_prefix(word_size);
    return word;
  }
  int64_t within(int64_t low, int64_t high) {
    const auto word = static_cast<int64_t>(any());
    if (word < low || word > high) throw damaged(table_, "a row's summary holds an impossible number");
    return word;
  }
  bool flag() { return within(0, 1) != 0; }
  std::string_view rest() const { return bytes_; }

 private:
  const ChunkTable& table_;
  std::string_view bytes_;
};

uint64_t checksum_of(const StoredRow& row) {
  std::string place;
  place.reserve(3 * word_size + row.key.size());
  put(place, static_cast<uint8_t>(row.kind));
  put(place, row.first_version);
  put(place, row.last_version);
  return hash_bytes(row.summary, hash_bytes(place += row.key));
}

std::optional<StoredRow> find_last(ChunkTable& table, RowKind kind, int64_t greatest_first_version) {
  const std::unique_ptr<RowCursor> cursor = table.cursor();
  cursor->seek({.kind = kind, .low_key = "", .high_key = "", .greatest_first_version = greatest_first_version});
  return next_row(table, *cursor);
}

void put_layout(std::string& out, const Layout& layout) {
  put(out, layout.cells);
  if (layout.cells == 0) return;
  put(out, layout.fragments);
  put(out, layout.levels);
  put(out, layout.is_tight);
  for (size_t dimension = 0; dimension < layout.box.size(); ++dimension) {
    put(out, layout.edge_bits[dimension]);
    put(out, layout.box[dimension].low);
    put(out, layout.box[dimension].high);
  }
}

Layout read_layout(WordReader& words, const Box& bounds) {
  Layout layout;
  layout.cells = words.within(0, INT64_MAX);
  if (layout.cells == 0) return layout;
  layout.fragments = words.within(1, INT64_MAX);
  layout.levels = words.within(1, INT64_MAX);
  layout.is_tight = words.flag();
  for (const Range& range : bounds) {
    layout.edge_bits.push_back(words.within(0, 30));
    const Coordinate low = words.within(range.low, range.high);
    layout.box.push_back({low, words.within(low, range.high)});
  }
  return layout;
}

void put_segmentation(std::string& out, const Segmentation& segmentation) {
  const auto put_list = [&](const auto& list) {
    put(out, list.size());
    for (const auto number : list) put(out, number);
  };
  put(out, segmentation.count);
  put(out, segmentation.is_intact);
  put(out, segmentation.whole.size());
  for (const AttributeList& list : segmentation.whole) put_list(list);
  put_list(segmentation.order);
  put_list(segmentation.unsorted);
  ByteWriter settings;
  write_properties(settings, segmentation.settings);
  out += settings.view();
}

Segmentation read_segmentation(WordReader& words, int64_t attribute_count) {
  const auto read_length = [&] { return words.within(0, std::ssize(words.rest()) / int64_t{word_size}); };
  const auto read_list = [&](auto& list, int64_t limit) {
    list.resize(read_length());
    for (auto& number : list) number = words.within(0, limit - 1);
  };
  Segmentation segmentation{words.within(0, max_segments), words.flag()};
  segmentation.whole.resize(read_length());
  for (AttributeList& list : segmentation.whole) read_list(list, attribute_count);
  read_list(segmentation.order, attribute_count);
  read_list(segmentation.unsorted, segmentation.count);
  ByteReader settings(words.rest());
  segmentation.settings = read_properties(settings);
  return segmentation;
}

}  // namespace

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

Error damaged(const ChunkTable& table, std::string_view what) {
  return error(sqlstate::corrupt_data, "array \"{}\" is damaged: {}", table.array_name(), what)
      .with_hint("Only scidb_pg may write to an array's chunk table. Restore it from a backup.");
}

void insert_row(ChunkTable& table, StoredRow row, std::string_view payload) {
  row.checksum = checksum_of(row);
  table.insert(row, payload);
}

void retire_after(ChunkTable& table, StoredRow row, int64_t last_version) {
  row.last_version = last_version;
  row.checksum = checksum_of(row);
  table.update(row);
}

std::optional<StoredRow> next_row(const ChunkTable& table, RowCursor& cursor) {
  checkpoint();
  std::optional<StoredRow> row = cursor.next();
  if (row && row->checksum != checksum_of(*row)) throw damaged(table, "a row does not match its checksum");
  return row;
}

void for_each_row(ChunkTable& table, const RowRange& range, FunctionRef<void(StoredRow)> visit) {
  const std::unique_ptr<RowCursor> cursor = table.cursor();
  cursor->seek(range);
  while (std::optional<StoredRow> row = next_row(table, *cursor)) visit(std::move(*row));
}

Bytes PayloadReader::add(const StoredRow& row, BlockExtent extent, uint64_t hash) {
  if (extent.size == 0) return {};
  if (row.payload_address.empty()) {
    Bytes bytes{row.payload.buffer.from(extent.offset), extent.size};
    is_intact_ = is_intact_ && hash_bytes(bytes.view()) == hash;
    return bytes;
  }
  Bytes bytes{Buffer::allocate(extent.size), extent.size};
  reads_.push_back({{&row, extent.offset, extent.size}, bytes.buffer.as<char>(), hash});
  return bytes;
}

void PayloadReader::finish() {
  if (!is_intact_ || (!reads_.empty() && !table_.read_payloads(reads_))) {
    throw damaged(table_, "a payload does not match its checksum");
  }
}

std::optional<StoredRow> find_head(ChunkTable& table) { return find_last(table, RowKind::Head, 0); }

Schema read_schema(ChunkTable& table, const StoredRow& head) {
  WordReader words(table, head.summary);
  if (const uint64_t format = words.any(); format != table_format) {
    throw error(sqlstate::not_supported, "array \"{}\" is stored in format {}, and this release reads format {}",
                table.array_name(), format, table_format);
  }
  PayloadReader reader(table);
  const Bytes payload = reader.add(head, {0, head.payload_size}, words.any());
  reader.finish();
  Schema schema = decode_schema(payload.view());
  for (Dimension& dimension : schema.dimensions) dimension.labels = {};
  return schema;
}

void write_schema(ChunkTable& table, const Schema& schema) {
  if (const std::optional<StoredRow> head = find_head(table)) table.remove(*head);
  Schema stored = schema;
  stored.name.clear();
  for (Dimension& dimension : stored.dimensions) dimension.labels = {};
  const Bytes payload = encode_schema(stored);
  StoredRow row{RowKind::Head};
  put(row.summary, table_format);
  put(row.summary, hash_bytes(payload.view()));
  insert_row(table, std::move(row), payload.view());
}

std::optional<StoredRow> find_version(ChunkTable& table, int64_t at_most) {
  return find_last(table, RowKind::Version, at_most);
}

VersionRecord read_version(const ChunkTable& table, const StoredRow& row, const Schema& schema) {
  if (row.first_version < 0 || row.first_version > greatest_version) throw damaged(table, "a version has no number");
  WordReader words(table, row.summary);
  VersionRecord version{row.first_version, static_cast<int64_t>(words.any())};
  version.by_sql = words.flag();
  version.previous = words.within(0, version.number);
  version.attribute_count = words.within(0, static_cast<int64_t>(schema.attributes.size()));
  Box bounds;
  for (const Dimension& dimension : schema.dimensions) {
    AxisState& axis = version.axes.emplace_back();
    bounds.push_back(dimension.range);
    if (!dimension.is_labelled()) continue;
    axis.order = static_cast<LabelOrder>(words.within(0, static_cast<int>(LabelOrder::Unsorted)));
    axis.has_late_labels = words.flag();
    axis.labels = read_layout(words, {{0, std::min<int64_t>(dimension.range.length(), no_row) - 1}});
    if (axis.labels.cells > 0 && axis.labels.box != Box{{0, static_cast<int64_t>(axis.labels.cells) - 1}}) {
      throw damaged(table, "an axis lacks labels");
    }
    bounds.back().high = dimension.range.low + static_cast<int64_t>(axis.labels.cells) - 1;
  }
  version.cells = read_layout(words, bounds);
  if (!words.rest().empty()) version.segmentation = read_segmentation(words, std::ssize(schema.attributes));
  return version;
}

void write_version(ChunkTable& table, const VersionRecord& version, const Schema& schema) {
  StoredRow row{.kind = RowKind::Version, .first_version = version.number};
  put(row.summary, version.time);
  put(row.summary, version.by_sql);
  put(row.summary, version.previous);
  put(row.summary, version.attribute_count);
  for (size_t dimension = 0; dimension < schema.rank(); ++dimension) {
    if (!schema.dimensions[dimension].is_labelled()) continue;
    const AxisState& axis = version.axes[dimension];
    put(row.summary, static_cast<uint64_t>(axis.order));
    put(row.summary, axis.has_late_labels);
    put_layout(row.summary, axis.labels);
  }
  put_layout(row.summary, version.cells);
  if (version.segmentation) put_segmentation(row.summary, *version.segmentation);
  insert_row(table, std::move(row), {});
}

std::vector<Fragment::Block> Fragment::blocks() const {
  std::vector<Block> blocks;
  for (size_t number = 0; number < block_hashes.size(); ++number) {
    const auto [offset, size] = number == 0 ? directory.positions : directory.attributes[number - 1].block;
    if (size > 0) blocks.push_back({number, {offset - header_size, size}, block_hashes[number]});
  }
  return blocks;
}

Fragment read_fragment(const ChunkTable& table, StoredRow row) {
  WordReader words(table, row.summary);
  const int64_t below = words.within(0, row.first_version - 1);
  const uint64_t chunk_cells = words.within(1, UINT32_MAX);
  const bool erases = words.flag();
  std::vector<uint64_t> hashes(words.within(erases ? 2 : 1, max_attributes + 2));
  for (uint64_t& hash : hashes) hash = words.any();
  const size_t header_size = words.rest().size();
  ChunkDirectory directory = read_directory(words.rest());

  const auto fits = [&](BlockExtent block) {
    return block.size == 0 || (block.offset >= header_size && block.size <= row.payload_size &&
                               block.offset - header_size <= row.payload_size - block.size);
  };
  const auto block_fits = [&](const ChunkDirectory::Entry& entry) { return fits(entry.block); };
  if (hashes.size() != directory.attributes.size() + 1 || !fits(directory.positions) ||
      !std::all_of(directory.attributes.begin(), directory.attributes.end(), block_fits)) {
    throw damaged(table, "a chunk is cut short");
  }
  return {std::move(row), below, chunk_cells, erases, std::move(hashes), header_size, std::move(directory)};
}

NewRow make_fragment(const FragmentPlace& place, const EncodedChunk& chunk) {
  if (chunk.bytes.size > largest_payload) {
    throw error(sqlstate::limit_exceeded, "a chunk of {} MB is past the limit of {} MB", chunk.bytes.size >> 20,
                largest_payload >> 20)
        .with_detail("Up to 131,072 neighbouring cells are stored together, and their values are too long for that.");
  }
  const std::string_view bytes = chunk.bytes.view(), header = bytes.substr(0, chunk.header_size);
  const ChunkDirectory directory = read_directory(header);
  StoredRow row{place.kind, place.key, place.version};
  put(row.summary, place.below);
  put(row.summary, place.chunk_cells);
  put(row.summary, place.erases);
  put(row.summary, directory.attributes.size() + 1);
  const auto put_hash = [&](BlockExtent block) {
    put(row.summary, hash_bytes(bytes.substr(block.offset, block.size)));
  };
  put_hash(directory.positions);
  for (const ChunkDirectory::Entry& entry : directory.attributes) put_hash(entry.block);
  row.summary += header;
  row.checksum = checksum_of(row);
  return {std::move(row), {chunk.bytes.buffer.from(header.size()), bytes.size() - header.size()}};
}

}  // namespace scidb
