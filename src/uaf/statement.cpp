#include "uaf/statement.h"

#include <algorithm>

#include "engine/collect/rows.h"
#include "engine/collect/tile_store.h"
#include "engine/nodes/nodes.h"
#include "uaf/layer_writer.h"
#include "uaf/plan.h"

namespace scidb::uaf {
namespace {

Schema dataframe_of(std::span<const Field> fields) {
  Schema schema{.attributes = {}, .dimensions = {{"$n"}}, .dataframe = true};
  for (const Field& field : fields) schema.attributes.push_back({field.name, field.type});
  check_limits(schema);
  return storable(std::move(schema));
}

// The rows of a selection, whose node must have one dimension.
NodePtr as_dataframe(const Selection& selection, Schema schema) {
  std::vector<size_t> attributes;
  for (const size_t place : selection.places) attributes.push_back(place - 1);
  NodePtr node = make_project(selection.node, attributes);
  schema.dimensions.front().range = node->schema().dimensions.front().range;
  node->edit_schema() = std::move(schema);
  return node;
}

std::vector<NodePtr> nodes_of(const Plan& plan) {
  std::vector<NodePtr> nodes;
  for (const Source& source : plan.sources) nodes.push_back(source.selection.node);
  return nodes;
}

// The primary layer of a call.
class CallNode final : public BlockingNode {
 public:
  explicit CallNode(std::unique_ptr<const Plan> plan)
      : BlockingNode(std::string(plan->function.name), layer_schema(plan->result, plan->result.layers.front()),
                     nodes_of(*plan)),
        plan_(std::move(plan)) {}

  std::string describe() const override {
    return BlockingNode::describe() + (plan_->for_servers ? " beside the chunks, where series lie whole" : "");
  }

  void expect_full_reading() { is_read_in_full_ = true; }

 private:
  NodePtr compute(const Request& request) override {
    Wanted wanted{std::vector<std::vector<bool>>(plan_->layers.size()), request.box.front().high};
    wanted.rows += wanted.rows < INT64_MAX;
    std::vector<bool>& columns = wanted.columns.front() = request.attributes;
    // Rows need a column to be counted by.
    if (std::find(columns.begin(), columns.end(), true) == columns.end()) columns.front() = true;
    if (is_read_in_full_) return run_on_demand(*plan_, wanted, schema());
    return make_layer_rows(schema(), run(*plan_, wanted).front());
  }

  std::unique_ptr<const Plan> plan_;
  bool is_read_in_full_ = false;
};

std::vector<NodePtr> compute_layers(const Plan& plan) {
  const Art& art = plan.result;
  Wanted wanted;
  for (const Layer& layer : art.layers) wanted.columns.emplace_back(row_fields(art.identifiers, layer).size(), true);
  std::vector<std::shared_ptr<RowSet>> rows = plan.kernel ? run(plan, wanted) : std::vector<std::shared_ptr<RowSet>>();
  for (size_t layer = 0; layer < plan.passed_layers.size(); ++layer) {
    const NodePtr passed = as_dataframe(plan.passed_layers[layer], layer_schema(art, art.layers[layer]));
    const Expressions columns = attributes_of(passed->schema(), wanted.columns[layer]);
    rows.push_back(collect_rows(*passed, columns, TileReader::Order::RowMajor));
  }
  std::vector<NodePtr> nodes;
  for (size_t layer = 0; layer < rows.size(); ++layer)
    nodes.push_back(make_layer_rows(layer_schema(art, art.layers[layer]), rows[layer]));
  return nodes;
}

NodePtr bind_rows_of(const Statement& statement, Environment& environment) {
  if (statement.kind == Statement::Kind::Query) {
    const std::shared_ptr<Table> table = environment.derived_table(plain_sql(statement.sql, environment), "query");
    const std::vector<Field> columns = table->columns(0);
    std::vector<Pick> picks;
    for (size_t column = 0; column < columns.size(); ++column) picks.push_back({column});
    return as_dataframe(table->select(0, picks, {}), dataframe_of(columns));
  }
  auto plan = std::make_unique<const Plan>(statement, environment);
  if (plan->kernel) return std::make_shared<CallNode>(std::move(plan));
  return as_dataframe(plan->passed_layers.front(), layer_schema(plan->result, plan->result.layers.front()));
}

void change(const Statement& statement, Environment& environment) {
  if (statement.kind == Statement::Kind::Drop) return environment.drop(statement.target->table, statement.if_exists);
  if (statement.kind == Statement::Kind::CreateTable) {
    return environment.create_table(*statement.target, plain_sql(statement.sql, environment), statement.with_data);
  }
  const Plan plan(statement, environment);
  if (plan.target) return environment.store(*plan.target, plan.result, [&] { return compute_layers(plan); });
  const std::vector<NodePtr> layers = compute_layers(plan);
  if (plan.insert_target) environment.insert(*plan.insert_target, *layers.front());
}

void within(const Statement& statement, FunctionRef<void()> work) {
  try {
    work();
  } catch (Error& failure) {
    if (failure.statement.empty()) failure.statement = statement.source;
    throw;
  }
}

}  // namespace

Schema layer_schema(const Art& art, const Layer& layer) { return dataframe_of(row_fields(art.identifiers, layer)); }

NodePtr bind_query(const Statement& statement, Environment& environment) {
  NodePtr node;
  within(statement, [&] { node = bind_rows_of(statement, environment); });
  return node;
}

NodePtr first_rows(NodePtr rows, int64_t count) {
  if (!dynamic_cast<const CallNode*>(rows.get())) return rows;
  return make_between(std::move(rows), {{0, count - 1}});
}

void expect_full_reading(Node& rows) {
  if (auto* call = dynamic_cast<CallNode*>(&rows)) call->expect_full_reading();
}

void execute(const Statement& statement, Environment& environment) {
  within(statement, [&] {
    if (!statement.returns_rows()) return change(statement, environment);
    const NodePtr node = bind_rows_of(statement, environment);
    node->open(Request::everything(node->schema()));
  });
}

}  // namespace scidb::uaf
