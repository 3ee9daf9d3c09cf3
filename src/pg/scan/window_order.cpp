#include <algorithm>
#include <cmath>

#include "array/hash.h"
#include "array/labels.h"
#include "engine/collect/keyed_rows.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "pg/scan/kernels.h"
#include "pg/scan/window_order.h"

namespace scidb::pg {
namespace {

// The place of each value in their order. A missing one keeps that.
Column places_in_order(const Column& values) {
  const SortKey key{0};
  const Vector<Row> order = sorted_order({values}, {&key, 1});
  Column places = Column::allocate(TypeId::Int64, values.size);
  for (size_t place = 0; place < order.size(); ++place)
    places.data<int64_t>()[order[place]] = static_cast<int64_t>(place);
  places.missing = values.missing;
  return places;
}

// The rows that have fewer than `most_rank` before them and their peers in their partition, in the keys' order.
Vector<Row> leading_rows(const Batch& batch, std::span<const SortKey> keys, size_t partition_keys, int64_t most_rank) {
  Vector<Row> order = sorted_order(batch, keys);
  Batch sorted(batch.size());
  for (const SortKey& key : keys) sorted[key.column] = take(batch[key.column], order);
  const Column shared = shared_keys(sorted, keys);
  size_t kept = 0;
  for (size_t row = 0, partition = 0, peers = 0; row < order.size(); ++row) {
    const size_t count = shared.data<uint8_t>()[row];
    if (count < partition_keys) partition = row;
    if (count < keys.size()) peers = row;
    if (static_cast<int64_t>(peers - partition) < most_rank) order[kept++] = order[row];
  }
  order.resize(kept);
  return order;
}

// Whether the batch's partitions seem to be much longer than the ranks that are wanted, going by a sample.
bool may_leave_out_most(const Batch& batch, std::span<const SortKey> partition_keys, int64_t most_rank) {
  const size_t size = row_count(batch), sample = std::min<size_t>(size, 256);
  const auto wanted = static_cast<double>(most_rank);
  if (partition_keys.empty()) return static_cast<double>(size) > 2 * wanted;
  Batch keys;
  std::vector<SortKey> order;
  Vector<Row> rows(sample);
  for (size_t row = 0; row < sample; ++row) rows[row] = row * size / sample + mix_bits(row) % (size / sample);
  for (const SortKey& key : partition_keys) {
    order.push_back({keys.size()});
    keys.push_back(take(batch[key.column], rows));
  }
  const Column shared = shared_keys(sort_batch(std::move(keys), order), order);
  double pairs = 0, run = 0;
  for (size_t row = 0; row < sample; ++row) pairs += run = shared.data<uint8_t>()[row] == order.size() ? run + 1 : 0;
  // Each of the others in a row's partition had this chance to be drawn too.
  const double chance = static_cast<double>(sample) / static_cast<double>(size);
  return 1 + 2 * pairs / static_cast<double>(sample) / chance > 2 * wanted;
}

// AFL's order starts with NaN, so in sorted labels it would be at an end.
bool may_hold_nan(const Dimension& axis) {
  if (!is_floating(axis.label_type) || axis.labels.size == 0) return axis.label_type == TypeId::Numeric;
  const auto is_nan = [&](size_t row) {
    return std::isnan(cast_value(axis.labels.at(row), TypeId::Double).as<double>());
  };
  return is_nan(0) || is_nan(axis.labels.size - 1);
}

}  // namespace

WindowOrder::WindowOrder(Term window, Operands& operands, bool comes_first) : partition_keys_(window.number()) {
  std::vector<Term> keys;
  for (int place = 0; place < window.size() && window[place].kind() == Term::Kind::Sort; ++place)
    keys.push_back(window[place]);
  if (comes_first && follow_axes(keys, operands)) return;
  for (const Term key : keys) keys_.push_back(key_of(key, operands));
}

bool WindowOrder::follow_axes(const std::vector<Term>& keys, Operands& operands) {
  std::vector<Axis> axes;
  for (const Term key : keys) {
    const std::optional<size_t> place = operands.translator().dimension_in(key[0]);
    if (!place || std::ranges::count(axes, *place, &Axis::dimension) > 0) return false;
    const Dimension& axis = operands.translator().schema().dimensions[*place];
    const LabelOrder order = axis.is_labelled() ? order_of(axis.labels) : LabelOrder::Rising;
    if (order == LabelOrder::Unsorted || may_hold_nan(axis)) return false;
    axes.push_back({*place, (order == LabelOrder::Falling) != ((key.number() & Term::Descending) != 0)});
  }
  for (size_t key = 0; key < keys.size(); ++key) {
    const bool is_labelled = operands.translator().schema().dimensions[axes[key].dimension].is_labelled();
    keys_.push_back(
        {is_labelled ? operands.add(coordinate_of(axes[key].dimension)) : operands.value(keys[key][0]), false, true});
  }
  axes_ = std::move(axes);
  return true;
}

WindowOrder::Key WindowOrder::key_of(Term key, Operands& operands) {
  Key made{nullptr, (key.number() & Term::Descending) != 0, (key.number() & Term::NullsFirst) != 0};
  const TypeId type = computing_type(key[0].type());
  if (type == TypeId::Numeric) {
    if (const std::optional<Operands::Scaled> scaled = operands.scaled(key[0])) made.operand = scaled->integers;
  } else if (type == TypeId::String) {
    made.numbers = operands.lessons().new_numbers(key[0], type, 0.1);
    if (made.numbers) made.operand = operands.add(ValueNumbers::number_of(made.numbers, operands.translator()(key[0])));
  }
  if (!made.operand) made.operand = operands.value(key[0]);
  return made;
}

Expressions WindowOrder::arguments() const {
  Expressions operands;
  for (const Key& key : keys_) operands.push_back(key.operand);
  return operands;
}

NodePtr WindowOrder::arranged(NodePtr cells) const {
  if (!axes_) return cells;
  std::vector<Axis> axes = *axes_;
  for (size_t dimension = 0; dimension < cells->schema().rank(); ++dimension) {
    if (std::ranges::count(axes, dimension, &Axis::dimension) == 0) axes.push_back({dimension, false});
  }
  if (std::ranges::is_sorted(axes, {}, &Axis::dimension) && std::ranges::none_of(axes, &Axis::reversed)) return cells;
  std::vector<Dimension> dimensions;
  std::vector<AxisMap> maps(axes.size());
  for (const auto& [dimension, reversed] : axes) {
    const Range range = cells->schema().dimensions[dimension].usable_range();
    maps[dimension] = {.output = dimensions.size(), .step = reversed ? -1 : 1};
    dimensions.push_back({"axis", reversed ? Range{-range.high, -range.low} : range});
  }
  return make_remap(std::move(cells), std::move(dimensions), std::move(maps));
}

// What orders in AFL as the key does in SQL, but for nulls.
Expressions WindowOrder::ordered_values(const Key& key, bool has_all_rows) {
  const ExpressionPtr& value = key.operand;
  if (key.numbers && has_all_rows) return {value_at_row(places_in_order(key.numbers->values()), TypeId::Int64, value)};
  if (value->type.id != TypeId::Numeric) return {is_floating(value->type.id) ? sql_rank(value) : value};
  const ExpressionPtr nan = constant(Value::of<std::string_view>(TypeId::Numeric, "NaN"));
  return {decimal_compare(Comparison::Equal, value, nan), value};
}

WindowOrder::Order WindowOrder::order_among(Expressions& columns, bool has_all_rows) const {
  Order order;
  const auto add = [&](const ExpressionPtr& value, bool descending) {
    const size_t column = value->kind == Expression::Kind::Attribute ? value->place : columns.size();
    columns.resize(std::max(columns.size(), column + 1));
    columns[column] = value;
    order.keys.push_back({column, descending});
  };
  for (size_t place = 0; place < keys_.size(); ++place) {
    const Key& key = keys_[place];
    for (const ExpressionPtr& value : ordered_values(key, has_all_rows)) {
      // The sorter takes a null for the least value.
      if (!value->nullable || key.nulls_first != key.descending) {
        add(value, key.descending);
      } else if (is_bytes(value->type.id)) {
        add(call_function("is_null", {value}), key.nulls_first);
        add(value, key.descending);
      } else {
        add(call_function("-", {constant(Value::integer(-1)), sql_rank(value)}), !key.descending);
      }
    }
    if (place < partition_keys_) order.partition_keys = order.keys.size();
  }
  return order;
}

std::shared_ptr<RowSet> WindowOrder::collect(Node& cells, std::optional<int64_t> most_rank) const {
  Expressions columns = every_attribute(cells.schema());
  const bool orders_text = std::ranges::any_of(std::span(keys_).subspan(partition_keys_),
                                               [](const Key& key) { return key.numbers != nullptr; });
  if (!most_rank || axes_ || keys_.empty() || orders_text)
    return collect_rows(cells, columns, TileReader::Order::RowMajor);
  const size_t operands = columns.size();
  const Order order = order_among(columns, false);
  auto rows = std::make_shared<RowSet>();
  for_each_batch(cells, columns, TileReader::Order::RowMajor, [&](Batch batch, uint64_t sequence) {
    if (may_leave_out_most(batch, std::span(order.keys).first(order.partition_keys), *most_rank))
      batch = take_detached(batch, leading_rows(batch, order.keys, order.partition_keys, *most_rank));
    batch.resize(operands);
    rows->add(std::move(batch), sequence);
  });
  rows->close();
  return rows;
}

std::shared_ptr<Partitions> WindowOrder::sort(NodePtr line, Expressions kept) const {
  const auto [order, partition_keys] = order_among(kept, true);
  const auto rows = collect_rows(*line, kept, TileReader::Order::RowMajor);
  line.reset();  // the sort needs its memory
  return std::shared_ptr<Partitions>(
      new Partitions{{*rows, order, axes_ || order.empty()}, partition_keys, order.size()});
}

}  // namespace scidb::pg
