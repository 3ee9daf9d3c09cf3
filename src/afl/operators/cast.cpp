// The operators that give cells other names, types or labels, and leave them in their places.
#include <algorithm>

#include "afl/call.h"
#include "array/text.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

constexpr int64_t most_labels = 100'000'000;

// Moves each axis whose new range starts elsewhere, and drops the cells that fall outside.
NodePtr with_dimensions(NodePtr input, std::vector<Dimension> dimensions, std::span<const Coordinate> old_starts) {
  std::vector<AxisMap> maps;
  for (size_t d = 0; d < dimensions.size(); ++d) maps.push_back({d, old_starts[d], dimensions[d].range.low});
  return make_remap(std::move(input), std::move(dimensions), std::move(maps));
}

// The schema that a cast is heading for, changed one argument at a time.
class Casting {
 public:
  Casting(Call& call, NodePtr input) : call_(call), input_(std::move(input)), target_(input_->schema()) {
    for (const Dimension& dimension : target_.dimensions) old_starts_.push_back(dimension.range.low);
  }

  void rename(const Syntax& old_name, const Syntax& new_name) {
    if (new_name.kind != Syntax::Kind::Name) throw call_.error(sqlstate::syntax_error, "expected a new name");
    const Binder::Field field = find(old_name);
    (field.is_dimension ? target_.dimensions[field.place].name : target_.attributes[field.place].name) = new_name.text;
  }

  // A schema of the input's shape is matched by place. Any other names the fields that it changes.
  void follow(const Schema& model, size_t position) {
    const auto is_marked = [](const auto& field) { return field.name.starts_with('_') || field.name.starts_with('$'); };
    const bool by_place = model.attributes.size() == target_.attributes.size() && model.rank() == target_.rank();
    const auto place_of = [&](const auto& field, size_t own_place, bool is_dimension) -> std::optional<size_t> {
      if (by_place && (!is_marked(field) || model.dataframe)) return own_place;
      if (field.name.starts_with('_') || (is_dimension && model.dataframe)) return std::nullopt;
      const Syntax name{Syntax::Kind::Name, position, field.name};
      // A stored array serves as a model for the fields that it shares.
      if (!model.name.empty() && !is_marked(field) && !call_.binder().find_field(name, target_)) return std::nullopt;
      const Binder::Field found = find(name);
      if (found.is_dimension == is_dimension) return found.place;
      throw call_.error(sqlstate::type_mismatch, "\"{}\" cannot change between attribute and dimension", field.name)
          .with_hint("redimension does that.");
    };
    for (size_t a = 0; a < model.attributes.size(); ++a) {
      const std::optional<size_t> place = place_of(model.attributes[a], a, false);
      if (place) convert(target_.attributes[*place], model.attributes[a], by_place);
    }
    for (size_t d = 0; d < model.rank(); ++d) {
      if (const std::optional<size_t> place = place_of(model.dimensions[d], d, true))
        convert(*place, model.dimensions[d], by_place);
    }
    if (by_place) target_.dataframe = model.dataframe;
  }

  NodePtr finish() {
    std::vector<ExpressionPtr> values;
    for (const Attribute& attribute : target_.attributes)
      values.push_back(assign_to(attribute_of(input_->schema(), values.size()), attribute));
    NodePtr result =
        with_dimensions(make_compute(input_, target_.attributes, std::move(values)), target_.dimensions, old_starts_);
    result->edit_schema().dataframe = target_.dataframe;
    return result;
  }

 private:
  // $2 is the third attribute, and $_0 the first dimension.
  Binder::Field find(const Syntax& name) const {
    const bool is_dimension = name.text.starts_with("$_");
    const std::optional<Value> number =
        name.text.starts_with('$') ? parse_value(TypeId::UInt32, name.text.substr(1 + is_dimension)) : std::nullopt;
    if (!number) return call_.binder().field(name, target_);
    if (number->bits < (is_dimension ? target_.rank() : target_.attributes.size())) return {is_dimension, number->bits};
    throw call_.error(sqlstate::undefined_column, "the array has no {}", name.text);
  }

  static void convert(Attribute& attribute, Attribute model, bool renames) {
    if (!renames) model.name = attribute.name;
    if (model.properties.empty()) model.properties = attribute.properties;
    model.qualifiers = attribute.qualifiers;
    attribute = std::move(model);
  }

  void convert(size_t place, const Dimension& model, bool renames) {
    Dimension& axis = target_.dimensions[place];
    if (model.is_labelled() && !axis.is_labelled()) {
      throw call_.error(sqlstate::type_mismatch, "dimension \"{}\" has no labels", axis.name)
          .with_hint("relabel gives it some.");
    }
    if (renames) axis.name = model.name;
    if (axis.is_labelled() && !model.is_labelled()) {
      axis.range = {0, model.is_unbounded()
                           ? max_coordinate
                           : std::max<int64_t>(model.range.length(), static_cast<int64_t>(axis.labels.size)) - 1};
      axis.label_type = TypeId::Void;
      axis.labels = {};
      axis.properties.clear();
      return;
    }
    if (axis.labels) axis.labels = cast_column(axis.labels, model.label_type);
    axis.label_type = model.label_type;
    // Cells keep their coordinates, so a bound only ever moves outward, or onto an axis that had none.
    if (model.range.high > axis.range.high ||
        (axis.is_unbounded() && !axis.is_labelled() && model.range.high >= axis.range.low)) {
      axis.range.high = model.range.high;
    }
  }

  Call& call_;
  NodePtr input_;
  Schema target_;
  std::vector<Coordinate> old_starts_;
};

NodePtr bind_cast(Call& call) {
  Casting casting(call, call.array());
  do {
    const Syntax& phrase = call.next("a schema, or a pair of names");
    if (phrase.kind == Syntax::Kind::Tuple && phrase.children.size() == 2) {
      casting.rename(phrase.children[0], phrase.children[1]);
    } else {
      casting.follow(call.binder().schema(phrase), phrase.position);
    }
  } while (call.more());
  return casting.finish();
}

NodePtr bind_attribute_rename(Call& call) {
  NodePtr input = call.array();
  const Schema before = input->schema();
  do {
    const size_t attribute = call.attribute(before);
    input->edit_schema().attributes[attribute].name = call.new_name("the new name");
  } while (call.more());
  return input;
}

Column computed_labels(Call& call, const Dimension& axis, const ExpressionPtr& formula) {
  const Range range = axis.usable_range();
  if (range.length() > most_labels) {
    throw call
        .error(sqlstate::limit_exceeded, "dimension \"{}\" is too long to label: the limit is {}", axis.name,
               most_labels)
        .with_hint("Bound it first, with subarray or scan(array, true).");
  }
  if (call.binder().describing()) return {};
  Column labels = Evaluator(formula).evaluate(Tile::dense({range}));
  for (size_t row = 0; labels.missing && row < labels.size; ++row) {
    if (!labels.is_missing(row)) continue;
    throw call.error(sqlstate::not_null_violation, "the label of position {} is null",
                     range.low + static_cast<Coordinate>(row));
  }
  labels.missing = {};
  return labels;
}

NodePtr bind_relabel(Call& call) {
  NodePtr input = call.array();
  std::vector<Dimension> dimensions = input->schema().dimensions;
  std::vector<Coordinate> old_starts;
  old_starts.reserve(dimensions.size());
  for (const Dimension& dimension : dimensions) old_starts.push_back(dimension.range.low);
  do {
    Dimension& axis = dimensions[call.dimension(input->schema())];
    const ExpressionPtr formula = call.expression({{}, {axis}});
    if (formula->type.id == TypeId::Sql)
      throw call.error(sqlstate::type_mismatch, "labels are numbers, strings or times");
    const bool drops_labels = formula->type.id == TypeId::Void;
    if (drops_labels && !axis.is_labelled()) continue;
    axis.labels = drops_labels ? Column() : computed_labels(call, axis, formula);
    if (formula->type.id != axis.label_type) axis.properties.clear();
    axis.label_type = formula->type.id;
    axis.range = {0, axis.is_unbounded() ? max_coordinate : axis.range.length() - 1};
  } while (call.more());
  return with_dimensions(std::move(input), std::move(dimensions), old_starts);
}

const Registration cast_operator({
    .name = "cast",
    .family = "shape",
    .signature = "cast(array, schema) or cast(array, (old, new)...)",
    .summary = "Renames attributes and dimensions, converts types, and moves the end of a dimension. A labelled "
               "dimension that is cast to a plain one gets positions from 0. A schema with fewer fields than the "
               "array changes those that it names.",
    .example = "cast(build(<v:double>[x=0:1], x + 0.5), <n:int32>[i=0:1])",
    .example_result = "{i} n\n{0} 0\n{1} 1\n",
    .bind = bind_cast,
    .value_inputs = 1,
});

const Registration attribute_rename({
    .name = "attribute_rename",
    .family = "cells",
    .signature = "attribute_rename(array, old, new [, old, new]...)",
    .summary = "Renames attributes.",
    .example = "attribute_rename(build(<v:int64>[x=0:0], 5), v, w)",
    .example_result = "{x} w\n{0} 5\n",
    .bind = bind_attribute_rename,
    .value_inputs = 1,
});

const Registration relabel({
    .name = "relabel",
    .family = "shape",
    .signature = "relabel(array, dimension, expression [, dimension, expression]...)",
    .summary = "Gives an axis labels that are computed from its present labels or positions, or with `null` none.",
    .example = "relabel(build(<v:int64>[x=0:1], x), x, 0.5 + 10 * x)",
    .example_result = "{x} v\n{0.5} 0\n{10.5} 1\n",
    .bind = bind_relabel,
    .value_inputs = 1,
});

}  // namespace
}  // namespace scidb::afl
