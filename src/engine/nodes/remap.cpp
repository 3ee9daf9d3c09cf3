#include <algorithm>

#include "array/error.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/label_index.h"
#include "engine/nodes/offsets.h"
#include "engine/nodes/steps.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

constexpr Range nothing{0, -1};

__int128 floor_quotient(__int128 value, __int128 divisor) {
  if (divisor == 1) return value;
  return value / divisor - (value % divisor != 0 && (value < 0) != (divisor < 0));
}

// An AxisMap that can be followed both ways.
class Axis {
 public:
  explicit Axis(AxisMap map) : map_(std::move(map)) {
    for (size_t i = 0; map_.table && i < map_.table->size(); ++i) {
      if ((*map_.table)[i] != AxisMap::nowhere)
        inverse_.emplace_back((*map_.table)[i], map_.origin + static_cast<Coordinate>(i));
    }
    for (const auto& [input, output] : inverse_) {
      const bool goes_on = !runs_.empty() && runs_.back().high == output - 1 && input_at(output - 1) == input - 1;
      if (!goes_on) runs_.push_back({output, output});
      runs_.back().high = output;
    }
    std::sort(inverse_.begin(), inverse_.end());
  }

  const AxisMap& map() const { return map_; }
  bool is_shift() const { return !map_.table && map_.step == 1 && map_.repeat == 1; }

  Coordinate input_at(Coordinate output) const {
    if (!map_.table)
      return clamp_coordinate(map_.start + map_.step * floor_quotient(output - map_.origin, map_.repeat));
    const auto place = static_cast<size_t>(output - map_.origin);
    return place < map_.table->size() ? (*map_.table)[place] : AxisMap::nowhere;
  }

  // The stretches of outputs along which a table is a mere shift, of those that reach into the range.
  std::span<const Range> runs_in(Range outputs) const {
    const auto first =
        std::partition_point(runs_.begin(), runs_.end(), [&](Range run) { return run.high < outputs.low; });
    return {first, std::partition_point(first, runs_.end(), [&](Range run) { return run.low <= outputs.high; })};
  }

  // A range that holds every position read for these outputs.
  Range input_range(const Box& outputs) const {
    if (!map_.output) return {map_.start, map_.start};
    const Range range = outputs[*map_.output];
    if (!map_.table) {
      const auto [low, high] = std::minmax({input_at(range.low), input_at(range.high)});
      return {low, high};
    }
    Range read{max_coordinate, min_coordinate};
    const Range known = intersect(range, {map_.origin, map_.origin + static_cast<Coordinate>(map_.table->size()) - 1});
    for (Coordinate at = known.low; at <= known.high; ++at) {
      if (const Coordinate input = input_at(at); input != AxisMap::nowhere)
        read = {std::min(read.low, input), std::max(read.high, input)};
    }
    return read;
  }

  // A range that holds every output that reads one of these positions.
  Range output_range(Range inputs) const {
    if (map_.table) {
      Range written{max_coordinate, min_coordinate};
      auto entry = std::lower_bound(inverse_.begin(), inverse_.end(), std::pair(inputs.low, min_coordinate));
      for (; entry != inverse_.end() && entry->first <= inputs.high; ++entry) {
        written = {std::min(written.low, entry->second), std::max(written.high, entry->second)};
      }
      return written;
    }
    if (is_shift()) return shifted(inputs, static_cast<__int128>(map_.origin) - map_.start);
    if (map_.step < 0) std::swap(inputs.low, inputs.high);
    const __int128 first = -floor_quotient(map_.start - static_cast<__int128>(inputs.low), map_.step);
    const __int128 last = floor_quotient(static_cast<__int128>(inputs.high) - map_.start, map_.step);
    return first > last ? nothing
                        : bounded(map_.origin + first * map_.repeat, map_.origin + (last + 1) * map_.repeat - 1);
  }

 private:
  static Range bounded(__int128 low, __int128 high) {
    return low > max_coordinate || high < min_coordinate ? nothing
                                                         : Range{clamp_coordinate(low), clamp_coordinate(high)};
  }
  static Range shifted(Range range, __int128 by) { return bounded(range.low + by, range.high + by); }

  AxisMap map_;
  std::vector<std::pair<Coordinate, Coordinate>> inverse_;
  std::vector<Range> runs_;
};

class Remap : public StepNode {
 public:
  Remap(Schema schema, const NodePtr& input, std::vector<AxisMap> maps)
      : StepNode("remap", std::move(schema), {input}) {
    std::optional<size_t> last_output;
    for (AxisMap& map : maps) {
      const Axis& axis = axes_.emplace_back(std::move(map));
      scatters_ |= axis.map().table.has_value();
      skips_ |= std::abs(axis.map().step) > 1;
      if (!axis.map().output) continue;
      keeps_order_ &= (axis.is_shift() || axis.map().table) && axis.map().output > last_output;
      one_to_one_ &= !axis.map().table && axis.map().repeat == 1 && std::abs(axis.map().step) == 1;
      last_output = axis.map().output;
    }
  }

  void produce(const Box& asked, TileSink sink) const override {
    if (opened_.empty()) return;
    const Box box = intersect(asked, opened_);
    if (is_empty(box) || for_each_run(box, [&](const Box& run, const Box& read) { produce_run(run, read, sink); }))
      return;
    const Box read = intersect(input_box(box), read_);
    if (is_empty(read)) return;
    std::vector<Tile> parts;
    input().produce(with_skipped_ends(read), [&](const Tile& tile) {
      const Box target = intersect(output_box(tile.box), box);
      if (is_empty(target)) return;
      Tile moved = tile.is_sparse() ? move_sparse(tile, target) : move_dense(tile, target);
      if (moved.size == 0) return;
      // A table can interleave the cells of different tiles.
      scatters_ ? parts.push_back(std::move(moved)) : sink(moved);
    });
    if (const Tile whole = assemble(parts); whole.size > 0) sink(whole);
  }

  double estimated_cells() const override {
    return std::min(volume(schema().box()), input().estimated_cells() * repeats());
  }

  Step step() const override {
    RemapStep remap;
    for (const Axis& axis : axes_) remap.maps.push_back(axis.map());
    return remap;
  }
  Box box_read(size_t /*input*/, const Box& box) const override { return input_box(box); }

 private:
  Regions prepare(const Request& request) override {
    opened_ = request.box;
    read_ = input_box(opened_);
    Regions regions;
    bool too_large = false, interleaves = false;
    const Regions inputs = input().open({with_skipped_margins(read_), request.attributes, request.bounds});
    if (skips_) inputs_ = RegionIndex(inputs);
    for (const Region& region : inputs) {
      Box box = intersect(output_box(region.box), opened_);
      if (is_empty(box)) continue;
      const auto add_run = [&](const Box&, const Box& read) {
        if (!overlaps(read, region.box)) return;
        const Box part = intersect(output_box(intersect(read, region.box)), opened_);
        regions.push_back({part, std::min(volume(part), region.cells)});
      };
      if (for_each_run(box, add_run)) continue;
      interleaves |= scatters_;
      const double cells = std::min(volume(box), region.cells * repeats());
      too_large |= cells > 2 * std::max(chunk_cells, region.cells);
      regions.push_back({std::move(box), cells});
    }
    return interleaves || too_large ? partition(std::move(regions)) : regions;
  }

  // Cuts the box where its tables jump, and gives each part with the box that it reads. Does nothing, and returns
  // false, unless the parts are few and large, as they are on an axis that got a few labels late.
  bool for_each_run(const Box& box, FunctionRef<void(const Box&, const Box&)> visit) const {
    constexpr double most_runs = 1024, fewest_cells = 256;
    if (!scatters_ || !keeps_order_) return false;
    std::vector<std::span<const Range>> runs;
    Box choices;
    for (const Axis& axis : axes_) {
      runs.push_back(axis.map().table ? axis.runs_in(box[*axis.map().output]) : std::span<const Range>());
      choices.push_back({0, axis.map().table ? std::ssize(runs.back()) - 1 : 0});
    }
    if (is_empty(choices)) return true;
    if (volume(choices) > std::clamp(volume(box) / fewest_cells, 1.0, most_runs)) return false;
    Point choice = low_corner(choices);
    Box run = box, read(axes_.size());
    do {
      checkpoint();
      for (size_t d = 0; d < axes_.size(); ++d) {
        if (runs[d].empty()) {
          read[d] = axes_[d].input_range(box);
          continue;
        }
        const size_t output = *axes_[d].map().output;
        run[output] = intersect(runs[d][choice[d]], box[output]);
        read[d] = {axes_[d].input_at(run[output].low), axes_[d].input_at(run[output].high)};
      }
      visit(run, read);
    } while (next_point(choice, choices));
    return true;
  }

  void produce_run(const Box& run, const Box& read, TileSink sink) const {
    if (!overlaps(read, read_)) return;
    input().produce(intersect(read, read_), [&](const Tile& tile) {
      const Box target = intersect(output_box(tile.box), run);
      const Tile moved =
          tile.is_sparse() ? move_sparse(tile, target) : Tile{target, tile.size, tile.absent, {}, tile.columns};
      if (moved.size > 0) sink(moved);
    });
  }

  Box with_skipped_margins(Box read) const {
    for (size_t d = 0; !is_empty(read) && d < axes_.size(); ++d) {
      const __int128 skipped = std::abs(axes_[d].map().step) - 1;
      if (skipped > 0) read[d] = {clamp_coordinate(read[d].low - skipped), clamp_coordinate(read[d].high + skipped)};
    }
    return read;
  }

  // A region that is asked for whole need not be cut, and so copied, by its source.
  Box with_skipped_ends(Box read) const {
    const std::vector<size_t> places = inputs_.overlapping(read);
    for (size_t d = 0; places.size() == 1 && d < axes_.size(); ++d) {
      const Range whole = inputs_.regions()[places[0]].box[d];
      const int64_t step = std::abs(axes_[d].map().step);
      if (whole.low < read[d].low && read[d].low - whole.low < step) read[d].low = whole.low;
      if (whole.high > read[d].high && whole.high - read[d].high < step) read[d].high = whole.high;
    }
    return read;
  }

  double repeats() const {
    double product = 1;
    for (const Axis& axis : axes_) product *= static_cast<double>(axis.map().repeat);
    return product;
  }

  Box input_box(const Box& outputs) const {
    Box box;
    for (const Axis& axis : axes_) box.push_back(axis.input_range(outputs));
    return box;
  }

  Box output_box(const Box& inputs) const {
    Box box = opened_;
    for (size_t d = 0; d < axes_.size(); ++d) {
      if (axes_[d].map().output) box[*axes_[d].map().output] = axes_[d].output_range(inputs[d]);
    }
    return box;
  }

  Tile move_dense(const Tile& tile, const Box& target) const {
    if (keeps_order_ && !scatters_) return {target, tile.size, tile.absent, {}, tile.columns};
    const std::vector<size_t> strides = strides_of(tile.box);
    AxisOffsets offsets(target.size(), Vector<size_t>(1, 0));
    for (size_t d = 0; d < axes_.size(); ++d) {
      if (!axes_[d].map().output) continue;
      const size_t output = *axes_[d].map().output;
      if (const AxisMap& map = axes_[d].map(); !map.table && map.repeat == 1) {
        const size_t first = (axes_[d].input_at(target[output].low) - tile.box[d].low) * strides[d];
        offsets[output] = spaced_offsets(target[output].length(), map.step * strides[d], first);
        continue;
      }
      offsets[output].clear();
      for (Coordinate at = target[output].low; at <= target[output].high; ++at) {
        const Coordinate from = axes_[d].input_at(at);
        // Where a table leaves gaps, this tile's cells are few in the target.
        if (!tile.box[d].contains(from)) return move_sparse(to_sparse(tile), target);
        offsets[output].push_back((from - tile.box[d].low) * strides[d]);
      }
    }
    return take_grid(tile, offsets, target);
  }

  // For maps that take each position to one of its own, whole columns at a time.
  Tile move_each_cell(const Tile& tile, const Box& target) const {
    std::vector<Column> coordinates(target.size());
    for (size_t d = 0; d < axes_.size(); ++d) {
      const AxisMap& map = axes_[d].map();
      if (!map.output) continue;
      const Coordinate* from = tile.coordinates[d].data<Coordinate>();
      coordinates[*map.output] = Column::allocate(TypeId::Int64, tile.size);
      std::transform(from, from + tile.size, coordinates[*map.output].data<Coordinate>(),
                     [origin = map.origin, start = map.start, step = map.step](Coordinate at) {
                       return origin + (at - start) * step;
                     });
    }
    for (size_t d = 0; d < target.size(); ++d) {
      if (!coordinates[d]) coordinates[d] = Column::repeat(Value::integer(target[d].low), tile.size);
    }
    return keeps_order_ ? Tile::sparse(std::move(coordinates), tile.columns) : tile_of_cells(coordinates, tile.columns);
  }

  Tile move_sparse(const Tile& tile, const Box& target) const {
    if (one_to_one_) return move_each_cell(tile, target);
    std::vector<Vector<Coordinate>> points(target.size());
    Vector<Row> rows;
    Box box = target;
    Point at(target.size());
    for (size_t row = 0; row < tile.size; ++row) {
      for (size_t d = 0; d < axes_.size(); ++d) {
        const std::optional<size_t>& output = axes_[d].map().output;
        const Coordinate from = tile.coordinates[d].data<Coordinate>()[row];
        if (output) box[*output] = intersect(axes_[d].output_range({from, from}), target[*output]);
      }
      if (is_empty(box)) continue;
      for (size_t d = 0; d < box.size(); ++d) at[d] = box[d].low;
      do {
        if (rows.size() % piece_rows == 0) checkpoint();
        rows.push_back(static_cast<Row>(row));
        for (size_t d = 0; d < at.size(); ++d) points[d].push_back(at[d]);
      } while (next_point(at, box));
    }
    std::vector<Column> coordinates;
    for (const Vector<Coordinate>& values : points) {
      std::copy(values.begin(), values.end(),
                coordinates.emplace_back(Column::allocate(TypeId::Int64, values.size())).data<Coordinate>());
    }
    return tile_of_cells(coordinates, take(tile.columns, rows));
  }

  std::vector<Axis> axes_;
  bool keeps_order_ = true;  // where no table jumps, a dense tile only gets another box
  bool one_to_one_ = true;
  bool scatters_ = false, skips_ = false;
  Box opened_, read_;
  RegionIndex inputs_;  // if it skips
};

Error mismatch(const Dimension& a, const Dimension& b, std::string_view reason) {
  return error(sqlstate::type_mismatch, "cannot match dimension \"{}\" with \"{}\": {}", a.name, b.name, reason)
      .with_hint(fmt::format("To match by position, drop the labels with relabel(array, {0}, null). To match by label, "
                             "compute labels that agree with relabel(array, {0}, expression).",
                             quote_name((a.is_labelled() ? a : b).name)));
}

// For each label of `target`, its row among those of `source`. Of two float types, the narrower decides.
Vector<Row> match_labels(Dimension source, Dimension target) {
  const bool both_floating = is_floating(source.label_type) && is_floating(target.label_type);
  const bool both_numbers = is_number(source.label_type) && is_number(target.label_type);
  if (source.label_type != target.label_type && !both_numbers &&
      (source.label_type == TypeId::String || target.label_type == TypeId::String)) {
    source.labels = cast_column(source.labels, TypeId::String);
    target.labels = cast_column(target.labels, TypeId::String);
  }
  const TypeId type = both_floating ? std::min(source.label_type, target.label_type)
                                    : common_type(source.labels.type, target.labels.type).id;
  source.labels = cast_column(source.labels, type);
  target.labels = cast_column(target.labels, type);
  [[maybe_unused]] const LabelIndex without_repeats(target);
  return LabelIndex(source).find(target.labels);
}

}  // namespace

NodePtr make_remap(NodePtr input, std::vector<Dimension> dimensions, std::vector<AxisMap> maps) {
  Schema schema = input->schema();
  schema.dataframe &= dimensions.size() == 1 && dimensions[0].name == schema.dimensions[0].name;
  schema.dimensions = std::move(dimensions);
  return std::make_shared<Remap>(std::move(schema), std::move(input), std::move(maps));
}

NodePtr align_labels(NodePtr input, size_t dimension, const Dimension& target, bool must_match) {
  const Dimension source = input->schema().dimensions[dimension];
  if (source.is_labelled() != target.is_labelled()) throw mismatch(target, source, "only one of them has labels");
  if (!source.is_labelled()) return input;

  std::vector<Dimension> dimensions = input->schema().dimensions;
  dimensions[dimension].range = target.range;
  dimensions[dimension].label_type = target.label_type;
  dimensions[dimension].labels = target.labels;
  std::vector<AxisMap> maps;
  for (size_t d = 0; d < dimensions.size(); ++d) maps.push_back(AxisMap::identity(d));

  const bool both_known = source.labels.size > 0 && target.labels.size > 0;
  const Vector<Row> rows = both_known ? match_labels(source, target) : Vector<Row>();
  const auto first = std::find_if(rows.begin(), rows.end(), [](Row row) { return row != no_row; });
  if (must_match && both_known && first == rows.end()) throw mismatch(target, source, "they have no label in common");

  AxisMap& map = maps[dimension];
  map.origin = target.range.low;
  // Axes that overlap in one run, in either direction, need no table.
  for (const int64_t step : {1, -1}) {
    if (first == rows.end()) break;
    const int64_t start = *first - step * (first - rows.begin());
    int64_t expected = start - step;
    const auto is_as_expected = [&](Row row) {
      expected += step;
      return row == (expected >= 0 && expected < static_cast<int64_t>(source.labels.size) ? static_cast<Row>(expected)
                                                                                          : no_row);
    };
    if (!std::all_of(rows.begin(), rows.end(), is_as_expected)) continue;
    map.start = source.range.low + start;
    map.step = step;
    return make_remap(std::move(input), std::move(dimensions), std::move(maps));
  }
  std::vector<Coordinate>& table = map.table.emplace();
  for (const Row row : rows) table.push_back(row == no_row ? AxisMap::nowhere : source.range.low + row);
  return make_remap(std::move(input), std::move(dimensions), std::move(maps));
}

}  // namespace scidb
