// Series functions beside the chunks of a spread array. The cells are cut into units that hold whole series. A server
// gets the text of the call, binds it to its units as if they were the table, and sends the rows of each layer.
#include <algorithm>
#include <map>

#include "array/format/value_format.h"
#include "array/labels.h"
#include "cluster/plan_format.h"
#include "cluster/shipment.h"
#include "engine/collect/rows.h"
#include "engine/collect/sorting.h"
#include "storage/segments.h"
#include "uaf/layer_writer.h"
#include "uaf/lexer.h"
#include "uaf/plan.h"

namespace scidb::uaf {
namespace {

constexpr const char* series_job = "series";
// Larger units are halved, if they hold several series.
constexpr double unit_cells = 4 * chunk_cells;

using Parameters = std::map<size_t, Value>;

// On a server: the one table that there is, which is a task's cells.
class ShippedTable final : public Table {
 public:
  ShippedTable(NodePtr cells, std::vector<Field> columns) : cells_(std::move(cells)), columns_(std::move(columns)) {}

  std::shared_ptr<const Art> art() const override { return nullptr; }
  std::vector<Field> columns(size_t /*layer*/) const override { return columns_; }
  // The coordinator's plan has tested the condition.
  Selection select(size_t /*layer*/, std::span<const Pick> picks, const std::string& /*condition*/) const override {
    Selection selection{cells_, {}};
    for (const Pick& pick : picks) selection.places.push_back(pick.column + cells_->schema().dataframe);
    return selection;
  }

 private:
  NodePtr cells_;
  std::vector<Field> columns_;
};

class ShippedEnvironment final : public Environment {
 public:
  ShippedEnvironment(std::shared_ptr<Table> table, Parameters parameters)
      : table_(std::move(table)), parameters_(std::move(parameters)) {}

  Value parameter(size_t number) override { return parameters_[number]; }
  std::shared_ptr<Table> table(const TableName& /*name*/) override { return table_; }
  void warn(const std::string& /*message*/) override {}

  std::shared_ptr<Table> derived_table(const std::string&, const std::string&) override { throw refusal(); }
  std::string rows_of(std::string_view, const Schema&) override { throw refusal(); }
  void store(const Target&, const Art&, FunctionRef<std::vector<NodePtr>()>) override { throw refusal(); }
  void create_table(const Target&, const std::string&, bool) override { throw refusal(); }
  void drop(const TableName&, bool) override { throw refusal(); }
  void insert(const TableName&, Node&) override { throw refusal(); }

 private:
  static Error refusal() { return cluster::malformed("a series function reaches outside its cells"); }

  std::shared_ptr<Table> table_;
  Parameters parameters_;
};

std::vector<Field> layer_fields(const Plan& plan, size_t layer) {
  return row_fields(plan.result.identifiers, plan.layers[layer]);
}

// The cells with the labels that a shipped plan leaves out.
std::shared_ptr<Table> read_table(ByteReader& in, Node& task) {
  const Schema described = decode_schema(in.get_text());
  if (described.box() != task.schema().box()) throw cluster::malformed("a table has other dimensions than its cells");
  task.edit_schema().dimensions = described.dimensions;
  task.edit_schema().dataframe = described.dataframe;
  std::vector<Field> columns(task.schema().rank() - described.dataframe + task.schema().attributes.size());
  for (Field& column : columns) column = {std::string(in.get_text()), in.get_type()};
  return std::make_shared<ShippedTable>(NodePtr(NodePtr(), &task), std::move(columns));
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
  if (description.get_flag()) statement.target.emplace();
  Parameters parameters = read_parameters(description);
  ShippedEnvironment environment(read_table(description, task), std::move(parameters));
  if (statement.kind != Statement::Kind::Execute) throw cluster::malformed("that is no series function");
  const Plan plan(statement, environment);
  if (!plan.kernel || plan.sources.size() != 1) throw cluster::malformed("that is no function of one input");
  Wanted wanted;
  for (size_t layer = 0; layer < plan.layers.size(); ++layer) {
    std::vector<bool>& columns =
        wanted.columns.emplace_back(description.get_flag() ? layer_fields(plan, layer).size() : 0);
    for (auto&& is_wanted : columns) is_wanted = description.get_flag();
  }
  write_outcome(out, run_here(plan, wanted));
}

const cluster::JobRegistration series_registration(series_job, cluster::in_turn<send_layers>);

// Returns false if a text could be a formula that draws random numbers, which follow from a series' place among all.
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

std::span<const size_t> identifier_places(const Source& source) {
  return std::span(source.selection.places).first(source.input.identifiers.size());
}

bool is_named_by_dimensions(const Source& source) {
  const Schema& schema = source.selection.node->schema();
  const std::span<const size_t> places = identifier_places(source);
  return std::all_of(places.begin(), places.end(), [&](size_t place) { return place < schema.rank(); });
}

// Two cells with one label belong to one series, wherever they lie.
bool has_distinct_labels(const Source& source) {
  const std::span<const size_t> places = identifier_places(source);
  return std::all_of(places.begin(), places.end(), [&](size_t place) {
    const Dimension& axis = source.selection.node->schema().dimensions[place];
    return !axis.is_labelled() || !axis.labels || order_of(axis.labels) != LabelOrder::Unsorted;
  });
}

bool is_whole_in_segments(const Source& source) {
  const std::span<const size_t> places = identifier_places(source);
  const auto is_identifier = [&](size_t attribute) {
    return std::count(places.begin(), places.end(), attribute + 1) > 0;
  };
  const std::vector<std::vector<size_t>>& keys = source.selection.whole_in_segments;
  return std::any_of(keys.begin(), keys.end(), [&](const std::vector<size_t>& key) {
    return std::all_of(key.begin(), key.end(), is_identifier);
  });
}

// All the positions that may hold a point of a series that has one in the box.
Box reach_of(const Source& source, const Box& box) {
  if (!is_named_by_dimensions(source))
    return {{segment_range(segment_of(box[0].low)).low, segment_range(segment_of(box[0].high)).high}};
  Box reach(box.size());
  for (const size_t place : identifier_places(source)) reach[place] = box[place];
  return reach;
}

void add_unit(const Source& source, Regions unit, std::vector<Regions>& units) {
  checkpoint();
  if (unit.empty()) return;
  Box lower = bounding_box(unit), upper = lower;
  const std::span<const size_t> named =
      is_named_by_dimensions(source) ? identifier_places(source) : std::span<size_t>();
  const auto cut = std::find_if(named.begin(), named.end(), [&](size_t place) { return lower[place].length() > 1; });
  if (total_cells(unit) <= unit_cells || cut == named.end()) return units.push_back(std::move(unit));
  upper[*cut].low = cut_point(unit, *cut, lower[*cut]);
  lower[*cut].high = upper[*cut].low - 1;
  // A cut through chunks makes each half decode them, so only memory is a reason for that.
  const bool is_clean = std::none_of(unit.begin(), unit.end(), [&](const Region& region) {
    return overlaps(region.box, lower) && overlaps(region.box, upper);
  });
  if (!is_clean && total_cells(unit) * cluster::typical_cell_bytes < static_cast<double>(cluster::round_bytes()))
    return units.push_back(std::move(unit));
  add_unit(source, clip(unit, lower), units);
  add_unit(source, clip(unit, upper), units);
}

// Sets of regions, of which no two share a series.
std::vector<Regions> units_of(const Source& source, const Regions& regions) {
  std::map<std::pair<Point, Point>, Regions> by_reach;
  for (const Region& region : regions) {
    const Box reach = reach_of(source, region.box);
    Point highs;
    for (const Range range : reach) highs.push_back(range.high);
    by_reach[{low_corner(reach), std::move(highs)}].push_back(region);
  }
  Regions reaches;
  std::vector<const Regions*> members;
  for (const auto& entry : by_reach) {
    reaches.push_back({reach_of(source, entry.second.front().box), 0});
    members.push_back(&entry.second);
  }
  const RegionIndex index(reaches);
  std::vector<Regions> units;
  for (size_t first = 0; first < members.size(); ++first) {
    Regions unit;
    for (std::vector<size_t> open{first}; !open.empty();) {
      checkpoint();
      const size_t place = open.back();
      open.pop_back();
      const Regions* own = std::exchange(members[place], nullptr);
      if (!own) continue;
      unit.insert(unit.end(), own->begin(), own->end());
      for (const size_t other : index.overlapping(reaches[place].box)) {
        if (members[other]) open.push_back(other);
      }
    }
    add_unit(source, std::move(unit), units);
  }
  return units;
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

std::shared_ptr<RowSet> in_order_of_series(RowSet& rows, size_t identifiers) {
  rows.close();
  std::vector<SortKey> keys;
  while (keys.size() < identifiers) keys.push_back({keys.size()});
  auto sorted = std::make_shared<RowSet>();
  if (rows.size() > 0) sort_rows(rows, keys, [&](int64_t first, Batch part) { sorted->add(std::move(part), first); });
  sorted->close();
  return sorted;
}

}  // namespace

std::optional<Bytes> describe_for_servers(const Plan& plan, const Statement& statement) {
  if (plan.sources.size() != 1 || plan.function.form != Form::Execute || plan.function.scope != Scope::Each)
    return std::nullopt;
  const Source& source = plan.sources.front();
  const std::vector<Field>& identifiers = source.input.identifiers;
  const auto is_sql = [](const Field& field) { return field.type.id == TypeId::Sql; };
  if (!cluster::streams_from_servers(*source.selection.node) || identifiers.empty() ||
      std::any_of(identifiers.begin(), identifiers.end(), is_sql) ||
      !(is_named_by_dimensions(source) ? has_distinct_labels(source) : is_whole_in_segments(source))) {
    return std::nullopt;
  }
  // Another server's session has another time zone.
  if (source.input.axis.type.id == TypeId::DateTimeTz) return std::nullopt;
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
  out.put_text(encode_schema(storable(source.selection.node->schema())).view());
  for (const Field& column : source.table->columns(0)) {
    out.put_text(column.name);
    out.put(column.type.id);
  }
  return out.bytes();
}

std::optional<Outcome> run_beside_chunks(const Plan& plan, const Wanted& wanted) {
  // A reader that wants only the first rows is better served by the first series.
  if (!plan.for_servers || wanted.rows < max_coordinate) return std::nullopt;
  const Source& source = plan.sources.front();
  const std::unique_ptr<cluster::Shipment> shipment = cluster::Shipment::of(source.selection.node);
  if (!shipment) return std::nullopt;
  const Schema& schema = source.selection.node->schema();
  Request request{schema.box(), std::vector<bool>(schema.attributes.size())};
  for (const size_t place : source.selection.places) {
    if (place >= schema.rank()) request.attributes[place - schema.rank()] = true;
  }
  std::vector<cluster::Task> tasks = shipment->assign_together(units_of(source, shipment->open(request)));
  const auto is_too_large = [](const cluster::Task& task) {
    return total_cells(task.parts) * cluster::typical_cell_bytes > 2.0 * static_cast<double>(cluster::round_bytes());
  };
  if (std::none_of(tasks.begin(), tasks.end(), [](const cluster::Task& task) { return task.server; }) ||
      std::any_of(tasks.begin(), tasks.end(), is_too_large)) {
    return std::nullopt;
  }

  const size_t identifiers = source.input.identifiers.size();
  ByteWriter description;
  description.append(plan.for_servers->view());
  Outcome outcome;
  for (const std::vector<bool>& columns : wanted.columns) {
    description.put_count(!columns.empty());
    for (size_t place = 0; place < columns.size(); ++place)
      description.put_count(place < identifiers || columns[place]);
    outcome.layers.push_back(std::make_shared<RowSet>());
  }
  shipment->for_each_result({series_job, description.bytes()}, std::move(tasks), cluster::Shipment::Results::Growing,
                            [&](ByteReader& in) { read_outcome(in, plan, outcome); });
  for (std::shared_ptr<RowSet>& rows : outcome.layers) rows = in_order_of_series(*rows, identifiers);
  return outcome;
}

}  // namespace scidb::uaf
