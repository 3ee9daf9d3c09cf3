#include "engine/signal/signal.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <set>

#include "array/error.h"
#include "array/text.h"
#include "engine/collect/tile_store.h"
#include "engine/read.h"
#include "engine/runtime.h"
#include "numeric/convolution.h"
#include "numeric/sums.h"

namespace scidb {
namespace {

// They fill a cache line.
constexpr size_t lines_at_once = 8;

// `x = 3, time = '2024-01-01 00:00:00'`
std::string place_text(const Schema& schema, const Point& point) {
  std::string text;
  for (size_t d = 0; d < point.size(); ++d) {
    const Dimension& axis = schema.dimensions[d];
    const Value value = axis.labels ? axis.labels.at(point[d] - axis.range.low) : Value::integer(point[d]);
    text += fmt::format("{}{} = {}", d == 0 ? "" : ", ", axis.name, to_literal(value));
  }
  return text;
}

void refuse_nulls(std::string_view step, const Schema& schema, const Tile& tile) {
  for (size_t attribute = 0; attribute < tile.columns.size(); ++attribute) {
    const Column& column = tile.columns[attribute];
    if (!column.missing || count_zeros(column.missing_bytes(), tile.size) == tile.size) continue;
    for (size_t row = 0; row < tile.size; ++row) {
      if (!column.is_missing(row) || tile.is_absent(row)) continue;
      throw error(sqlstate::data_exception, "{}: attribute \"{}\" is null at {}", step,
                  schema.attributes[attribute].name, place_text(schema, tile.point_at(row)))
          .with_hint("Fill the nulls with interpolate() or substitute(), or leave their lines out with filter().");
    }
  }
}

// The column with `filler` in each row that the mask marks.
Column filled(const Column& column, const Buffer& mask, double filler) {
  if (!mask) return column;
  Column copy = Column::allocate(TypeId::Double, column.size);
  numeric::for_each_index(column.size, [&, marks = mask.as<uint8_t>()](size_t row) {
    copy.data<double>()[row] = marks[row] != 0 ? filler : column.data<double>()[row];
  });
  return copy;
}

void check_fits(double values) {
  if (values > UINT32_MAX) throw error(sqlstate::limit_exceeded, "cannot hold {:.3g} values at once", values);
}

std::vector<Column> allocate_doubles(size_t columns, double size) {
  check_fits(size);
  std::vector<Column> all;
  while (all.size() < columns) all.push_back(Column::allocate(TypeId::Double, static_cast<size_t>(size)));
  return all;
}

numeric::Lines lines_of(const Box& box, size_t axis) {
  numeric::Shape shape;
  for (const Range range : box) shape.push_back(range.length());
  return numeric::Lines::along(shape, axis);
}

class LineNode final : public Node {
 public:
  LineNode(const NodePtr& input, Schema schema, LineStep step)
      : Node(step.name, std::move(schema), {input}), step_(std::move(step)), axis_(step_.axis) {}

  // A reader of whole lines gets them at once. For one that asks for pieces, they are computed once and kept.
  void produce(const Box& box, TileSink sink) const override {
    std::vector<size_t> cut;
    regions_.for_each_part(box, [&](size_t region, const Box& part) {
      if (part[axis_] == regions_.regions()[region].box[axis_] && kept_[region] == not_kept) return compute(part, sink);
      cut.push_back(region);
    });
    for (const size_t region : cut) {
      if (size_t state = not_kept; !kept_[region].compare_exchange_strong(state, being_kept)) continue;
      size_t number = has_no_cells;
      compute(regions_.regions()[region].box, [&](const Tile& tile) { number = store_->add(tile); });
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
  void compute(const Box& box, TileSink sink) const {
    Tile cells = gather(input(), with_range(box, source_));
    if (cells.size == 0) return;
    if (!step_.allows_gaps) refuse_nulls(step_.name, input().schema(), cells);
    for (Column& column : cells.columns) column = step_.allows_gaps ? filled(column, column.missing, NAN) : column;
    const bool is_whole = !cells.is_sparse() && cells.box[axis_] == source_ && cells.cell_count() == cells.size;
    Tile result = is_whole ? of_whole_lines(cells) : of_scattered_lines(to_sparse(cells));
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

  Tile of_whole_lines(const Tile& cells) const {
    const numeric::Lines lines = lines_of(cells.box, axis_);
    const size_t length = lines.length, result_length = target_.length(), width = std::min(lines_at_once, lines.inner);
    const Box box = with_range(cells.box, target_);
    const std::vector<Column> results = allocate_doubles(schema().attributes.size(), volume(box));
    const LineStep::Kernel kernel = step_.make_kernel(length);
    if (lines.inner == 1) {
      kernel({lines.outer, length, result_length, nullptr, starts_of<const double>(cells.columns, 0),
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
        kernel({count, length, result_length, nullptr, inputs, outputs});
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
    const LineStep::Kernel kernel = step_.make_kernel(source_.length());
    Vector<Row> sources;
    for (size_t line = 0; line < lines; ++line) {
      checkpoint();
      kernel({1, starts[line + 1] - starts[line], result_length, &places[starts[line]],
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
};

class Convolution final : public Node {
 public:
  Convolution(const NodePtr& input, const NodePtr& kernel, Point origin, Schema schema)
      : Node("convolve", std::move(schema), {input, kernel}), origin_(std::move(origin)) {}

  void produce(const Box& asked, TileSink sink) const override {
    regions_.for_each_part(asked, [&](size_t, const Box& part) {
      const Box read = intersect(sources_of(part), extent_);
      const Tile cells = is_empty(read) ? Tile() : gather(input(), read);
      if (cells.size == 0) return;
      refuse_nulls("convolve", input().schema(), cells);
      if (!cells.is_sparse() || volume(cells.box) < 32.0 * cells.size) return emit(cells, part, sink);
      for (const Box& block : blocks_reached(cells, part)) emit(crop(cells, sources_of(block)), block, sink);
    });
  }

 private:
  Regions prepare(const Request& request) override {
    if (!read_kernel()) return (regions_ = {}).regions();
    Request needed = Request::everything(input().schema());
    needed.box = sources_of(request.box);
    Regions sources = input().open(std::move(needed));
    extent_ = bounding_box(sources);
    // Several kernels across, or most of what a region reads would be its neighbours'.
    double cells = 1;
    for (const Range range : kernel_.box) cells *= range.length() == 1 ? 1 : 4.0 * range.length();
    const double room = std::max(volume(kernel_.box), static_cast<double>(memory_limit()) / 512);
    regions_ = RegionIndex(reached(std::move(sources), request.box, std::max(chunk_cells, std::min(cells, room))));
    return regions_.regions();
  }

  bool read_kernel() {
    const Box box = input(1).schema().box();
    const Tile cells = read_all(input(1));
    if (cells.size == 0) return false;
    refuse_nulls("convolve", input(1).schema(), cells);
    check_fits(volume(box));
    kernel_ = assemble_dense({&cells, 1}, box);
    kernel_.columns[0] = filled(kernel_.columns[0], kernel_.absent, 0);
    for (size_t d = 0; d < box.size(); ++d) kernel_.box[d] = {origin_[d], origin_[d] + box[d].length() - 1};
    return true;
  }

  Box sources_of(Box box) const {
    for (size_t d = 0; d < box.size(); ++d) {
      box[d] = {clamp_coordinate(__int128{box[d].low} - kernel_.box[d].high),
                clamp_coordinate(__int128{box[d].high} - kernel_.box[d].low)};
    }
    return box;
  }

  Box targets_of(Box box) const {
    for (size_t d = 0; d < box.size(); ++d) {
      box[d] = {clamp_coordinate(__int128{box[d].low} + kernel_.box[d].low),
                clamp_coordinate(__int128{box[d].high} + kernel_.box[d].high)};
    }
    return box;
  }

  // Disjoint regions of about that many cells, which hold all of the box that the sources reach.
  Regions reached(Regions sources, const Box& box, double cells) const {
    double spread = 0;
    for (Region& region : sources) {
      region.box = targets_of(region.box);
      spread += region.cells = std::min(volume(region.box), region.cells * volume(kernel_.box));
    }
    sources = clip(sources, box);
    const Box all = bounding_box(sources);
    if (sources.empty() || spread < volume(all)) return partition(std::move(sources), cells);
    return grid_regions(all, edges_for(all, cells));
  }

  // In the proportions of the kernel.
  std::vector<int64_t> edges_for(Box box, double cells) const {
    std::vector<int64_t> least;
    for (size_t d = 0; d < box.size(); ++d) {
      const int64_t wanted = kernel_.box[d].length();
      least.push_back(std::bit_ceil(static_cast<uint64_t>(std::min(wanted, box[d].length()))));
      box[d] = {0, (box[d].length() - 1) / least[d]};
      cells /= least[d];
    }
    std::vector<int64_t> edges = balanced_edges(box, cells);
    for (size_t d = 0; d < box.size(); ++d) edges[d] *= least[d];
    return edges;
  }

  // Small blocks of the box around cells that lie far apart, so that the space between them costs nothing.
  std::vector<Box> blocks_reached(const Tile& cells, const Box& box) const {
    const std::vector<int64_t> edges = edges_for(box, 256);
    std::set<Point> corners;
    for (size_t row = 0; row < cells.size; ++row) {
      Box cell;
      for (const Coordinate at : cells.point_at(row)) cell.push_back({at, at});
      for (const Region& part : grid_regions(intersect(targets_of(cell), box), edges)) {
        Point corner = low_corner(part.box);
        for (size_t d = 0; d < box.size(); ++d) corner[d] = floor_divide(corner[d], edges[d]) * edges[d];
        corners.insert(std::move(corner));
      }
    }
    std::vector<Box> blocks;
    for (const Point& corner : corners) {
      Box& block = blocks.emplace_back(box);
      for (size_t d = 0; d < box.size(); ++d) block[d] = intersect(box[d], {corner[d], corner[d] + (edges[d] - 1)});
    }
    return blocks;
  }

  void emit(const Tile& found, const Box& part, TileSink sink) const {
    if (found.size == 0 || !overlaps(part, targets_of(found.box))) return;
    check_fits(volume(found.box));
    const Tile cells = found.is_sparse() ? assemble_dense({&found, 1}, found.box) : found;
    const Box box = intersect(part, targets_of(cells.box));
    Tile result = Tile::dense(box, allocate_doubles(cells.columns.size(), volume(box)));
    for (size_t attribute = 0; attribute < cells.columns.size(); ++attribute) {
      const Column values = filled(cells.columns[attribute], cells.absent, 0);
      numeric::convolve({values.data<double>(), cells.box}, {kernel_.columns[0].data<double>(), kernel_.box}, box,
                        result.columns[attribute].data<double>());
    }
    if (cells.cell_count() < cells.size) result.absent = unreached(cells, box);
    sink(result);
  }

  // Counts the cells under the kernel's box, one axis at a time.
  Buffer unreached(const Tile& cells, const Box& box) const {
    Vector<double> counts(cells.size);
    numeric::for_each_index(cells.size, [&](size_t row) { counts[row] = !cells.is_absent(row); });
    Box counted = cells.box;
    for (size_t d = 0; d < box.size(); ++d) {
      Box line(box.size(), {0, 0}), next = counted;
      line[d] = kernel_.box[d], next[d] = box[d];
      const Vector<double> ones(line[d].length(), 1);
      Vector<double> sums(static_cast<size_t>(volume(next)));
      numeric::convolve({counts.data(), counted}, {ones.data(), line}, next, sums.data());
      numeric::for_each_index(sums.size(), [&](size_t row) { sums[row] = sums[row] > 0.5; });
      counts = std::move(sums), counted = next;
    }
    Buffer absent = Buffer::allocate(counts.size());
    numeric::for_each_index(counts.size(), [&](size_t row) { absent.as<uint8_t>()[row] = counts[row] == 0; });
    return absent;
  }

  Point origin_;
  Tile kernel_;
  Box extent_;
  RegionIndex regions_;
};

}  // namespace

NodePtr make_line_step(NodePtr input, Schema schema, LineStep step) {
  return std::make_shared<LineNode>(input, std::move(schema), std::move(step));
}

NodePtr make_convolution(NodePtr input, NodePtr kernel, Point origin, Schema schema) {
  return std::make_shared<Convolution>(input, kernel, std::move(origin), std::move(schema));
}

}  // namespace scidb
