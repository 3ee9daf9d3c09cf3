#include <algorithm>
#include <atomic>
#include <cmath>

#include "array/error.h"
#include "engine/collect/tile_store.h"
#include "engine/read.h"
#include "engine/signal/doubles.h"
#include "engine/signal/signal.h"
#include "numeric/lines.h"
#include "numeric/per_thread.h"
#include "numeric/sums.h"

namespace scidb {
namespace {

// Cuts columns from blocks that are large enough for huge pages, whose first touch costs a fraction of small ones'.
class LargeBlockCutter {
 public:
  static constexpr size_t block_values = 1 << 20;

  Column take(size_t size) {
    if (size > block_values / 4) return Column::allocate(TypeId::Double, size);
    if (size > left_) rest_ = Buffer::allocate(left_ = block_values, sizeof(double));
    left_ -= size;
    return {TypeId::Double, size, std::exchange(rest_, rest_.from(size * sizeof(double)))};
  }

 private:
  Buffer rest_;
  size_t left_ = 0;
};

class LineNode final : public Node {
 public:
  LineNode(const NodePtr& input, Schema schema, LineStep step)
      : Node(step.name, std::move(schema), {input}), step_(std::move(step)), axis_(step_.axis) {}

  // A reader of whole lines gets them at once. For one that asks for pieces, they are computed once and kept.
  void produce(const Box& box, TileSink sink) const override {
    std::vector<size_t> cut;
    regions_.for_each_part(box, [&](size_t region, const Box& part) {
      if (part[axis_] == regions_.regions()[region].box[axis_] && kept_[region] == not_kept)
        return compute(part, false, sink);
      cut.push_back(region);
    });
    for (const size_t region : cut) {
      if (size_t state = not_kept; !kept_[region].compare_exchange_strong(state, being_kept)) continue;
      size_t number = has_no_cells;
      compute(regions_.regions()[region].box, is_large_, [&](const Tile& tile) { number = store_->add(tile); });
      kept_[region] = number;
    }
    for (const size_t region : cut) {
      wait_until([&] { return kept_[region] != being_kept; });
      if (kept_[region] == has_no_cells) continue;
      if (const Tile tile = store_->get(kept_[region], box); tile.size > 0) sink(tile);
    }
  }

 private:
  static constexpr size_t not_kept = SIZE_MAX, being_kept = SIZE_MAX - 1, has_no_cells = SIZE_MAX - 2;

  Regions prepare(const Request& request) override {
    const Dimension& axis = input().schema().dimensions[axis_];
    source_ = axis.usable_range();
    Request needed = Request::everything(input().schema());
    needed.box = with_range(request.box, source_);
    if (axis.is_unbounded() && !axis.is_labelled()) source_.high = last_position();
    Regions lines = source_.empty() ? Regions() : input().open(std::move(needed));
    const Coordinate first = schema().dimensions[axis_].range.low;
    target_ = {first,
               clamp_coordinate(__int128{first} + (lines.empty() ? 0 : step_.result_length(source_.length())) - 1)};
    for (Region& region : lines) region.box[axis_] = {0, 0};
    const double longest = std::max(step_.allows_gaps ? 1 : source_.length(), target_.length());
    const double read =
        lines.empty() ? 1 : total_cells(lines) / std::min(total_cells(lines), volume(bounding_box(lines)));
    lines = partition(std::move(lines), std::floor(2 * chunk_cells / std::max(longest, read)));
    for (Region& region : lines) region = {with_range(region.box, target_), region.cells * target_.length()};
    regions_ = RegionIndex(clip(lines, request.box));
    store_ = std::make_unique<TileStore>();
    // Each thread leaves a part of a block unused.
    constexpr size_t block_values = LargeBlockCutter::block_values;
    is_large_ =
        total_cells(regions_.regions()) > 2 * block_values && memory_limit() / sizeof(double) >= 64 * block_values;
    kept_ = std::vector<std::atomic<size_t>>(regions_.regions().size());
    std::fill(kept_.begin(), kept_.end(), not_kept);
    return regions_.regions();
  }

  // Regions may reach past their cells, so the last of them are looked at.
  Coordinate last_position() const {
    Regions regions = input().open(Request::everything(input().schema()));
    std::sort(regions.begin(), regions.end(), [&](auto& a, auto& b) { return a.box[axis_].high > b.box[axis_].high; });
    Coordinate last = source_.low - 1;
    for (size_t region = 0; region < regions.size() && regions[region].box[axis_].high > last; ++region) {
      checkpoint();
      input().produce(regions[region].box, [&](const Tile& tile) {
        const Column places = tile.coordinate_column(axis_);
        for (size_t row = 0; row < tile.size; ++row)
          last = tile.is_absent(row) ? last : std::max(last, places.data<Coordinate>()[row]);
      });
    }
    return last;
  }

  Box with_range(Box box, Range range) const {
    box[axis_] = range;
    return box;
  }

  // Gives one tile at most.
  void compute(const Box& box, bool in_large_blocks, TileSink sink) const {
    Tile cells = gather(input(), with_range(box, source_));
    if (cells.size == 0) return;
    if (!step_.allows_gaps) refuse_nulls(step_.name, input().schema(), cells);
    for (Column& column : cells.columns) column = step_.allows_gaps ? filled(column, column.missing, NAN) : column;
    const bool is_whole = !cells.is_sparse() && cells.box[axis_] == source_ && cells.cell_count() == cells.size;
    Tile result = is_whole ? of_whole_lines(cells, in_large_blocks) : of_scattered_lines(to_sparse(cells));
    if (result.size == 0) return;
    if (step_.allows_gaps) std::for_each(result.columns.begin(), result.columns.end(), mark_nans_null);
    if (result = crop(result, box); result.size > 0) sink(result);
  }

  static void mark_nans_null(Column& column) {
    column.missing = Buffer::allocate(column.size);
    numeric::for_each_index(column.size,
                            [&](size_t row) { column.missing_bytes()[row] = std::isnan(column.data<double>()[row]); });
  }

  template <class T>
  static std::vector<T*> starts_of(std::span<const Column> columns, size_t row) {
    std::vector<T*> starts;
    for (const Column& column : columns) starts.push_back(column.data<double>() + row);
    return starts;
  }

  std::vector<Column> allocate_results(double size, bool in_large_blocks) const {
    if (!in_large_blocks) return allocate_doubles(schema().attributes.size(), size);
    check_fits(size);
    std::vector<Column> results(schema().attributes.size());
    const auto cut = [&](LargeBlockCutter& cutter) {
      for (Column& column : results) column = cutter.take(static_cast<size_t>(size));
    };
    cutters_.with(
        0, [] { return LargeBlockCutter(); }, cut);
    return results;
  }

  Tile of_whole_lines(const Tile& cells, bool in_large_blocks) const {
    const numeric::Lines lines = numeric::Lines::along(numeric::shape_of(cells.box), axis_);
    const size_t length = lines.length, result_length = target_.length();
    const size_t width = std::min(numeric::lines_at_once, lines.inner);
    const Box box = with_range(cells.box, target_);
    const std::vector<Column> results = allocate_results(volume(box), in_large_blocks);
    if (lines.inner == 1) {
      step_.kernel({lines.outer, length, result_length, nullptr, starts_of<const double>(cells.columns, 0),
                    starts_of<double>(results, 0)});
      return Tile::dense(box, results);
    }
    const std::vector<Column> packed = allocate_doubles(cells.columns.size(), 1.0 * width * length),
                              packed_results = allocate_doubles(results.size(), 1.0 * width * result_length);
    const auto inputs = starts_of<const double>(packed, 0);
    const auto outputs = starts_of<double>(packed_results, 0);
    for (size_t slab = 0; slab < lines.outer; ++slab) {
      for (size_t first = 0; first < lines.inner; first += width) {
        const size_t count = std::min(width, lines.inner - first);
        for (size_t at = 0; at < packed.size(); ++at) {
          numeric::gather_lines(cells.columns[at].data<double>() + slab * length * lines.inner + first, length,
                                lines.inner, count, packed[at].data<double>());
        }
        step_.kernel({count, length, result_length, nullptr, inputs, outputs});
        for (size_t at = 0; at < results.size(); ++at) {
          numeric::scatter_lines(outputs[at], result_length, lines.inner, count,
                                 results[at].data<double>() + slab * result_length * lines.inner + first);
        }
      }
    }
    return Tile::dense(box, results);
  }

  // The row at which each line of sorted cells starts, and then their count.
  Vector<Row> line_starts(const std::vector<Column>& coordinates) const {
    Vector<Row> starts = {0};
    numeric::for_each_index(coordinates[0].size - 1, [&](size_t row) {
      for (size_t d = 0; d < coordinates.size(); ++d) {
        if (d != axis_ && coordinates[d].data<Coordinate>()[row] != coordinates[d].data<Coordinate>()[row + 1])
          return starts.push_back(row + 1);
      }
    });
    starts.push_back(coordinates[0].size);
    return starts;
  }

  Error gap_error(const std::vector<Column>& coordinates, size_t first, std::span<const Coordinate> places) const {
    Point point;
    for (const Column& column : coordinates) point.push_back(column.data<Coordinate>()[first]);
    Coordinate place = 0;
    while (place < std::ssize(places) && places[place] == place) ++place;
    point[axis_] = source_.low + place;
    return error(sqlstate::data_exception, "{}: the cell at {} is empty", step_.name,
                 place_text(input().schema(), point))
        .with_hint("A line must be whole. Cut the array with subarray(), or fill it with interpolate() or merge().");
  }

  Tile of_scattered_lines(const Tile& cells) const {
    if (cells.size == 0) return {};
    std::vector<Column> keys = cells.coordinates;
    std::rotate(keys.begin() + axis_, keys.begin() + axis_ + 1, keys.end());
    const Vector<Row> order = row_major_order(keys);
    const std::vector<Column> coordinates = take(cells.coordinates, order), values = take(cells.columns, order);
    const Vector<Row> starts = line_starts(coordinates);
    const size_t lines = starts.size() - 1, result_length = target_.length();
    Vector<Coordinate> places(cells.size);
    numeric::for_each_index(
        cells.size, [&](size_t row) { places[row] = coordinates[axis_].data<Coordinate>()[row] - source_.low; });
    for (size_t line = 0; line < lines && !step_.allows_gaps; ++line) {
      const size_t length = starts[line + 1] - starts[line];
      if (std::cmp_less(length, source_.length()))
        throw gap_error(coordinates, starts[line], {&places[starts[line]], length});
    }
    const std::vector<Column> results = allocate_doubles(schema().attributes.size(), 1.0 * lines * result_length);
    Vector<Row> sources;
    for (size_t line = 0; line < lines; ++line) {
      checkpoint();
      step_.kernel({1, starts[line + 1] - starts[line], result_length, &places[starts[line]],
                    starts_of<const double>(values, starts[line]), starts_of<double>(results, line * result_length)});
      sources.insert(sources.end(), result_length, starts[line]);
    }
    const std::vector<Column> points = take(coordinates, sources);
    numeric::for_each_index(
        sources.size(), [&](size_t row) { points[axis_].data<Coordinate>()[row] = target_.low + row % result_length; });
    return tile_of_cells(points, results);
  }

  LineStep step_;
  size_t axis_;
  Range source_, target_;
  RegionIndex regions_;
  std::unique_ptr<TileStore> store_;
  mutable std::vector<std::atomic<size_t>> kept_;  // each region's number in the store
  bool is_large_ = false;
  numeric::PerThread<LargeBlockCutter> cutters_;
};

}  // namespace

NodePtr make_line_step(NodePtr input, Schema schema, LineStep step) {
  return std::make_shared<LineNode>(input, std::move(schema), std::move(step));
}

}  // namespace scidb
