#include "engine/read.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "array/simd.h"
#include "engine/patience.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

// The first batch is small, so that a LIMIT reads little; the later ones grow to keep every thread busy.
constexpr double first_batch_cells = 256;
constexpr double batch_growth = 8;
constexpr std::chrono::microseconds first_batch_patience{200};

// Rows of long text are taken to be as wide as those of the last batch.
double largest_batch_cells(const Schema& schema, std::span<const Tile> last) {
  const double room = static_cast<double>(memory_limit()) / 8;
  const double row_bytes = 32.0 * static_cast<double>(schema.attributes.size() + schema.rank());
  double rows = 1, text_bytes = 1;
  for (const Tile& tile : last) {
    rows += static_cast<double>(tile.size);
    for (const Column& column : tile.columns)
      text_bytes += column && is_bytes(column.type) ? static_cast<double>(column.byte_size()) : 0;
  }
  return std::min(std::clamp(room / row_bytes, 1024.0, 16 * chunk_cells), std::ceil(room * rows / text_bytes));
}

size_t first_long_axis(const Box& box) {
  return std::find_if(box.begin(), box.end(), [](Range range) { return range.length() > 1; }) - box.begin();
}

// The same cells, in tiles that follow each other in row-major order.
std::vector<Tile> assemble_slabs(std::span<const Tile> tiles) {
  Box box;
  double rows = 0;
  for (const Tile& tile : tiles) {
    extend(box, tile.box);
    rows += static_cast<double>(tile.size);
  }
  const size_t axis = first_long_axis(box);
  const bool is_worth_tasks = tiles.size() > 1 && rows >= 4 * chunk_cells;
  const int64_t count =
      is_worth_tasks ? std::min(static_cast<int64_t>(rows / (2 * chunk_cells)), box[axis].length()) : 1;
  std::vector<Tile> slabs(count);
  parallel_for(slabs.size(), [&](size_t place) {
    if (count == 1) return void(slabs[0] = assemble(tiles));
    const auto start = [&](size_t slab) {
      return clamp_coordinate(box[axis].low + __int128{box[axis].length()} * slab / count);
    };
    Box slab = box;
    slab[axis] = {start(place), place + 1 == slabs.size() ? box[axis].high : start(place + 1) - 1};
    std::vector<Tile> parts;
    for (const Tile& tile : tiles) parts.push_back(crop(tile, slab));
    slabs[place] = assemble(parts);
  });
  std::erase_if(slabs, [](const Tile& slab) { return slab.size == 0; });
  return slabs;
}

SCIDB_WIDE_SIMD Range range_of_all(const Coordinate* at, size_t size) {
  Coordinate low = INT64_MAX, high = INT64_MIN;
  for (size_t row = 0; row < size; ++row) {
    low = std::min(low, at[row]);
    high = std::max(high, at[row]);
  }
  return {low, high};
}

// The regions' part of the box around some points, if that is best read at once.
std::optional<Box> part_to_read(const Regions& near, const Box& box, size_t points) {
  // Copying the cells between close points costs less than dividing the points.
  if (near.empty() || (near.size() > 1 && volume(box) > 4 * static_cast<double>(points))) return std::nullopt;
  // A whole region usually needs no copy.
  if (near.size() == 1 && 16 * volume(box) > volume(near.front().box)) return near.front().box;
  return intersect(bounding_box(near), box);
}

Regions regions_in(const RegionIndex& index, const Box& box) {
  Regions near;
  for (const size_t place : index.overlapping(box)) near.push_back(index.regions()[place]);
  return near;
}

// Nothing unless the points lie together, as those of a small table do. The numbers under missing ones count too.
std::optional<Fetched> fetch_together(const Node& node, const RegionIndex& index, std::span<const Column> points) {
  Box box;
  for (const Column& column : points) {
    if (column.size == 0) return std::nullopt;
    box.push_back(range_of_all(column.data<Coordinate>(), column.size));
    if (intersect(box.back(), Range()) != box.back()) return std::nullopt;
  }
  const std::optional<Box> part = part_to_read(regions_in(index, box), box, points.front().size);
  if (!part) return std::nullopt;
  const Tile tile = gather(node, *part);
  Vector<Row> rows = locate(tile, points);
  for (const Column& column : points) {
    if (column.missing) redirect_rows(column.missing_bytes(), no_row, rows);
  }
  const Buffer absent = no_row_marks(rows);
  const size_t found = count_zeros(absent.as<uint8_t>(), rows.size());
  return Fetched{found == rows.size() ? Buffer() : absent,
                 found == 0 ? std::vector<Column>() : take(tile.columns, rows)};
}

Box bounds_of(std::span<const Column> points, std::span<const Row> rows) {
  Box box;
  for (const Column& column : points) {
    const Coordinate* at = column.data<Coordinate>();
    Range range{at[rows[0]], at[rows[0]]};
    for (const Row row : rows) range = {std::min(range.low, at[row]), std::max(range.high, at[row])};
    box.push_back(range);
  }
  return box;
}

// Orders rows by the interval between rising cuts in which their coordinate lies. Returns where each interval's end.
Vector<Row> order_by_interval(std::span<Row> rows, const Coordinate* at, Range all, std::vector<Coordinate> cuts) {
  // Each slot of a table has its first interval, which is mostly its only one.
  const auto span = static_cast<uint64_t>(all.high - all.low);
  const int shift = std::bit_width(span / std::min(32 * cuts.size(), rows.size()));
  cuts.push_back(INT64_MAX);
  Vector<Row> slots((span >> shift) + 1), intervals(rows.size()), starts(cuts.size(), 0);
  for (Row slot = 0, interval = 0; slot < slots.size(); slots[slot++] = interval) {
    while (cuts[interval] <= all.low + (Coordinate{slot} << shift)) ++interval;
  }
  for (size_t place = 0; place < rows.size(); ++place) {
    const Coordinate coordinate = at[rows[place]];
    Row interval = slots[(coordinate - all.low) >> shift];
    while (cuts[interval] <= coordinate) ++interval;
    ++starts[intervals[place] = interval];
  }
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Row{0});
  const Vector<Row> unordered(rows.begin(), rows.end());
  for (size_t place = 0; place < rows.size(); ++place) rows[starts[intervals[place]]++] = unordered[place];
  return starts;
}

// Splits points until each part lies in one region, and reads just the box that the part spans.
class Fetcher {
 public:
  Fetcher(const Node& node, const RegionIndex& index, std::span<const Column> points)
      : node_(node), index_(index), points_(points), sources_(points.front().size, no_row) {}

  void find(std::span<Row> rows) {
    checkpoint();
    if (rows.empty()) return;
    const Box box = bounds_of(points_, rows);
    const Regions near = regions_in(index_, box);
    if (near.empty()) return;
    if (const std::optional<Box> part = part_to_read(near, box, rows.size())) return read(*part, rows);

    size_t axis = 0;
    std::vector<Coordinate> cuts;
    for (size_t d = 0; d < box.size(); ++d) {
      std::vector<Coordinate> starts = starts_within(near, d, box[d]);
      std::ranges::sort(starts);
      starts.erase(std::unique(starts.begin(), starts.end()), starts.end());
      if (starts.size() > cuts.size()) std::tie(axis, cuts) = std::pair(d, std::move(starts));
    }
    Row first = 0;
    for (const Row end : order_by_interval(rows, points_[axis].data<Coordinate>(), box[axis], std::move(cuts))) {
      find(rows.subspan(first, end - first));
      first = end;
    }
  }

  Fetched finish() {
    Fetched fetched;
    for (const std::vector<Column>& parts : found_) fetched.columns.push_back(take(concatenate(parts), sources_));
    if (found_rows_ < sources_.size()) fetched.absent = no_row_marks(sources_);
    return fetched;
  }

 private:
  void read(const Box& box, std::span<const Row> rows) {
    const Tile tile = gather(node_, box);
    Vector<Row> places = locate(tile, take(points_, rows));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (places[i] != no_row) sources_[rows[i]] = found_rows_++;
    }
    std::erase(places, no_row);
    if (places.empty()) return;
    found_.resize(tile.columns.size());
    for (size_t c = 0; c < tile.columns.size(); ++c) found_[c].push_back(take(tile.columns[c], places));
  }

  const Node& node_;
  const RegionIndex& index_;
  std::span<const Column> points_;
  Vector<Row> sources_;  // each point's row among those found
  std::vector<std::vector<Column>> found_;
  Row found_rows_ = 0;
};

}  // namespace

Tile gather(const Node& node, const Box& box) {
  std::vector<Tile> tiles;
  node.produce(box, [&](const Tile& tile) { tiles.push_back(tile); });
  return tiles.size() == 1 ? std::move(tiles.front()) : assemble(tiles);
}

void for_each_tile(const Node& node, const Regions& regions, FunctionRef<void(size_t, const Tile&)> visit) {
  parallel_for(regions.size(), [&](size_t region) {
    node.produce(regions[region].box, [&](const Tile& tile) { visit(region, tile); });
  });
}

std::vector<Tile> read_regions(const Node& node, const Regions& regions) {
  std::vector<std::vector<Tile>> by_region(regions.size());
  for_each_tile(node, regions, [&](size_t region, const Tile& tile) { by_region[region].push_back(tile); });
  std::vector<Tile> tiles;
  for (std::vector<Tile>& some : by_region) std::move(some.begin(), some.end(), std::back_inserter(tiles));
  return tiles;
}

Tile read_all(Node& node) {
  return to_sparse(assemble(read_regions(node, node.open(Request::everything(node.schema())))));
}

Fetched fetch(const Node& node, const RegionIndex& regions, std::span<const Column> points) {
  if (std::optional<Fetched> together = fetch_together(node, regions, points)) return std::move(*together);
  Vector<Row> rows(points.front().size);
  std::iota(rows.begin(), rows.end(), 0);
  for (const Column& column : points) {
    const Coordinate* at = column.data<Coordinate>();
    std::erase_if(rows, [&](Row row) { return column.is_missing(row) || !Range().contains(at[row]); });
  }
  Fetcher fetcher(node, regions, points);
  fetcher.find(rows);
  return fetcher.finish();
}

TileReader::TileReader(Node& node, const Request& request, Order order)
    : node_(node), order_(order), batch_cells_(first_batch_cells) {
  Regions regions = node.open(request);
  if (order == Order::Any) std::reverse(regions.begin(), regions.end());
  if (!regions.empty()) pending_.push_back(std::move(regions));
}

std::optional<Tile> TileReader::next() {
  while (ready_.empty() && !pending_.empty()) read_batch();
  if (ready_.empty()) return std::nullopt;
  Tile tile = std::move(ready_.back());
  ready_.pop_back();
  return tile;
}

void TileReader::read_batch() {
  const Regions batch = order_ == Order::Any ? next_batch_in_any_order() : next_batch_in_row_major_order();
  const double cells = total_cells(batch);
  // Threads are not worth their cores if they would save less than a sixteenth of what our user takes over the rows.
  Patience::Clock::duration bearable = pending_.empty() ? std::chrono::microseconds(0) : first_batch_patience;
  if (last_cells_ > 0) {
    const double share = std::min(cells / last_cells_, batch_growth) / 16;
    bearable = std::chrono::duration_cast<Patience::Clock::duration>((Patience::Clock::now() - last_ready_) * share);
  }
  const Patience patience(bearable);
  ready_ = read_regions(node_, batch);
  if (order_ == Order::RowMajor) ready_ = assemble_slabs(ready_);
  std::reverse(ready_.begin(), ready_.end());
  batch_cells_ = std::min(batch_cells_ * batch_growth, largest_batch_cells(node_.schema(), ready_));
  if (pending_.empty()) return;
  last_cells_ = cells;
  last_ready_ = Patience::Clock::now();
}

Regions TileReader::next_batch_in_any_order() {
  Regions& rest = pending_.back();
  Regions batch;
  for (double cells = 0; !rest.empty() && cells < batch_cells_; rest.pop_back()) {
    cells += std::max(rest.back().cells, 1.0);
    batch.push_back(std::move(rest.back()));
  }
  if (rest.empty()) pending_.clear();
  return batch;
}

// Halving along the first axis that has more than one position gives boxes that follow each other in row-major order.
Regions TileReader::next_batch_in_row_major_order() {
  Regions regions = std::move(pending_.back());
  pending_.pop_back();
  // A sparse region is cheaper to read whole than once for each of its parts.
  while (total_cells(regions) > batch_cells_ && (regions.size() > 1 || regions[0].cells > chunk_cells)) {
    checkpoint();
    Box lower = bounding_box(regions);
    const size_t axis = first_long_axis(lower);
    if (axis == lower.size()) break;
    Box upper = lower;
    upper[axis].low = cut_point(regions, axis, lower[axis]);
    lower[axis].high = upper[axis].low - 1;
    pending_.push_back(clip(regions, upper));
    regions = clip(regions, lower);
  }
  return regions;
}

}  // namespace scidb
