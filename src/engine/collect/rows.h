// From arrays to rows, and back.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/aggregate/aggregate.h"
#include "engine/collect/row_set.h"
#include "engine/expression/expression.h"
#include "engine/read.h"

namespace scidb {

// A null expression stands for a column that nobody needs, and gives a place holder.
using Expressions = std::vector<ExpressionPtr>;

// The attributes that are flagged, and null for the others.
Expressions attributes_of(const Schema& schema, const std::vector<bool>& wanted);
Expressions every_attribute(const Schema& schema);
Expressions coordinates_of(const Schema& schema);
Expressions arguments_of(std::span<const Aggregate> aggregates);
Expressions operator+(Expressions first, const Expressions& second);
// The whole array, with the attributes that the expressions read.
Request request_for(const Schema& schema, const Expressions& expressions);

// The same cells with `first` and then the aggregates' arguments as their attributes, so that they can be moved about.
// The aggregates are changed to read those.
NodePtr with_arguments_as_attributes(NodePtr input, const Expressions& first, std::span<Aggregate> aggregates);

// Opens the node and passes on, from any thread, a row for each cell, with the values of the expressions. If all are
// null, one more column tells the count of rows. The second argument is the rows' `sequence` in the order that was
// asked for.
void for_each_batch(Node& node, const Expressions& columns, TileReader::Order order,
                    FunctionRef<void(Batch, uint64_t)> visit);
// The same as a closed set.
std::shared_ptr<RowSet> collect_rows(Node& node, const Expressions& columns, TileReader::Order order);

// The rows in which none of the first `count` columns is missing.
Batch without_missing(Batch batch, size_t count);

// The rows of a closed set as cells, numbered from 0 along the last dimension. The other coordinates are 0.
NodePtr make_numbered(Schema schema, std::shared_ptr<RowSet> rows);

// A BlockingNode that calls `compute`.
NodePtr make_blocking(std::string name, Schema schema, std::vector<NodePtr> inputs,
                      std::function<NodePtr(const Request&)> compute);

// Computes the input now, for an operator that reads it more than once and must see the same cells each time.
NodePtr materialize(Node& input, const Request& request);

// Deals the regions, in order, to a count of lanes that run in parallel. A lane can keep one partial result, and the
// results do not depend on the threads.
void for_each_tile_in_lanes(const Node& node, const Regions& regions, size_t lanes,
                            FunctionRef<void(size_t lane, const Tile&)> visit);

}  // namespace scidb
