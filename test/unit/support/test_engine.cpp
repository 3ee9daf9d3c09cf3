#include "support/test_engine.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "afl/statement.h"
#include "array/error.h"
#include "array/text.h"
#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "support/no_arrays.h"
#include "support/three_servers.h"

namespace scidb::testing {
namespace {

Value random_value(Random& random, TypeId type) {
  if (type == TypeId::Bool) return Value::boolean(random.chance(0.5));
  return with_storage_type(type, [&]<class T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      return Value::of(type, static_cast<T>(200 * random.fraction() - 100));
    } else if constexpr (std::is_integral_v<T>) {
      return Value::of(type, static_cast<T>(random.between(std::is_signed_v<T> ? -100 : 0, 100)));
    } else {
      return Value::of(type, std::string(random.between(0, 3), 'x') + std::to_string(random.between(0, 50)));
    }
  });
}

using Members = std::vector<const Cells::value_type*>;

Tile tile_of(Random& random, const Schema& schema, const Box& box, const Members& members) {
  const bool dense = volume(box) <= 50.0 * static_cast<double>(members.size()) && random.chance(0.8);
  Tile tile = dense ? Tile::dense(box) : Tile();
  std::vector<const Cell*> rows(dense ? tile.size : 0);
  std::vector<ColumnBuilder> coordinates(dense ? 0 : box.size(), ColumnBuilder(TypeId::Int64));
  for (const auto* member : members) {
    size_t row = 0;
    for (size_t d = 0; d < box.size(); ++d) {
      row = row * box[d].length() + (member->first[d] - box[d].low);
      if (!dense) coordinates[d].push(member->first[d]);
    }
    (dense ? rows[row] : rows.emplace_back()) = &member->second;
  }
  if (rows.size() > members.size()) {
    tile.absent = Buffer::allocate(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) tile.absent_bytes()[row] = rows[row] == nullptr;
  }
  for (size_t a = 0; a < schema.attributes.size(); ++a) {
    const TypeId type = schema.attributes[a].type.id;
    ColumnBuilder builder(type);
    for (const Cell* cell : rows) builder.push_value(cell ? (*cell)[a] : Value::zero(type));
    const Column& column = tile.columns.emplace_back(builder.finish());
    for (size_t row = 0; row < rows.size() && is_number(type); ++row) {
      if (!rows[row] || column.is_missing(row))
        std::memset(column.data<char>() + row * width_of(type), random.one_of({0, 0x7f, 0xff}), width_of(type));
    }
  }
  if (dense) return tile;
  std::vector<Column> points;
  points.reserve(coordinates.size());
  for (ColumnBuilder& builder : coordinates) points.push_back(builder.finish());
  return Tile::sparse(std::move(points), std::move(tile.columns));
}

void cut(Random& random, const Schema& schema, const Box& box, Members members, size_t most, std::vector<Tile>& tiles) {
  if (members.empty()) return;
  if (members.size() <= most) return tiles.push_back(tile_of(random, schema, box, members));
  size_t d = 0;
  do {
    d = random.between(0, static_cast<int64_t>(box.size()) - 1);
  } while (box[d].length() == 1);
  Box lower = box;
  Box upper = box;
  upper[d].low = random.between(box[d].low + 1, box[d].high);
  lower[d].high = upper[d].low - 1;
  const auto middle = std::stable_partition(members.begin(), members.end(),
                                            [&](const auto* cell) { return cell->first[d] < upper[d].low; });
  cut(random, schema, upper, {middle, members.end()}, most, tiles);
  cut(random, schema, lower, {members.begin(), middle}, most, tiles);
}

}  // namespace

Box random_box(Random& random, size_t rank, int64_t positions) {
  std::vector<double> shares(rank);
  double total = 0;
  for (double& share : shares) total += share = 0.02 + random.fraction();
  Box box;
  for (const double share : shares) {
    const Coordinate low = random.one_of<Coordinate>({0, 0, 1, -7, -300, 1000});
    box.push_back({low, low + static_cast<int64_t>(std::pow(positions, share / total)) - 1});
  }
  return box;
}

TestArray random_array(Random& random, const Box& box, const std::vector<TypeId>& types) {
  TestArray array;
  for (const Range range : box) array.schema.dimensions.push_back({"d" + std::to_string(array.schema.rank()), range});
  for (const TypeId type : types)
    array.schema.attributes.push_back({"a" + std::to_string(array.schema.attributes.size()), type});
  const double density = random.one_of({1.0, 1.0, 0.9, 0.4, 0.02});
  const double missing = random.one_of({0.0, 0.0, 0.01, 0.3});
  Point point = low_corner(box);
  do {
    if (!random.chance(density)) continue;
    Cell& cell = array.cells[point];
    for (const TypeId type : types) {
      cell.push_back(random.chance(missing) ? Value::null(type, random.one_of<uint8_t>({1, 1, 6}))
                                            : random_value(random, type));
    }
  } while (next_point(point, box));
  return array;
}

std::vector<Tile> random_tiles(Random& random, const TestArray& array) {
  Members members;
  for (const auto& cell : array.cells) members.push_back(&cell);
  const size_t most = members.size() / random.one_of<size_t>({1, 3, 10, 80}) + 1;
  std::vector<Tile> tiles;
  cut(random, array.schema, array.schema.box(), members, most, tiles);
  return tiles;
}

Cells cells_of(Node& node) {
  Cells cells;
  TileReader reader(node, Request::everything(node.schema()), TileReader::Order::RowMajor);
  while (const std::optional<Tile> tile = reader.next()) {
    if (!contains(node.schema().box(), tile->box)) throw std::logic_error("a tile lies outside the array");
    for (size_t row = 0; row < tile->size; ++row) {
      if (tile->is_absent(row)) continue;
      const Point point = tile->point_at(row);
      if (!cells.empty() && point <= cells.rbegin()->first)
        throw std::logic_error("out of order: " + point_text(point));
      Cell& cell = cells[point];
      for (const Column& column : tile->columns) {
        if (column.type != node.schema().attributes.at(cell.size()).type.id)
          throw std::logic_error("a column has the wrong type");
        cell.push_back(column.at(row));
      }
    }
  }
  return cells;
}

TestEngine::TestEngine(uint64_t seed) : random(seed), threads(1 + static_cast<int>(seed % 3 == 1)) {
  dialect = Dialect::Modern;
  set_host(this);
}

TestEngine::~TestEngine() { set_host(nullptr); }

NodePtr TestEngine::plan(const std::string& statement) {
  return afl::Statement::parse(statement, *this).bind(*this, afl::Purpose::Execute);
}

std::string TestEngine::values(const std::string& statement) {
  std::string text;
  for (const auto& entry : run(statement)) {
    if (!text.empty()) text += "; ";
    for (size_t a = 0; a < entry.second.size(); ++a) text.append(a > 0, ',') += to_text(entry.second[a]);
  }
  return text;
}

std::string TestEngine::failure(const std::string& statement) {
  try {
    run(statement);
  } catch (const Error& failure) {
    return std::string(failure.state.code) + " " + failure.message;
  }
  return "no error";
}

Catalog& TestEngine::catalog() {
  static NoArrays none;
  return none;
}

NodePtr TestEngine::sql_table(const ArrayName& name) {
  const auto found = arrays_.find(name.name);
  if (found == arrays_.end()) return nullptr;
  if (spreads_arrays()) return spread_over_three_servers(random, found->second);
  return make_tiles(found->second.schema, random_tiles(random, found->second));
}

}  // namespace scidb::testing
