#include "engine/collect/keyed_rows.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "engine/collect/key_grid.h"
#include "engine/collect/key_table.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/keyed_kernels.h"
#include "engine/nodes/nodes.h"

namespace scidb {

namespace {

// Each key as a value that is never missing, and whether it was.
Batch with_nulls_as_values(std::span<const Column> keys) {
  Batch both;
  for (const Column& key : keys) {
    Vector<Row> rows(key.size);
    std::iota(rows.begin(), rows.end(), 0);
    if (key.missing) redirect_rows(key.missing_bytes(), no_row, rows);
    both.push_back(take(key, rows));
    both.back().missing = {};
    both.push_back({TypeId::UInt8, key.size, no_row_marks(rows)});
  }
  return both;
}

}  // namespace

struct KeyedRows::Index {
  // Returns each row's number.
  Vector<Row> insert(std::span<const Column> keys) {
    for (const Column& key : keys) types.push_back(key.type);
    if (matches_nulls) return table.insert(with_nulls_as_values(keys));
    Vector<Row> numbers = insert_by_place(keys);
    return grid ? std::move(numbers) : table.insert(keys);
  }

  Vector<Row> find(std::span<const Column> keys) const {
    if (matches_nulls) return table.find(with_nulls_as_values(keys));
    return grid ? numbers_at(grid->find(keys)) : table.find(keys);
  }

  Vector<Row> numbers_at(Vector<Row> places) const {
    if (by_place.empty()) return places;
    const Row outside = by_place.size() - 1;
    std::ranges::transform(places, places.begin(),
                           [=, known = by_place.data()](Row place) { return known[std::min(place, outside)]; });
    return places;
  }

  // Integers that lie close together take no hashing. For others this does nothing.
  Vector<Row> insert_by_place(std::span<const Column> keys) {
    constexpr double most_places_per_row = 8;
    const double most =
        std::min<double>(most_places_per_row * static_cast<double>(keys[0].size) + piece_rows, INT32_MAX);
    grid = KeyGrid::around(keys);
    if (grid && grid->size() > most) grid.reset();
    if (!grid) return {};
    Vector<Row> places = grid->find(keys);
    by_place.assign(static_cast<size_t>(grid->size()) + 1, no_row);
    for (const Row place : places) {
      if (place != no_row) by_place[place] = 0;
    }
    Row next = 0;
    for (Row& number : by_place) {
      if (number != no_row) number = next++;
    }
    if (next == by_place.size() - 1) by_place = Vector<Row>();
    return numbers_at(std::move(places));
  }

  Row count_of(Row number) const { return starts[number + 1] - starts[number]; }

  std::vector<TypeId> types;
  KeyTable table;
  std::optional<KeyGrid> grid;  // in place of the table
  Vector<Row> by_place;         // the last is for keys outside; empty if each number is its place
  bool matches_nulls = false;
  Vector<Row> starts;      // of each number's rows, and then their end
  Row most_rows = 0;       // of one number
  Row unmatched = no_row;  // the number of all other keys
};

namespace {

void find_key_numbers(const KernelCall& call) {
  const auto& index = state_of<KeyedRows::Index>(call);
  Batch keys;
  for (size_t key = 0; key < index.types.size(); ++key) keys.push_back(argument_column(call, index.types[key], key));
  const Vector<Row> numbers = index.find(keys);
  std::ranges::transform(numbers, call.result<Row>(),
                         [last = index.unmatched](Row number) { return std::min(number, last); });
  if (index.unmatched == no_row) mark_no_rows(numbers, call.out_missing);
}

void test_keys(const KernelCall& call) {
  const auto& index = state_of<KeyedRows::Index>(call);
  const Column keys = argument_column(call, index.types.front());
  std::ranges::transform(index.find({&keys, 1}), call.result<uint8_t>(), [](Row number) { return number != no_row; });
}

void read_rows(const KernelCall& call) {
  const Column& values = state_of<Column>(call);
  const auto read = [rows = call.argument<Row>(0), size = call.size, last = values.size - 1](const auto* from,
                                                                                             auto* to) {
#pragma GCC unroll 4
    for (size_t place = 0; place < size; ++place) to[place] = from[std::min<size_t>(rows[place], last)];
  };
  with_width(width_of(values.type), [&]<class T>(T) { read(values.data<T>(), call.result<T>()); });
  if (values.missing) read(values.missing_bytes(), call.out_missing);
}

// A long column is read at random, and stays in a nearer cache if its integers are narrow.
TypeId type_for_reading(const Column& values) {
  constexpr size_t cached_bytes = size_t{1} << 20;
  const bool is_wide = values.type == TypeId::Int64 || values.type == TypeId::Int32;
  const auto grid = is_wide && values.byte_size() > cached_bytes ? KeyGrid::around({&values, 1}) : std::nullopt;
  if (!grid) return values.type;
  const auto fits = [ends = grid->ends_of(0)]<class T>(T) {
    return std::in_range<T>(ends.first) && std::in_range<T>(ends.second);
  };
  return fits(int8_t{})    ? TypeId::Int8
         : fits(int16_t{}) ? TypeId::Int16
         : fits(int32_t{}) ? TypeId::Int32
                           : values.type;
}

Schema with_match_dimension(Schema schema, Row matches) {
  schema.dimensions.push_back({"match", {0, Coordinate{matches} - 1}});
  schema.dataframe = false;
  return schema;
}

// The input's last attribute is the number of the cell's keys. With a test, a cell's match of nulls comes last.
class Matches final : public Node {
 public:
  Matches(const NodePtr& numbered, std::shared_ptr<const KeyedRows::Index> index, ExpressionPtr test, bool only_first)
      : Node(only_first ? "first match" : "each match",
             only_first ? numbered->schema()
                        : with_match_dimension(numbered->schema(), index->most_rows + (test != nullptr)),
             {numbered}),
        index_(std::move(index)),
        tested_attributes_(request_for(numbered->schema(), {test}).attributes),
        only_first_(only_first) {
    if (test) test_.emplace(std::move(test));
  }

  void produce(const Box& box, TileSink sink) const override {
    input().produce(box_of_input(box), [&](const Tile& tile) {
      for_each_piece(tile, piece_rows, [&](const Tile& piece) {
        only_first_ ? pass_on_first(piece, sink) : pass_on_each(piece, box.back(), sink);
      });
    });
  }

 private:
  // Rows of a tile, rising, and the keyed row that each is paired with.
  using VisitPairs = FunctionRef<void(std::span<const Row> cells, std::span<const Row> rows, Coordinate match)>;

  static Column column_of(std::span<const Row> rows) {
    Column column = Column::allocate(TypeId::Int32, rows.size());
    std::ranges::copy(rows, column.data<Row>());
    return column;
  }
  Box box_of_input(const Box& box) const { return {box.begin(), box.end() - !only_first_}; }
  Row row_of_nulls() const { return index_->starts.back() - 1; }

  // Returns the first row that passes the test for each cell, or else the row of nulls. It visits all first matches,
  // then all second ones, so that no tile grows. Few cells try several at once, which keeps the test's vectors full.
  Vector<Row> visit_matches(const Tile& tile, Range matches, VisitPairs visit) const {
    const Column& keys = tile.columns.back();
    const Row *numbers = keys.data<Row>(), untested = test_ ? index_->unmatched : no_row, none = row_of_nulls();
    Vector<Row> found(tile.size, none), left = present_rows(tile), cells, rows;
    std::erase_if(left, [&](Row cell) { return keys.is_missing(cell) || numbers[cell] == untested; });
    for (Coordinate match = matches.low; match <= matches.high && !left.empty();) {
      checkpoint();
      cells.clear();
      rows.clear();
      const Coordinate least = match;
      Vector<size_t> ends;  // of each match's pairs
      for (; match <= matches.high && !left.empty() && cells.size() < piece_rows / 2; ++match) {
        std::erase_if(left, [&](Row cell) {
          return index_->count_of(numbers[cell]) <= match || (only_first_ && found[cell] != none);
        });
        cells.insert(cells.end(), left.begin(), left.end());
        rows.resize(cells.size());
        std::ranges::transform(left, rows.end() - std::ssize(left),
                               [&](Row cell) { return index_->starts[numbers[cell]] + static_cast<Row>(match); });
        ends.push_back(cells.size());
      }
      const Column truth = test_ && !cells.empty() ? test_pairs(tile, cells, rows) : Column();
      for (size_t tried = 0, first = 0; tried < ends.size(); first = ends[tried++]) {
        size_t kept = truth ? first : ends[tried];
        for (size_t pair = kept; pair < ends[tried]; ++pair) {
          cells[kept] = cells[pair];
          rows[kept] = rows[pair];
          kept += truth.data<uint8_t>()[pair] != 0 && !truth.is_missing(pair);
        }
        for (size_t pair = first; truth && pair < kept; ++pair)
          found[cells[pair]] = std::min(found[cells[pair]], rows[pair]);
        visit({cells.data() + first, kept - first}, {rows.data() + first, kept - first},
              least + static_cast<Coordinate>(tried));
      }
    }
    return found;
  }

  Column test_pairs(const Tile& tile, std::span<const Row> cells, std::span<const Row> rows) const {
    Tile pairs{tile.box, cells.size(), {}, {}, Batch(tile.columns.size())};
    for (size_t axis = 0; axis < tile.box.size(); ++axis)
      pairs.coordinates.push_back(take(tile.coordinate_column(axis), cells));
    for (size_t place = 0; place + 1 < tile.columns.size(); ++place) {
      if (tested_attributes_[place]) pairs.columns[place] = take(tile.columns[place], cells);
    }
    pairs.columns.back() = column_of(rows);
    return test_->evaluate(pairs);
  }

  void pass_on_first(Tile tile, TileSink sink) const {
    tile.columns.back() = column_of(visit_matches(tile, {0, index_->most_rows}, [](auto, auto, Coordinate) {}));
    sink(tile);
  }

  void pass_on_each(const Tile& tile, Range matches, TileSink sink) const {
    const auto pass_on = [&](std::span<const Row> cells, std::span<const Row> rows, Coordinate match) {
      if (match < matches.low || cells.empty()) return;
      Tile pairs = select_rows(tile, cells);
      pairs.columns.back() = column_of(rows);
      pairs.coordinates.push_back(Column::repeat(Value::integer(match), pairs.size));
      pairs.box.push_back({match, match});
      sink(pairs);
    };
    const bool wants_unmatched = matches.contains(index_->most_rows);
    const Vector<Row> found = visit_matches(tile, {wants_unmatched ? 0 : matches.low, matches.high}, pass_on);
    if (!wants_unmatched) return;
    Vector<Row> alone = present_rows(tile);
    std::erase_if(alone, [&, none = row_of_nulls()](Row cell) { return found[cell] != none; });
    pass_on(alone, Vector<Row>(alone.size(), row_of_nulls()), index_->most_rows);
  }

  Regions prepare(const Request& request) override {
    Request needed{box_of_input(request.box), request.attributes};
    needed.attributes.back() = true;
    for (size_t place = 0; place < tested_attributes_.size(); ++place)
      needed.attributes[place] = needed.attributes[place] || tested_attributes_[place];
    Regions regions = input().open(std::move(needed));
    if (only_first_) return regions;
    for (Region& region : regions) {
      region.box.push_back(request.box.back());
      region.cells *= static_cast<double>(request.box.back().length());
    }
    return regions;
  }

  std::shared_ptr<const KeyedRows::Index> index_;
  std::optional<Evaluator> test_;
  std::vector<bool> tested_attributes_;
  bool only_first_;
};

}  // namespace

bool KeyedRows::fit(double rows, double bytes) {
  return bytes + rows * hashed_bytes <= static_cast<double>(memory_limit()) / 8;
}

KeyedRows::KeyedRows(const Batch& rows, size_t key_count, Matching matching) : index_(std::make_shared<Index>()) {
  const std::span<const Column> keys = std::span(rows).first(key_count);
  const bool keeps_unmatched = matching == Matching::AnyAtLast;
  index_->matches_nulls = matching == Matching::NullsToo && std::ranges::any_of(keys, &Column::has_missing);
  const Vector<Row> numbers = index_->insert(keys);
  Vector<Row>& starts = index_->starts;
  starts.resize(numbers.size() + 2);
  for (const Row number : numbers) {
    if (number != no_row) index_->most_rows = std::max(index_->most_rows, ++starts[number]);
  }
  if (keeps_unmatched) {
    index_->unmatched = std::ranges::find(starts, 0) - starts.begin();
    index_->most_rows = std::max(index_->most_rows, ++starts[index_->unmatched]);
  }
  // These are the ends, until each row has been put before its number's.
  std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
  Vector<Row> order(std::max<Row>(starts.back(), 1), no_row);
  for (size_t row = numbers.size(); row-- > 0;) {
    if (numbers[row] != no_row) order[--starts[numbers[row]]] = static_cast<Row>(row);
  }
  if (keeps_unmatched) --starts[index_->unmatched];
  values_ = take(std::span(rows).subspan(key_count), order);
}

size_t KeyedRows::size() const { return index_->starts.back(); }

size_t KeyedRows::most_rows() const { return index_->most_rows; }

ExpressionPtr KeyedRows::key_number(Expressions keys) const {
  return call({.name = "number of key",
               .parameters = index_->types,
               .result = TypeId::Int32,
               .kernel = find_key_numbers,
               .nulls = Nulls::Custom,
               .reads_skip = false,
               .never_null = index_->unmatched != no_row,
               .state = index_},
              std::move(keys));
}

ExpressionPtr KeyedRows::has_key(ExpressionPtr key) const {
  return call({.name = "has key",
               .parameters = index_->types,
               .result = TypeId::Bool,
               .kernel = test_keys,
               .reads_skip = false,
               .state = index_},
              {std::move(key)});
}

NodePtr KeyedRows::each_match(const NodePtr& cells, Expressions keys) const {
  const Schema& schema = cells->schema();
  std::vector<Attribute> attributes = schema.attributes;
  attributes.push_back({"row", TypeId::Int32});
  Expressions values = every_attribute(schema);
  values.push_back(key_number(std::move(keys)));
  return std::make_shared<Matches>(make_compute(cells, std::move(attributes), std::move(values)), index_, nullptr,
                                   false);
}

NodePtr KeyedRows::each_passing_match(const NodePtr& numbered, ExpressionPtr test) const {
  return std::make_shared<Matches>(numbered, index_, std::move(test), false);
}

NodePtr KeyedRows::first_passing_match(const NodePtr& numbered, ExpressionPtr test) const {
  return std::make_shared<Matches>(numbered, index_, std::move(test), true);
}

ExpressionPtr KeyedRows::nth_row(ExpressionPtr number, Row place) const {
  if (!has_repeated_keys()) return number;
  const Column rows = Column::allocate(TypeId::Int32, index_->unmatched + 1);
  for (Row key = 0; key < rows.size; ++key)
    rows.data<Row>()[key] = place < index_->count_of(key) ? index_->starts[key] + place : size() - 1;
  return value_at_row(rows, TypeId::Int32, std::move(number));
}

ExpressionPtr value_at_row(Column values, const Type& type, ExpressionPtr row) {
  if (!values.has_missing()) values.missing = {};
  if (const TypeId narrow = type_for_reading(values); narrow != values.type)
    return cast(value_at_row(cast_column(values, narrow), narrow, std::move(row)), values.type);
  Expression value = *call({.name = "value at row",
                            .parameters = {TypeId::Int32},
                            .result = type.id,
                            .kernel = read_rows,
                            .nulls = Nulls::Custom,
                            .reads_skip = false,
                            .never_null = !values.missing,
                            .state = std::make_shared<Column>(values)},
                           {std::move(row)});
  value.type = type;
  return std::make_shared<const Expression>(std::move(value));
}

}  // namespace scidb
