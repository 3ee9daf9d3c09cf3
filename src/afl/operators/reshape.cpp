// Operators that keep the cells' row-major order, and give them other coordinates.
#include <algorithm>

#include "afl/call.h"
#include "engine/collect/rows.h"
#include "engine/collect/tile_store.h"

namespace scidb::afl {
namespace {

// The place of a position in row-major order. A sparse array can have more than 2^64.
using Offset = __int128;
constexpr double most_positions = 0x1p126;

Offset position_count(const Box& box) {
  Offset count = 1;
  for (Range range : box) count *= range.length();
  return count;
}

Offset offset_of(const Point& point, const Box& box) {
  Offset offset = 0;
  for (size_t axis = 0; axis < box.size(); ++axis) offset = offset * box[axis].length() + (point[axis] - box[axis].low);
  return offset;
}

// The largest box that starts at `offset` and whose positions are the next ones, up to `count` of them.
Box box_at(Offset offset, Offset count, const Box& shape) {
  Box box(shape.size());
  bool growing = true;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t length = shape[axis].length(), first = static_cast<int64_t>(offset % length);
    const int64_t taken = growing ? static_cast<int64_t>(std::min<Offset>(count, length - first)) : 1;
    box[axis] = {shape[axis].low + first, shape[axis].low + first + taken - 1};
    offset /= length;
    count /= length;
    growing = growing && taken == length && count > 0;
  }
  return box;
}

// For a dense tile whose rows are consecutive positions: they need no copying.
void reshape_run(const Tile& tile, Offset first, const Box& shape, TileStore& result) {
  for (size_t done = 0; done < tile.size;) {
    Tile part = Tile::dense(box_at(first + done, tile.size - done, shape));
    part.columns = slice(tile.columns, done, part.size);
    part.absent = tile.absent.from(done);
    done += part.size;
    result.add(std::move(part));
  }
}

template <class Integer>
Batch reshaped_points(const Tile& cells, const Box& from, const Box& to) {
  Batch points;
  while (points.size() < to.size()) points.push_back(Column::allocate(TypeId::Int64, cells.size));
  for (size_t row = 0; row < cells.size; ++row) {
    Integer offset = 0;
    for (size_t axis = 0; axis < from.size(); ++axis) {
      offset = offset * from[axis].length() + (cells.coordinates[axis].data<Coordinate>()[row] - from[axis].low);
    }
    for (size_t axis = to.size() - 1; axis > 0; --axis) {
      points[axis].data<Coordinate>()[row] = to[axis].low + static_cast<Coordinate>(offset % to[axis].length());
      offset /= to[axis].length();
    }
    points[0].data<Coordinate>()[row] = to[0].low + static_cast<Coordinate>(offset);
  }
  return points;
}

NodePtr reshape_cells(Node& input, const Schema& schema, const Request& request) {
  const Box from = input.schema().box(), to = schema.box();
  auto result = std::make_shared<TileStore>();
  TileReader reader(input, {from, request.attributes}, TileReader::Order::RowMajor);
  while (const std::optional<Tile> tile = reader.next()) {
    if (tile->cell_count() == 0) continue;
    const Offset first = offset_of(tile->point_at(0), from);
    if (!tile->is_sparse() && offset_of(tile->point_at(tile->size - 1), from) - first + 1 == tile->size) {
      reshape_run(*tile, first, to, *result);
      continue;
    }
    const Tile cells = to_sparse(*tile);
    Batch points = position_count(from) <= INT64_MAX ? reshaped_points<int64_t>(cells, from, to)
                                                     : reshaped_points<Offset>(cells, from, to);
    for_each_box_of_run(Tile::sparse(std::move(points), cells.columns), [&](const Tile& part) { result->add(part); });
  }
  return make_stored_tiles(schema, std::move(result));
}

void check_same_size(const Call& call, const Schema& from, const Schema& to) {
  if (!call.binder().knows_lengths()) return;
  for (const Schema* schema : {&from, &to}) {
    for (const Dimension& dimension : schema->dimensions) {
      if (dimension.is_labelled() && call.binder().describing()) return;
      if (call.lacks_end(dimension)) {
        throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is unbounded", dimension.name);
      }
    }
    if (volume(schema->box()) > most_positions)
      throw call.error(sqlstate::limit_exceeded, "there are more than 2^126 positions");
  }
  if (position_count(from.box()) != position_count(to.box())) {
    throw call.error(sqlstate::invalid_parameter, "the array has {} positions, but the schema has {}",
                     position_count(from.box()), position_count(to.box()));
  }
}

NodePtr bind_reshape(Call& call) {
  const NodePtr input = call.array();
  Schema schema = call.schema();
  if (schema.attributes.size() != input->schema().attributes.size()) {
    throw call.error(sqlstate::invalid_parameter, "the array has {} attributes, but the schema has {}",
                     input->schema().attributes.size(), schema.attributes.size());
  }
  schema.attributes = input->schema().attributes;
  schema.name = input->schema().name;
  for (Dimension& dimension : schema.dimensions) dimension.label_type = TypeId::Void;
  check_same_size(call, input->schema(), schema);
  return make_blocking("reshape", schema, {input},
                       [=](const Request& request) { return reshape_cells(*input, schema, request); });
}

class Unfold : public Node {
 public:
  Unfold(Schema schema, NodePtr input) : Node("unfold", std::move(schema), {std::move(input)}) {}

  void produce(const Box& box, TileSink sink) const override {
    const Range picked = box.back();
    input().produce({box.begin(), box.end() - 1}, [&](const Tile& tile) {
      for_each_piece(tile, std::max<size_t>(piece_rows / picked.length(), 64),
                     [&](const Tile& piece) { sink(unfold(piece, picked)); });
    });
  }
  double estimated_cells() const override {
    return input().estimated_cells() * static_cast<double>(input().schema().attributes.size());
  }

 private:
  static Tile unfold(const Tile& tile, Range picked) {
    const size_t width = picked.length(), size = tile.size * width;
    Vector<Row> cells(size), values(size);
    Column places = Column::allocate(TypeId::Int64, size);
    for (size_t cell = 0, row = 0; cell < tile.size; ++cell) {
      for (size_t place = 0; place < width; ++place, ++row) {
        cells[row] = cell;
        values[row] = place * tile.size + cell;
        places.data<Coordinate>()[row] = picked.low + static_cast<Coordinate>(place);
      }
    }
    Tile result{tile.box,
                size,
                take(Column{TypeId::Bool, tile.size, tile.absent}, cells).values,
                take(tile.coordinates, cells),
                {take(concatenate(std::span(tile.columns).subspan(picked.low, width)), values)}};
    result.box.push_back(picked);
    if (tile.is_sparse()) result.coordinates.push_back(std::move(places));
    return result;
  }

  Regions prepare(const Request& request) override {
    const Range picked = request.box.back();
    std::vector<bool> attributes(input().schema().attributes.size());
    std::fill_n(attributes.begin() + picked.low, picked.length(), true);
    Regions regions = input().open({{request.box.begin(), request.box.end() - 1}, attributes});
    for (Region& region : regions) {
      region.box.push_back(picked);
      region.cells *= static_cast<double>(picked.length());
    }
    return regions;
  }
};

NodePtr bind_unfold(Call& call) {
  const NodePtr input = call.array();
  Schema schema = input->schema();
  Attribute value{schema.attributes[0].name, schema.attributes[0].type, false};
  for (const Attribute& attribute : schema.attributes) {
    if (attribute.type != value.type) {
      throw call.error(sqlstate::type_mismatch, "attribute \"{}\" is {}, but \"{}\" is {}", attribute.name,
                       type_name(attribute.type), value.name, type_name(value.type));
    }
    value.nullable |= attribute.nullable;
  }
  const auto count = static_cast<int64_t>(schema.attributes.size());
  schema.dimensions.push_back({"unfold_" + std::to_string(schema.rank()), {0, count - 1}, count});
  schema.attributes = {std::move(value)};
  schema.dataframe = false;
  return std::make_shared<Unfold>(std::move(schema), input);
}

const Registration reshape({.name = "reshape",
                            .family = "shape",
                            .signature = "reshape(array, schema)",
                            .summary = "Lays the cells out, in row-major order, over other dimensions with as many "
                                       "positions. The attributes keep their names.",
                            .example = "reshape(build(<v:int64>[i=0:3], i), <v:int64>[row=0:1; col=0:1])",
                            .example_result = "{row,col} v\n{0,0} 0\n{0,1} 1\n{1,0} 2\n{1,1} 3\n",
                            .bind = bind_reshape,
                            .value_inputs = 1});

const Registration unfold({.name = "unfold",
                           .family = "shape",
                           .signature = "unfold(array)",
                           .summary = "Turns attributes of one type into a new last dimension.",
                           .example = "unfold(apply(build(<a:int64>[i=1:2], i), b, -i))",
                           .example_result = "{i,unfold_1} a\n{1,0} 1\n{1,1} -1\n{2,0} 2\n{2,1} -2\n",
                           .bind = bind_unfold,
                           .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
