// The operators that combine arrays by their coordinates or labels.
#include <algorithm>
#include <numeric>

#include "afl/operators/arguments.h"
#include "engine/expression/functions.h"
#include "engine/label_index.h"
#include "engine/nodes/nodes.h"
#include "engine/runtime.h"

namespace scidb::afl {
namespace {

void check_same_rank(Call& call, const Schema& first, const Schema& other) {
  if (first.rank() == other.rank()) return;
  throw call.error(sqlstate::type_mismatch, "the arrays have {} and {} dimensions", first.rank(), other.rank())
      .with_hint("cross_join pairs some of the dimensions.");
}

// The result ends where the shorter of two paired plain axes does.
NodePtr joined(NodePtr left, NodePtr right, const std::vector<JoinKey>& keys) {
  const Schema theirs = right->schema();
  for (const JoinKey& key : keys) {
    if (!key.left_value)
      right = align_labels(std::move(right), key.right_dimension, left->schema().dimensions[key.left_dimension], true);
  }
  NodePtr result = make_join(std::move(left), std::move(right), keys);
  for (const JoinKey& key : keys) {
    Dimension& axis = result->edit_schema().dimensions[key.left_dimension];
    if (key.left_value || axis.is_labelled()) continue;
    axis.range.high =
        std::max(axis.range.low - 1, std::min(axis.range.high, theirs.dimensions[key.right_dimension].range.high));
  }
  return result;
}

NodePtr bind_join(Call& call) {
  NodePtr left = call.array();
  NodePtr right = call.array();
  check_same_rank(call, left->schema(), right->schema());
  std::vector<JoinKey> keys;
  for (size_t d = 0; d < left->schema().rank(); ++d) keys.push_back({d, d});
  return joined(std::move(left), std::move(right), keys);
}

NodePtr bind_cross_join(Call& call) {
  NodePtr left = call.array();
  NodePtr right = call.array();
  call.keyword("right_replicate");
  std::vector<JoinKey> keys;
  Binder& binder = call.binder();
  while (call.more()) {
    const Syntax* ours = &call.next("a dimension on the left");
    const Syntax* theirs = &call.next("a dimension on the right");
    if (!binder.find_field(*ours, left->schema()) && binder.find_field(*ours, right->schema())) std::swap(ours, theirs);
    JoinKey key{binder.dimension(*theirs, right->schema())};
    if (const auto axis = binder.find_field(*ours, {{}, left->schema().dimensions})) {
      key.left_dimension = axis->place;
    } else {
      key.left_value =
          position_on(right->schema().dimensions[key.right_dimension], binder.expression(*ours, left->schema()));
    }
    const auto repeats = [&](const JoinKey& other) {
      return other.right_dimension == key.right_dimension ||
             (!other.left_value && !key.left_value && other.left_dimension == key.left_dimension);
    };
    if (std::any_of(keys.begin(), keys.end(), repeats))
      throw call.error(sqlstate::invalid_parameter, "a dimension is paired twice");
    keys.push_back(std::move(key));
  }
  return joined(std::move(left), std::move(right), keys);
}

NodePtr bind_cross(Call& call) {
  NodePtr left = call.array();
  return make_join(std::move(left), call.array(), {});
}

// Adds the labels that only the other axis has: in their sorted places if ours is sorted, else at the end.
void add_labels(Dimension& axis, const Dimension& other) {
  if (other.labels.size == 0) return;
  const Column theirs = cast_column(other.labels, axis.label_type);
  const Vector<Row> known = LabelIndex(axis).find(theirs);
  Vector<Row> rows(axis.labels.size);
  std::iota(rows.begin(), rows.end(), 0);
  for (size_t row = 0; row < known.size(); ++row) {
    if (known[row] == no_row) rows.push_back(static_cast<Row>(axis.labels.size + row));
  }
  const Column all = axis.labels ? concatenate({{axis.labels, theirs}}) : theirs;
  if (const LabelOrder order = order_of(axis.labels); order != LabelOrder::Unsorted) {
    const int direction = order == LabelOrder::Rising ? 1 : -1;
    std::stable_sort(rows.begin(), rows.end(), [&](Row a, Row b) {
      checkpoint();
      return compare(all, a, all, b) * direction < 0;
    });
  }
  axis.labels = take(all, rows);
  axis.range.high = std::max(axis.range.high, axis.range.low + static_cast<Coordinate>(rows.size()) - 1);
}

void widen_to_hold(Call& call, Schema& merged, const NodePtr& input) {
  const Schema& other = input->schema();
  check_same_rank(call, merged, other);
  if (merged.attributes.size() != other.attributes.size()) {
    throw call.error(sqlstate::type_mismatch, "the arrays have {} and {} attributes", merged.attributes.size(),
                     other.attributes.size());
  }
  for (size_t a = 0; a < other.attributes.size(); ++a) {
    Attribute& ours = merged.attributes[a];
    ours.nullable |= other.attributes[a].nullable;
    if (ours.type == other.attributes[a].type) continue;
    throw call
        .error(sqlstate::type_mismatch, "attribute \"{}\" has type {}, and \"{}\" has type {}", ours.name,
               type_name(ours.type), other.attributes[a].name, type_name(other.attributes[a].type))
        .with_hint("cast converts it.");
  }
  for (size_t d = 0; d < other.rank(); ++d) {
    Dimension& axis = merged.dimensions[d];
    // Only for its refusal of axes that do not go together.
    align_labels(input, d, axis, true);
    if (axis.is_labelled()) {
      add_labels(axis, other.dimensions[d]);
    } else {
      axis.range = {std::min(axis.range.low, other.dimensions[d].range.low),
                    std::max(axis.range.high, other.dimensions[d].range.high)};
    }
  }
}

NodePtr bind_merge(Call& call) {
  std::vector<NodePtr> inputs = {call.array()};
  Schema merged = inputs[0]->schema();
  do {
    widen_to_hold(call, merged, inputs.emplace_back(call.array()));
  } while (call.more());
  for (NodePtr& input : inputs) {
    for (size_t d = 0; d < merged.rank(); ++d) input = align_labels(std::move(input), d, merged.dimensions[d], false);
  }
  return make_merge(std::move(merged), std::move(inputs));
}

const Registration join({
    .name = "join",
    .family = "joins",
    .signature = "join(left, right)",
    .summary = "The cells that both arrays have, with the attributes of both. Dimensions pair by their order, and "
               "labelled ones match by label. `array as alias` tells apart attributes of one name.",
    .example = "join(build(<a:int64>[x=0:2], x), build(<b:int64>[x=0:1], 10 * x))",
    .example_result = "{x} a,b\n{0} 0,0\n{1} 1,10\n",
    .bind = bind_join,
    .value_inputs = 2,
});

const Registration cross_join({
    .name = "cross_join",
    .family = "joins",
    .signature = "cross_join(left, right [, left_field, right_dimension]...)",
    .summary = "Pairs each cell on the left with those on the right that agree on the dimensions named. The left of a "
               "pair may also be an attribute or an expression. The result has the left's dimensions, then the right's "
               "others.",
    .example = "cross_join(build(<a:int64>[x=0:1, y=0:1], x), build(<b:int64>[k=0:1], 10 * k), y, k)",
    .example_result = "{x,y} a,b\n{0,0} 0,0\n{0,1} 0,10\n{1,0} 1,0\n{1,1} 1,10\n",
    .bind = bind_cross_join,
    .value_inputs = 2,
});

const Registration cross({
    .name = "cross",
    .family = "joins",
    .signature = "cross(left, right)",
    .summary = "Pairs each cell on the left with each on the right.",
    .example = "cross(build(<a:int64>[x=0:1], x), build(<b:int64>[y=5:5], y))",
    .example_result = "{x,y} a,b\n{0,5} 0,5\n{1,5} 1,5\n",
    .bind = bind_cross,
    .value_inputs = 2,
});

const Registration merge({
    .name = "merge",
    .family = "joins",
    .signature = "merge(array, array...)",
    .summary = "At each position or label, the cell of the first array that has one.",
    .example = "merge(filter(build(<v:int64>[x=0:2], 1), x = 1), build(<v:int64>[x=0:2], 0))",
    .example_result = "{x} v\n{0} 0\n{1} 1\n{2} 0\n",
    .bind = bind_merge,
    .value_inputs = 2,
});

}  // namespace

}  // namespace scidb::afl
