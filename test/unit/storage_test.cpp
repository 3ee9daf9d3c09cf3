// Random writes to an array on a table in memory, against a map of its cells.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "storage/stored_array.h"
#include "support/memory_table.h"

namespace scidb {
namespace {

// By what rows show of the dimensions.
using Cells = std::map<Point, int64_t>;

Column column_of(const std::vector<int64_t>& numbers) {
  Column column = Column::allocate(TypeId::Int64, numbers.size());
  std::copy(numbers.begin(), numbers.end(), column.data<int64_t>());
  return column;
}

// The dimensions, then the attribute.
std::vector<Column> columns_of(const Cells& cells, size_t rank) {
  std::vector<std::vector<int64_t>> numbers(rank + 1);
  for (const auto& [point, value] : cells) {
    for (size_t place = 0; place <= rank; ++place) numbers[place].push_back(place < rank ? point[place] : value);
  }
  std::vector<Column> columns(numbers.size());
  std::transform(numbers.begin(), numbers.end(), columns.begin(), column_of);
  return columns;
}

class TestArray {
 public:
  explicit TestArray(std::vector<Dimension> dimensions) : schema{{{"v", TypeId::Int64}}, std::move(dimensions)} {
    StoredArray::initialize(*table, schema);
  }

  std::shared_ptr<StoredArray> open() const {
    return std::make_shared<StoredArray>(table, std::make_shared<OwnRelation>(), schema);
  }
  std::unique_ptr<ArrayWriter> writer() const { return make_writer(open()); }
  std::unique_ptr<CellEdits> edits() const {
    return make_edits(open(), [this](FunctionRef<void(StoredArray&)> change) { change(*open()); });
  }

  NodePtr source(const Cells& cells) const {
    std::vector<Column> columns = columns_of(cells, schema.rank());
    const Column values = columns.back();
    columns.pop_back();
    return make_tiles(schema, {Tile::sparse(std::move(columns), {values})});
  }

  Cells read(std::optional<int64_t> version = {}, const std::optional<Box>& box = {}) const {
    const NodePtr scan = open()->scan(version, true);
    TileReader reader(*scan, {box.value_or(scan->schema().box()), {true}}, TileReader::Order::Any);
    Cells cells;
    while (const std::optional<Tile> tile = reader.next()) {
      std::vector<Column> shown(schema.rank());
      for (size_t place = 0; place < shown.size(); ++place) {
        shown[place] = dimension_values(scan->schema().dimensions[place], tile->coordinate_column(place));
      }
      for (const Row row : present_rows(*tile)) {
        Point point(shown.size());
        for (size_t place = 0; place < shown.size(); ++place) point[place] = shown[place].data<int64_t>()[row];
        EXPECT_TRUE(cells.emplace(point, tile->columns[0].data<int64_t>()[row]).second);
      }
    }
    return cells;
  }

  Schema schema;
  std::shared_ptr<MemoryTable> table = std::make_shared<MemoryTable>();
};

class RandomCells {
 public:
  explicit RandomCells(unsigned seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution<int64_t>(low, high)(random_); }

  Box box(const Box& bounds, int64_t longest) {
    Box box;
    for (const Range& range : bounds) {
      const Coordinate low = between(range.low, range.high);
      box.push_back({low, std::min(range.high, low + between(0, longest - 1))});
    }
    return box;
  }
  Cells fill(const Box& box) {
    Cells cells;
    Point point = low_corner(box);
    do cells.emplace_hint(cells.end(), point, between(-1000, 1000));
    while (next_point(point, box));
    return cells;
  }
  Cells scatter(const Box& bounds, int64_t count) {
    Cells cells;
    while (count-- > 0) cells[low_corner(box(bounds, 1))] = between(-1000, 1000);
    return cells;
  }
  Cells pick(const Cells& cells, int64_t one_in) {
    Cells some;
    std::copy_if(cells.begin(), cells.end(), std::inserter(some, some.end()),
                 [&](const auto&) { return between(1, one_in) == 1; });
    return some;
  }

 private:
  std::mt19937_64 random_;
};

Box box_of(const Cells& cells) {
  Box box;
  for (const auto& [point, value] : cells) {
    Box own;
    for (const Coordinate at : point) own.push_back({at, at});
    extend(box, own);
  }
  return box;
}

Cells inside(Cells cells, const Box& box) {
  std::erase_if(cells, [&](const auto& cell) { return !contains(box, box_of({cell})); });
  return cells;
}

void check_random_history(unsigned seed, const Box& bounds, const Box& busy, int64_t longest) {
  std::vector<Dimension> dimensions;
  for (const Range& range : bounds) dimensions.push_back({fmt::format("d{}", dimensions.size()), range});
  const TestArray array(dimensions);
  RandomCells random(seed);
  Cells model;
  std::map<int64_t, Cells> kept;
  for (int64_t version = 1; version <= 40; ++version) {
    SCOPED_TRACE(fmt::format("seed {}, version {}", seed, version));
    const int64_t action = random.between(0, 19);
    const Cells erased = action < 4 ? random.pick(model, action == 0 ? 2 : 200) : Cells{};
    Cells written = action < 10 ? random.scatter(action < 7 ? busy : bounds, random.between(1, 30))
                                : random.fill(random.box(busy, action < 17 ? 4 : longest));
    if (!erased.empty()) {
      array.writer()->erase(array.source(erased));
      for (const auto& cell : erased) model.erase(cell.first);
    } else if (action == 19 && version < 20) {
      array.writer()->replace(array.source(written));
      model = written;
    } else {
      array.writer()->upsert(array.source(written));
      written.merge(model);
      model.swap(written);
    }
    const Box box = random.box(busy, longest);
    ASSERT_EQ(array.open()->cell_count(), model.size());
    ASSERT_TRUE(array.read({}, box) == inside(model, box));
    if (version % 8 == 0) {
      ASSERT_TRUE(array.read() == model);
      ASSERT_EQ(array.open()->occupied_box({}).value_or(Box{}), box_of(model));
      kept[version] = model;
    }
  }
  array.writer()->remove_versions_before(16);
  EXPECT_THROW(array.read(8), Error);
  kept.erase(8);
  for (const auto& [version, cells] : kept) EXPECT_TRUE(array.read(version) == cells) << "seed " << seed;
}

TEST(Storage, EveryVersionMatchesTheModel) {
  constexpr Range all{min_coordinate, max_coordinate};
  for (unsigned seed = 1; seed <= 2; ++seed) {
    check_random_history(seed, {all}, {{-70'000, 70'000}}, 9000);
    check_random_history(seed, {{-5, 600}, {1, 600}}, {{200, 300}, {200, 300}}, 120);
    check_random_history(seed, {all, {0, 1'000'000'000}, {0, 40}}, {{-20, 20}, {10, 50}, {0, 40}}, 30);
  }
}

TEST(Storage, ScatteredCellsShareRowsAndDenseOnesGetTheGrid) {
  const Box bounds{{0, 999'999'999}, {0, 999'999'999}};
  const TestArray array({{"x", bounds[0]}, {"y", bounds[1]}});
  RandomCells random(3);
  Cells model = random.scatter(bounds, 80'000);
  array.writer()->replace(array.source(model));
  EXPECT_EQ(array.table->count(RowKind::Cells), 4U);

  Cells dense = random.fill({{0, 255}, {0, 511}});
  array.writer()->upsert(array.source(dense));
  dense.merge(model);
  EXPECT_TRUE(array.read() == dense);
  const std::vector<ChunkUsage> chunks = array.open()->usage();
  EXPECT_EQ(std::count_if(chunks.begin(), chunks.end(), [](const ChunkUsage& chunk) { return chunk.cells == 65'536; }),
            2);
  EXPECT_LT(chunks.size(), 40U);
}

TEST(Storage, SingleSqlInsertsLeaveOneVersionAndFewRows) {
  const TestArray array({{"i", {0, max_coordinate}}});
  Cells model;
  for (int64_t cell = 0; cell < 1000; ++cell) {
    const std::unique_ptr<CellEdits> edits = array.edits();
    edits->insert({column_of({cell * 37 % 1000})}, {column_of({cell})});
    edits->finish();
    model[{cell * 37 % 1000}] = cell;
  }
  EXPECT_TRUE(array.read() == model);
  EXPECT_EQ(array.open()->versions().size(), 1U);
  // 1000 is 1750 in base 8.
  EXPECT_EQ(array.table->count(RowKind::Cells), 1U + 7 + 5);
}

TEST(Storage, LateLabelsTakeTheirSortedPlaces) {
  const TestArray array({{.name = "t", .label_type = TypeId::Int64}, {.name = "station", .label_type = TypeId::Int64}});
  RandomCells random(4);
  Cells model;
  for (int step = 0; step < 60; ++step) {
    const Cells erased = random.pick(model, 10);
    Cells added = random.scatter({{-50, 50}, {1, 20}}, 8);
    std::erase_if(added, [&](const auto& cell) { return model.contains(cell.first) && !erased.contains(cell.first); });
    const std::unique_ptr<CellEdits> edits = array.edits();
    const std::vector<Column> gone = columns_of(erased, 2), come = columns_of(added, 2);
    edits->erase(edits->positions_of({gone[0], gone[1]}));
    edits->insert({come[0], come[1]}, {come[2]});
    edits->finish();
    for (const auto& cell : erased) model.erase(cell.first);
    model.merge(added);
    ASSERT_TRUE(array.read() == model) << "step " << step;
  }
  const NodePtr scan = array.open()->scan({}, true);
  for (const Dimension& dimension : scan->schema().dimensions)
    EXPECT_EQ(order_of(dimension.labels), LabelOrder::Rising);
}

TEST(Storage, AnyChangedByteOrMissingRowIsAnError) {
  const TestArray array({{"i", {0, 99}}});
  RandomCells random(5);
  array.writer()->replace(array.source(random.fill({{0, 19}})));
  array.writer()->upsert(array.source(random.fill({{5, 6}})));
  array.writer()->remove_versions_before(2);
  const Cells expected = array.read();
  const MemoryTable::Rows rows = array.table->visible;
  for (const auto& [key, row] : rows) {
    if (row->kind == RowKind::Head) continue;
    for (const std::span<char> bytes :
         {std::span(row->summary), std::span(row->payload.buffer.as<char>(), row->payload.size)}) {
      for (char& byte : bytes) {
        byte ^= 4;
        try {
          EXPECT_TRUE(array.read() == expected) << "only padding may change unnoticed";
        } catch (const Error& failure) {
          EXPECT_EQ(failure.state, sqlstate::corrupt_data);
        }
        byte ^= 4;
      }
    }
    array.table->visible.erase(key);
    EXPECT_THROW(array.read(), Error);
    array.table->visible = rows;
  }
}

}  // namespace
}  // namespace scidb
