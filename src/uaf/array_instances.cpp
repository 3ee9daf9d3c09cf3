// Instances straight from the chunks of an array. The array is cut into slabs that follow each other in the order of
// the identifiers. A slab that is full is read where it lies, and any other is sorted by itself.
#include <algorithm>
#include <cmath>

#include "array/labels.h"
#include "array/read_ahead.h"
#include "engine/collect/rows.h"
#include "engine/read.h"
#include "numeric/axis/steps.h"
#include "numeric/lines.h"
#include "numeric/sums.h"
#include "uaf/instances.h"
#include "uaf/layer_writer.h"

namespace scidb::uaf {
namespace {

// They fill several huge pages, so that two threads seldom touch a new one together.
constexpr size_t points_per_task = 1 << 20;
constexpr size_t most_read_ahead = 128;

bool rises(const Dimension& dimension) {
  return !dimension.is_labelled() || order_of(dimension.labels) == LabelOrder::Rising;
}

Column values_in(const Dimension& dimension, Range range) {
  if (!dimension.is_labelled()) return sequence_column(range.low, range.length());
  return dimension.labels.slice(range.low - dimension.range.low, range.length());
}

// Whether the identifiers and the axes are the array's dimensions, each once, and the fields its attributes.
bool may_be_grid(const Source& source) {
  const Schema& schema = source.selection.node->schema();
  const std::vector<size_t>& places = source.selection.places;
  if (source.input.identifiers.size() + source.axis_count() != schema.rank()) return false;
  if (source.input.content == MultivarAnytype || (source.rule.raw && source.input.is_matrix())) return false;
  for (size_t pick = 0; pick < places.size(); ++pick) {
    if ((pick < schema.rank()) != (places[pick] < schema.rank())) return false;
    if (pick >= schema.rank()) continue;
    const Dimension& dimension = schema.dimensions[places[pick]];
    if (std::count(places.begin(), places.end(), places[pick]) > 1 || !rises(dimension)) return false;
    if (pick < source.input.identifiers.size() || !dimension.is_labelled()) continue;
    const TypeId type =
        (pick == source.input.identifiers.size() ? source.input.axis : source.input.column_axis).type.id;
    const Column labels = convert(dimension.labels, type);
    if (order_of(labels) != LabelOrder::Rising || first_unusable(labels)) return false;
  }
  return true;
}

bool is_view_of(const Column& view, const Column& axis) {
  return view.data<void>() == axis.data<void>() && view.size == axis.size && view.type == axis.type;
}

// Dense tiles that fill a box.
class GridBlock final : public Block {
 public:
  GridBlock(const Source& source, const Box& box, std::vector<Tile> tiles)
      : box_(box), tiles_(std::move(tiles)), axis_count_(source.axis_count()) {
    const Schema& schema = source.selection.node->schema();
    const std::span<const size_t> places = source.selection.places;
    const std::span<const size_t> named = source.identifier_places();
    named_.assign(named.begin(), named.end());
    outer_ = places[named_.size()];
    inner_ = places[schema.rank() - 1];
    across_ = axis_count_ == 2 || named_.empty() ? outer_ : named_.back();
    gathered_points_ = std::min(adjacent_points, rows_at_once(places.size()));
    if (axis_count_ == 1 && !schema.dimensions[outer_].is_labelled()) counted_from_ = box[outer_].low;
    const auto length = static_cast<size_t>(box[outer_].length());
    const bool may_leave_out = axis_count_ == 1 && length > stretch_points && source.rule.nulls != OnFlaw::Skip;
    const Reading reading = may_leave_out ? source.reading : Reading::Whole;
    loads_fields_ = reading != Reading::InStretches;
    axis_ = counted_from_ && reading != Reading::Whole
                ? Column{TypeId::Int64, length}
                : convert(values_in(schema.dimensions[outer_], box[outer_]), source.input.axis.type.id);
    if (axis_count_ == 2)
      column_axis_ = convert(values_in(schema.dimensions[inner_], box[inner_]), source.input.column_axis.type.id);
    is_grid = true;
    is_even = counted_from_ || (source.rule.uneven != OnFlaw::Accept && !numeric::first_uneven_step(axis_) &&
                                !numeric::first_uneven_step(column_axis_));
    size = 1;
    for (const size_t dimension : named_) size *= box[dimension].length();
    size_t repeat = size;
    for (const size_t dimension : named_) {
      repeat /= box[dimension].length();
      const TypeId type = source.input.identifiers[identifiers.size()].type.id;
      const Column values = convert(values_in(schema.dimensions[dimension], box[dimension]), type);
      identifiers.push_back(values.size == size ? values : repeat_values(values, repeat, size));
    }
    std::ranges::stable_sort(tiles_, {}, [&](const Tile& tile) { return tile.box[inner_].low; });
    parallel_for(tiles_.size(), [&](size_t number) {
      Batch fields;
      for (const size_t place : places.subspan(schema.rank())) {
        const Column& field = tiles_[number].columns[place - schema.rank()];
        // These are widened as they are copied.
        fields.push_back(field.type == TypeId::Float && !field.missing ? field : convert(field, TypeId::Double));
      }
      tiles_[number].columns = std::move(fields);
    });
  }

  size_t points(size_t /*instance*/) const override { return axis_.size * (axis_count_ == 2 ? column_axis_.size : 1); }

  size_t load(size_t instance, Series& series, Scratch& scratch) const override {
    series.size = points(0);
    series.counted_from = counted_from_;
    if (!is_view_of(series.axis, axis_)) series.axis = borrow(axis_, 0, axis_.size);
    if (axis_count_ == 2) series.column_axis = borrow(column_axis_, 0, column_axis_.size);
    if (scratch.block != this || instance - scratch.held_first >= scratch.held_count) hold(instance, scratch);
    const size_t place = instance - scratch.held_first;
    for (size_t field = 0; field < series.columns.size(); ++field) {
      const Column& held = scratch.held[field];
      series.columns[field] = scratch.held_count == 1 ? held : borrow(held, place * series.size, series.size);
    }
    return scratch.held_count - place - 1;
  }

  Column fetch(size_t field, size_t first, size_t count, Scratch& scratch) const override {
    const Coordinate low = box_[inner_].low + static_cast<Coordinate>(first);
    const Range range = {low, low + static_cast<Coordinate>(count) - 1};
    const auto is_before = [&](size_t tile) { return tiles_[tile].box[inner_].high < range.low; };
    const auto has_begun = [&](size_t tile) { return tiles_[tile].box[inner_].low <= range.high; };
    const std::span<const size_t> tiles(std::ranges::partition_point(scratch.tiles, is_before),
                                        std::ranges::partition_point(scratch.tiles, has_begun));
    return field_in(tiles, range, 1, field, scratch);
  }

 private:
  // Finds the fields of an instance, and of those after it that lie beside it or are worth copying with it.
  void hold(size_t instance, Scratch& scratch) const {
    scratch.held_count = 0;
    for (size_t place = named_.size(), rest = instance; place-- > 0;) {
      const Range range = box_[named_[place]];
      const size_t outer = place == 0 ? 0 : rest / range.length();
      scratch.at[named_[place]] = range.low + static_cast<Coordinate>(rest - outer * range.length());
      rest = outer;
    }
    find_tiles(scratch.at, scratch);
    const size_t count = instances_to_hold(scratch), fields = tiles_.front().columns.size();
    scratch.room.resize(fields);
    scratch.held.resize(fields);
    for (size_t field = 0; field < fields; ++field) {
      scratch.held[field] = {TypeId::Double, points(0)};
      if (loads_fields_) scratch.held[field] = field_in(scratch.tiles, box_[inner_], count, field, scratch);
    }
    scratch.held_first = instance;
    scratch.held_count = count;
  }

  size_t instances_to_hold(const Scratch& scratch) const {
    if (named_.empty() || !loads_fields_) return 1;
    const size_t last = named_.back();
    const size_t count = std::min<size_t>(scratch.expected, scratch.box[last].high - scratch.at[last] + 1);
    const Tile& tile = tiles_[scratch.tiles.front()];
    const auto is_double = [](const Column& field) { return field.type == TypeId::Double; };
    if (scratch.tiles.size() == 1 && lie_side_by_side() && std::ranges::all_of(tile.columns, is_double)) return count;
    return axis_count_ == 2 ? 1 : std::clamp<size_t>(gathered_points_ / points(0), 1, count);
  }

  // Whether instances follow each other within a tile.
  bool lie_side_by_side() const {
    return named_.back() + 1 == outer_ && inner_ + 1 == box_.size() && outer_ + axis_count_ == box_.size();
  }

  bool holds(const Box& box, const Coordinate* at) const {
    return std::all_of(named_.begin(), named_.end(),
                       [&](size_t dimension) { return box[dimension].contains(at[dimension]); });
  }

  void find_tiles(const Coordinate* at, Scratch& scratch) const {
    if (scratch.block == this && holds(scratch.box, at)) return;
    scratch.block = this;
    scratch.box = box_;
    scratch.tiles.clear();
    for (size_t tile = 0; tile < tiles_.size(); ++tile) {
      if (!holds(tiles_[tile].box, at)) continue;
      scratch.tiles.push_back(tile);
      for (const size_t dimension : named_)
        scratch.box[dimension] = intersect(scratch.box[dimension], tiles_[tile].box[dimension]);
    }
  }

  // Where the points of one instance lie among the rows of a tile. The next line is a matrix's row, or a series.
  struct Placing {
    size_t first = 0, line_stride = 0, inner_stride = 0;
  };

  Placing placing_in(const Tile& tile, const Coordinate* at) const {
    Placing placing;
    for (size_t dimension = tile.box.size(), stride = 1; dimension-- > 0; stride *= tile.box[dimension].length()) {
      if (dimension == across_) placing.line_stride = stride;
      if (dimension == inner_) {
        placing.inner_stride = stride;
      } else if (dimension != outer_) {
        placing.first += (at[dimension] - tile.box[dimension].low) * stride;
      }
    }
    return placing;
  }

  // The points of some instances in a range of the last axis, from the tiles that hold them. A view, if they lie side
  // by side in one.
  Column field_in(std::span<const size_t> tiles, Range range, size_t instances, size_t field, Scratch& scratch) const {
    const size_t lines = instances * (axis_count_ == 2 ? axis_.size : 1), count = range.length() * lines;
    if (const Tile& tile = tiles_[tiles.front()]; tiles.size() == 1) {
      const Placing placing = placing_in(tile, scratch.at);
      const bool is_one_run =
          instances > 1 ? lie_side_by_side()
                        : placing.inner_stride == 1 && (lines == 1 || placing.line_stride == column_axis_.size);
      if (is_one_run && tile.columns[field].type == TypeId::Double)
        return borrow(tile.columns[field], placing.first + (range.low - tile.box[inner_].low), count);
    }
    Column& room = scratch.room[field];
    if (room.size < count || room.size > 2 * std::max(count, stretch_points))
      room = Column::allocate(TypeId::Double, count);
    const auto copy_tiles = [&](size_t first, size_t tile_count) {
      for (const size_t number : tiles.subspan(first, tile_count)) {
        const Column& values = tiles_[number].columns[field];
        const auto copy = [&](const auto* from) {
          copy_points(tiles_[number], scratch.at, range, instances, from, room.data<double>());
        };
        values.type == TypeId::Float ? copy(values.data<float>()) : copy(values.data<double>());
      }
    };
    numeric::for_each_piece_in_parallel(tiles.size(), copy_tiles, 1 + points_per_task * tiles.size() / count);
    Column column = room.slice(0, count);
    const auto has_missing = [&](size_t tile) { return static_cast<bool>(tiles_[tile].columns[field].missing); };
    if (std::ranges::none_of(tiles, has_missing)) return column;
    column.missing = Buffer::allocate(count);
    numeric::for_each_index(count,
                            [&](size_t row) { column.missing_bytes()[row] = is_null(room.data<double>()[row]); });
    return column;
  }

  template <class T>
  void copy_points(const Tile& tile, const Coordinate* at, Range range, size_t instances, const T* from,
                   double* into) const {
    const auto [first, line_stride, inner_stride] = placing_in(tile, at);
    const Range shared = intersect(range, tile.box[inner_]);
    from += first + (shared.low - tile.box[inner_].low) * inner_stride;
    const size_t lines = axis_count_ == 2 ? tile.box[outer_].length() : instances;
    const size_t length = shared.length(), width = range.length();
    into += shared.low - range.low;
    if (axis_count_ == 2) into += (tile.box[outer_].low - box_[outer_].low) * width;
    if (inner_stride != 1) {
      // Neighbouring lines share cache lines.
      for (size_t line = 0; line < lines; line += numeric::lines_at_once) {
        const size_t end = std::min(lines, line + numeric::lines_at_once);
        for (size_t point = 0; point < length; ++point) {
          for (size_t own = line; own < end; ++own)
            into[own * width + point] = from[own * line_stride + point * inner_stride];
        }
      }
      return;
    }
    for (size_t line = 0; line < lines; ++line, from += line_stride, into += width) {
      std::copy_n(from, length, into);
      // The next series usually follows in each tile, and the hardware does not follow so many short runs.
      if (axis_count_ == 1 && line + 1 == lines)
        read_ahead<Cache::Second>(from, length * sizeof(T), std::min(length, most_read_ahead) * sizeof(T));
    }
  }

  Box box_;
  std::vector<Tile> tiles_;  // with the fields as their columns, in the order of the last axis
  size_t axis_count_;
  std::vector<size_t> named_;  // the dimensions that are identifiers
  size_t outer_, inner_;       // those of the axes, which are one for a series
  size_t across_;              // that which leads from one line of points to the next
  size_t gathered_points_;     // the most of several series that are copied at once
  Column axis_, column_axis_;
  std::optional<int64_t> counted_from_;
  bool loads_fields_;
};

class ArrayReader final : public BlockReader {
 public:
  explicit ArrayReader(const Source& source)
      : source_(source), node_(*source.selection.node), schema_(node_.schema()), may_be_grid_(may_be_grid(source)) {
    Request request{schema_.box(), std::vector<bool>(schema_.attributes.size())};
    for (const size_t place : source.selection.places) {
      if (place >= schema_.rank()) request.attributes[place - schema_.rank()] = true;
    }
    if (Regions regions = source.selection.node->open(request); !regions.empty())
      pending_.push_back(std::move(regions));
  }

  Blocks next() override {
    while (sorted_ || !pending_.empty()) {
      if (sorted_) {
        if (Blocks blocks = sorted_->next(); !blocks.empty()) return blocks;
        sorted_.reset();
        continue;
      }
      std::vector<Tile> tiles = read_slab(next_slab());
      if (const std::optional<Box> box = filled_box(tiles))
        return {std::make_shared<GridBlock>(source_, *box, std::move(tiles))};
      sorted_ =
          read_sorted(source_, tiles.size(), [&](size_t tile) { return rows_of(std::exchange(tiles[tile], {})); });
    }
    return {};
  }

 private:
  // Halves what is pending until it fits.
  Regions next_slab() {
    Regions regions = std::move(pending_.back());
    pending_.pop_back();
    while (total_cells(regions) > static_cast<double>(points_in_memory(source_))) {
      checkpoint();
      const auto halves = halves_of(regions, source_.identifier_places());
      if (!halves) break;
      pending_.push_back(clip(regions, halves->second));
      regions = clip(regions, halves->first);
    }
    return regions;
  }

  // A thin slab of chunks that are not in the cache would keep them whole, so it is copied once memory is short.
  std::vector<Tile> read_slab(const Regions& regions) const {
    std::vector<std::vector<Tile>> by_region(regions.size());
    for_each_tile(node_, regions, [&](size_t region, const Tile& tile) {
      Tile& kept = by_region[region].emplace_back(tile);
      if (memory_in_use() <= memory_limit() / 3) return;
      for (Column& column : kept.columns) column = detach(column);
      for (Column& column : kept.coordinates) column = detach(column);
    });
    std::vector<Tile> tiles;
    for (std::vector<Tile>& some : by_region) std::ranges::move(some, std::back_inserter(tiles));
    return tiles;
  }

  // Nothing unless the tiles make a grid.
  std::optional<Box> filled_box(std::span<const Tile> tiles) const {
    Box box;
    double cells = 0;
    bool is_full = may_be_grid_ && !tiles.empty();
    for (const Tile& tile : tiles) {
      extend(box, tile.box);
      cells += static_cast<double>(tile.size);
      is_full = is_full && !tile.is_sparse() && (!tile.absent || tile.cell_count() == tile.size);
    }
    return is_full && cells == volume(box) ? std::optional(box) : std::nullopt;
  }

  Batch rows_of(const Tile& tile) const {
    Batch rows;
    for (const size_t place : source_.selection.places) {
      rows.push_back(place < schema_.rank() ? dimension_values(schema_.dimensions[place], tile.coordinate_column(place))
                                            : tile.columns[place - schema_.rank()]);
    }
    return tile.absent ? take(rows, present_rows(tile)) : rows;
  }

  const Source& source_;
  const Node& node_;
  const Schema& schema_;
  bool may_be_grid_;
  std::vector<Regions> pending_;         // the last comes first
  std::unique_ptr<BlockReader> sorted_;  // of the current slab, if that is no grid
};

}  // namespace

std::optional<std::pair<Box, Box>> halves_of(const Regions& regions, std::span<const size_t> dimensions) {
  Box lower = bounding_box(regions), upper = lower;
  const auto cut = std::ranges::find_if(dimensions, [&](size_t place) { return lower[place].length() > 1; });
  if (cut == dimensions.end()) return std::nullopt;
  upper[*cut].low = cut_point(regions, *cut, lower[*cut]);
  lower[*cut].high = upper[*cut].low - 1;
  return std::pair(std::move(lower), std::move(upper));
}

std::unique_ptr<BlockReader> read_array(const Source& source) {
  const Schema& schema = source.selection.node->schema();
  const auto named = source.identifier_places();
  const auto is_rising_dimension = [&](size_t place) {
    return place < schema.rank() && rises(schema.dimensions[place]);
  };
  if (source.selection.stream || !std::all_of(named.begin(), named.end(), is_rising_dimension)) return nullptr;
  return std::make_unique<ArrayReader>(source);
}

}  // namespace scidb::uaf
