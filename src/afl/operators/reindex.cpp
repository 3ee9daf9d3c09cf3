// Operators that move cells along their axes.
#include <algorithm>

#include "afl/operators/arguments.h"
#include "array/labels.h"
#include "engine/nodes/nodes.h"
#include "engine/runtime.h"

namespace scidb::afl {
namespace {

std::vector<AxisMap> identity_maps(size_t rank, size_t first_output = 0) {
  std::vector<AxisMap> maps;
  for (size_t place = 0; place < rank; ++place) maps.push_back(AxisMap::identity(first_output + place));
  return maps;
}

// Gives each position of a remapped axis the label of the one that it is read from.
void carry_labels(const Dimension& from, const AxisMap& map, __int128 count, Dimension& to) {
  if (!from.labels) return;
  if (count >= no_row) throw error(sqlstate::limit_exceeded, "dimension \"{}\" would have too many labels", from.name);
  Vector<Row> rows(static_cast<size_t>(std::max<__int128>(count, 0)));
  for (size_t row = 0; row < rows.size(); ++row) {
    if (row % 65536 == 0) checkpoint();
    rows[row] = map.start - from.range.low + map.step * (static_cast<int64_t>(row) / map.repeat);
  }
  to.labels = take(from.labels, rows);
}

NodePtr bind_transpose(Call& call) {
  const NodePtr input = call.array();
  const std::vector<Dimension>& dimensions = input->schema().dimensions;
  std::vector<AxisMap> maps = identity_maps(dimensions.size());
  std::reverse(maps.begin(), maps.end());
  return make_remap(input, {dimensions.rbegin(), dimensions.rend()}, std::move(maps));
}

NodePtr bind_reverse(Call& call) {
  const NodePtr input = call.array();
  std::vector<Dimension> dimensions = input->schema().dimensions;
  std::vector<AxisMap> maps;
  for (const Dimension& dimension : input->schema().dimensions) {
    if (call.lacks_end(dimension)) {
      throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" has no end to start from", dimension.name);
    }
    const Range range = dimension.usable_range();
    const AxisMap map{.output = maps.size(), .start = range.high, .origin = range.low, .step = -1};
    carry_labels(dimension, map, range.length(), dimensions[maps.size()]);
    maps.push_back(map);
  }
  return make_remap(input, std::move(dimensions), std::move(maps));
}

NodePtr bind_thin(Call& call) {
  const NodePtr input = call.array();
  std::vector<Dimension> dimensions;
  std::vector<AxisMap> maps;
  for (const Dimension& dimension : input->schema().dimensions) {
    const Coordinate start = call.integer("a start");
    if (!dimension.range.contains(start) && call.binder().knows_lengths()) {
      throw call.error(sqlstate::outside_bounds, "the start {} is outside dimension \"{}\"", start, dimension.name);
    }
    const int64_t step = call.integer("a step", 1);
    const auto steps_to = [&](Coordinate end) { return floor_divide(end - start, step); };
    maps.push_back({.output = maps.size(), .start = start, .step = step});
    Dimension& thinned = dimensions.emplace_back(dimension);
    const bool stays_open = dimension.is_unbounded() || !dimension.range.contains(start);
    thinned.range = {0, stays_open ? max_coordinate : clamp_coordinate(steps_to(dimension.range.high))};
    thinned.chunk_length = dimension.chunk_length == 0 ? 0 : (dimension.chunk_length - 1) / step + 1;
    thinned.overlap = 0;
    carry_labels(dimension, maps.back(), steps_to(dimension.usable_range().high) + 1, thinned);
  }
  return make_remap(input, std::move(dimensions), std::move(maps));
}

NodePtr bind_xgrid(Call& call) {
  const NodePtr input = call.array();
  std::vector<Dimension> dimensions;
  std::vector<AxisMap> maps;
  for (const Dimension& dimension : input->schema().dimensions) {
    const int64_t scale = call.integer("a scale", 1);
    const Coordinate low = dimension.range.low;
    const __int128 high = low + __int128{dimension.range.length()} * scale - 1;
    if (high > max_coordinate && !dimension.is_unbounded()) {
      throw call.error(sqlstate::out_of_range, "dimension \"{}\" would pass the greatest coordinate", dimension.name);
    }
    maps.push_back({.output = maps.size(), .start = low, .origin = low, .repeat = scale});
    Dimension& scaled = dimensions.emplace_back(dimension);
    scaled.range.high = clamp_coordinate(high);
    scaled.chunk_length = clamp_coordinate(__int128{dimension.chunk_length} * scale);
    scaled.overlap = 0;
    carry_labels(dimension, maps.back(), __int128{dimension.usable_range().length()} * scale, scaled);
  }
  return make_remap(input, std::move(dimensions), std::move(maps));
}

NodePtr bind_adddim(Call& call) {
  const NodePtr input = call.array();
  std::vector<Dimension> dimensions = input->schema().dimensions;
  const std::string name = call.new_name("a dimension");
  if (std::any_of(dimensions.begin(), dimensions.end(), [&](const Dimension& other) { return other.name == name; })) {
    throw call.error(sqlstate::duplicate_column, "there is already a dimension \"{}\"", name);
  }
  dimensions.insert(dimensions.begin(), {name, {0, 0}, 1});
  return make_remap(input, std::move(dimensions), identity_maps(input->schema().rank(), 1));
}

NodePtr bind_deldim(Call& call) {
  const NodePtr input = call.array();
  const std::vector<Dimension>& dimensions = input->schema().dimensions;
  const Dimension& first = dimensions[0];
  if (dimensions.size() == 1)
    throw call.error(sqlstate::invalid_parameter, "an array's only dimension cannot be deleted");
  if (first.is_labelled() ? first.labels.size > 1 : first.range.length() != 1) {
    throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is longer than 1", first.name);
  }
  std::vector<AxisMap> maps = identity_maps(dimensions.size() - 1);
  maps.insert(maps.begin(), AxisMap::fixed(first.range.low));
  return make_remap(input, {dimensions.begin() + 1, dimensions.end()}, std::move(maps));
}

NodePtr bind_repart(Call& call) {
  const NodePtr input = call.array();
  const Schema target = call.schema();
  keyword_count(call, "cells_per_chunk");
  keyword_count(call, "phys_chunk_size");
  if (target.rank() != input->schema().rank()) {
    throw call.error(sqlstate::invalid_parameter, "the array has {} dimensions, but the schema has {}",
                     input->schema().rank(), target.rank());
  }
  std::vector<Dimension> dimensions = input->schema().dimensions;
  for (size_t place = 0; place < target.rank(); ++place) {
    Dimension& dimension = dimensions[place];
    const Dimension& wanted = target.dimensions[place];
    const bool is_cut =
        wanted.range.high < dimension.range.high && !dimension.is_unbounded() && !dimension.is_labelled();
    if (wanted.range.low != dimension.range.low || is_cut) {
      throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" must keep its bounds", dimension.name);
    }
    dimension.name = wanted.name;
    dimension.range.high = std::max(dimension.range.high, wanted.range.high);
    dimension.chunk_length = wanted.chunk_length;
    dimension.overlap = wanted.overlap;
  }
  return make_remap(input, std::move(dimensions), identity_maps(target.rank()));
}

void check_concatenable(const Call& call, const Schema& first, const Schema& second) {
  const auto same_type = [](const Attribute& a, const Attribute& b) { return a.type == b.type; };
  if (!std::equal(first.attributes.begin(), first.attributes.end(), second.attributes.begin(), second.attributes.end(),
                  same_type)) {
    throw call.error(sqlstate::type_mismatch, "the arrays' attributes must have the same types");
  }
  if (first.rank() != second.rank()) {
    throw call.error(sqlstate::invalid_parameter, "the arrays have {} and {} dimensions", first.rank(), second.rank());
  }
  if (call.lacks_end(first.dimensions[0])) {
    throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" has no end to append at", first.dimensions[0].name);
  }
  for (size_t place = 0; place < first.rank(); ++place) {
    const Dimension &ours = first.dimensions[place], &theirs = second.dimensions[place];
    const bool same_positions = ours.is_labelled()
                                    ? !ours.labels || !theirs.labels || same_labels(ours.labels, theirs.labels)
                                    : ours.range.length() == theirs.range.length();
    if (ours.label_type != theirs.label_type || (place > 0 && !same_positions && call.binder().knows_lengths())) {
      throw call.error(sqlstate::invalid_parameter, "dimensions \"{}\" and \"{}\" differ in their lengths or labels",
                       ours.name, theirs.name);
    }
  }
}

NodePtr bind_concat(Call& call) {
  const NodePtr first = call.array(), second = call.array();
  check_concatenable(call, first->schema(), second->schema());
  Schema schema = first->schema();
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    schema.attributes[place].nullable |= second->schema().attributes[place].nullable;
  }
  Dimension& joined = schema.dimensions[0];
  const Dimension& added = second->schema().dimensions[0];
  const Coordinate seam = joined.usable_range().high + 1;
  const __int128 high = __int128{joined.range.high} + added.range.length();
  if (high > max_coordinate && !added.is_unbounded() && !joined.is_unbounded()) {
    throw call.error(sqlstate::out_of_range, "dimension \"{}\" would pass the greatest coordinate", joined.name);
  }
  joined.range.high = clamp_coordinate(high);
  if (joined.labels && added.labels) joined.labels = concatenate({{joined.labels, added.labels}});

  std::vector<AxisMap> maps = identity_maps(schema.rank());
  for (size_t place = 0; place < schema.rank(); ++place) {
    maps[place].start = second->schema().dimensions[place].range.low;
    maps[place].origin = place == 0 ? seam : schema.dimensions[place].range.low;
  }
  return make_merge(schema, {make_remap(first, schema.dimensions, identity_maps(schema.rank())),
                             make_remap(second, schema.dimensions, std::move(maps))});
}

const Registration transpose({.name = "transpose",
                              .family = "shape",
                              .signature = "transpose(array)",
                              .summary = "Reverses the order of the dimensions.",
                              .example = "transpose(build(<v:int64>[row=0:1; col=0:1], 10 * row + col))",
                              .example_result = "{col,row} v\n{0,0} 0\n{0,1} 10\n{1,0} 1\n{1,1} 11\n",
                              .bind = bind_transpose,
                              .value_inputs = 1});

const Registration reverse({.name = "reverse",
                            .family = "shape",
                            .signature = "reverse(array)",
                            .summary = "Flips every dimension end for end. Labels move with their cells.",
                            .example = "reverse(build(<v:int64>[i=1:3], i * i))",
                            .example_result = "{i} v\n{1} 9\n{2} 4\n{3} 1\n",
                            .bind = bind_reverse,
                            .value_inputs = 1});

const Registration thin(
    {.name = "thin",
     .family = "shape",
     .signature = "thin(array, start, step, ...)",
     .summary = "Keeps evenly spaced positions, given a start and a step for each dimension. The result starts at 0.",
     .example = "thin(build(<v:int64>[i=0:9], i), 1, 4)",
     .example_result = "{i} v\n{0} 1\n{1} 5\n{2} 9\n",
     .bind = bind_thin,
     .value_inputs = 1});

const Registration xgrid({.name = "xgrid",
                          .family = "shape",
                          .signature = "xgrid(array, scale...)",
                          .summary = "Repeats each cell over a block, given a scale for each dimension.",
                          .example = "xgrid(build(<v:int64>[i=0:1], i + 7), 2)",
                          .example_result = "{i} v\n{0} 7\n{1} 7\n{2} 8\n{3} 8\n",
                          .bind = bind_xgrid,
                          .value_inputs = 1});

const Registration adddim({.name = "adddim",
                           .family = "shape",
                           .signature = "adddim(array, name)",
                           .summary = "Puts a dimension of length 1 before the others.",
                           .example = "adddim(build(<v:int64>[i=0:1], i + 7), run)",
                           .example_result = "{run,i} v\n{0,0} 7\n{0,1} 8\n",
                           .bind = bind_adddim,
                           .value_inputs = 1});

const Registration deldim({.name = "deldim",
                           .family = "shape",
                           .signature = "deldim(array)",
                           .summary = "Drops the first dimension, which must have length 1.",
                           .example = "deldim(build(<v:int64>[run=5:5; i=0:1], run + i))",
                           .example_result = "{i} v\n{0} 5\n{1} 6\n",
                           .bind = bind_deldim,
                           .value_inputs = 1});

const Registration repart({.name = "repart",
                           .family = "shape",
                           .signature = "repart(array, schema)",
                           .summary = "Declares other chunk lengths and overlaps. No cell moves, so it costs nothing.",
                           .example = "repart(build(<v:int64>[i=0:1,2,0], i), <v:int64>[i=0:1,1,0])",
                           .example_result = "{i} v\n{0} 0\n{1} 1\n",
                           .bind = bind_repart,
                           .value_inputs = 1});

const Registration concat({.name = "concat",
                           .family = "joins",
                           .signature = "concat(first, second)",
                           .summary = "Appends the second array after the end of the first one's first dimension.",
                           .example = "concat(build(<v:int64>[i=0:1], i), build(<v:int64>[i=0:0], 50))",
                           .example_result = "{i} v\n{0} 0\n{1} 1\n{2} 50\n",
                           .bind = bind_concat,
                           .value_inputs = 2});

}  // namespace
}  // namespace scidb::afl
