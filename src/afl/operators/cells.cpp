// The operators that work on each cell by itself.
#include <algorithm>

#include "afl/operators/arguments.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

NodePtr bind_apply(Call& call) {
  NodePtr input = call.array();
  const Schema& schema = input->schema();
  std::vector<Attribute> attributes = schema.attributes;
  std::vector<ExpressionPtr> expressions;
  for (size_t a = 0; a < attributes.size(); ++a) expressions.push_back(attribute_of(schema, a));
  do {
    const bool is_pair = call.next_is(Syntax::Kind::Tuple) && call.peek().children.size() == 2;
    const Syntax& first = call.next("a name for the new attribute");
    const Syntax& name = is_pair ? first.children[0] : first;
    if (name.kind != Syntax::Kind::Name)
      throw call.error(sqlstate::syntax_error, "expected a name for the new attribute");
    if (std::any_of(attributes.begin(), attributes.end(),
                    [&](const Attribute& known) { return known.name == name.text; })) {
      throw call.error(sqlstate::duplicate_column, "there is an attribute named \"{}\" already", name.text)
          .with_hint("Give the new one another name. project can then drop the old one.");
    }
    const Syntax& formula = is_pair ? first.children[1] : call.next("an expression");
    ExpressionPtr value = call.binder().expression(formula, schema);
    if (value->type.id == TypeId::Void) value = cast(value, TypeId::Double);
    Attribute& added = attributes.emplace_back(Attribute{name.text, value->type, value->nullable});
    if (const auto copied = call.binder().find_field(formula, schema))
      added.properties = attribute_for(schema, *copied).properties;
    expressions.push_back(std::move(value));
    if (attributes.size() > max_attributes) check_limits({attributes, {}});
  } while (call.more());
  return make_compute(std::move(input), std::move(attributes), std::move(expressions));
}

NodePtr bind_filter(Call& call) {
  NodePtr input = call.array();
  ExpressionPtr condition = call.condition(input->schema());
  return make_filter(std::move(input), std::move(condition));
}

NodePtr bind_project(Call& call) {
  NodePtr input = call.array();
  std::vector<size_t> named;
  do {
    named.push_back(call.attribute(input->schema()));
  } while (call.more());
  if (!keyword_flag(call, "inverse")) return make_project(std::move(input), named);

  std::vector<size_t> others;
  for (size_t a = 0; a < input->schema().attributes.size(); ++a) {
    if (std::find(named.begin(), named.end(), a) == named.end()) others.push_back(a);
  }
  if (others.empty()) throw call.error(sqlstate::invalid_parameter, "no attribute would be left");
  return make_project(std::move(input), others);
}

const Registration apply({
    .name = "apply",
    .family = "cells",
    .signature = "apply(array, name, expression [, name, expression]...)",
    .summary = "Adds attributes that are computed from each cell's attributes and dimensions. A name and its "
               "expression may also stand together in brackets.",
    .example = "apply(build(<v:double>[x=1:3], x), square, v * v)",
    .example_result = "{x} v,square\n{1} 1,1\n{2} 2,4\n{3} 3,9\n",
    .bind = bind_apply,
    .value_inputs = 1,
});

const Registration filter({
    .name = "filter",
    .family = "cells",
    .signature = "filter(array, condition)",
    .summary = "Keeps the cells where the condition is true, and empties those where it is false or null.",
    .example = "filter(build(<v:int64>[x=1:4], x * x), v > 5)",
    .example_result = "{x} v\n{3} 9\n{4} 16\n",
    .bind = bind_filter,
    .value_inputs = 1,
});

const Registration project({
    .name = "project",
    .family = "cells",
    .signature = "project(array, attribute... [, inverse:true])",
    .summary = "Keeps these attributes, in this order, or with `inverse` all the others.",
    .example = "project(apply(build(<v:int64>[x=1:2], x), w, -v), w)",
    .example_result = "{x} w\n{1} -1\n{2} -2\n",
    .bind = bind_project,
    .value_inputs = 1,
});

}  // namespace
}  // namespace scidb::afl
