#include <algorithm>

#include "afl/call.h"
#include "afl/operators/arguments.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "formats/literal.h"

namespace scidb::afl {
namespace {

// A stored array as the template lends its labels too.
Schema template_of(Call& call) {
  const Syntax& phrase = call.next("a schema");
  Schema schema = call.binder().schema(phrase);
  const auto is_labelled = [](const Dimension& dimension) { return dimension.is_labelled(); };
  if (phrase.kind == Syntax::Kind::Name &&
      std::any_of(schema.dimensions.begin(), schema.dimensions.end(), is_labelled)) {
    schema.dimensions = call.binder().array(phrase)->schema().dimensions;
  }
  if (schema.name.empty()) schema.name = "build";
  return schema;
}

NodePtr grid_of(Call& call, const Schema& schema) {
  if (schema.attributes.size() != 1) {
    throw call
        .error(sqlstate::invalid_definition, "the schema must have one attribute, not {}", schema.attributes.size())
        .with_hint("Add further attributes with apply.");
  }
  for (const Dimension& dimension : schema.dimensions) {
    const bool lacks_labels = dimension.is_labelled() && dimension.labels.size == 0 && !call.binder().describing();
    if (!lacks_labels && (dimension.is_labelled() || !dimension.is_unbounded())) continue;
    throw call
        .error(sqlstate::invalid_definition, "dimension \"{}\" has no {}", dimension.name,
               lacks_labels ? "labels" : "end")
        .with_hint("Build over bounded integer dimensions. cast can then lift a bound, and relabel give labels.");
  }
  NodePtr grid = make_grid(schema.dimensions);
  grid->edit_schema().name = schema.name;
  return grid;
}

NodePtr bind_build(Call& call) {
  const Schema schema = template_of(call);
  const Syntax* literal = call.keyword("from");
  const Syntax& content = literal ? *literal : call.next("an expression");
  if (literal || (call.more() && call.boolean("the third argument"))) {
    return formats::make_literal(schema, text_in(call, content, "the literal"));
  }
  NodePtr grid = grid_of(call, schema);
  const ExpressionPtr value = call.binder().expression(content, grid->schema());
  return make_compute(std::move(grid), schema.attributes, {assign_to(value, schema.attributes[0])});
}

NodePtr bind_build_sparse(Call& call) {
  const Schema schema = template_of(call);
  const NodePtr grid = grid_of(call, schema);
  const ExpressionPtr value = assign_to(call.expression(grid->schema()), schema.attributes[0]);
  return make_compute(make_filter(grid, call.condition(grid->schema())), schema.attributes, {value});
}

const Registration build({
    .name = "build",
    .family = "cells",
    .signature = "build(schema, expression) or build(schema, 'literal', true)",
    .summary = "Fills every cell of a one-attribute schema from an expression of the dimensions, or reads cells from "
               "a literal in the text format. The name of an array stands for its schema.",
    .example = "build(<v:int64>[x=0:1, y=0:1], 10 * x + y)",
    .example_result = "{x,y} v\n{0,0} 0\n{0,1} 1\n{1,0} 10\n{1,1} 11\n",
    .bind = bind_build,
});

const Registration build_sparse({
    .name = "build_sparse",
    .family = "cells",
    .signature = "build_sparse(schema, expression, condition)",
    .summary = "Like build, but only where the condition holds.",
    .example = "build_sparse(<v:int64>[x=0:1, y=0:1], 7, x = y)",
    .example_result = "{x,y} v\n{0,0} 7\n{1,1} 7\n",
    .bind = bind_build_sparse,
});

}  // namespace
}  // namespace scidb::afl
