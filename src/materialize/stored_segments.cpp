#include "materialize/stored_segments.h"

#include <algorithm>
#include <cmath>

#include "engine/read.h"

namespace scidb::materializing {
namespace {

// The least and the greatest value, or nothing if one is null or NaN.
std::optional<ValueBounds> bounds_of(const Column& values, size_t attribute) {
  if (values.has_missing()) return std::nullopt;
  size_t least = 0, greatest = 0;
  for (size_t row = 1; row < values.size; ++row) {
    if (compare(values, row, values, least) < 0) least = row;
    if (compare(values, row, values, greatest) > 0) greatest = row;
  }
  const Value low = values.at(least);
  const bool is_nan = (low.type == TypeId::Double && std::isnan(low.as<double>())) ||
                      (low.type == TypeId::Float && std::isnan(low.as<float>())) ||
                      (low.type == TypeId::Numeric && low.bytes == "NaN");
  if (is_nan) return std::nullopt;
  return ValueBounds{attribute, low, values.at(greatest)};
}

}  // namespace

StoredSegments::StoredSegments(StoredArray& array)
    : segmentation_(*array.segmentation()), extents_(segmentation_.count), scan_(array.scan(std::nullopt, false)) {
  const ChunkSet set = array.cells(array.newest());
  if (set.layout().cells == 0) return;
  for (const Chunk& chunk : set.find(set.layout().box)) {
    const Range positions = bounding_box(chunk.fragments).front();
    const int64_t segment = std::min(segment_of(positions.low), max_segments - 1);
    has_strays_ = has_strays_ || segment >= segmentation_.count || segment_of(positions.high) != segment;
    if (segment >= std::ssize(extents_)) extents_.resize(segment + 1);
    Extent& extent = extents_[segment];
    extent.rows += static_cast<int64_t>(chunk.cells());
    extent.chunks.push_back(positions);
    for (const Fragment& fragment : chunk.fragments) {
      extent.bytes += static_cast<int64_t>(fragment.row.summary.size() + fragment.row.payload_size);
      for (const std::string& server : fragment.row.locations) {
        if (std::count(extent.servers.begin(), extent.servers.end(), server) == 0) extent.servers.push_back(server);
      }
    }
  }
  for (Extent& extent : extents_) {
    std::sort(extent.chunks.begin(), extent.chunks.end(), [](Range left, Range right) { return left.low < right.low; });
  }
}

bool StoredSegments::is_sorted(int64_t segment) const {
  return segmentation_.is_intact &&
         !std::binary_search(segmentation_.unsorted.begin(), segmentation_.unsorted.end(), segment);
}

void StoredSegments::read(Range positions, const AttributeList& columns, std::vector<ValueBounds> bounds,
                          FunctionRef<void(Batch, Coordinate)> visit) const {
  const Schema& schema = scan_->schema();
  Request request{intersect(schema.box(), {positions}), std::vector<bool>(schema.attributes.size()), std::move(bounds)};
  for (const size_t column : columns) request.attributes[column] = true;
  for_each_tile(*scan_, scan_->open(std::move(request)), [&](size_t, const Tile& tile) {
    Batch rows = only_columns(tile.columns, columns, schema.attributes.size());
    rows.push_back(tile.coordinate_column(0));
    if (tile.absent) rows = take(rows, present_rows(tile));
    if (row_count(rows) > 0) visit(std::move(rows), tile.box.front().low);
  });
}

Batch StoredSegments::read_chunk(Range chunk, const AttributeList& columns) const {
  RowSet rows;
  read(chunk, columns, {}, [&](Batch batch, Coordinate first) { rows.add(std::move(batch), first); });
  rows.close();
  return rows.all();
}

Batch StoredSegments::key_range(int64_t segment, const Fields& fields, const AttributeList& columns) const {
  const std::vector<Range>& chunks = extents_[segment].chunks;
  const AttributeList& order = segmentation_.order;
  Batch low, high;
  if (is_sorted(segment) && columns.size() <= order.size() &&
      std::equal(columns.begin(), columns.end(), order.begin())) {
    low = read_chunk(chunks.front(), columns);
    high = chunks.size() == 1 ? low : read_chunk(chunks.back(), columns);
    low.pop_back();
    high.pop_back();
  } else {
    Rows keys = std::make_shared<RowSet>();
    read({chunks.front().low, chunks.back().high}, columns, {}, [&](Batch batch, Coordinate first) {
      batch.pop_back();
      keys->add(without_repeats(batch), first);
    });
    keys->close();
    keys = sort_by(std::move(keys), keys_of(fields, columns));
    low = row_at(*keys, 0);
    high = row_at(*keys, keys->size() - 1);
  }
  const Batch ends[] = {slice(low, 0, 1), slice(high, row_count(high) - 1, 1)};
  const Row both[] = {0, 1};
  return take_detached(concatenate(ends), both);
}

Column segments_at(const Column& positions) {
  Column segments = Column::allocate(TypeId::Int64, positions.size);
  std::transform(positions.data<int64_t>(), positions.data<int64_t>() + positions.size, segments.data<int64_t>(),
                 segment_of);
  return segments;
}

std::vector<ValueBounds> bounds_of(const RowSet& rows, const Fields& fields, const AttributeList& columns) {
  std::vector<ValueBounds> all;
  for (const size_t column : columns) {
    if (fields[column].rank || fields[column].attribute.type.id == TypeId::Sql || rows.size() == 0) continue;
    std::vector<std::optional<ValueBounds>> parts(rows.batch_count());
    parallel_for(parts.size(), [&](size_t number) { parts[number] = bounds_of(rows.batch(number)[column], column); });
    std::optional<ValueBounds> whole = parts.front();
    for (const std::optional<ValueBounds>& part : parts) {
      if (!part) whole.reset();
      if (!part || !whole) break;
      if (compare(part->low, whole->low) < 0) whole->low = part->low;
      if (compare(part->high, whole->high) > 0) whole->high = part->high;
    }
    if (whole) all.push_back(std::move(*whole));
  }
  return all;
}

}  // namespace scidb::materializing
