#include "engine/collect/cell_collector.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "array/error.h"
#include "array/text.h"
#include "engine/collect/sorting.h"
#include "engine/collect/tile_store.h"
#include "engine/mutex.h"

namespace scidb {
namespace {

// Packs a point into one integer that orders cells tile by tile, and row-major within a tile.
class TileCode {
 public:
  // Tiles are sized for the cells' density.
  TileCode(const Box& box, double cells) {
    const double positions = std::min(chunk_cells * std::max(1.0, volume(box) / cells), 0x1p62);
    const std::vector<int64_t> edges = balanced_edges(box, positions);
    for (size_t dimension = 0; dimension < box.size(); ++dimension) {
      const Coordinate base = floor_divide(box[dimension].low, edges[dimension]) * edges[dimension];
      const int bits = std::bit_width(static_cast<uint64_t>(box[dimension].high - base));
      const int inner = std::min(bits, std::countr_zero(static_cast<uint64_t>(edges[dimension])));
      axes_.push_back({base, inner, bits - inner});
    }
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis)
      axis->inner_shift = std::exchange(bits_, bits_ + axis->inner_bits);
    inner_bits_ = bits_;
    for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis)
      axis->outer_shift = std::exchange(bits_, bits_ + axis->outer_bits);
  }

  bool fits() const { return bits_ < 64; }
  uint64_t tile_of(uint64_t code) const { return code >> inner_bits_; }

  Column encode(std::span<const Column> coordinates) const {
    const size_t size = coordinates[0].size;
    Column result{TypeId::UInt64, size, Buffer::filled(size * sizeof(uint64_t), 0)};
    auto* codes = result.data<uint64_t>();
    for (size_t dimension = 0; dimension < axes_.size(); ++dimension) {
      const Axis axis = axes_[dimension];
      const auto* at = coordinates[dimension].data<Coordinate>();
      for (size_t row = 0; row < size; ++row) {
        const auto offset = static_cast<uint64_t>(at[row] - axis.base);
        codes[row] |= (offset & mask(axis.inner_bits)) << axis.inner_shift | offset >> axis.inner_bits
                                                                                           << axis.outer_shift;
      }
    }
    return result;
  }

  std::vector<Column> decode(const Column& coded) const {
    std::vector<Column> coordinates;
    const auto* codes = coded.data<uint64_t>();
    for (const Axis axis : axes_) {
      auto* at = coordinates.emplace_back(Column::allocate(TypeId::Int64, coded.size)).data<Coordinate>();
      for (size_t row = 0, size = coded.size; row < size; ++row) {
        const uint64_t tile = codes[row] >> axis.outer_shift & mask(axis.outer_bits);
        const uint64_t within = codes[row] >> axis.inner_shift & mask(axis.inner_bits);
        at[row] = axis.base + static_cast<Coordinate>(tile << axis.inner_bits | within);
      }
    }
    return coordinates;
  }

 private:
  struct Axis {
    Coordinate base;
    int inner_bits, outer_bits, inner_shift = 0, outer_shift = 0;
  };

  static uint64_t mask(int bits) { return (uint64_t{1} << bits) - 1; }

  std::vector<Axis> axes_;
  int bits_ = 0, inner_bits_ = 0;
};

}  // namespace

Range checked_extent(const Column& positions, const Dimension& dimension) {
  const auto* at = positions.data<Coordinate>();
  Range extent{INT64_MAX, INT64_MIN};
  for (size_t row = 0; row < positions.size; ++row)
    extent = {std::min(extent.low, at[row]), std::max(extent.high, at[row])};
  const Range allowed = dimension.range;
  if (extent.low >= allowed.low && extent.high <= allowed.high) return extent;
  throw error(sqlstate::outside_bounds, "coordinate {} is outside dimension \"{}\", which runs from {} to {}",
              extent.low < allowed.low ? extent.low : extent.high, dimension.name, allowed.low, allowed.high);
}

// The rows hold the attributes and then the coordinates, or in their place one TileCode.
struct CellCollector::State {
  Error collision_at(std::span<const Column> coordinates) const {
    std::string point;
    for (size_t place = 0; place < coordinates.size(); ++place) {
      const Dimension& dimension = schema.dimensions[place];
      const Coordinate at = coordinates[place].data<Coordinate>()[0];
      const bool has_label = dimension.labels && static_cast<size_t>(at - dimension.range.low) < dimension.labels.size;
      point += place > 0 ? "," : "";
      point += has_label ? to_literal(dimension.labels.at(at - dimension.range.low)) : std::to_string(at);
    }
    return error(sqlstate::unique_violation, "two cells land on {{{}}}", point);
  }

  std::vector<Column> coordinates_of(const Batch& batch) const {
    if (code) return code->decode(batch.back());
    return {batch.end() - static_cast<ptrdiff_t>(schema.rank()), batch.end()};
  }

  Batch distinct_cells(const SortedRuns::Part& part, size_t key_count) const {
    Vector<Row> kept;
    kept.reserve(row_count(part.rows));
    part.for_each_run(key_count, [&](const SortedRuns::Run& run) {
      if (run.length > 1 && collisions == Collisions::Error)
        throw collision_at(coordinates_of(slice(part.rows, run.first, 1)));
      const int64_t winner = (collisions == Collisions::LastWins ? run.start + run.length - 1 : run.start) - part.start;
      if (winner >= static_cast<int64_t>(run.first) && winner < static_cast<int64_t>(run.end)) kept.push_back(winner);
    });
    return kept.size() == row_count(part.rows) ? part.rows : take_detached(part.rows, kept);
  }

  // The cells are in row-major order. Unless they are `alone`, others may come before and after them in that order.
  void store(Batch cells, bool alone, TileStore& tiles) const {
    std::vector<Column> coordinates = coordinates_of(cells);
    cells.resize(schema.attributes.size());
    const Tile sparse = Tile::sparse(std::move(coordinates), std::move(cells));
    const auto add = [&](const Tile& tile) {
      const bool dense = suits_dense(tile.box, static_cast<double>(tile.size));
      tiles.add(dense ? assemble_dense({&tile, 1}, tile.box) : tile);
    };
    if (alone) {
      add(sparse);
    } else {
      for_each_box_of_run(sparse, add);
    }
  }

  void store_part(const SortedRuns::Part& part, size_t key_count, TileStore& tiles) const {
    const Batch cells = distinct_cells(part, key_count);
    const size_t size = row_count(cells);
    const bool is_first = part.start == 0,
               is_last = part.start + static_cast<int64_t>(row_count(part.rows)) == rows.size();
    for (size_t first = 0, end = 0; first < size; first = end) {
      end = size;
      if (code) {
        const auto* codes = cells.back().data<uint64_t>();
        const auto in_tile = [&](uint64_t other) { return code->tile_of(other) == code->tile_of(codes[first]); };
        end = std::partition_point(codes + first, codes + size, in_tile) - codes;
      }
      store(slice(cells, first, end - first), (first > 0 || is_first) && (end < size || is_last), tiles);
    }
  }

  // Cells that fill their box and fit in memory need no sorting. Returns false if they do not, or two of them collide.
  bool place_directly(TileStore& tiles) {
    constexpr double fewest_cells = 1024, most_positions_per_cell = 2;
    // Past this, joining the batches would keep a cancel waiting.
    constexpr size_t most_bytes = size_t{256} << 20;
    const auto cells = static_cast<double>(rows.size());
    if (cells < fewest_cells || volume(extent) > most_positions_per_cell * cells ||
        rows.bytes() > std::min(memory_limit() / 8, most_bytes)) {
      return false;
    }
    Tile sources = Tile::dense(extent);
    sources.columns = {{TypeId::UInt32, sources.size, Buffer::filled(sources.size * sizeof(Row), UINT8_MAX)}};
    Row* const numbers = sources.columns[0].data<Row>();
    std::vector<Batch> batches(rows.batch_count());
    parallel_for(batches.size(), [&](size_t batch) {
      batches[batch] = rows.batch(batch);
      auto number = static_cast<Row>(rows.start(batch));
      for (const Row place : locate(sources, coordinates_of(batches[batch])))
        std::atomic_ref(numbers[place]).store(number++, std::memory_order_relaxed);
      batches[batch].resize(schema.attributes.size());
    });
    if (std::count_if(numbers, numbers + sources.size, [](Row row) { return row != no_row; }) < rows.size())
      return false;

    const Batch values = concatenate(batches);
    const Regions regions = grid_regions(extent, balanced_edges(extent));
    parallel_for(regions.size(), [&](size_t region) {
      Tile tile = crop(sources, regions[region].box);
      const std::span<const Row> picked(tile.columns[0].data<Row>(), tile.size);
      tile.absent = no_row_marks(picked);
      tile.columns = take_detached(values, picked);
      const size_t count = tile.cell_count();
      if (count == tile.size) tile.absent = {};
      if (count > 0) tiles.add(std::move(tile));
    });
    return true;
  }

  std::vector<SortKey> choose_keys() {
    const size_t attributes = schema.attributes.size();
    if (const TileCode packed(extent, static_cast<double>(rows.size())); packed.fits()) {
      code = packed;
      rows.set_view([this, attributes](Batch batch) {
        batch[attributes] = code->encode(std::span(batch).subspan(attributes));
        batch.resize(attributes + 1);
        return batch;
      });
    }
    std::vector<SortKey> keys;
    for (size_t key = 0; key < (code ? 1 : schema.rank()); ++key) keys.push_back({attributes + key});
    return keys;
  }

  Schema schema;
  Collisions collisions;
  RowSet rows;
  Mutex mutex;
  Box extent;
  std::optional<TileCode> code;
};

CellCollector::CellCollector(Schema schema, Collisions collisions) : state_(std::make_unique<State>()) {
  state_->schema = std::move(schema);
  state_->collisions = collisions;
}

CellCollector::~CellCollector() = default;

void CellCollector::add(std::vector<Column> coordinates, std::vector<Column> columns, uint64_t sequence) {
  if (coordinates[0].size == 0) return;
  Box extent;
  for (size_t dimension = 0; dimension < coordinates.size(); ++dimension) {
    extent.push_back(checked_extent(coordinates[dimension], state_->schema.dimensions[dimension]));
    columns.push_back({TypeId::Int64, coordinates[dimension].size, std::move(coordinates[dimension].values)});
  }
  state_->rows.add(std::move(columns), sequence);
  const std::lock_guard lock(state_->mutex);
  extend(state_->extent, extent);
}

void CellCollector::add_rows(std::vector<Column> columns, uint64_t sequence) {
  std::vector<Column> attributes(columns.begin() + static_cast<ptrdiff_t>(state_->schema.rank()), columns.end());
  columns.resize(state_->schema.rank());
  add(std::move(columns), std::move(attributes), sequence);
}

NodePtr CellCollector::finish() {
  auto tiles = std::make_shared<TileStore>();
  state_->rows.close();
  if (state_->rows.size() > 0 && !state_->place_directly(*tiles)) {
    const std::vector<SortKey> keys = state_->choose_keys();
    SortedRuns(state_->rows, keys).for_each_part([&](const SortedRuns::Part& part) {
      state_->store_part(part, keys.size(), *tiles);
    });
  }
  return make_stored_tiles(state_->schema, std::move(tiles));
}

}  // namespace scidb
