#include "engine/collect/rows.h"

#include <algorithm>
#include <optional>

#include "engine/collect/tile_store.h"
#include "engine/expression/evaluator.h"
#include "engine/nodes/nodes.h"

namespace scidb {
namespace {

class NumberedRows : public Node {
 public:
  NumberedRows(Schema schema, std::shared_ptr<RowSet> rows) : Node("rows", std::move(schema)), rows_(std::move(rows)) {
    for (size_t batch = 0; batch <= rows_->batch_count(); ++batch) starts_.push_back(rows_->start(batch));
  }

  void produce(const Box& box, TileSink sink) const override {
    if (!overlaps(box, box_of({0, rows_->size() - 1}))) return;
    const Range wanted = intersect(box.back(), {0, rows_->size() - 1});
    size_t batch = std::upper_bound(starts_.begin(), starts_.end(), wanted.low) - starts_.begin() - 1;
    for (; starts_[batch] <= wanted.high; ++batch) {
      checkpoint();
      const Range part = intersect(wanted, {starts_[batch], starts_[batch + 1] - 1});
      Batch columns = rows_->batch(batch, part.low - starts_[batch], part.length());
      columns.resize(schema().attributes.size());
      sink(Tile::dense(box_of(part), std::move(columns)));
    }
  }
  double estimated_cells() const override { return static_cast<double>(rows_->size()); }

 private:
  Box box_of(Range numbers) const {
    Box box(schema().rank(), Range{0, 0});
    box.back() = numbers;
    return box;
  }

  Regions prepare(const Request& request) override {
    const Box box = intersect(request.box, box_of({0, rows_->size() - 1}));
    return is_empty(box) ? Regions() : grid_regions(box, balanced_edges(box));
  }

  std::shared_ptr<RowSet> rows_;
  Vector<int64_t> starts_;
};

class BlockingCall : public BlockingNode {
 public:
  BlockingCall(std::string name, Schema schema, std::vector<NodePtr> inputs,
               std::function<NodePtr(const Request&)> call)
      : BlockingNode(std::move(name), std::move(schema), std::move(inputs)), call_(std::move(call)) {}

 private:
  NodePtr compute(const Request& request) override { return call_(request); }

  std::function<NodePtr(const Request&)> call_;
};

Batch rows_of(const Tile& tile, std::span<const std::optional<Evaluator>> evaluators) {
  Batch batch;
  for (const auto& evaluator : evaluators) batch.push_back(evaluator ? evaluator->evaluate(tile) : Column());
  if (!tile.absent) return batch;
  const Vector<Row> present = present_rows(tile);
  return present.size() == tile.size ? batch : take(batch, present);
}

}  // namespace

Expressions attributes_of(const Schema& schema, const std::vector<bool>& wanted) {
  Expressions attributes(schema.attributes.size());
  for (size_t place = 0; place < attributes.size(); ++place) {
    if (wanted[place]) attributes[place] = attribute_of(schema, place);
  }
  return attributes;
}

Expressions every_attribute(const Schema& schema) {
  return attributes_of(schema, std::vector<bool>(schema.attributes.size(), true));
}

Expressions coordinates_of(const Schema& schema) {
  Expressions coordinates;
  for (size_t place = 0; place < schema.rank(); ++place) coordinates.push_back(coordinate_of(place));
  return coordinates;
}

Expressions arguments_of(std::span<const Aggregate> aggregates) {
  Expressions arguments;
  for (const Aggregate& aggregate : aggregates) arguments = std::move(arguments) + aggregate.arguments;
  return arguments;
}

Expressions operator+(Expressions first, const Expressions& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Request request_for(const Schema& schema, const Expressions& expressions) {
  Request request{schema.box(), std::vector<bool>(schema.attributes.size())};
  for (const ExpressionPtr& expression : expressions) {
    if (expression) mark_attributes(*expression, request.attributes);
  }
  return request;
}

NodePtr with_arguments_as_attributes(NodePtr input, const Expressions& first, std::span<Aggregate> aggregates) {
  Expressions columns = first + arguments_of(aggregates);
  std::vector<Attribute> attributes;
  for (const ExpressionPtr& column : columns) attributes.push_back({"column", column->type, column->nullable});
  NodePtr result = make_compute(std::move(input), std::move(attributes), std::move(columns));
  size_t next = first.size();
  for (Aggregate& aggregate : aggregates) {
    for (ExpressionPtr& argument : aggregate.arguments) argument = attribute_of(result->schema(), next++);
  }
  return result;
}

void for_each_batch(Node& node, const Expressions& columns, TileReader::Order order,
                    FunctionRef<void(Batch, uint64_t)> visit) {
  std::vector<std::optional<Evaluator>> evaluators(columns.size());
  for (size_t place = 0; place < columns.size(); ++place) {
    if (columns[place]) evaluators[place].emplace(columns[place]);
  }
  if (std::ranges::count(columns, nullptr) == std::ssize(columns))
    evaluators.emplace_back(constant(Value::boolean(true)));
  const auto pass_on = [&](const Tile& tile, uint64_t sequence) {
    if (Batch batch = rows_of(tile, evaluators); row_count(batch) > 0) visit(std::move(batch), sequence);
  };
  const Request request = request_for(node.schema(), columns);
  const bool is_line = node.schema().rank() == 1;
  if (order == TileReader::Order::RowMajor && !is_line) {
    TileReader reader(node, request, order);
    for (uint64_t sequence = 0; const std::optional<Tile> tile = reader.next();) {
      std::vector<Tile> pieces;
      for_each_piece(*tile, 4 * piece_rows, [&](const Tile& piece) { pieces.push_back(piece); });
      parallel_for(pieces.size(), [&](size_t piece) { pass_on(pieces[piece], sequence + piece); });
      sequence += pieces.size();
    }
    return;
  }
  for_each_tile(node, node.open(request), [&](size_t region, const Tile& tile) {
    pass_on(tile, is_line ? tile.box[0].low - min_coordinate : region);
  });
}

std::shared_ptr<RowSet> collect_rows(Node& node, const Expressions& columns, TileReader::Order order) {
  auto rows = std::make_shared<RowSet>();
  for_each_batch(node, columns, order, [&](Batch batch, uint64_t sequence) { rows->add(std::move(batch), sequence); });
  rows->close();
  return rows;
}

Batch without_missing(Batch batch, size_t count) {
  Tile rows;
  rows.size = row_count(batch);
  for (size_t column = 0; column < count; ++column) {
    rows.absent = either(rows.absent, std::exchange(batch[column].missing, {}), rows.size);
  }
  return rows.cell_count() == rows.size ? batch : take(batch, present_rows(rows));
}

NodePtr make_numbered(Schema schema, std::shared_ptr<RowSet> rows) {
  return std::make_shared<NumberedRows>(std::move(schema), std::move(rows));
}

NodePtr make_blocking(std::string name, Schema schema, std::vector<NodePtr> inputs,
                      std::function<NodePtr(const Request&)> compute) {
  return std::make_shared<BlockingCall>(std::move(name), std::move(schema), std::move(inputs), std::move(compute));
}

NodePtr materialize(Node& input, const Request& request) {
  auto tiles = std::make_shared<TileStore>();
  const Regions regions = input.open(request);
  parallel_for(regions.size(), [&](size_t place) {
    Tile tile = gather(input, regions[place].box);
    if (tile.size == 0) return;
    for (size_t attribute = 0; attribute < tile.columns.size(); ++attribute) {
      if (!request.attributes[attribute]) tile.columns[attribute] = {};
    }
    tiles->add(std::move(tile));
  });
  return make_stored_tiles(input.schema(), std::move(tiles));
}

void for_each_tile_in_lanes(const Node& node, const Regions& regions, size_t lanes,
                            FunctionRef<void(size_t, const Tile&)> visit) {
  parallel_for(lanes, [&](size_t lane) {
    for (size_t place = lane * regions.size() / lanes; place < (lane + 1) * regions.size() / lanes; ++place) {
      checkpoint();
      node.produce(regions[place].box, [&](const Tile& tile) { visit(lane, tile); });
    }
  });
}

}  // namespace scidb
