#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>

#include "array/calendar.h"
#include "array/error.h"
#include "array/format/chunk_format.h"
#include "array/format/value_format.h"
#include "array/text.h"
#include "array/tile_ops.h"

namespace scidb {
namespace {

using Random = std::mt19937_64;

Column column_from(TypeId type, size_t size, const std::function<Value(size_t)>& value_at) {
  ColumnBuilder builder(type, size);
  for (size_t row = 0; row < size; ++row) builder.push_value(value_at(row));
  return builder.finish();
}

Tile line_of(std::vector<Column> columns) {
  const Box box = {{0, static_cast<int64_t>(columns[0].size) - 1}};
  return Tile::dense(box, std::move(columns));
}

void expect_same_cells(const Tile& found, const Tile& expected) {
  ASSERT_EQ(found.size, expected.size);
  ASSERT_EQ(found.box, expected.box);
  ASSERT_EQ(found.columns.size(), expected.columns.size());
  for (size_t row = 0; row < expected.size; ++row) {
    ASSERT_EQ(found.is_absent(row), expected.is_absent(row)) << "row " << row;
    if (expected.is_absent(row)) continue;
    ASSERT_EQ(found.point_at(row), expected.point_at(row));
    for (size_t place = 0; place < expected.columns.size(); ++place) {
      ASSERT_TRUE(found.columns[place].at(row) == expected.columns[place].at(row))
          << "row " << row << " of column " << place << ": " << to_text(expected.columns[place].at(row));
    }
  }
}

Value value_from(TypeId type, uint64_t bits, int divisor) {
  switch (type) {
    case TypeId::Bool: return Value::boolean(bits % 2);
    case TypeId::Double:
      return Value::real(divisor ? static_cast<double>(bits) / divisor : std::bit_cast<double>(bits));
    case TypeId::Float:
      return Value::of(
          type, divisor ? static_cast<float>(bits) / divisor : std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case TypeId::DateTimeTz: return Value::of(type, ZonedTime{static_cast<int64_t>(bits), 3600}.to_bytes());
    case TypeId::Uuid: return Value::of(type, fmt::format("{:016x}", bits));
    default:
      if (is_bytes(type)) return Value::of(type, fmt::format("{}", bits));
      return {type, 0, bits & (~uint64_t{0} >> (64 - 8 * width_of(type)))};
  }
}

// A mix of what each codec looks for: narrow ranges, runs, few distinct values, decimals and outliers.
Column random_column(Random& random, TypeId type, size_t size) {
  const int width = 1 + random() % 64, divisor = std::array{0, 0, 1, 100, -1000, 7}[random() % 6];
  const uint64_t run = std::array{1, 1, 9, 700}[random() % 4], spread = random() % 3 ? 1 : random();
  const uint64_t nulls = std::array{0, 0, 2, 50, 100}[random() % 5], outliers = random() % 2;
  Value value;
  return column_from(type, size, [&](size_t row) {
    if (row > 0 && random() % run != 0) return value;
    if (random() % 100 < nulls) return value = Value::null(type, random() % 4 ? plain_null : 1 + random() % 128);
    if (random() % 100 < outliers) return value = value_from(type, random() % 2 ? random() : uint64_t{1} << 63, 0);
    return value = value_from(type, (random() >> (64 - width)) * spread, divisor);
  });
}

Tile random_tile(Random& random, size_t size, std::vector<Attribute>& attributes) {
  constexpr std::array compressions = {"",        "",       "",     "lz4",   "zstd",    "none",
                                       "fastest", "faster", "fast", "small", "smaller", "smallest"};
  std::vector<Column> columns;
  for (int place = 0; place < 3; ++place) {
    const TypeId type = random() % 2   ? named_types()[random() % named_types().size()]
                        : random() % 2 ? TypeId::Double
                                       : TypeId::Float;
    columns.push_back(random_column(random, type, size));
    attributes.push_back({.name = "a", .type = type, .compression = compressions[random() % compressions.size()]});
    if (random() % 2) attributes.back().properties = {{"scale_factor", "0.01"}};
  }
  Tile tile = line_of(columns);
  if (random() % 2) return tile;
  tile.absent = Buffer::allocate(size);
  for (size_t row = 0; row < size; ++row) tile.absent_bytes()[row] = row > 0 && random() % 3 == 0;
  return random() % 2 ? tile : to_sparse(tile);
}

double bits_per_value(const Column& column, const Properties& properties = {}) {
  const Attribute attribute = {.name = "a", .type = column.type, .properties = properties};
  const Tile tile = line_of({column});
  const Bytes chunk = encode_chunk(tile, {&attribute, 1}).bytes;
  expect_same_cells(decode_chunk(chunk), tile);
  return 8.0 * chunk.size / column.size;
}

TEST(StoredFormat, KeepsEveryBit) {
  Random random(1);
  for (int turn = 0; turn < 500; ++turn) {
    SCOPED_TRACE(turn);
    std::vector<Attribute> attributes;
    const Tile tile = random_tile(random, std::array{1, 7, 8, 65, 511, 512, 513, 3001}[random() % 8], attributes);
    expect_same_cells(decode_chunk(encode_chunk(tile, attributes).bytes), tile);
  }
}

TEST(StoredFormat, TakesAboutTheBitsThatTheValuesHold) {
  Random random(2);
  const auto doubles = [](const std::function<double(size_t)>& at) {
    return column_from(TypeId::Double, 65536, [&](size_t row) { return Value::real(at(row)); });
  };
  EXPECT_LT(bits_per_value(doubles([](size_t) { return M_PI; })), 0.01);
  EXPECT_LT(bits_per_value(doubles([](size_t row) { return std::sqrt(row / 1000); })), 0.1);
  EXPECT_LT(bits_per_value(doubles([&](size_t) { return std::sqrt(random() % 16); })), 4.2);
  EXPECT_LT(bits_per_value(doubles([&](size_t) { return (27'000 + random() % 1024) / 100.0; })), 10.2);
  EXPECT_LT(bits_per_value(doubles([&](size_t) { return random() % 100 ? random() % 1024 : NAN; })), 10.5);
  EXPECT_LT(bits_per_value(doubles([&](size_t) { return static_cast<float>(1 + random() % 100'000'000 / 1e8); })),
            23.2);
  EXPECT_LT(bits_per_value(doubles([&](size_t) { return random() % 32768 * 0.0123456789 + 255.3; }),
                           {{"scale_factor", "0.0123456789"}, {"add_offset", "255.3"}}),
            15.2);
  EXPECT_LT(bits_per_value(column_from(TypeId::Int64, 65536,
                                       [&](size_t) { return Value::integer(-1'000'000'000'000 + random() % 8); })),
            3.2);
  EXPECT_LT(bits_per_value(column_from(TypeId::String, 65536,
                                       [&](size_t) { return Value::string(random() % 2 ? "north" : "south"); })),
            1.1);
  // Half are missing, and take one bit each to say so.
  EXPECT_LT(bits_per_value(column_from(
                TypeId::Int64, 65536,
                [&](size_t row) { return row % 2 ? Value::null(TypeId::Int64) : Value::integer(random()); })),
            33.1);
}

TEST(StoredFormat, ReadsRawValuesInPlace) {
  Random random(3);
  const Bytes chunk =
      encode_chunk(line_of({column_from(TypeId::Int64, 1000, [&](size_t) { return Value::integer(random()); })}), {})
          .bytes;
  EXPECT_EQ(decode_chunk(chunk).columns[0].data<char>(), chunk.view().data() + chunk.size - 8000);
}

TEST(StoredFormat, CountsOnlyCellsInItsStatistics) {
  const std::vector<Value> values = {Value::real(NAN), Value::real(-4), Value::null(TypeId::Double), Value::real(99),
                                     Value::real(2)};
  Tile tile = line_of({Column::from_values(TypeId::Double, values)});
  tile.absent = Buffer::filled(5, 0);
  tile.absent_bytes()[3] = 1;
  const EncodedChunk chunk = encode_chunk(tile, {});
  const ChunkDirectory directory = read_directory(chunk.bytes.view().substr(0, chunk.header_size));
  const Statistics& statistics = directory.attributes[0].statistics;
  EXPECT_EQ(directory.cells, 4U);
  EXPECT_EQ(std::tuple(statistics.values, statistics.nulls, statistics.nans), std::tuple(3U, 1U, 1U));
  EXPECT_EQ(std::pair(statistics.min.as<double>(), statistics.max.as<double>()), std::pair(-4.0, 2.0));
}

TEST(StoredFormat, RefusesEveryTruncation) {
  Random random(4);
  for (int turn = 0; turn < 10; ++turn) {
    std::vector<Attribute> attributes;
    const Tile tile = random_tile(random, 40, attributes);
    const Bytes chunk = encode_chunk(tile, attributes).bytes;
    for (size_t size = 0; size < chunk.size; ++size) EXPECT_THROW(decode_chunk({chunk.buffer, size}), Error) << size;
  }
}

TEST(StoredFormat, RefusesCellsOutOfOrder) {
  const std::vector<Value> rising = {Value::integer(1), Value::integer(9)}, falling = {rising[1], rising[0]};
  Tile tile = Tile::sparse({Column::from_values(TypeId::Int64, rising)}, {});
  tile.coordinates[0] = Column::from_values(TypeId::Int64, falling);
  EXPECT_THROW(decode_chunk(encode_chunk(tile, {}).bytes), Error);
}

// What test/fixtures/format_1.bin was made from. It has every codec, mapping and compressor of format version 1.
Schema fixture_schema() {
  Schema schema = {
      {{"constant", TypeId::Int32, false, Value::of<int32_t>(TypeId::Int32, 5)},
       {"packed", TypeId::Int64},
       {"raw", TypeId::UInt64},
       {"runs", TypeId::Date},
       {"decimal", TypeId::Double},
       {.name = "scaled", .type = TypeId::Float, .properties = {{"scale_factor", "0.0123"}, {"add_offset", "7.7"}}},
       {"bits", TypeId::Double},
       {"folded", TypeId::Float},
       {"dictionary", TypeId::String},
       {.name = "lz4", .type = TypeId::Binary, .compression = "lz4"},
       {.name = "zstd", .type = {TypeId::Sql, "pg_catalog.inet"}, .compression = "zstd"}},
      {{.name = "level", .range = {0, max_coordinate}, .label_type = TypeId::String},
       {"x", {-300, max_coordinate}, 100, 2}}};
  schema.dimensions[0].labels =
      column_from(TypeId::String, 2, [](size_t row) { return Value::string(row ? "top" : "ground"); });
  schema.properties = {{"title", "fixture"}};
  return schema;
}

Value fixture_value(size_t attribute, size_t row) {
  const uint64_t mixed = (row + 1) * 0x9e3779b97f4a7c15;
  switch (attribute) {
    case 0: return Value::of<int32_t>(TypeId::Int32, -7);
    case 1: return row % 9 == 0 ? Value::null(TypeId::Int64, 1 + row % 128) : Value::integer(mixed % 1000 - 500);
    case 2: return Value::of(TypeId::UInt64, mixed);
    case 3: return Value::of<int32_t>(TypeId::Date, row / 100 * 365);
    case 4: return Value::real(row % 100 == 50 ? M_PI * row : mixed % 5000 / 100.0);
    case 5: return Value::of(TypeId::Float, static_cast<float>(mixed % 2000) * 0.0123F + 7.7F);
    case 6: return Value::real(std::sqrt(static_cast<float>(row + 2000)));
    case 7: return Value::of(TypeId::Float, std::sqrt(static_cast<float>(row + 2000)) * (row % 2 ? 1 : -1));
    case 8: return Value::string(mixed % 3 ? "sea" : "land");
    case 9: return Value::of(TypeId::Binary, fmt::format("a long start that repeats {}", row));
    default: return Value::of(TypeId::Sql, fmt::format("2001:db8::{:x}", row));
  }
}

std::vector<Tile> fixture_tiles(const Schema& schema) {
  const auto columns = [&](size_t size) {
    std::vector<Column> made;
    for (const Attribute& attribute : schema.attributes) {
      made.push_back(column_from(attribute.type.id, size, [&](size_t row) { return fixture_value(made.size(), row); }));
    }
    return made;
  };
  Tile dense = Tile::dense({{0, 0}, {-300, 299}}, columns(600));
  dense.absent = Buffer::filled(600, 0);
  dense.absent_bytes()[17] = 1;
  return {dense, Tile::sparse({Column::repeat(Value::integer(1), 3),
                               column_from(TypeId::Int64, 3, [](size_t row) { return Value::integer(row << 40); })},
                              columns(3))};
}

TEST(StoredFormat, ReadsTheFixtureOfVersion1) {
  std::string bytes(1 << 16, '\0');
  FILE* file = std::fopen("test/fixtures/format_1.bin", "rb");
  ASSERT_NE(file, nullptr) << "run from the top of the repository";
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file));
  std::fclose(file);

  const EncodedArray array = decode_array(Bytes::copy_of(bytes));
  const Schema schema = fixture_schema();
  EXPECT_EQ(schema_text(array.schema, Dialect::Classic), schema_text(schema, Dialect::Classic));
  EXPECT_EQ(array.schema.properties, schema.properties);
  EXPECT_EQ(array.schema.attributes[5].properties, schema.attributes[5].properties);
  EXPECT_EQ(array.schema.dimensions[0].labels.at(1).bytes, "top");
  const std::vector<Tile> tiles = fixture_tiles(schema);
  ASSERT_EQ(array.chunks.size(), tiles.size());
  for (size_t place = 0; place < tiles.size(); ++place)
    expect_same_cells(decode_chunk(array.chunks[place]), tiles[place]);
}

}  // namespace
}  // namespace scidb
