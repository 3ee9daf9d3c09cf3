// Operators that put cells in a line.
#include <algorithm>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"
#include "engine/collect/tile_store.h"
#include "engine/expression/functions.h"
#include "formats/cell_order.h"

namespace scidb::afl {
namespace {

constexpr int64_t default_chunk_length = 1'000'000;

Schema line_of(std::vector<Attribute> attributes, const Schema& input, std::string dimension, int64_t chunk_length) {
  return {.attributes = std::move(attributes),
          .dimensions = {{std::move(dimension), {0, max_coordinate}, chunk_length}},
          .name = input.name};
}

int64_t chunk_length_for(const Schema& input) {
  return static_cast<int64_t>(std::clamp(volume(input.box()), 1.0, double{default_chunk_length}));
}

NodePtr sorted_line(RowSet& rows, std::span<const SortKey> keys, const Schema& schema, const Request& request) {
  auto tiles = std::make_shared<TileStore>();
  const auto keep = [&](int64_t start, Batch part) {
    const Box box{{start, start + static_cast<int64_t>(row_count(part)) - 1}};
    part.resize(schema.attributes.size());
    tiles->add(Tile::dense(box, std::move(part)));
  };
  sort_rows(rows, keys, keep, request.box[0]);
  return make_stored_tiles(schema, std::move(tiles));
}

NodePtr sort_cells(Node& input, std::vector<SortKey> keys, const Schema& schema, const Request& request) {
  std::vector<bool> wanted = request.attributes, follows = request.attributes;
  for (const SortKey& key : keys) {
    wanted[key.column] = true;
    // Equal values of these types can still be told apart.
    const TypeId type = schema.attributes[key.column].type.id;
    follows[key.column] = follows[key.column] && type >= TypeId::DateTimeTz;
  }
  // Stability only shows in attributes that follow the keys.
  const bool is_order_seen = std::find(follows.begin(), follows.end(), true) != follows.end();
  const auto rows = collect_rows(input, attributes_of(input.schema(), wanted),
                                 is_order_seen ? TileReader::Order::RowMajor : TileReader::Order::Any);
  for (SortKey& key : keys) make_comparable(schema.attributes[key.column].type, {{{rows.get(), &key.column}}});
  return sorted_line(*rows, keys, schema, request);
}

class Sort final : public BlockingNode {
 public:
  Sort(const Schema& schema, NodePtr input, std::vector<SortKey> keys)
      : BlockingNode("sort", schema, {std::move(input)}), declared_(schema), keys_(std::move(keys)) {}

 private:
  NodePtr compute(const Request& request) override { return sort_cells(input(), keys_, declared_, request); }

  Schema declared_;  // an operator above may edit the node's own
  std::vector<SortKey> keys_;
};

NodePtr bind_sort(Call& call) {
  const NodePtr input = call.array();
  const Schema& from = input->schema();
  const auto attribute_count = static_cast<int64_t>(from.attributes.size());
  std::vector<SortKey> keys;
  std::optional<int64_t> chunk_length = keyword_count(call, "chunk_size");
  while (call.more()) {
    const bool descending = call.peek().order == Syntax::Order::Descending;
    if (call.next_is(Syntax::Kind::Name)) {
      keys.push_back({call.attribute(from), descending});
      continue;
    }
    const int64_t number = call.integer("an attribute or its number");
    const bool is_attribute = number != 0 && number >= -attribute_count && number <= attribute_count;
    if (number > 0 && !call.more() && !chunk_length && (call.binder().modern() || !is_attribute)) {
      chunk_length = number;
    } else if (is_attribute) {
      keys.push_back({static_cast<size_t>(std::abs(number) - 1), number < 0 || descending});
    } else {
      throw call.error(sqlstate::invalid_parameter, "there is no attribute number {}", number);
    }
  }
  if (keys.empty()) keys.push_back({0});

  std::string name = !call.binder().modern() && from.rank() == 1 && !from.dataframe ? from.dimensions[0].name : "$n";
  if (const Syntax* given = call.keyword("dimension")) name = name_or_text(call, *given);
  const Schema schema = line_of(from.attributes, from, name, chunk_length.value_or(chunk_length_for(from)));
  return std::make_shared<Sort>(schema, input, std::move(keys));
}

NodePtr distinct_neighbours(Node& input, const Schema& schema) {
  RowSet values;
  for_each_batch(input, {attribute_of(input.schema(), 0)}, TileReader::Order::RowMajor,
                 [&](Batch batch, uint64_t sequence) { values.add(without_missing(std::move(batch), 1), sequence); });
  values.close();
  SortKey key{0};
  make_comparable(schema.attributes[0].type, {{{&values, &key.column}}});
  auto result = std::make_shared<RowSet>();
  parallel_for(values.batch_count(), [&](size_t number) {
    const Batch batch = values.batch(number);
    const Column repeats = shared_keys(batch, {&key, 1});
    if (number > 0) {
      const Batch before = values.batch(number - 1, values.start(number) - values.start(number - 1) - 1, 1);
      repeats.data<uint8_t>()[0] = compare(before[key.column], 0, batch[key.column], 0) == 0;
    }
    result->add(take_detached({batch[0]}, present_rows({{}, repeats.size, repeats.values, {}, {}})), number);
  });
  result->close();
  return make_numbered(schema, std::move(result));
}

NodePtr bind_uniq(Call& call) {
  const NodePtr input = call.array();
  const Schema& from = input->schema();
  if (from.rank() != 1 || from.attributes.size() != 1) {
    throw call.error(sqlstate::invalid_parameter, "the array must have one dimension and one attribute");
  }
  Schema schema =
      line_of(from.attributes, from, "i", optional_count(call, "chunk_size").value_or(default_chunk_length));
  schema.attributes[0].nullable = false;
  schema.attributes[0].default_value.reset();
  return make_blocking("uniq", schema, {input}, [=](const Request&) { return distinct_neighbours(*input, schema); });
}

NodePtr first_cells(Node& input, int64_t count, int64_t skipped, const Request& request) {
  auto tiles = std::make_shared<TileStore>();
  Box box = input.schema().box();
  // Sorted cells run from 0 without gaps, and the first few are found sooner than all.
  if (dynamic_cast<const Sort*>(&input)) box[0].high = clamp_coordinate(__int128{skipped} + count - 1);
  TileReader reader(input, {box, request.attributes}, TileReader::Order::RowMajor);
  for (std::optional<Tile> tile; count > 0 && (tile = reader.next());) {
    const Vector<Row> rows = present_rows(*tile);
    const int64_t first = std::min<int64_t>(skipped, std::ssize(rows)),
                  taken = std::min(count, std::ssize(rows) - first);
    skipped -= first;
    count -= taken;
    if (taken == 0) continue;
    if (taken == std::ssize(rows) && !tile->is_sparse()) {
      tiles->add(std::move(*tile));
    } else {
      for_each_box_of_run(select_rows(*tile, std::span(rows).subspan(first, taken)),
                          [&](const Tile& part) { tiles->add(part); });
    }
  }
  return make_stored_tiles(input.schema(), std::move(tiles));
}

NodePtr bind_limit(Call& call) {
  const NodePtr input = call.array();
  // A null or negative number stands for none.
  const auto number = [&](const Syntax* phrase, std::string_view what, int64_t otherwise) {
    if (phrase == nullptr || call.binder().constant(*phrase).is_null()) return otherwise;
    const int64_t given = call.binder().integer(*phrase, what);
    return given < 0 ? otherwise : given;
  };
  const Syntax* written = call.optional("count");
  const int64_t count = number(written != nullptr ? written : &call.next("a count"), "the count", INT64_MAX);
  const int64_t skipped = number(call.optional("offset"), "the offset", 0);
  return make_blocking("limit", input->schema(), {input},
                       [=](const Request& request) { return first_cells(*input, count, skipped, request); });
}

// The declared chunk of each cell, on the dimensions that have several. None if that leaves the order row-major.
struct ChunkNumbers {
  explicit ChunkNumbers(const Schema& schema) {
    if (formats::chunks_are_row_major(schema)) return;
    const std::vector<int64_t> lengths = declared_chunk_lengths(schema);
    for (size_t place = 0; place < schema.rank(); ++place) {
      const Range range = schema.dimensions[place].usable_range();
      if (lengths[place] >= range.length()) continue;
      const ExpressionPtr offset = call_function("-", {coordinate_of(place), constant(Value::integer(range.low))});
      numbers.push_back(call_function("/", {offset, constant(Value::integer(lengths[place]))}));
      grid.push_back({0, (range.length() - 1) / lengths[place]});
    }
  }

  // Whether a batch of neighbouring cells falls into a few long runs.
  bool are_few(double cells) const {
    constexpr double most_across = 64, least_cells = 1024;
    const double most = std::clamp(cells / least_cells, most_across, double{1 << bits});
    return volume(grid) <= most && volume(grid) <= most_across * static_cast<double>(grid[0].length());
  }
  ExpressionPtr as_one_number() const {
    ExpressionPtr number = numbers[0];
    for (size_t place = 1; place < numbers.size(); ++place) {
      const ExpressionPtr outer = call_function("*", {number, constant(Value::integer(grid[place].length()))});
      number = call_function("+", {outer, numbers[place]});
    }
    return number;
  }

  static constexpr int bits = 20;  // of that number, if they are few
  Expressions numbers;
  Box grid;
};

// At most each batch is sorted. The set puts their runs in order.
std::shared_ptr<RowSet> rows_by_chunk(Node& input, const Expressions& columns, const ChunkNumbers& chunks) {
  constexpr size_t worthy_run = 256;
  auto rows = std::make_shared<RowSet>();
  const SortKey key{columns.size()};
  const auto add_runs = [&](Batch batch, uint64_t sequence) {
    if (count_runs(batch.back()) * worthy_run > batch.back().size) batch = sort_batch(std::move(batch), {&key, 1});
    const Column column = std::exchange(batch.back(), {});
    const std::span numbers(column.data<uint64_t>(), column.size);
    for (size_t first = 0, end = 0; first < numbers.size(); first = end) {
      while (end < numbers.size() && numbers[end] == numbers[first]) ++end;
      rows->add(scidb::slice(batch, first, end - first), numbers[first] << (64 - ChunkNumbers::bits) | sequence);
    }
  };
  for_each_batch(input, columns + Expressions{chunks.as_one_number()}, TileReader::Order::RowMajor, add_runs);
  rows->close();
  return rows;
}

NodePtr unpack_cells(Node& input, const Schema& schema, const Request& request) {
  const Schema& from = input.schema();
  const size_t shown = schema.attributes.size() - from.attributes.size();
  Expressions columns;
  for (size_t place = 0; place < shown; ++place)
    columns.push_back(request.attributes[place] ? dimension_of(from, place) : nullptr);
  columns = columns +
            attributes_of(from, {request.attributes.begin() + static_cast<ptrdiff_t>(shown), request.attributes.end()});

  const ChunkNumbers chunks(from);
  const bool is_order_seen = std::ranges::count(columns, nullptr) < std::ssize(columns);
  if (schema.dataframe || chunks.numbers.empty() || !is_order_seen)
    return make_numbered(schema, collect_rows(input, columns, TileReader::Order::RowMajor));
  if (chunks.are_few(input.estimated_cells())) return make_numbered(schema, rows_by_chunk(input, columns, chunks));
  std::vector<SortKey> keys;
  while (keys.size() < chunks.numbers.size()) keys.push_back({columns.size() + keys.size()});
  return sorted_line(*collect_rows(input, columns + chunks.numbers, TileReader::Order::RowMajor), keys, schema,
                     request);
}

// Without a name for its dimension, the result is a dataframe.
NodePtr make_unpack(const NodePtr& input, const std::optional<std::string>& dimension,
                    std::optional<int64_t> chunk_length) {
  const Schema& from = input->schema();
  std::vector<Attribute> attributes;
  for (size_t place = 0; place < from.rank() && !from.dataframe; ++place)
    attributes.push_back(attribute_for(from, {true, place}));
  attributes.insert(attributes.end(), from.attributes.begin(), from.attributes.end());
  Schema schema =
      line_of(std::move(attributes), from, dimension.value_or("$seq"), chunk_length.value_or(chunk_length_for(from)));
  schema.dataframe = !dimension;
  return make_blocking("unpack", schema, {input},
                       [=](const Request& request) { return unpack_cells(*input, schema, request); });
}

NodePtr bind_unpack(Call& call) {
  const NodePtr input = call.array();
  const std::string dimension = call.new_name("a dimension");
  return make_unpack(input, dimension, optional_count(call, "chunk_size"));
}

NodePtr bind_flatten(Call& call) {
  const NodePtr input = call.array();
  std::optional<std::string> dimension;
  if (call.next_is(Syntax::Kind::Name)) dimension = call.new_name("a dimension");
  return make_unpack(input, dimension, optional_count(call, "cells_per_chunk"));
}

const Registration sort({.name = "sort",
                         .family = "order",
                         .signature = "sort(array [, attribute [asc|desc]]... [, chunk_size: n] [, dimension: name])",
                         .summary = "Puts the cells in a line from 0, ordered by the attributes, by default the first. "
                                    "Nulls come first, then NaN. Ties keep their row-major order. An attribute may be "
                                    "given by its number from 1, which is negative for descending order.",
                         .example = "sort(build(<v:int64>[i=0:2], (i + 2) % 3), v desc, dimension: n)",
                         .example_result = "{n} v\n{0} 2\n{1} 1\n{2} 0\n",
                         .bind = bind_sort,
                         .value_inputs = 1});

const Registration uniq({.name = "uniq",
                         .family = "order",
                         .signature = "uniq(array [, chunk_size: n])",
                         .summary = "Drops nulls and repeated neighbours from a line with one attribute. After sort, "
                                    "it gives the distinct values.",
                         .example = "uniq(sort(build(<v:int64>[k=0:9], k % 2)))",
                         .example_result = "{i} v\n{0} 0\n{1} 1\n",
                         .bind = bind_uniq,
                         .value_inputs = 1});

const Registration limit(
    {.name = "limit",
     .family = "order",
     .signature = "limit(array, count [, offset])",
     .summary = "Keeps the first cells in row-major order, after skipping `offset` of them. Coordinates are kept.",
     .example = "limit(build(<v:int64>[i=0:99], i * i), 2, 3)",
     .example_result = "{i} v\n{3} 9\n{4} 16\n",
     .bind = bind_limit,
     .value_inputs = 1});

const Registration unpack(
    {.name = "unpack",
     .family = "shape",
     .signature = "unpack(array, dimension [, chunk_size])",
     .summary =
         "Numbers the cells from 0, declared chunk by declared chunk, and turns their coordinates into attributes.",
     .example = "unpack(filter(build(<v:int64>[x=0:1; y=0:1], x + y), v = 1), n)",
     .example_result = "{n} x,y,v\n{0} 0,1,1\n{1} 1,0,1\n",
     .bind = bind_unpack,
     .value_inputs = 1});

const Registration flatten(
    {.name = "flatten",
     .family = "shape",
     .signature = "flatten(array [, dimension] [, cells_per_chunk: n])",
     .summary =
         "Turns an array into a dataframe, with its coordinates as attributes. With a dimension's name it is unpack.",
     .example = "aggregate(flatten(build(<v:int64>[x=1:4], 0)), sum(x))",
     .example_result = "{i} x_sum\n{0} 10\n",
     .bind = bind_flatten,
     .value_inputs = 1});

}  // namespace
}  // namespace scidb::afl
