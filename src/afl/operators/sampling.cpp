// Operators that keep some of the cells, by chance or by a list of boxes.
#include <algorithm>
#include <atomic>

#include "afl/call.h"
#include "array/hash.h"
#include "engine/collect/rows.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

// A draw is a hash of the seed and the position, so it depends neither on the threads nor on how cells are stored.
void stir(const KernelCall& call) {
  const auto *draws = call.argument<uint64_t>(0), *positions = call.argument<uint64_t>(1);
  for (size_t row = 0; row < call.size; ++row)
    call.result<uint64_t>()[row] = scramble(draws[row] + positions[row] * golden_ratio_bits);
}

template <bool WholeChunks>
NodePtr bind_sample(Call& call) {
  static std::atomic<uint64_t> unseeded_calls = 0;
  NodePtr input = call.array();
  const double probability = call.number("the probability");
  if (!(probability >= 0 && probability <= 1)) {
    throw call.error(sqlstate::invalid_parameter, "the probability must be from 0 to 1, not {}", probability);
  }
  const Syntax* given = call.optional("seed");
  const uint64_t seed = given != nullptr ? call.binder().integer(*given, "the seed")
                                         : scramble(++unseeded_calls) + call.environment().now;
  if (probability == 1) return input;

  const Function mix{.name = "draw",
                     .parameters = {TypeId::UInt64, TypeId::Int64},
                     .result = TypeId::UInt64,
                     .kernel = stir,
                     .reads_skip = false};
  const std::vector<int64_t> lengths = declared_chunk_lengths(input->schema());
  ExpressionPtr draw = constant(Value::of(TypeId::UInt64, scramble(~seed)));
  for (size_t place = 0; place < lengths.size(); ++place) {
    ExpressionPtr position = call_function(
        "-", {coordinate_of(place), constant(Value::integer(input->schema().dimensions[place].range.low))});
    if (WholeChunks) position = call_function("/", {position, constant(Value::integer(lengths[place]))});
    draw = scidb::call(mix, {draw, position});
  }
  const Value threshold = Value::of(TypeId::UInt64, static_cast<uint64_t>(probability * 0x1p64));
  return make_filter(input, call_function("<", {draw, constant(threshold)}));
}

// Clears the mask of the tile's rows that lie in a part of its box.
void uncover(const Tile& tile, const Box& part, uint8_t* outside) {
  if (tile.is_sparse()) {
    const auto* leading = tile.coordinates[0].data<Coordinate>();
    for (size_t row = std::lower_bound(leading, leading + tile.size, part[0].low) - leading;
         row < tile.size && leading[row] <= part[0].high; ++row) {
      size_t axis = 1;
      while (axis < part.size() && part[axis].contains(tile.coordinates[axis].data<Coordinate>()[row])) ++axis;
      if (axis == part.size()) outside[row] = 0;
    }
    return;
  }
  const std::vector<size_t> strides = strides_of(tile.box);
  Point point = low_corner(part);
  do {
    size_t first = 0;
    for (size_t axis = 0; axis < part.size(); ++axis) first += (point[axis] - tile.box[axis].low) * strides[axis];
    std::fill_n(outside + first, part.back().length(), 0);
  } while (next_point({point.data(), point.size() - 1}, part));
}

class CrossBetween : public Node {
 public:
  CrossBetween(const NodePtr& input, const NodePtr& boxes) : Node("cross_between", input->schema(), {input, boxes}) {}

  void produce(const Box& box, TileSink sink) const override {
    const Box reached = intersect(box, reach_);
    if (is_empty(reached)) return;
    input().produce(reached, [&](const Tile& tile) {
      Tile kept = tile;
      kept.absent = Buffer::filled(tile.size, 1);
      boxes_.for_each_part(tile.box, [&](size_t, const Box& part) {
        checkpoint();
        uncover(tile, part, kept.absent_bytes());
      });
      kept.absent = either(kept.absent, tile.absent, tile.size);
      if (count_zeros(kept.absent_bytes(), kept.size) == 0) return;
      sink(tile.is_sparse() ? select_rows(tile, present_rows({{}, tile.size, kept.absent, {}, {}})) : kept);
    });
  }

 private:
  // A null bound is an open one.
  Regions read_boxes(const Box& within) {
    const size_t rank = within.size();
    Expressions bounds;
    for (size_t place = 0; place < 2 * rank; ++place)
      bounds.push_back(cast(attribute_of(input(1).schema(), place), TypeId::Int64));
    const Batch rows = collect_rows(input(1), bounds, TileReader::Order::Any)->all();
    boxes_memory_.emplace(row_count(rows) * 3 * (sizeof(Region) + rank * sizeof(Range)));
    Regions boxes;
    for (size_t row = 0; row < row_count(rows); ++row) {
      checkpoint();
      const auto bound = [&](size_t column, Coordinate open) {
        return rows[column].is_missing(row) ? open : rows[column].data<Coordinate>()[row];
      };
      Box box;
      for (size_t axis = 0; axis < rank; ++axis)
        box.push_back(intersect(within[axis], {bound(axis, min_coordinate), bound(rank + axis, max_coordinate)}));
      if (!is_empty(box)) boxes.push_back({std::move(box), 0});
    }
    return boxes;
  }

  Regions prepare(const Request& request) override {
    Regions boxes = read_boxes(request.box);
    reach_ = boxes.empty() ? Box(request.box.size(), {0, -1}) : bounding_box(boxes);
    if (boxes.empty()) return {};
    boxes_ = RegionIndex(std::move(boxes));
    Regions touched;
    for (const Region& region : input().open({reach_, request.attributes, request.bounds})) {
      checkpoint();
      Box used;
      boxes_.for_each_part(region.box, [&](size_t, const Box& part) { extend(used, part); });
      if (!used.empty()) touched.push_back({used, std::min(region.cells, volume(used))});
    }
    return touched;
  }

  RegionIndex boxes_;
  std::optional<Reservation> boxes_memory_;
  Box reach_;
};

NodePtr bind_cross_between(Call& call) {
  const NodePtr input = call.array(), boxes = call.array();
  const std::vector<Attribute>& bounds = boxes->schema().attributes;
  const auto is_whole = [](const Attribute& bound) { return is_integer(bound.type.id); };
  if (bounds.size() != 2 * input->schema().rank() || !std::all_of(bounds.begin(), bounds.end(), is_whole)) {
    throw call.error(sqlstate::type_mismatch,
                     "the boxes must have {} integer attributes: the low coordinates, then the high ones",
                     2 * input->schema().rank());
  }
  return std::make_shared<CrossBetween>(input, boxes);
}

const Registration bernoulli(
    {.name = "bernoulli",
     .family = "cells",
     .signature = "bernoulli(array, probability [, seed])",
     .summary = "Keeps each cell with this probability. The same seed keeps the same positions.",
     .example = "project(apply(aggregate(bernoulli(build(<v:int64>[i=1:10000], i), 0.3, 7), count(*)), plausible, "
                "count > 2800 and count < 3200), plausible)",
     .example_result = "{i} plausible\n{0} true\n",
     .bind = bind_sample<false>,
     .value_inputs = 1});

const Registration sample(
    {.name = "sample",
     .family = "cells",
     .signature = "sample(array, probability [, seed])",
     .summary = "Keeps each declared chunk, whole, with this probability. The same seed keeps the same chunks.",
     .example = "project(apply(aggregate(sample(build(<v:int64>[i=0:999,100,0], i), 0.5, 7), count(*)), whole, count % "
                "100 = 0), whole)",
     .example_result = "{i} whole\n{0} true\n",
     .bind = bind_sample<true>,
     .value_inputs = 1});

const Registration cross_between(
    {.name = "cross_between",
     .family = "cells",
     .signature = "cross_between(array, boxes)",
     .summary = "Keeps the cells that lie in any of the boxes. Each cell of `boxes` holds the low positions and then "
                "the high ones.",
     .example = "cross_between(build(<v:int64>[i=0:9], i), apply(build(<low:int64>[k=0:1], 5 * k), high, low + k))",
     .example_result = "{i} v\n{0} 0\n{5} 5\n{6} 6\n",
     .bind = bind_cross_between,
     .value_inputs = 2});

}  // namespace
}  // namespace scidb::afl
