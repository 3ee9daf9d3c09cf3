#include "formats/cell_order.h"

#include <algorithm>
#include <bit>

#include "array/occupied_box.h"
#include "engine/collect/sorting.h"
#include "engine/collect/tile_store.h"
#include "engine/mutex.h"
#include "engine/read.h"

namespace scidb::formats {
namespace {

Coordinate chunk_start(Coordinate at, Coordinate low, int64_t length) { return at - (at - low) % length; }

Batch chunk_starts(const Batch& coordinates, const Schema& schema) {
  const std::vector<int64_t> lengths = declared_chunk_lengths(schema);
  Batch starts;
  for (size_t axis = 0; axis < schema.rank(); ++axis) {
    const Column& at = coordinates[axis];
    auto* out = starts.emplace_back(Column::allocate(TypeId::Int64, at.size)).data<Coordinate>();
    Range chunk = {0, -1};
    for (size_t row = 0; row < at.size; ++row) {
      if (!chunk.contains(at.data<Coordinate>()[row])) {
        chunk.low = chunk_start(at.data<Coordinate>()[row], schema.dimensions[axis].range.low, lengths[axis]);
        chunk.high = clamp_coordinate(__int128{chunk.low} + lengths[axis] - 1);
      }
      out[row] = chunk.low;
    }
  }
  return starts;
}

// Repeats each cell for every chunk along one axis that holds it, overlap included.
void spread_over_overlap(CellBatch& cells, size_t axis, const Dimension& dimension, int64_t length) {
  const Range range = dimension.usable_range();
  Vector<Row> rows;
  ColumnBuilder starts(TypeId::Int64);
  for (size_t row = 0; row < cells.size(); ++row) {
    checkpoint();
    const __int128 at = cells.coordinates[axis].data<Coordinate>()[row];
    const Range near =
        intersect(range, {clamp_coordinate(at - dimension.overlap), clamp_coordinate(at + dimension.overlap)});
    for (__int128 start = chunk_start(near.low, range.low, length); start <= near.high; start += length) {
      rows.push_back(row);
      starts.push(static_cast<Coordinate>(start));
    }
  }
  cells = {take(cells.coordinates, rows), take(cells.values, rows), take(cells.chunks, rows)};
  cells.chunks[axis] = starts.finish();
}

size_t batch_rows(const Schema& schema) {
  return std::clamp<size_t>(65536 / (schema.attributes.size() + schema.rank()), 1, piece_rows);
}

void read_row_major(Node& node, FunctionRef<void(CellBatch)> visit) {
  TileReader reader(node, Request::everything(node.schema()), TileReader::Order::RowMajor);
  while (const std::optional<Tile> tile = reader.next()) {
    for_each_piece(*tile, batch_rows(node.schema()), [&](const Tile& piece) {
      const Tile cells = to_sparse(piece);
      if (cells.size > 0) visit({cells.coordinates, cells.columns, {}});
    });
  }
}

void read_sorted_by_chunk(Node& node, bool with_overlap, FunctionRef<void(CellBatch)> visit) {
  const Schema& schema = node.schema();
  const size_t rank = schema.rank();
  const std::vector<int64_t> lengths = declared_chunk_lengths(schema);
  RowSet rows;
  uint64_t sequence = 0;
  read_row_major(node, [&](CellBatch cells) {
    cells.chunks = chunk_starts(cells.coordinates, schema);
    for (size_t axis = 0; with_overlap && axis < rank; ++axis) {
      if (schema.dimensions[axis].overlap > 0) spread_over_overlap(cells, axis, schema.dimensions[axis], lengths[axis]);
    }
    Batch row = std::move(cells.chunks);
    row.insert(row.end(), cells.coordinates.begin(), cells.coordinates.end());
    row.insert(row.end(), cells.values.begin(), cells.values.end());
    rows.add(std::move(row), sequence++);
  });
  rows.close();

  std::vector<SortKey> keys;
  for (size_t axis = 0; axis < rank; ++axis) keys.push_back({axis});
  RowSet sorted;
  sort_rows(rows, keys, [&](int64_t start, Batch part) { sorted.add(std::move(part), start); });
  sorted.close();
  for (size_t number = 0; number < sorted.batch_count(); ++number) {
    const Batch part = sorted.batch(number);
    sorted.drop(number);
    for (size_t first = 0, size = row_count(part); first < size; first += batch_rows(schema)) {
      const Batch row = slice(part, first, std::min(batch_rows(schema), size - first));
      const auto coordinates = row.begin() + rank, values = coordinates + rank;
      visit({{coordinates, values}, {values, row.end()}, {row.begin(), coordinates}});
    }
  }
}

}  // namespace

// So it is if each axis is one chunk wide, after any that have chunks of 1 and the first that does not.
bool chunks_are_row_major(const Schema& schema) {
  const std::vector<int64_t> lengths = declared_chunk_lengths(schema);
  bool has_thickness = false;
  for (size_t axis = 0; axis < schema.rank(); ++axis) {
    const int64_t extent = schema.dimensions[axis].usable_range().length();
    if (has_thickness && lengths[axis] < extent) return false;
    has_thickness |= std::min(lengths[axis], extent) > 1;
  }
  return true;
}

void for_each_batch(Node& node, Order order, FunctionRef<void(std::span<const CellBatch>)> visit) {
  const Schema& schema = node.schema();
  std::vector<CellBatch> pending;
  size_t pending_bytes = 0;
  const auto add = [&](CellBatch cells) {
    checkpoint();
    if (order != Order::RowMajor && cells.chunks.empty()) cells.chunks = chunk_starts(cells.coordinates, schema);
    pending_bytes += byte_size(cells.values) + byte_size(cells.coordinates);
    pending.push_back(std::move(cells));
    if (pending_bytes < std::min<size_t>(memory_limit() / 64, 4 << 20)) return;
    visit(pending);
    pending.clear();
    pending_bytes = 0;
  };
  const bool with_overlap = order == Order::ChunksWithOverlap &&
                            std::any_of(schema.dimensions.begin(), schema.dimensions.end(),
                                        [](const Dimension& dimension) { return dimension.overlap > 0; });
  if (order == Order::RowMajor || (!with_overlap && chunks_are_row_major(schema))) {
    read_row_major(node, add);
  } else {
    read_sorted_by_chunk(node, with_overlap, add);
  }
  visit(pending);
}

DenseView::DenseView(Node& node, bool twice) : source_(NodePtr(), &node), box_(node.schema().box()) {
  const auto is_open = [&](size_t axis) { return box_[axis].high == max_coordinate; };
  bool any_open = false;
  for (size_t axis = 0; axis < box_.size(); ++axis) any_open |= is_open(axis);
  if (twice || any_open) source_ = make_buffer(source_);
  regions_ = RegionIndex(source_->open(Request::everything(schema())));
  if (!any_open) return;

  Mutex mutex;
  Box occupied;
  survey([&](const Tile& tile) {
    const Box box = occupied_box(tile);
    const std::lock_guard lock(mutex);
    if (!box.empty()) extend(occupied, box);
  });
  for (size_t axis = 0; axis < box_.size(); ++axis) {
    if (!is_open(axis)) continue;
    if (box_[axis].low == min_coordinate) box_[axis].low = occupied.empty() ? 0 : occupied[axis].low;
    box_[axis].high = occupied.empty() ? box_[axis].low - 1 : occupied[axis].high;
  }
}

void DenseView::survey(TileSink visit) const {
  for_each_tile(*source_, regions_.regions(), [&](size_t, const Tile& tile) { visit(tile); });
}

Tile DenseView::read_slab(const Box& slab) const {
  Regions parts;
  regions_.for_each_part(slab, [&](size_t, const Box& part) { parts.push_back({part, volume(part)}); });
  const std::vector<Tile> tiles = read_regions(*source_, parts);
  Tile tile = assemble_dense(tiles, slab);
  if (!tiles.empty()) return tile;
  for (const Attribute& attribute : schema().attributes) {
    tile.columns.push_back(Column::repeat(Value::zero(attribute.type.id), tile.size));
  }
  return tile;
}

void DenseView::for_each_slab(TileSink visit) const {
  if (is_empty(box_)) return;
  // Thick slabs read each stored chunk once; they are passed on in pieces that stay in the cache.
  const size_t slab_bytes = std::min<size_t>(memory_limit() / 16, 16 << 20);
  int64_t room = std::max<size_t>(1, slab_bytes / 16 / std::max<size_t>(1, schema().attributes.size()));
  std::vector<int64_t> edges(box_.size());
  Box grid(box_.size());
  for (size_t axis = box_.size(); axis-- > 0;) {
    const int64_t length = box_[axis].length();
    edges[axis] = room >= length ? length : std::bit_floor<uint64_t>(room);
    grid[axis] = {0, (length - 1) / edges[axis]};
    room = std::max<int64_t>(1, room / length);
  }
  Point at = low_corner(grid);
  do {
    checkpoint();
    Box slab = box_;
    for (size_t axis = 0; axis < slab.size(); ++axis) {
      slab[axis].low += at[axis] * edges[axis];
      slab[axis].high = std::min(slab[axis].high, slab[axis].low + edges[axis] - 1);
    }
    for_each_piece(read_slab(slab), 4 * batch_rows(schema()), [&](const Tile& piece) {
      checkpoint();
      visit(piece);
    });
  } while (next_point(at, grid));
}

}  // namespace scidb::formats
