#include "uaf/shipped_call.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>

#include "array/format/value_format.h"
#include "array/text.h"
#include "cluster/plan_format.h"
#include "cluster/shipment.h"
#include "engine/collect/rows.h"
#include "uaf/layer_writer.h"
#include "uaf/lexer.h"

namespace scidb::uaf {
namespace {

constexpr const char* series_job_name = "series";

using Parameters = std::map<size_t, Value>;

// How an input reaches a server.
enum class Carriage : uint8_t { Task, FirstHalfOfTask, SecondHalfOfTask, Rows };

// The coordinator has tested its condition.
class ShippedTable final : public Table {
 public:
  // If `is_picked`, the cells have only the columns that the call will ask for.
  ShippedTable(NodePtr cells, std::vector<Field> columns, bool is_picked)
      : cells_(std::move(cells)), columns_(std::move(columns)), is_picked_(is_picked) {}

  std::shared_ptr<const Art> art() const override { return nullptr; }
  std::vector<Field> columns(size_t /*layer*/) const override { return columns_; }
  Selection select(size_t /*layer*/, std::span<const Pick> picks, const std::string& /*condition*/) const override {
    const Schema& schema = cells_->schema();
    Selection selection{cells_, {}};
    for (const Pick& pick : picks) {
      const size_t place = is_picked_ ? schema.rank() + selection.places.size() : pick.column + schema.dataframe;
      if (place >= schema.rank() + schema.attributes.size()) throw cluster::malformed("a table lacks a column");
      selection.places.push_back(place);
    }
    return selection;
  }

 private:
  NodePtr cells_;
  std::vector<Field> columns_;
  bool is_picked_;
};

// Gives its tables in turn, whatever their names.
class ShippedEnvironment final : public Environment {
 public:
  ShippedEnvironment(std::deque<std::shared_ptr<Table>> tables, Parameters parameters)
      : tables_(std::move(tables)), parameters_(std::move(parameters)) {}

  Value parameter(size_t number) override { return parameters_[number]; }
  std::shared_ptr<Table> table(const TableName& /*name*/) override { return next_table(); }
  std::shared_ptr<Table> derived_table(const std::string&, const std::string&) override { return next_table(); }
  void warn(const std::string& /*message*/) override {}

  std::string rows_of(std::string_view, const Schema&) override { throw refusal(); }
  void store(const Target&, const Art&, FunctionRef<std::vector<NodePtr>()>) override { throw refusal(); }
  void create_table(const Target&, const std::string&, bool) override { throw refusal(); }
  void drop(const TableName&, bool) override { throw refusal(); }
  void insert(const TableName&, Node&) override { throw refusal(); }

 private:
  static Error refusal() { return cluster::malformed("a series function reaches outside its cells"); }

  std::shared_ptr<Table> next_table() {
    if (tables_.empty()) throw refusal();
    std::shared_ptr<Table> table = std::move(tables_.front());
    tables_.pop_front();
    return table;
  }

  std::deque<std::shared_ptr<Table>> tables_;
  Parameters parameters_;
};

std::vector<Field> layer_fields(const Plan& plan, size_t layer) {
  return row_fields(plan.result.identifiers, plan.layers[layer]);
}

std::vector<AxisMap> unmoved_axes(size_t rank) {
  std::vector<AxisMap> maps;
  while (maps.size() < rank) maps.push_back(AxisMap::identity(maps.size()));
  return maps;
}

// It has the attributes of both, and each half has nulls for those of the other.
NodePtr side_by_side(const std::vector<NodePtr>& halves) {
  Schema both;
  Box box;
  for (const NodePtr& half : halves) {
    extend(box, half->schema().box());
    for (const Attribute& attribute : half->schema().attributes) both.attributes.push_back({"value", attribute.type});
  }
  for (const Range range : box) both.dimensions.push_back({"axis", range});
  both.dimensions.push_back({"input", {0, 1}});
  std::vector<NodePtr> placed;
  size_t first_own = 0;
  for (const NodePtr& half : halves) {
    Expressions values;
    for (const Attribute& attribute : both.attributes) values.push_back(constant(Value::null(attribute.type.id)));
    for (size_t own = 0; own < half->schema().attributes.size(); ++own)
      values[first_own++] = attribute_of(half->schema(), own);
    std::vector<Dimension> dimensions = half->schema().dimensions;
    dimensions.push_back({"input", {std::ssize(placed), std::ssize(placed)}});
    placed.push_back(make_remap(make_compute(half, both.attributes, std::move(values)), std::move(dimensions),
                                unmoved_axes(box.size())));
  }
  return make_merge(std::move(both), std::move(placed));
}

NodePtr half_of(const NodePtr& both, bool is_second, const Schema& half) {
  const size_t attributes = both->schema().attributes.size();
  if (both->schema().rank() != half.rank() + 1 || half.attributes.size() > attributes)
    throw cluster::malformed("a table has another shape than its cells");
  std::vector<AxisMap> maps = unmoved_axes(half.rank());
  maps.push_back(AxisMap::fixed(is_second));
  std::vector<size_t> own(half.attributes.size());
  std::iota(own.begin(), own.end(), is_second ? attributes - own.size() : 0);
  return make_remap(make_project(both, own), half.dimensions, std::move(maps));
}

// Throws NotPortable if they are too many to send to every server.
void write_picked_rows(ByteWriter& out, const Selection& selection) {
  const Expressions columns = picked_columns(selection);
  const std::shared_ptr<RowSet> rows = collect_rows(*selection.node, columns, TileReader::Order::RowMajor);
  if (static_cast<double>(rows->size()) > cluster::small_input) throw cluster::NotPortable();
  out.put_count(columns.size());
  for (const ExpressionPtr& column : columns) out.put(column->type.id);
  cluster::write_rows(out, *rows);
}

NodePtr read_picked_rows(ByteReader& in) {
  Schema schema{std::vector<Attribute>(in.get_count(max_attributes)), {{"row"}}};
  for (Attribute& attribute : schema.attributes) attribute = {"value", in.get_type()};
  const auto rows = std::make_shared<RowSet>();
  cluster::read_rows(in, schema.attributes, [&](Batch batch) {
    if (batch.empty() || !std::all_of(batch.begin(), batch.end(), [](const Column& own) { return bool(own); }))
      throw cluster::malformed("a table lacks a column");
    rows->add(std::move(batch), 0);
  });
  rows->close();
  return make_numbered(std::move(schema), rows);
}

void write_table(ByteWriter& out, const Source& source, Carriage carriage) {
  out.put_count(static_cast<uint64_t>(carriage));
  const std::vector<Field> columns = source.table->columns(0);
  out.put_count(columns.size());
  for (const Field& column : columns) {
    out.put_text(column.name);
    out.put(column.type.id);
  }
  if (carriage == Carriage::Rows) return write_picked_rows(out, source.selection);
  out.put_text(encode_schema(storable(source.selection.node->schema())).view());
}

std::shared_ptr<Table> read_table(ByteReader& in, Node& task) {
  const auto carriage = static_cast<Carriage>(in.get_count(static_cast<uint64_t>(Carriage::Rows)));
  std::vector<Field> columns(in.get_count(in.remaining()));
  for (Field& column : columns) column = {std::string(in.get_text()), in.get_type()};
  if (carriage == Carriage::Rows) return std::make_shared<ShippedTable>(read_picked_rows(in), std::move(columns), true);

  // A shipped plan leaves the labels out.
  const Schema described = decode_schema(in.get_text());
  NodePtr cells(NodePtr(), &task);
  if (carriage != Carriage::Task) cells = half_of(cells, carriage == Carriage::SecondHalfOfTask, described);
  if (described.box() != cells->schema().box()) throw cluster::malformed("a table has another shape than its cells");
  cells->edit_schema().dimensions = described.dimensions;
  cells->edit_schema().dataframe = described.dataframe;
  return std::make_shared<ShippedTable>(std::move(cells), std::move(columns), false);
}

Parameters read_parameters(ByteReader& in) {
  Parameters parameters;
  for (uint64_t left = in.get_count(); left > 0; --left) {
    Value& value = parameters[in.get_count()];
    value = in.get_value(in.get_type());
  }
  return parameters;
}

void write_outcome(ByteWriter& out, const Outcome& outcome) {
  for (const std::shared_ptr<RowSet>& rows : outcome.layers) cluster::write_rows(out, *rows);
  for (const auto& [text, note] : outcome.notes) {
    out.put_text(text);
    out.put_count(note.count);
    out.put_text(note.name);
  }
}

void send_layers(ByteReader& description, Node& task, ByteWriter& out) {
  const std::string text = "EXECUTE FUNCTION " + std::string(description.get_text());
  Statement statement = parse_statement(text);
  if (statement.kind != Statement::Kind::Execute) throw cluster::malformed("that is no series function");
  if (description.get_flag()) statement.target.emplace();
  Parameters parameters = read_parameters(description);
  std::deque<std::shared_ptr<Table>> tables(description.get_count(2));
  for (std::shared_ptr<Table>& table : tables) table = read_table(description, task);
  ShippedEnvironment environment(std::move(tables), std::move(parameters));
  const Plan plan(statement, environment);
  if (!plan.kernel || plan.function.scope != Scope::Each)
    throw cluster::malformed("that is no function of each series");
  Wanted wanted;
  for (size_t layer = 0; layer < plan.layers.size(); ++layer) {
    std::vector<bool>& columns =
        wanted.columns.emplace_back(description.get_flag() ? layer_fields(plan, layer).size() : 0);
    for (auto&& is_wanted : columns) is_wanted = description.get_flag();
  }
  write_outcome(out, run_here(plan, wanted));
}

const cluster::JobRegistration series_registration(series_job_name, cluster::in_turn<send_layers>);

// Returns false if a text could be a formula that draws random numbers.
bool gather_parameters(const Item& item, Environment& environment, Parameters& parameters) {
  Value value = item.value;
  if (item.kind == Item::Kind::Parameter) {
    const auto number = item.value.as<int64_t>();
    parameters[number] = value = environment.parameter(number);
  }
  return to_upper(value.bytes).find("RANDOM") == std::string::npos &&
         std::all_of(item.items.begin(), item.items.end(),
                     [&](const Item& inner) { return gather_parameters(inner, environment, parameters); });
}

// From the function's name to its closing parenthesis.
std::string_view text_of_call(const Statement& statement) {
  int depth = 0;
  for (const Token& token : scan_statement(statement.source, statement.call.position)) {
    depth += token.is("(") - token.is(")");
    if (depth == 0 && token.is(")"))
      return statement.source.substr(statement.call.position, token.end() - statement.call.position);
  }
  return {};
}

}  // namespace

std::optional<Bytes> describe_call(const Plan& plan, const Statement& statement) {
  Parameters parameters;
  if (!gather_parameters(statement.call, plan.environment, parameters)) return std::nullopt;
  ByteWriter out;
  out.put_text(text_of_call(statement));
  out.put_count(plan.is_stored());
  out.put_count(parameters.size());
  for (const auto& [number, value] : parameters) {
    out.put_count(number);
    out.put(value.type);
    out.put_value(value);
  }
  return out.bytes();
}

ShippedCells shipped_cells(const Plan& plan) {
  std::vector<NodePtr> nodes;
  std::vector<bool> attributes;
  for (const Source& source : plan.sources) {
    nodes.push_back(source.selection.node);
    const Request own = request_for(nodes.back()->schema(), picked_columns(source.selection));
    attributes.insert(attributes.end(), own.attributes.begin(), own.attributes.end());
    if (sends_second_input(plan)) break;
  }
  const NodePtr node = nodes.size() == 1 ? nodes.front() : side_by_side(nodes);
  return {node, {node->schema().box(), std::move(attributes)}};
}

std::optional<cluster::Job> series_job(const Plan& plan, const Wanted& wanted) {
  ByteWriter out;
  out.append(plan.for_servers.value_or(Bytes()).view());
  const bool has_halves = plan.sources.size() == 2 && !sends_second_input(plan);
  out.put_count(plan.sources.size());
  write_table(out, plan.sources.front(), has_halves ? Carriage::FirstHalfOfTask : Carriage::Task);
  try {
    if (plan.sources.size() == 2)
      write_table(out, plan.sources.back(), has_halves ? Carriage::SecondHalfOfTask : Carriage::Rows);
  } catch (const cluster::NotPortable&) {
    return std::nullopt;
  }
  // The results are merged by their identifiers.
  for (const std::vector<bool>& columns : wanted.columns) {
    out.put_count(!columns.empty());
    for (size_t place = 0; place < columns.size(); ++place)
      out.put_count(place < plan.result.identifiers.size() || columns[place]);
  }
  return cluster::Job{series_job_name, out.bytes()};
}

void read_outcome(ByteReader& in, const Plan& plan, Outcome& outcome) {
  for (size_t layer = 0; layer < outcome.layers.size(); ++layer) {
    std::vector<Attribute> attributes;
    for (const Field& field : layer_fields(plan, layer)) attributes.push_back({field.name, field.type});
    cluster::read_rows(in, attributes, [&](Batch rows) { outcome.layers[layer]->add(std::move(rows), 0); });
  }
  while (in.remaining() > 0) {
    Note& note = outcome.notes[std::string(in.get_text())];
    const uint64_t count = in.get_count();
    if (const std::string_view name = in.get_text(); note.count == 0) note.name = name;
    note.count += count;
  }
}

}  // namespace scidb::uaf
