#include "array/format/chunk_format.h"

#include "array/format/block.h"
#include "array/format/codecs.h"

namespace scidb {
namespace {

constexpr std::string_view chunk_magic = "SC";
constexpr uint8_t chunk_version = 1;
constexpr uint64_t most_rows = no_row - 1;
constexpr uint64_t largest_block = uint64_t{1} << 40;
// Steps of a plan spill tiles with columns of their own, beyond an array's attributes.
constexpr uint64_t most_columns = 4 * max_attributes;

Bytes encode_positions(const Tile& tile, size_t cells) {
  ByteWriter out;
  for (const Column& coordinates : tile.coordinates) encode_values(out, coordinates);
  if (cells < tile.size) encode_values(out, {TypeId::UInt8, tile.size, tile.absent});
  return out.bytes();
}

void write_shape(ByteWriter& out, const Tile& tile, size_t cells) {
  out.put_count(tile.is_sparse());
  out.put_count(tile.box.size());
  for (const Range& range : tile.box) {
    out.put_signed(range.low);
    out.put_signed(range.high - range.low);
  }
  out.put_count(tile.size);
  out.put_count(tile.size - cells);
}

void read_shape(ByteReader& in, ChunkDirectory& directory) {
  directory.sparse = in.get_flag();
  directory.box.resize(in.get_count(max_dimensions));
  for (Range& range : directory.box) {
    range.low = in.get_signed();
    if (__builtin_add_overflow(range.low, in.get_signed(), &range.high) || !Range().contains(range.low) ||
        !Range().contains(range.high)) {
      throw corrupt("a chunk lies outside all coordinates");
    }
  }
  directory.rows = in.get_count(most_rows);
  directory.cells = directory.rows - in.get_count(directory.sparse ? 0 : directory.rows);
  const double positions = volume(directory.box), rows = directory.rows;
  if (rows > 0 && (directory.sparse ? directory.box.empty() || rows > positions : rows != positions)) {
    throw corrupt("a chunk's size disagrees with its box");
  }
}

void write_entry(ByteWriter& out, TypeId type, const EncodedBlock& block) {
  out.put(type);
  out.put_count(block.statistics.nulls);
  out.put_count(block.statistics.nans);
  out.put_value(block.statistics.min);
  out.put_value(block.statistics.max);
  out.put_count(block.bytes.size);
}

// A scan reads this for each attribute of each chunk, also of those that it skips.
[[gnu::flatten]] void read_entry(ByteReader& in, uint64_t cells, ChunkDirectory::Entry& entry) {
  entry.type = in.get_type();
  Statistics& statistics = entry.statistics;
  statistics.nulls = in.get_count(cells);
  statistics.values = cells - statistics.nulls;
  statistics.nans = in.get_count(statistics.values);
  statistics.min = in.get_value(entry.type);
  statistics.max = in.get_value(entry.type);
  entry.block.size = in.get_count(largest_block);
}

// Operators rely on cells that lie in their tile's box, in row-major order.
void check_coordinates(const Tile& tile) {
  Vector<uint8_t> rises(tile.size, 0);  // whether an earlier dimension puts a row after the one before it
  bool faulty = false;
  for (size_t dimension = 0; dimension < tile.box.size(); ++dimension) {
    const Coordinate* at = tile.coordinates[dimension].data<Coordinate>();
    const Range range = tile.box[dimension];
    faulty |= !range.contains(at[0]);
    for (size_t row = 1, size = tile.size; row < size; ++row) {
      faulty |= (at[row] < range.low) | (at[row] > range.high) | ((at[row] < at[row - 1]) & !rises[row]);
      rises[row] |= at[row] > at[row - 1];
    }
  }
  if (faulty || std::memchr(rises.data() + 1, 0, tile.size - 1)) throw corrupt("cells are out of place");
}

Bytes block_of(const Bytes& chunk, BlockExtent extent) {
  ByteReader in(chunk);
  in.take(extent.offset);
  return in.share(extent.size);
}

}  // namespace

EncodedChunk encode_chunk(const Tile& tile, std::span<const Attribute> attributes) {
  static const Attribute plain = {};
  const size_t cells = tile.cell_count();
  const Bytes positions = encode_positions(tile, cells);
  ByteWriter header;
  header.append(chunk_magic);
  header.put(chunk_version);
  write_shape(header, tile, cells);
  header.put_count(positions.size);
  header.put_count(tile.columns.size());
  std::vector<Bytes> blocks = {positions};
  size_t block_bytes = aligned(positions.size);
  for (size_t place = 0; place < tile.columns.size(); ++place) {
    const Column& column = tile.columns[place];
    const EncodedBlock block = encode_block(column, tile.absent, place < attributes.size() ? attributes[place] : plain);
    write_entry(header, column.type, block);
    // A block has room for its raw values, which would add up over many attributes.
    blocks.push_back(tile.columns.size() > 4 ? Bytes::copy_of(block.bytes.view()) : block.bytes);
    block_bytes += aligned(block.bytes.size);
  }

  ByteWriter out(aligned(header.size()) + block_bytes);
  out.append(header.view());
  for (const Bytes& block : blocks) {
    out.align();
    out.append(block.view());
  }
  return {out.bytes(), header.size()};
}

ChunkDirectory read_directory(std::string_view header) {
  ByteReader in(header);
  if (in.take(chunk_magic.size()) != chunk_magic) throw corrupt("a chunk has no header");
  if (in.get<uint8_t>() != chunk_version) throw corrupt("a chunk has an unknown format version");
  ChunkDirectory directory;
  read_shape(in, directory);
  directory.positions.size = in.get_count(largest_block);
  directory.attributes.resize(in.get_count(std::min<size_t>(most_columns, in.remaining())));
  for (ChunkDirectory::Entry& entry : directory.attributes) read_entry(in, directory.cells, entry);
  directory.positions.offset = aligned(in.offset());
  uint64_t end = directory.positions.offset + directory.positions.size;
  for (ChunkDirectory::Entry& entry : directory.attributes) {
    entry.block.offset = aligned(end);
    end = entry.block.offset + entry.block.size;
  }
  return directory;
}

Tile decode_positions(const ChunkDirectory& directory, const Bytes& block) {
  ByteReader in(block);
  Tile tile;
  tile.box = directory.box;
  tile.size = directory.rows;
  if (directory.sparse && tile.size > 0) {
    while (tile.coordinates.size() < tile.box.size()) {
      tile.coordinates.push_back(decode_values(in, TypeId::Int64, tile.size));
    }
    check_coordinates(tile);
  } else if (directory.cells < directory.rows) {
    tile.absent = decode_mask(in, directory.rows, directory.cells, 1);
  }
  in.expect_end();
  return tile;
}

Column decode_attribute(const ChunkDirectory& directory, const Tile& positions, size_t attribute, const Bytes& block) {
  return plain_column(decode_coded_attribute(directory, positions, attribute, block));
}

CodedColumn decode_coded_attribute(const ChunkDirectory& directory, const Tile& positions, size_t attribute,
                                   const Bytes& block) {
  // The positions may come from a cache, and another header.
  if (attribute >= directory.attributes.size() || positions.size != directory.rows ||
      positions.cell_count() != directory.cells) {
    throw corrupt("a chunk disagrees with its directory");
  }
  return decode_block(block, directory.attributes[attribute], directory.rows, positions.absent);
}

Tile decode_chunk(const Bytes& chunk) {
  const ChunkDirectory directory = read_directory(chunk.view());
  return decode_chunk(chunk, directory, std::vector<bool>(directory.attributes.size(), true));
}

Tile decode_chunk(const Bytes& chunk, const ChunkDirectory& directory, const std::vector<bool>& attributes) {
  Tile tile = decode_positions(directory, block_of(chunk, directory.positions));
  tile.columns.resize(directory.attributes.size());
  for (size_t place = 0; place < tile.columns.size(); ++place) {
    if (!attributes[place]) continue;
    tile.columns[place] = decode_attribute(directory, tile, place, block_of(chunk, directory.attributes[place].block));
  }
  return tile;
}

void check_directory(const ChunkDirectory& directory, const Schema& schema) {
  if (directory.rows == 0 || directory.box.size() != schema.rank() || !contains(schema.box(), directory.box)) {
    throw corrupt("a chunk lies outside its array");
  }
  if (directory.attributes.size() != schema.attributes.size())
    throw corrupt("a chunk has other attributes than its array");
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    const Attribute& attribute = schema.attributes[place];
    const ChunkDirectory::Entry& entry = directory.attributes[place];
    if (entry.type != attribute.type.id || (entry.statistics.nulls > 0 && !attribute.nullable)) {
      throw corrupt("a chunk has other attributes than its array");
    }
  }
}

}  // namespace scidb
