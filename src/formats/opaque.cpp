#include "formats/opaque.h"

#include "array/format/bytes.h"
#include "array/format/chunk_format.h"
#include "array/format/value_format.h"
#include "engine/read.h"
#include "formats/import.h"
#include "formats/placed_cells.h"

namespace scidb::formats {
namespace {

constexpr std::string_view magic = "scidb_pg opaque\n";

// Each part comes after its length, and one without bytes ends the file.
void write_part(const Bytes& part, ByteSink sink) {
  const uint64_t size = part.size;
  sink({reinterpret_cast<const char*>(&size), sizeof size});
  sink(part.view());
}

Bytes read_part(const InputFile& file, uint64_t& offset) {
  const Bytes length = file.read_up_to(offset, sizeof(uint64_t));
  const uint64_t size = length.size == sizeof size ? ByteReader(length).get<uint64_t>() : UINT64_MAX;
  offset += length.size;
  if (size > file.size() - offset) throw error(sqlstate::bad_file_format, "the opaque file is truncated");
  offset += size;
  return file.read(offset - size, size);
}

void adopt_labels(Schema& schema, const Schema& saved) {
  bool fits = schema.rank() == saved.rank() && schema.attributes.size() == saved.attributes.size();
  for (size_t place = 0; fits && place < schema.attributes.size(); ++place) {
    fits = schema.attributes[place].type == saved.attributes[place].type;
  }
  for (size_t axis = 0; fits && axis < schema.rank(); ++axis) {
    Dimension& dimension = schema.dimensions[axis];
    const Dimension& source = saved.dimensions[axis];
    if (!dimension.is_labelled()) continue;
    fits = dimension.label_type == source.label_type && dimension.range.low == source.range.low &&
           static_cast<int64_t>(source.labels.size) <= dimension.range.length();
    dimension.labels = source.labels;
  }
  if (!fits) {
    throw error(sqlstate::type_mismatch, "the opaque file holds another kind of array")
        .with_detail(fmt::format("Its schema is {}.", schema_text(saved, Dialect::Classic)));
  }
}

}  // namespace

NodePtr make_opaque_input(Schema schema, InputFilePtr file) {
  if (file->read_up_to(0, magic.size()).view() != magic) {
    throw error(sqlstate::bad_file_format, "the file is not in this extension's opaque format")
        .with_hint("Save an array from SciDB in the store format.");
  }
  uint64_t start = magic.size();
  adopt_labels(schema, decode_schema(read_part(*file, start).view()));
  return make_import("input", std::move(schema), [file = std::move(file), start](const Schema& target) {
    const auto tiles = std::make_shared<TileStore>();
    uint64_t offset = start;
    for (Bytes chunk; (chunk = read_part(*file, offset)).size > 0;) {
      checkpoint();
      const ChunkDirectory directory = read_directory(chunk.view());
      if (directory.box.size() == target.rank() && !contains(target.box(), directory.box)) {
        throw error(sqlstate::outside_bounds, "the opaque file has cells outside the array");
      }
      check_directory(directory, target);
      tiles->add(decode_chunk(chunk));
    }
    if (offset < file->size()) throw corrupt("it has bytes past its end");
    if (!are_disjoint(*tiles)) throw corrupt("its chunks overlap");
    return make_stored_tiles(target, tiles);
  });
}

void write_opaque(Node& node, ByteSink sink) {
  const Regions regions = partition(node.open(Request::everything(node.schema())));
  sink(magic);
  write_part(encode_schema(storable(node.schema())), sink);
  const size_t batch = 2 * host().thread_count();
  for (size_t first = 0; first < regions.size(); first += batch) {
    std::vector<Bytes> chunks(std::min(batch, regions.size() - first));
    parallel_for(chunks.size(), [&](size_t place) {
      const Tile tile = gather(node, regions[first + place].box);
      if (tile.cell_count() > 0) chunks[place] = encode_chunk(tile, node.schema().attributes).bytes;
    });
    for (const Bytes& chunk : chunks) {
      if (chunk.size > 0) write_part(chunk, sink);
    }
  }
  write_part({}, sink);
}

}  // namespace scidb::formats
