// The engine's streaming steps. AFL's operators and pushed-down SQL are both put together from these.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "engine/expression/expression.h"
#include "engine/node.h"

namespace scidb {

// Every position of the dimensions, as a cell without attributes.
NodePtr make_grid(std::vector<Dimension> dimensions);
// Tiles that are in memory. Their boxes must be disjoint.
NodePtr make_tiles(Schema schema, std::vector<Tile> tiles);
// A small table over one dimension that starts at 0. Each row has a value for each attribute.
NodePtr make_table(std::string dimension, std::vector<Attribute> attributes, std::span<const std::vector<Value>> rows);

// The same cells with other attributes, each computed from the input's. Those that nobody reads are not computed.
NodePtr make_compute(NodePtr input, std::vector<Attribute> attributes, std::vector<ExpressionPtr> expressions);
// Some of the attributes, in this order.
NodePtr make_project(NodePtr input, std::span<const size_t> attributes);
// The cells where the condition is true. What it says of dimensions and attributes is pushed to the input.
NodePtr make_filter(NodePtr input, ExpressionPtr condition);
// The cells inside the box.
NodePtr make_between(NodePtr input, Box box);

// Where one dimension of the input is read, for each position of the output:
//   input = start + step * floor((output - origin) / repeat),  or  table[output - origin].
struct AxisMap {
  static AxisMap identity(size_t output) { return {output}; }
  static AxisMap fixed(Coordinate at) { return {std::nullopt, at}; }

  std::optional<size_t> output;  // the output's dimension; without one, the input is read at `start`
  Coordinate start = 0;
  Coordinate origin = 0;
  int64_t step = 1;  // may be negative
  int64_t repeat = 1;
  std::optional<std::vector<Coordinate>> table = {};  // distinct coordinates, or `nowhere`

  static constexpr Coordinate nowhere = INT64_MIN;
};
// Moves cells to other coordinates: shifts, slices, strides, repeats, reversals and transposes. There is one map for
// each dimension of the input. A dimension of the output that no map names must have one position.
NodePtr make_remap(NodePtr input, std::vector<Dimension> dimensions, std::vector<AxisMap> maps);

// The input with one labelled dimension reordered and cut to the labels of `target`. Plain dimensions pass unchanged.
// With `must_match`, two axes without a common label are an error; a labelled one against a plain one always is.
NodePtr align_labels(NodePtr input, size_t dimension, const Dimension& target, bool must_match);

// Pairs the cells of `left` with those of `right` that agree on the paired dimensions. The result has the left's
// dimensions and the right's unpaired ones, and the attributes of both.
struct JoinKey {
  size_t right_dimension;
  size_t left_dimension = 0;
  ExpressionPtr left_value = {};  // if set, an int64 position on the right, computed from the left cell
};
NodePtr make_join(NodePtr left, NodePtr right, std::vector<JoinKey> keys);
// Every cell of `left`, with the attributes of its partner, or else nulls. The keys pair all of the right's dimensions
// with the left's.
NodePtr make_left_join(NodePtr left, NodePtr right, std::vector<JoinKey> keys);

// At each position, the cell of the first input that has one. The inputs' attributes have the schema's types.
NodePtr make_merge(Schema schema, std::vector<NodePtr> inputs);

// How one dimension of the input is grouped: output = origin + floor((input - origin) / block).
struct GroupAxis {
  std::optional<size_t> output;  // without one, the dimension is aggregated away
  int64_t block = 1;
  Coordinate origin = 0;
};
// Aggregates cells by their coordinates. There is one axis for each dimension of the input, and the outputs that they
// name must rise. If they name none, `dimensions` is one position, which holds a cell even for an empty input.
NodePtr make_group(NodePtr input, std::vector<Dimension> dimensions, std::vector<GroupAxis> axes,
                   std::vector<Aggregate> aggregates);

// For each cell, aggregates over the box that reaches this far before and after it.
struct Reach {
  int64_t before, after;
};
NodePtr make_window(NodePtr input, std::vector<Reach> reach, std::vector<Aggregate> aggregates);

}  // namespace scidb
