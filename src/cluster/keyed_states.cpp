// Grouping by value beside the chunks. Where only this server can compute a key, the others group by the values that
// it is computed from, and those finer groups are merged here.
#include <algorithm>
#include <map>

#include "cluster/beside_chunks.h"
#include "cluster/partial.h"
#include "cluster/plan_format.h"
#include "cluster/shipment.h"
#include "engine/expression/functions.h"
#include "engine/expression/tables.h"

namespace scidb::cluster {
namespace {

using Kind = Expression::Kind;

constexpr const char* keyed_states_job = "states by value";

void send_keyed_states(ByteReader& description, Node& task, ByteWriter& out) {
  const Expressions keys = read_expressions(description, task.schema());
  const FirstHalves halves(read_aggregates(description, task.schema()));
  const auto may_be_missing = [](const ExpressionPtr& key) { return key->nullable; };
  if (keys.empty()) throw malformed("a grouping has no key");
  const GroupingWays ways{std::none_of(keys.begin(), keys.end(), may_be_missing)};
  write_rows(out, *group_by_value(NodePtr(NodePtr(), &task), keys, halves.aggregates(), ways));
}

const JobRegistration keyed_states_registration(keyed_states_job, in_turn<send_keyed_states>);

// With these expressions in place of the attributes.
ExpressionPtr substituted(const ExpressionPtr& expression, const Expressions& attributes) {
  if (expression->kind == Kind::Attribute) return attributes[expression->place];
  Expressions arguments;
  for (const ExpressionPtr& argument : expression->arguments) arguments.push_back(substituted(argument, attributes));
  return arguments == expression->arguments ? expression : with_arguments(expression, std::move(arguments));
}

// Keeps the axes that the expression reads. False if it reads an attribute.
bool keep_axes(const Expression& expression, std::vector<GroupAxis>& axes) {
  if (expression.kind == Kind::Coordinate) axes[expression.place].output = expression.place;
  return expression.kind != Kind::Attribute &&
         std::all_of(expression.arguments.begin(), expression.arguments.end(),
                     [&](const ExpressionPtr& argument) { return keep_axes(*argument, axes); });
}

// The keys that travel, and how the others follow from them.
class SplitKeys {
 public:
  // Throws NotPortable.
  explicit SplitKeys(const Expressions& keys) {
    for (const ExpressionPtr& key : keys) {
      const bool travels = is_portable({&key, 1}) && !is_spelt(key->type.id);
      outer_.push_back(travels ? add(key, false) : split(key, false));
    }
  }

  const Expressions& sent() const { return sent_; }
  const Expressions& outer() const { return outer_; }
  // What the outer keys read.
  const std::vector<Attribute>& values() const { return values_.attributes; }

  // From the columns of the keys that were sent to those of the values. Later columns stay.
  Batch values_of(const Batch& rows) const {
    Batch columns;
    auto next = rows.begin();
    for (const Attribute& value : values()) {
      Column& column = columns.emplace_back(*next++);
      column.type = value.type.id;
      if (value.nullable) column.missing = next++->values;
    }
    columns.insert(columns.end(), next, rows.end());
    return columns;
  }

 private:
  // Values of these types can be equal and yet differ, so they are told apart by their text.
  static bool is_spelt(TypeId type) { return type == TypeId::Sql || type == TypeId::Numeric; }

  // What is `guarded` by a condition may fail for the cells that the condition leaves out.
  ExpressionPtr split(const ExpressionPtr& part, bool guarded) {
    if (part->kind == Kind::Constant) return part;
    if (part->arguments.empty() || (is_portable({&part, 1}) && (!guarded || is_harmless(*part)))) {
      // Likewise for zeros of two signs, and for times with zones, which have no such text.
      const bool is_exact = !is_floating(part->type.id) && part->type.id != TypeId::DateTimeTz;
      if (is_exact) return add(part, true);
      if (part->arguments.empty()) throw NotPortable();
    }
    Expressions arguments;
    for (const ExpressionPtr& argument : part->arguments) {
      arguments.push_back(split(argument, guarded || part->kind != Kind::Call));
    }
    return with_arguments(part, std::move(arguments));
  }

  // No group has a missing key, so a value that may be one is sent as two keys.
  ExpressionPtr add(const ExpressionPtr& value, bool keeps_nulls) {
    const auto [known, is_new] = places_.try_emplace({value.get(), keeps_nulls}, values().size());
    if (!is_new) return attribute_of(values_, known->second);
    values_.attributes.push_back({"key", value->type, keeps_nulls && value->nullable});
    const ExpressionPtr key = is_spelt(value->type.id) ? cast(value, TypeId::String) : value;
    if (values().back().nullable) {
      const ExpressionPtr is_null = call_function("is_null", {key});
      sent_.push_back(if_else(is_null, constant(Value::zero(key->type.id)), key));
      sent_.push_back(is_null);
    } else {
      sent_.push_back(key);
    }
    return attribute_of(values_, known->second);
  }

  Expressions sent_, outer_;
  Schema values_;
  std::map<std::pair<const Expression*, bool>, size_t> places_;
};

std::shared_ptr<RowSet> group_keyed_states(const NodePtr& input, const Expressions& keys,
                                           const std::vector<Aggregate>& aggregates, const GroupingWays& ways) {
  const SplitKeys split(keys);
  if (split.sent().empty() || depend_on_order(aggregates)) throw NotPortable();
  ByteWriter description;
  write_expressions(description, split.sent());
  write_aggregates(description, aggregates);
  const std::unique_ptr<Shipment> shipment = Shipment::of(input);
  if (!shipment) throw NotPortable();

  std::vector<Attribute> sent;
  for (const ExpressionPtr& key : split.sent()) sent.push_back({"key", key->type});
  Schema states{split.values(), {{"row"}}};
  for (const Attribute& state : result_attributes(FirstHalves(aggregates).aggregates())) {
    sent.push_back(states.attributes.emplace_back(state));
  }
  const auto rows = std::make_shared<RowSet>();
  const Regions regions = shipment->open(request_for(input->schema(), split.sent() + arguments_of(aggregates)));
  shipment->for_each_result(
      {keyed_states_job, description.bytes()}, shipment->assign(regions), Shipment::Results::Growing,
      [&](ByteReader& in) { read_rows(in, sent, [&](const Batch& batch) { rows->add(split.values_of(batch), 0); }); });
  rows->close();
  return group_by_value(make_numbered(states, rows), split.outer(),
                        second_halves(aggregates, states, split.values().size()), ways);
}

}  // namespace

std::shared_ptr<RowSet> group_values_beside_chunks(NodePtr input, Expressions keys, std::vector<Aggregate> aggregates,
                                                   GroupingWays ways) {
  if (ways.in_order || !streams_from_servers(*input) || !can_split(aggregates)) return nullptr;
  ways.part_of = nullptr;
  const auto* last = dynamic_cast<const StepNode*>(input.get());
  if (const Step step = last ? last->step() : MergeStep(); const auto* compute = std::get_if<ComputeStep>(&step)) {
    for (ExpressionPtr& key : keys) key = substituted(key, compute->expressions);
    for (Aggregate& aggregate : aggregates) {
      for (ExpressionPtr& argument : aggregate.arguments) argument = substituted(argument, compute->expressions);
    }
    input = NodePtr(input->inputs().front());
  }
  std::vector<GroupAxis> axes(input->schema().rank());
  const auto is_by_position = [&](const ExpressionPtr& key) { return keep_axes(*key, axes); };
  const auto is_kept = [](const GroupAxis& axis) { return axis.output.has_value(); };
  if (std::all_of(keys.begin(), keys.end(), is_by_position) && std::any_of(axes.begin(), axes.end(), is_kept)) {
    if (const NodePtr states = partial_states(input, std::move(axes), aggregates))
      return group_by_value(states, keys, second_halves(aggregates, states->schema(), 0), ways);
  }
  try {
    return group_keyed_states(input, keys, aggregates, ways);
  } catch (const NotPortable&) {
    return nullptr;
  }
}

}  // namespace scidb::cluster
