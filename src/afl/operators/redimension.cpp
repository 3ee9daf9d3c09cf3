#include <algorithm>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "array/text.h"
#include "engine/collect/by_value.h"
#include "engine/collect/cell_collector.h"
#include "engine/collect/sorting.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

using Collisions = CellCollector::Collisions;
using Order = TileReader::Order;

// Where each part of the target comes from.
struct Plan {
  NodePtr input;
  Schema target;
  Expressions positions = {};            // null for the dimension that numbers colliding cells
  std::optional<size_t> synthetic = {};  // that dimension
  Expressions values = {};               // null for an aggregate's result
  std::vector<Aggregate> aggregates = {};
  std::vector<size_t> aggregated = {};  // the attribute of each aggregate
  Collisions collisions = Collisions::Error;
};

// Of fields with one name, the first counts.
std::optional<Binder::Field> field_named(const Schema& schema, const std::string& name) {
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    if (schema.attributes[place].name == name) return Binder::Field{false, place};
  }
  for (size_t place = 0; place < schema.rank(); ++place) {
    if (schema.dimensions[place].name == name) return Binder::Field{true, place};
  }
  return std::nullopt;
}

// The distinct values, rising.
Column labels_from(const NodePtr& input, const ExpressionPtr& value) {
  const std::shared_ptr<RowSet> distinct = group_by_value(input, {value}, {});
  if (distinct->size() == 0) return Column::allocate(value->type.id, 0);
  RowSet sorted;
  sort_rows(*distinct, {{SortKey{0}}}, [&](int64_t start, Batch part) { sorted.add(std::move(part), start); });
  sorted.close();
  Column labels = sorted.all()[0];
  labels.missing = {};  // nulls form no group
  return detach(labels);
}

// Gives the dimension its labels. Later operators need them when they are bound, so the input is read for them now.
ExpressionPtr labelled_position(const Call& call, const NodePtr& input, Binder::Field source, Dimension& dimension) {
  const Schema& from = input->schema();
  const ExpressionPtr value = cast(value_of(from, source), dimension.label_type);
  if (call.binder().describing()) return constant(Value::integer(dimension.range.low));
  const bool keeps_axis = source.is_dimension && from.dimensions[source.place].label_type == dimension.label_type &&
                          static_cast<int64_t>(from.dimensions[source.place].labels.size) <= dimension.range.length();
  if (keeps_axis) {
    const Dimension& axis = from.dimensions[source.place];
    dimension.labels = axis.labels;
    if (dimension.properties.empty()) dimension.properties = axis.properties;
    return call_function("+",
                         {coordinate_of(source.place), constant(Value::integer(dimension.range.low - axis.range.low))});
  }
  dimension.labels = labels_from(input, value);
  if (static_cast<int64_t>(dimension.labels.size) > dimension.range.length()) {
    throw call.error(sqlstate::outside_bounds, "dimension \"{}\" has room for {} labels, but there are {}",
                     dimension.name, dimension.range.length(), dimension.labels.size);
  }
  return position_on(dimension, value);
}

ExpressionPtr plain_position(const Call& call, const Schema& from, Binder::Field source, const Dimension& dimension) {
  const ExpressionPtr value = value_of(from, source);
  if (!is_integer(value->type.id) && value->type.id != TypeId::Bool) {
    throw call
        .error(sqlstate::type_mismatch, "\"{}\" is {}, so it cannot be an integer dimension", dimension.name,
               type_name(value->type))
        .with_hint(fmt::format("Convert it to int64, or declare labels as in [{}({})=*].", quote_name(dimension.name),
                               type_name(value->type)));
  }
  return cast(value, TypeId::Int64);
}

void plan_dimensions(const Call& call, Plan& plan) {
  const Schema& from = plan.input->schema();
  bool only_drops = true;
  for (Dimension& dimension : plan.target.dimensions) {
    const std::optional<Binder::Field> source =
        plan.target.dataframe ? std::nullopt : field_named(from, dimension.name);
    only_drops = only_drops && source && source->is_dimension;
    if (source) {
      plan.positions.push_back(dimension.is_labelled() ? labelled_position(call, plan.input, *source, dimension)
                                                       : plain_position(call, from, *source, dimension));
      continue;
    }
    if (plan.synthetic || dimension.is_labelled() || !plan.aggregates.empty()) {
      throw call.error(sqlstate::undefined_column, "the array has nothing named \"{}\"", dimension.name)
          .with_detail(
              "One integer dimension may be new, to number the cells that collide, if there are no aggregates.");
    }
    plan.synthetic = plan.positions.size();
    plan.positions.emplace_back();
  }
  if (only_drops && plan.target.rank() < from.rank()) plan.collisions = Collisions::FirstWins;
}

void plan_attributes(const Call& call, Plan& plan) {
  const std::vector<Attribute>& attributes = plan.target.attributes;
  for (const Aggregate& aggregate : plan.aggregates) {
    const std::optional<Binder::Field> result = field_named(plan.target, aggregate.name);
    if (!result || result->is_dimension)
      throw call.error(sqlstate::undefined_column, "the schema has no attribute \"{}\"", aggregate.name);
    if (std::count(plan.aggregated.begin(), plan.aggregated.end(), result->place) > 0) {
      throw call.error(sqlstate::duplicate_column, "two aggregates are named \"{}\"", aggregate.name);
    }
    if (!can_cast(aggregate.type, attributes[result->place].type)) {
      throw call.error(sqlstate::type_mismatch, "aggregate \"{}\" is {}, not {}", aggregate.name,
                       type_name(aggregate.type), type_name(attributes[result->place].type));
    }
    plan.aggregated.push_back(result->place);
  }
  plan.values.resize(attributes.size());
  for (size_t place = 0; place < attributes.size(); ++place) {
    if (std::count(plan.aggregated.begin(), plan.aggregated.end(), place) > 0) continue;
    const std::optional<Binder::Field> source = field_named(plan.input->schema(), attributes[place].name);
    if (!source)
      throw call.error(sqlstate::undefined_column, "the array has nothing named \"{}\"", attributes[place].name);
    plan.values[place] = assign_to(value_of(plan.input->schema(), *source), attributes[place]);
  }
}

NodePtr move_cells(const Plan& plan, const Expressions& values, Collisions collisions) {
  CellCollector cells(plan.target, collisions);
  for_each_batch(*plan.input, plan.positions + values, collisions == Collisions::Error ? Order::Any : Order::RowMajor,
                 [&](Batch rows, uint64_t sequence) {
                   cells.add_rows(without_missing(std::move(rows), plan.target.rank()), sequence);
                 });
  try {
    return cells.finish();
  } catch (Error& failure) {
    if (failure.state == sqlstate::unique_violation) {
      failure.hint =
          "Give redimension an aggregate, a spare dimension to number such cells, or false to keep the first.";
    }
    throw;
  }
}

NodePtr number_collisions(const Plan& plan, const Expressions& values, size_t synthetic) {
  Expressions positions = plan.positions;
  positions.erase(positions.begin() + static_cast<ptrdiff_t>(synthetic));
  RowSet rows;
  // The constant makes sure that there is a column.
  for_each_batch(
      *plan.input, positions + values + Expressions{constant(Value::boolean(true))}, Order::RowMajor,
      [&](Batch batch, uint64_t sequence) { rows.add(without_missing(std::move(batch), positions.size()), sequence); });
  rows.close();
  std::vector<SortKey> keys;
  while (keys.size() < positions.size()) keys.push_back({keys.size()});
  if (keys.empty()) keys.push_back({values.size()});

  CellCollector cells(plan.target, Collisions::Error);
  SortedRuns(rows, keys).for_each_part([&](const SortedRuns::Part& part) {
    Batch batch = part.rows;
    batch.pop_back();
    batch.insert(batch.begin() + static_cast<ptrdiff_t>(synthetic),
                 part.places_in_runs(keys.size(), plan.target.dimensions[synthetic].range.low));
    cells.add_rows(std::move(batch), part.start);
  });
  return cells.finish();
}

// An attribute without an aggregate takes the value of the first cell.
NodePtr aggregate_cells(const Plan& plan, const Expressions& values) {
  const Schema& target = plan.target;
  NodePtr cells = group_at_positions(plan.input, plan.positions, plan.aggregates,
                                     {result_attributes(plan.aggregates), target.dimensions});
  Expressions results(target.attributes.size());
  for (size_t place = 0; place < plan.aggregated.size(); ++place) {
    results[plan.aggregated[place]] =
        assign_to(attribute_of(cells->schema(), place), target.attributes[plan.aggregated[place]]);
  }
  if (std::count(values.begin(), values.end(), nullptr) < std::ssize(values)) {
    std::vector<JoinKey> keys;
    while (keys.size() < target.rank()) keys.push_back({keys.size(), keys.size()});
    cells = make_join(cells, move_cells(plan, values, Collisions::FirstWins), std::move(keys));
  }
  for (size_t place = 0; place < results.size(); ++place) {
    if (results[place]) continue;
    results[place] = values[place] ? attribute_of(cells->schema(), plan.aggregates.size() + place)
                                   : constant(target.attributes[place].fill_value());
  }
  return make_compute(cells, target.attributes, std::move(results));
}

NodePtr run(const Plan& plan, const Request& request) {
  Expressions values = plan.values;
  for (size_t place = 0; place < values.size(); ++place) {
    if (!request.attributes[place]) values[place] = nullptr;
  }
  if (plan.synthetic) return number_collisions(plan, values, *plan.synthetic);
  return plan.aggregates.empty() ? move_cells(plan, values, plan.collisions) : aggregate_cells(plan, values);
}

// Takes the arguments after the target.
NodePtr make_redimension(Call& call, NodePtr input, Schema target) {
  Plan plan{std::move(input), std::move(target)};
  if (plan.target.name.empty()) plan.target.name = plan.input->schema().name;
  // Without its keyword, the flag may stand anywhere among the aggregates.
  const Syntax* strict = call.keyword("strict");
  plan.aggregates = call.aggregates(plan.input->schema(), 0);
  if (strict == nullptr && call.more()) {
    strict = &call.next("true or false");
    for (Aggregate& aggregate : call.aggregates(plan.input->schema(), 0))
      plan.aggregates.push_back(std::move(aggregate));
  }
  if (strict != nullptr && !flag_in(call, strict, "strict")) plan.collisions = Collisions::FirstWins;
  keyword_count(call, "cells_per_chunk");
  keyword_count(call, "phys_chunk_size");
  call.check_all_taken();
  plan_attributes(call, plan);
  plan_dimensions(call, plan);
  return make_blocking("redimension", plan.target, {plan.input},
                       [=](const Request& request) { return run(plan, request); });
}

NodePtr bind_redimension(Call& call) {
  NodePtr input = call.array();
  return make_redimension(call, std::move(input), call.schema());
}

NodePtr bind_redimension_store(Call& call) {
  const Syntax &source = call.next("an array"), &target = call.next("an array's name");
  Binder& binder = call.binder();
  call.environment().catalog().store(
      binder.array_name(target), [&] { return make_redimension(call, binder.array(source), binder.schema(target)); });
  return nullptr;
}

const Registration redimension(
    {.name = "redimension",
     .family = "shape",
     .signature = "redimension(array, schema [, strict] [, aggregate...])",
     .summary =
         "Turns attributes into dimensions and back, matching them to the schema by name. A null coordinate drops its "
         "cell, and a labelled dimension gets the distinct values in rising order. Cells that land on one are an "
         "error, unless aggregates combine them, one new dimension numbers them, or `false` keeps the first.",
     .example =
         "redimension(apply(build(<v:int64>[i=1:5], i), odd, i % 2), <total:int64 null>[odd=0:1], sum(v) as total)",
     .example_result = "{odd} total\n{0} 6\n{1} 9\n",
     .bind = bind_redimension,
     .value_inputs = 1});

const Registration redimension_store(
    {.name = "redimension_store",
     .family = "storage",
     .signature = "redimension_store(array, name [, strict] [, aggregate...])",
     .summary = "Redimensions to a named array's schema, and stores the result there.",
     .example = "create array by_half <i:int64>[half(double)=*]; redimension_store(build(<half:double>[i=1:2], i / "
                "2.0), by_half); scan(by_half)",
     .example_result = "{half} i\n{0.5} 1\n{1} 2\n",
     .bind = bind_redimension_store,
     .effect = Operator::Effect::Changes});

}  // namespace
}  // namespace scidb::afl
