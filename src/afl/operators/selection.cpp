// The operators that select by coordinates or labels.
#include <algorithm>
#include <cmath>
#include <utility>

#include "afl/call.h"
#include "array/labels.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "engine/runtime.h"
#include "formats/netcdf/cf_time.h"

namespace scidb::afl {
namespace {

// A place on an axis, as it was written.
struct Mark {
  Value value;  // null for an open end
  bool nearest;
};

// The 64-bit type that holds both the mark and an axis's integers, or else double.
TypeId type_holding(const Value& mark, TypeId axis_type) {
  if (!is_integer(mark.type)) return TypeId::Double;
  if (axis_type == TypeId::UInt64) {
    return cast_value(mark, TypeId::Double).as<double>() >= 0 ? TypeId::UInt64 : TypeId::Double;
  }
  const bool is_too_large = mark.type == TypeId::UInt64 && !std::in_range<int64_t>(mark.as<uint64_t>());
  return is_too_large ? TypeId::Double : TypeId::Int64;
}

// Labels and marks are compared in one type: the labels' own, unless that would drop a fraction or overflow.
Value comparable(const Value& value, const Dimension& axis) {
  const TypeId type = axis.value_type();
  if (value.is_null()) return value;
  if (is_number(type) != is_number(value.type) && value.type != TypeId::Numeric) {
    throw error(sqlstate::type_mismatch, "{} is not a value of dimension \"{}\", which has type {}", to_literal(value),
                axis.name, type_name(type));
  }
  if (is_integer(type)) return cast_value(value, type_holding(value, type));
  // The labels of a model calendar are text, and a date stands for its first moment.
  if (type == TypeId::String && find_property(axis.properties, "calendar")) {
    std::string text = to_text(value);
    constexpr std::string_view midnight = "0000-00-00 00:00:00";
    if (text.size() > 10 && text[10] == 'T') text[10] = ' ';
    return Value::string(text.size() >= 10 && text.size() < midnight.size() ? text.append(midnight.substr(text.size()))
                                                                            : text);
  }
  return cast_value(value, type);
}

Mark read_mark(Call& call, const Dimension& axis, std::string_view what) {
  const Syntax& phrase = call.next(fmt::format("{} of dimension \"{}\"", what, axis.name));
  const bool nearest = phrase.kind == Syntax::Kind::Call && phrase.text == "nearest" && phrase.children.size() == 1;
  if (phrase.kind == Syntax::Kind::Star) return {};
  return at_phrase(phrase, [&] {
    Mark mark{comparable(call.binder().constant(nearest ? phrase.children[0] : phrase), axis), nearest};
    if (mark.value.is_null() || !is_floating(mark.value.type) ||
        !std::isnan(cast_value(mark.value, TypeId::Double).as<double>()))
      return mark;
    throw error(sqlstate::invalid_parameter, "NaN is not a place on dimension \"{}\"", axis.name);
  });
}

// A number that grows evenly with the label, and is exact for an integer. Text is a time on the axis's calendar.
long double distance_measure(const Value& label, const Dimension& axis) {
  if (label.type == TypeId::Int64) return label.as<int64_t>();
  if (label.type == TypeId::UInt64) return label.as<uint64_t>();
  if (label.type != TypeId::String) {
    return cast_value(is_number(label.type) ? label : cast_value(label, TypeId::DateTime), TypeId::Double).as<double>();
  }
  const std::string* calendar = find_property(axis.properties, "calendar");
  const std::optional<formats::CfTime> days = formats::CfTime::of(
      {{"units", "days since 2000-01-01"}, {"calendar", calendar ? *calendar : "proleptic_gregorian"}});
  if (!days || (!calendar && !parse_value(TypeId::DateTime, label.bytes)))
    throw error(sqlstate::type_mismatch, "nearest needs numbers or times, not {}", to_literal(label));
  return days->to_numbers(Column::repeat(label, 1)).data<double>()[0];
}

// Replaces a mark that asks for the nearest label by that label. Of two as near, the first wins.
Value resolved(const Mark& mark, const Dimension& axis) {
  if (!mark.nearest || mark.value.is_null()) return mark.value;
  if (!axis.is_labelled()) {
    const auto position =
        static_cast<int64_t>(std::clamp(std::round(distance_measure(mark.value, axis)), -0x1p62L, 0x1p62L));
    return Value::integer(std::max(axis.range.low, std::min(position, axis.range.high)));
  }
  if (axis.labels.size == 0) return mark.value;
  const Column labels = cast_column(axis.labels, mark.value.type);
  // Only the labels just below and just above can be the nearest.
  std::optional<size_t> sides[2];
  for (size_t row = 0; row < labels.size; ++row) {
    checkpoint();
    const bool above = compare(labels.at(row), mark.value) > 0;
    std::optional<size_t>& side = sides[above];
    if (!side || compare(labels, row, labels, *side) * (above ? -1 : 1) > 0) side = row;
  }
  const auto distance = [&](std::optional<size_t> row) {
    return std::pair(
        row ? std::abs(distance_measure(labels.at(*row), axis) - distance_measure(mark.value, axis)) : HUGE_VALL,
        row.value_or(labels.size));
  };
  return labels.at(std::min(distance(sides[0]), distance(sides[1])).second);
}

Coordinate coordinate_of_mark(const Value& value, bool is_low) {
  if (value.is_null()) return is_low ? min_coordinate : max_coordinate;
  if (value.type == TypeId::Int64) return std::clamp(value.as<int64_t>(), min_coordinate - 1, max_coordinate + 1);
  const double at = std::clamp(value.as<double>(), -0x1p62, 0x1p62);
  return static_cast<Coordinate>(is_low ? std::ceil(at) : std::floor(at));
}

// The positions on one axis that lie between two marks.
struct Selection {
  Selection(const Dimension& axis, const Value& low, const Value& high) {
    if (!axis.is_labelled()) {
      range = intersect(axis.range, {coordinate_of_mark(low, true), coordinate_of_mark(high, false)});
      return;
    }
    Vector<uint8_t> inside(axis.labels.size, 1);
    for (const auto& [mark, wrong_side] : {std::pair(low, -1), std::pair(high, 1)}) {
      if (mark.is_null() || inside.empty()) continue;
      const Column labels = cast_column(axis.labels, mark.type);
      const Column bound = Column::repeat(mark, 1);
      for (size_t row = 0; row < inside.size(); ++row) {
        if (row % 65536 == 0) checkpoint();
        inside[row] &= compare(labels, row, bound, 0) * wrong_side <= 0;
      }
    }
    for (size_t row = 0; row < inside.size(); ++row) {
      if (inside[row]) rows.push_back(static_cast<Row>(row));
    }
    if (!rows.empty()) range = {axis.range.low + rows.front(), axis.range.low + rows.back()};
  }
  bool has_gaps() const { return !rows.empty() && static_cast<size_t>(range.length()) != rows.size(); }

  Range range{0, -1};
  Vector<Row> rows;  // of the labels
};

bool is_descending(const Value& first, const Value& second) {
  if (first.is_null() || second.is_null()) return false;
  const TypeId type = common_type(first.type, second.type).id;
  return compare(cast_value(first, type), cast_value(second, type)) > 0;
}

std::vector<Selection> read_box(Call& call, const Schema& input) {
  if (call.remaining() != 2 * input.rank()) {
    throw call.error(sqlstate::syntax_error, "expected {} bounds, all the low ones and then the high ones, not {}",
                     2 * input.rank(), call.remaining());
  }
  std::vector<Value> lows;
  for (const Dimension& axis : input.dimensions) lows.push_back(resolved(read_mark(call, axis, "the low bound"), axis));
  std::vector<Selection> selections;
  for (const Dimension& axis : input.dimensions) {
    Value low = lows[selections.size()];
    Value high = resolved(read_mark(call, axis, "the high bound"), axis);
    // On a falling axis the bounds may come in the axis's own order.
    if (axis.is_labelled() && is_descending(low, high) && order_of(axis.labels) == LabelOrder::Falling)
      std::swap(low, high);
    selections.emplace_back(axis, low, high);
  }
  return selections;
}

NodePtr bind_between(Call& call) {
  NodePtr node = call.array();
  const Schema input = node->schema();
  Box box;
  for (const Selection& selection : read_box(call, input)) {
    if (selection.has_gaps()) {
      const Dimension& axis = input.dimensions[box.size()];
      const Column kept = Column::repeat(Value::boolean(false), axis.labels.size);
      for (const Row row : selection.rows) kept.data<uint8_t>()[row] = 1;
      node = make_filter(std::move(node), table_lookup({box.size(), axis.range.low, kept}));
    }
    box.push_back(selection.range);
  }
  return make_between(std::move(node), std::move(box));
}

NodePtr bind_subarray(Call& call) {
  NodePtr input = call.array();
  std::vector<Dimension> dimensions = input->schema().dimensions;
  std::vector<AxisMap> maps;
  for (const Selection& selection : read_box(call, input->schema())) {
    Dimension& axis = dimensions[maps.size()];
    AxisMap& map = maps.emplace_back(AxisMap{maps.size(), selection.range.low});
    if (selection.has_gaps()) {
      map.table.emplace();
      for (const Row row : selection.rows) map.table->push_back(axis.range.low + row);
    }
    const bool stays_open = selection.range.high == max_coordinate;
    const int64_t length = axis.is_labelled() ? static_cast<int64_t>(selection.rows.size()) : selection.range.length();
    axis.range = {0, stays_open ? max_coordinate : length - 1};
    axis.labels = take(axis.labels, selection.rows);
  }
  return make_remap(std::move(input), std::move(dimensions), std::move(maps));
}

Coordinate slice_position(Call& call, const Dimension& axis) {
  const Value value = resolved(read_mark(call, axis, "a value"), axis);
  if (value.is_null())
    throw call.error(sqlstate::invalid_parameter, "cannot slice dimension \"{}\" at null", axis.name);
  const Selection found(axis, value, value);
  if (found.range.length() == 1 || !call.binder().knows_lengths()) return found.range.low;
  if (found.rows.size() > 1) {
    throw call.error(sqlstate::data_exception, "dimension \"{}\" has the label {} more than once", axis.name,
                     to_literal(value));
  }
  throw call
      .error(sqlstate::outside_bounds, "dimension \"{}\" has no {} {}", axis.name,
             axis.is_labelled() ? "label" : "position", to_literal(value))
      .with_hint(fmt::format("nearest({}) picks the closest one.", to_literal(value)));
}

NodePtr bind_slice(Call& call) {
  NodePtr input = call.array();
  const Schema& schema = input->schema();
  std::vector<AxisMap> maps(schema.rank(), AxisMap::identity(0));
  while (call.more()) {
    const size_t d = call.dimension(schema);
    if (!maps[d].output)
      throw call.error(sqlstate::invalid_parameter, "dimension \"{}\" is named twice", schema.dimensions[d].name);
    maps[d] = AxisMap::fixed(slice_position(call, schema.dimensions[d]));
  }
  std::vector<Dimension> dimensions;
  for (size_t d = 0; d < schema.rank(); ++d) {
    if (!maps[d].output) continue;
    maps[d].output = dimensions.size();
    dimensions.push_back(schema.dimensions[d]);
  }
  if (dimensions.empty()) dimensions.push_back({"i", {0, 0}, 1});
  return make_remap(std::move(input), std::move(dimensions), std::move(maps));
}

const Registration between({
    .name = "between",
    .family = "shape",
    .signature = "between(array, low..., high...)",
    .summary = "Keeps the cells inside a box, at their coordinates. A bound is a position or, on a labelled axis, a "
               "label; `null` leaves it open, and `nearest(value)` picks the closest label.",
    .example = "between(build(<v:int64>[x=0:9], x * x), 2, 3)",
    .example_result = "{x} v\n{2} 4\n{3} 9\n",
    .bind = bind_between,
    .value_inputs = 1,
});

const Registration subarray({
    .name = "subarray",
    .family = "shape",
    .signature = "subarray(array, low..., high...)",
    .summary = "Cuts out a box, with bounds as for between, and moves it to start at 0. Labels stay with their cells.",
    .example = "subarray(build(<v:int64>[x=0:9], x * x), 2, 3)",
    .example_result = "{x} v\n{0} 4\n{1} 9\n",
    .bind = bind_subarray,
    .value_inputs = 1,
});

const Registration slice({
    .name = "slice",
    .family = "shape",
    .signature = "slice(array, dimension, value [, dimension, value]...)",
    .summary = "Fixes dimensions at one position or label each, and drops them. `nearest(value)` picks the closest.",
    .example = "slice(build(<v:int64>[x=0:2, y=0:1], 10 * x + y), x, 2)",
    .example_result = "{y} v\n{0} 20\n{1} 21\n",
    .bind = bind_slice,
    .value_inputs = 1,
});

}  // namespace
}  // namespace scidb::afl
