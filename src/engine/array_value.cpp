#include "engine/array_value.h"

#include <algorithm>
#include <atomic>

#include "array/format/bytes.h"
#include "array/format/chunk_format.h"
#include "array/format/value_format.h"
#include "engine/mutex.h"
#include "engine/read.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// pg_dump writes a row as text, and a row's text must stay under 1 GB. This leaves room for two values.
constexpr double longest_text = 500e6;
// Each byte of a string may become an escape, whose backslash COPY doubles.
constexpr size_t text_per_byte = 5;

Error too_large() {
  return error(sqlstate::limit_exceeded, "array is too large for a scidb_array value")
      .with_detail("Its text form could pass 500 MB, and would not be safe to dump.")
      .with_hint("Store it as a named array.");
}

// The most characters that a value takes in the text form, apart from those of a string.
size_t widest_text(TypeId type) {
  switch (type) {
    case TypeId::Double: return 24;
    case TypeId::Float: return 15;
    case TypeId::DateTime:
    case TypeId::Date: return 36;
    case TypeId::Char: return 7;
    default: return is_bytes(type) ? 5 : std::max<size_t>(5, 3 * width_of(type));
  }
}

double text_bound(const Column& column, size_t cells) {
  size_t bytes = 0;
  if (is_bytes(column.type)) {
    for (size_t row = 0; row < column.size; ++row) {
      if (!column.is_missing(row)) bytes += column.data<std::string_view>()[row].size();
    }
  }
  return static_cast<double>(cells * (widest_text(column.type) + 1) + bytes * text_per_byte);
}

// Adds up, from any thread, how long the value's text can be.
class TextBudget {
 public:
  explicit TextBudget(const Schema& schema) {
    const bool has_labels = std::ranges::any_of(schema.dimensions, &Dimension::is_labelled);
    add(text_per_byte * 8.0 * (has_labels ? encode_schema(without_labels(schema)) : encode_schema(schema)).size);
    for (const Dimension& dimension : schema.dimensions) add(text_bound(dimension.labels, dimension.labels.size));
  }

  void add(const Tile& tile) {
    const size_t cells = tile.cell_count();
    double position_text = 2.0 * tile.box.size();
    for (const Range& range : tile.box) {
      position_text += 1 + std::max(std::to_string(range.low).size(), std::to_string(range.high).size());
    }
    // A cell's position is written where it does not follow the one before it.
    const size_t positions = tile.is_sparse() || cells < tile.size ? cells : cells / tile.box.back().length();
    double length = 2.0 * cells + position_text * positions;
    for (const Column& column : tile.columns) length += text_bound(column, cells);
    add(length);
  }

 private:
  static Schema without_labels(Schema schema) {
    for (Dimension& dimension : schema.dimensions) dimension.labels = {};
    return schema;
  }

  void add(double length) {
    if ((length_ += length) > longest_text) throw too_large();
  }

  std::atomic<double> length_ = 0;
};

class ValueScan final : public Node {
 public:
  explicit ValueScan(EncodedArray array) : Node("value", std::move(array.schema)), chunks_(std::move(array.chunks)) {
    Regions regions;
    for (const Bytes& chunk : chunks_) {
      checkpoint();
      const ChunkDirectory directory = read_directory(chunk.view());
      regions.push_back({directory.box, static_cast<double>(directory.rows)});
    }
    index_ = RegionIndex(std::move(regions));
    for (const Region& region : index_.regions()) {
      checkpoint();
      if (index_.overlapping(region.box).size() > 1) throw corrupt("its chunks overlap");
    }
  }

  void produce(const Box& box, TileSink sink) const override {
    index_.for_each_part(box, [&](size_t place, const Box& part) {
      checkpoint();
      const Tile tile = crop(decoded(place), part);
      if (tile.size > 0) sink(tile);
    });
  }

  double estimated_cells() const override { return total_cells(index_.regions()); }

 private:
  Regions prepare(const Request& request) override {
    attributes_ = request.attributes;
    recent_.clear();
    return clip(index_.regions(), request.box);
  }

  // Windows and joins come back to a chunk for one part after another.
  Tile decoded(size_t place) const {
    {
      const std::lock_guard lock(mutex_);
      for (const auto& [known, tile] : recent_) {
        if (known == place) return tile;
      }
    }
    Tile tile = decode_chunk(chunks_[place], read_directory(chunks_[place].view()), attributes_);
    const std::lock_guard lock(mutex_);
    if (recent_.size() == recent_chunks || memory_in_use() > memory_limit() / 2)
      recent_.erase(recent_.begin(), recent_.end() - recent_.size() / 2);
    recent_.emplace_back(place, tile);
    return tile;
  }

  static constexpr size_t recent_chunks = 32;

  std::vector<Bytes> chunks_;
  RegionIndex index_;
  std::vector<bool> attributes_;
  mutable Mutex mutex_;
  mutable std::vector<std::pair<size_t, Tile>> recent_;
};

}  // namespace

NodePtr scan_array_value(const Bytes& value) { return std::make_shared<ValueScan>(decode_array(value)); }

Schema schema_as_value(const Schema& given) {
  Schema schema = storable(given);
  schema.name.clear();
  for (Dimension& dimension : schema.dimensions) {
    if (dimension.is_labelled() && !dimension.labels) dimension.labels = Column::allocate(dimension.label_type, 0);
  }
  return schema;
}

Bytes make_array_value(Node& node) {
  const Regions regions = partition(node.open(Request::everything(node.schema())));
  const Schema schema = schema_as_value(node.schema());
  TextBudget budget(schema);
  std::vector<Bytes> chunks(regions.size());
  parallel_for(regions.size(), [&](size_t place) {
    const Tile tile = gather(node, regions[place].box);
    if (tile.cell_count() == 0) return;
    budget.add(tile);
    chunks[place] = encode_chunk(tile, schema.attributes).bytes;
  });
  std::erase_if(chunks, [](const Bytes& chunk) { return chunk.size == 0; });
  if (chunks.size() > max_value_chunks) throw too_large();
  return encode_array(schema, chunks);
}

void check_array_value(const Bytes& value) {
  const NodePtr node = scan_array_value(value);
  check_limits(node->schema());
  TextBudget budget(node->schema());
  for_each_tile(*node, node->open(Request::everything(node->schema())),
                [&](size_t, const Tile& tile) { budget.add(tile); });
}

}  // namespace scidb
