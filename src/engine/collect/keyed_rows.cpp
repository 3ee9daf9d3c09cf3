#include "engine/collect/keyed_rows.h"

#include <algorithm>
#include <numeric>

#include "engine/collect/key_grid.h"
#include "engine/collect/key_table.h"
#include "engine/collect/ordering.h"
#include "engine/expression/keyed_kernels.h"
#include "engine/nodes/nodes.h"

namespace scidb {

struct KeyedRows::Index {
  // Returns each row's number.
  Vector<Row> insert(std::span<const Column> keys) {
    for (const Column& key : keys) types.push_back(key.type);
    Vector<Row> numbers = keys.size() == 1 && KeyGrid::takes(keys[0].type) ? insert_by_place(keys[0]) : Vector<Row>();
    return by_place.empty() ? table.insert(keys) : std::move(numbers);
  }

  Vector<Row> find(std::span<const Column> keys) const {
    if (by_place.empty()) return table.find(keys);
    const Column codes = order_codes(keys[0]);
    Vector<Row> numbers(codes.size);
    const uint64_t outside = by_place.size() - 1;
    const auto look_up = [&](const auto& number_at) {
      std::transform(codes.data<uint64_t>(), codes.data<uint64_t>() + codes.size, numbers.begin(),
                     [=, least = least_code](uint64_t code) { return number_at(code - least); });
    };
    if (fills_places) {
      look_up([=](uint64_t place) { return place < outside ? static_cast<Row>(place) : no_row; });
    } else {
      look_up([=, known = by_place.data()](uint64_t place) { return known[std::min(place, outside)]; });
    }
    if (keys[0].missing) redirect_rows(keys[0].missing_bytes(), no_row, numbers);
    return numbers;
  }

  // Integers that lie close together take no hashing. For others this does nothing.
  Vector<Row> insert_by_place(const Column& key) {
    constexpr uint64_t most_places_per_row = 8;
    const Column coded = order_codes(key);
    const auto* codes = coded.data<uint64_t>();
    uint64_t least = UINT64_MAX, greatest = 0;
    for (size_t row = 0; row < key.size; ++row) {
      if (key.is_missing(row)) continue;
      least = std::min(least, codes[row]);
      greatest = std::max(greatest, codes[row]);
    }
    if (least > greatest || greatest - least > most_places_per_row * key.size + piece_rows) return {};
    least_code = least;
    by_place.assign(greatest - least + 2, no_row);
    for (size_t row = 0; row < key.size; ++row) {
      if (!key.is_missing(row)) by_place[codes[row] - least] = 0;
    }
    Row next = 0;
    for (Row& number : by_place) {
      if (number != no_row) number = next++;
    }
    fills_places = next == by_place.size() - 1;
    return find({&key, 1});
  }

  Row count_of(Row number) const { return starts[number + 1] - starts[number]; }

  std::vector<TypeId> types;
  KeyTable table;
  Vector<Row> by_place;  // in place of the table; the last is for keys outside
  uint64_t least_code = 0;
  bool fills_places = false;  // so that each number is its place
  Vector<Row> starts;         // of each number's rows, and then their end
  Row most_rows = 0;          // of one number
  Row unmatched = no_row;     // the number of all other keys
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

Schema with_match_dimension(Schema schema, Row matches) {
  schema.dimensions.push_back({"match", {0, Coordinate{matches} - 1}});
  schema.dataframe = false;
  return schema;
}

// The input's last attribute is the number of the cell's keys.
class EachMatch final : public Node {
 public:
  EachMatch(const NodePtr& numbered, std::shared_ptr<const KeyedRows::Index> index)
      : Node("each match", with_match_dimension(numbered->schema(), index->most_rows), {numbered}),
        index_(std::move(index)) {}

  void produce(const Box& box, TileSink sink) const override {
    input().produce({box.begin(), box.end() - 1}, [&](const Tile& tile) {
      for_each_piece(tile, piece_rows, [&](const Tile& piece) { pass_on(piece, box.back(), sink); });
    });
  }

 private:
  // All first matches, then all second ones, so that no tile grows.
  void pass_on(Tile cells, Range matches, TileSink sink) const {
    Vector<Row> kept;
    for (Coordinate match = matches.low; match <= matches.high; ++match) {
      checkpoint();
      const Column& numbers = cells.columns.back();
      kept.clear();
      for (Row row = 0; row < cells.size; ++row) {
        if (!cells.is_absent(row) && !numbers.is_missing(row) && index_->count_of(numbers.data<Row>()[row]) > match)
          kept.push_back(row);
      }
      if (kept.empty()) return;
      cells = select_rows(cells, kept);
      sink(matched(cells, match));
    }
  }

  Tile matched(Tile cells, Coordinate match) const {
    const Column numbers = std::exchange(cells.columns.back(), Column::allocate(TypeId::Int32, cells.size));
    std::transform(numbers.data<Row>(), numbers.data<Row>() + cells.size, cells.columns.back().data<Row>(),
                   [&](Row number) { return index_->starts[number] + static_cast<Row>(match); });
    cells.coordinates.push_back(Column::repeat(Value::integer(match), cells.size));
    cells.box.push_back({match, match});
    return cells;
  }

  Regions prepare(const Request& request) override {
    Request needed{{request.box.begin(), request.box.end() - 1}, request.attributes};
    needed.attributes.back() = true;
    Regions regions = input().open(std::move(needed));
    for (Region& region : regions) {
      region.box.push_back(request.box.back());
      region.cells *= static_cast<double>(request.box.back().length());
    }
    return regions;
  }

  std::shared_ptr<const KeyedRows::Index> index_;
};

}  // namespace

bool KeyedRows::fit(double rows, double bytes) {
  return bytes + rows * hashed_bytes <= static_cast<double>(memory_limit()) / 8;
}

KeyedRows::KeyedRows(const Batch& rows, size_t key_count, bool keeps_unmatched) : index_(std::make_shared<Index>()) {
  const Vector<Row> numbers = index_->insert(std::span(rows).first(key_count));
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

bool KeyedRows::has_repeated_keys() const { return index_->most_rows > 1; }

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

NodePtr KeyedRows::each_match(const NodePtr& cells, Expressions keys) const {
  const Schema& schema = cells->schema();
  std::vector<Attribute> attributes = schema.attributes;
  attributes.push_back({"row", TypeId::Int32});
  Expressions values = every_attribute(schema);
  values.push_back(key_number(std::move(keys)));
  return std::make_shared<EachMatch>(make_compute(cells, std::move(attributes), std::move(values)), index_);
}

ExpressionPtr value_at_row(Column values, const Type& type, ExpressionPtr row) {
  if (count_zeros(values.missing_bytes(), values.size) == values.size) values.missing = {};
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
