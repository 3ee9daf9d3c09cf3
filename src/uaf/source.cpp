#include "uaf/source.h"

#include <algorithm>
#include <numeric>

#include "array/text.h"
#include "engine/read.h"
#include "numeric/axis/wall_clock.h"
#include "uaf/layer_writer.h"
#include "uaf/lexer.h"
#include "uaf/statement.h"
#include "uaf/values.h"

namespace scidb::uaf {
namespace {

// The members of a call, each of which it may have once.
class Members {
 public:
  Members(const Item& call, std::initializer_list<const char*> names) : call_(call) {
    const std::vector<std::string> known(names.begin(), names.end());
    for (const Item& item : call.items) {
      if (item.kind != Item::Kind::Call || std::find(known.begin(), known.end(), item.text) == known.end()) {
        throw unknown_item(item, call.text, known);
      }
      if (find(item.text) != &item)
        throw error(sqlstate::syntax_error, "{} is given twice", item.text).at(item.position);
      if (item.items.empty()) throw error(sqlstate::syntax_error, "{} is empty", item.text).at(item.position);
    }
  }

  const Item* find(std::string_view name) const {
    const auto is_it = [&](const Item& item) { return item.text == name; };
    const auto found = std::find_if(call_.items.begin(), call_.items.end(), is_it);
    return found == call_.items.end() ? nullptr : &*found;
  }

  const Item& need(std::string_view name) const {
    if (const Item* item = find(name)) return *item;
    throw error(sqlstate::syntax_error, "{} needs {}(...)", call_.text, name).at(call_.position);
  }

 private:
  const Item& call_;
};

const Item& only_item(const Item& call) {
  if (call.items.size() == 1) return call.items.front();
  throw error(sqlstate::syntax_error, "{} takes one value, not {}", call.text, call.items.size()).at(call.position);
}

std::string only_text(const Item& call, Environment& environment) {
  return to_text(value_of(only_item(call), environment));
}

Members members_of(const Item& spec) {
  if (spec.text == "SERIES_SPEC") {
    return {spec, {"TABLE_NAME", "ROW_AXIS", "SERIES_ID", "PAYLOAD", "LAYER", "INTERVAL", "ID_SEQUENCE"}};
  }
  if (spec.text == "MATRIX_SPEC") {
    return {spec, {"TABLE_NAME", "ROW_AXIS", "COLUMN_AXIS", "MATRIX_ID", "PAYLOAD", "LAYER", "ID_SEQUENCE"}};
  }
  if (spec.text == "ART_SPEC") return {spec, {"TABLE_NAME", "LAYER", "PAYLOAD", "ID_SEQUENCE"}};
  return {spec, {"INSTANCE_NAMES", "DT", "GEN_PAYLOAD"}};
}

struct Payload {
  Payload(const Item& payload, Environment& environment) {
    const Members members(payload, {"FIELDS", "CONTENT"});
    fields = members.need("FIELDS").items;
    content = content_of(members.need("CONTENT"), environment);
    const bool is_paired = (content & paired_contents) != 0, is_single = content < MultivarReal;
    if (is_single ? fields.size() == 1U + is_paired : !is_paired || fields.size() % 2 == 0) return;
    throw error(sqlstate::invalid_parameter, "CONTENT({}) takes {}, but FIELDS has {}", content_name(content),
                !is_single  ? "pairs of fields"
                : is_paired ? "2 fields"
                            : "1 field",
                fields.size())
        .at(payload.position);
  }

  std::span<const Item> fields;
  Content content;
};

// TIMECODE(field) or SEQUENCE(field).
const Item& axis_kind(const Item& axis) {
  Members(axis, {"TIMECODE", "SEQUENCE"});
  only_item(only_item(axis));
  return only_item(axis);
}

std::shared_ptr<Table> open_table(const Item& item, Environment& environment, std::string& shown) {
  shown = item.text.empty() ? "derived table" : item.text;
  if (item.kind == Item::Kind::Sql) return environment.derived_table(plain_sql(item.sql, environment), shown);
  if (item.kind != Item::Kind::Name || item.names.size() > 2) {
    throw error(sqlstate::syntax_error, "expected the name of a table, or a query in parentheses").at(item.position);
  }
  try {
    return environment.table({item.names.size() == 2 ? item.names.front() : Name(), item.names.back()});
  } catch (Error& failure) {
    throw std::move(failure).at(item.position);
  }
}

// The members of the objects in a JSON array, as rows of the object's number, the key and the value.
Batch json_members(const std::string& array, Environment& environment) {
  const std::shared_ptr<Table> members = environment.derived_table(
      fmt::format("SELECT o.number, m.key, m.value FROM pg_catalog.json_array_elements({}) WITH ORDINALITY AS "
                  "o(object, number), pg_catalog.json_each_text(o.object) AS m",
                  sql_literal(array)),
      "members");
  const Pick picks[] = {{0}, {1}, {2}};
  return read_all(*members->select(0, picks, {}).node).columns;
}

// Of the token after a table in FROM.
bool starts_alias(const Token& token) {
  constexpr std::string_view clauses[] = {"WHERE", "GROUP", "HAVING", "WINDOW", "ORDER",     "LIMIT", "OFFSET",
                                          "FETCH", "FOR",   "UNION",  "EXCEPT", "INTERSECT", "JOIN",  "LEFT",
                                          "RIGHT", "FULL",  "INNER",  "CROSS",  "NATURAL",   "ON",    "USING"};
  return token.is_name() && std::ranges::none_of(clauses, [&](std::string_view word) { return token.is(word); });
}

class SpecBinder {
 public:
  SpecBinder(const Item& spec, const InputRule& rule, Environment& environment)
      : spec_(spec), members_(members_of(spec)), environment_(environment), source_{.rule = rule} {}

  Source bind() && {
    if (spec_.text == "GENSERIES_SPEC") {
      generate();
    } else {
      open();
      spec_.text == "ART_SPEC" ? infer() : declare();
    }
    source_.condition = plain_sql(spec_.sql, environment_);
    if (const Item* sequence = members_.find("ID_SEQUENCE")) order_instances(*sequence);
    if (!input_.by_name) check_rule();
    return std::move(source_);
  }

 private:
  void open() {
    const Item& name = only_item(members_.need("TABLE_NAME"));
    source_.table = open_table(name, environment_, input_.table);
    input_.art = source_.table->art();
    const Item* layer = members_.find("LAYER");
    if (!input_.art && (layer || spec_.text == "ART_SPEC")) {
      throw error(sqlstate::wrong_object_type, "\"{}\" is not an analytic result table, which {} needs", input_.table,
                  layer ? "LAYER" : "ART_SPEC")
          .at(name.position);
    }
    if (layer) {
      input_.layer = to_upper(only_text(*layer, environment_));
      source_.layer = layer_number(source_, input_.layer, false);
    }
    columns_ = source_.table->columns(source_.layer);
  }

  void infer() {
    const Layer& layer = input_.art->layers[source_.layer];
    const Item* payload = members_.find("PAYLOAD");
    input_.by_name = !payload && (source_.rule.takes & Takes::Art);
    if (payload || input_.by_name) {
      source_.use_layer(source_.layer, {}, MultivarAnytype);
      if (payload) add_payload(*payload);
    } else {
      source_.use_layer(source_.layer, all_columns(layer), inferred_content(layer));
    }
  }

  void declare() {
    const bool is_matrix = spec_.text == "MATRIX_SPEC";
    if (const Item* identifiers = members_.find(is_matrix ? "MATRIX_ID" : "SERIES_ID")) {
      for (const Item& item : identifiers->items) input_.identifiers.push_back(pick(item, TypeId::String));
    }
    constexpr size_t max_identifiers = 64;
    if (input_.identifiers.size() > max_identifiers) {
      throw error(sqlstate::limit_exceeded, "an input can have at most {} identifiers", max_identifiers)
          .at(spec_.position);
    }
    input_.axis = pick_axis(members_.need("ROW_AXIS"));
    if (is_matrix) input_.column_axis = pick_axis(members_.need("COLUMN_AXIS"));
    add_payload(members_.need("PAYLOAD"));
    if (const Item* interval = members_.find("INTERVAL")) input_.interval = interval_of(*interval);
  }

  // `json_type` is what a value inside a JSON column is read as.
  Field pick(const Item& item, TypeId json_type) {
    if (item.kind != Item::Kind::Name)
      throw error(sqlstate::syntax_error, "expected a column's name").at(item.position);
    std::span<const Name> names = item.names;
    if (names.size() > 1 && !find_name(columns_, names[0]) && to_lower(names[0].text) == to_lower(input_.table)) {
      names = names.subspan(1);
    }
    const std::optional<size_t> column = find_name(columns_, names.front());
    if (!column) {
      std::vector<std::string> known;
      for (const Field& field : columns_) known.push_back(field.name);
      throw error(sqlstate::undefined_column, "\"{}\" has no column \"{}\"", input_.table, names.front().text)
          .with_hint(spelling_hint(names.front().text, known))
          .at(item.position);
    }
    Pick& picked = source_.picks.emplace_back(Pick{*column, {}, json_type});
    for (const Name& key : names.subspan(1)) picked.path.push_back(key.text);
    Field field = picked.path.empty() ? columns_[*column] : Field{picked.path.back(), json_type};
    if (!item.alias.text.empty()) field.name = item.alias.folded();
    return field;
  }

  static Error wrong_type(const Field& field, std::string_view use, std::string_view wanted, size_t position) {
    return error(sqlstate::type_mismatch, "{} takes {}, but \"{}\" has type {}", use, wanted, field.name,
                 type_name(field.type))
        .at(position);
  }

  Field pick_axis(const Item& axis) {
    const Item& kind = axis_kind(axis);
    const bool is_timecode = kind.text == "TIMECODE";
    Field field = pick(kind.items.front(), is_timecode ? TypeId::DateTime : TypeId::Double);
    if (is_timecode ? !is_time(field.type.id) : !is_numeric(field.type.id)) {
      throw wrong_type(field, kind.text, is_timecode ? "a date or a timestamp" : "a number", kind.position)
          .with_hint("TIMECODE is for dates and timestamps, and SEQUENCE for numbers.");
    }
    if (!is_timecode) field.type = is_integer(field.type.id) ? TypeId::Int64 : TypeId::Double;
    return field;
  }

  void add_payload(const Item& item) {
    const Payload payload(item, environment_);
    input_.content = payload.content;
    const bool takes_any = payload.content == MultivarAnytype;
    for (const Item& name : payload.fields) {
      Field& field = input_.fields.emplace_back(pick(name, takes_any ? TypeId::String : TypeId::Double));
      if (takes_any) continue;
      if (!is_numeric(field.type.id)) throw wrong_type(field, content_name(payload.content), "numbers", name.position);
      field.type = TypeId::Double;
    }
  }

  Interval interval_of(const Item& call) {
    const auto wrong = [&](std::string_view wanted) {
      return error(sqlstate::invalid_parameter, "INTERVAL on a {} axis must be {}",
                   is_time(input_.axis.type.id) ? "TIMECODE" : "SEQUENCE", wanted)
          .at(call.position);
    };
    const std::optional<Duration> length = duration_of(call.items.front(), environment_);
    if (!is_time(input_.axis.type.id)) {
      const Parameter declared[] = {real("INTERVAL", {}).list(1, 2)};
      if (length) throw wrong("a number, not a duration");
      const Arguments given = bind_arguments(declared, {&call, 1}, call, environment_);
      const std::vector<double> numbers = given.reals("INTERVAL");
      if (numbers[0] <= 0) throw wrong("above 0");
      return {.width = numbers[0], .zero = numbers.size() == 2 ? given.scalars("INTERVAL")[1] : Value()};
    }
    if (!length || call.items.size() > 2)
      throw wrong("a duration such as DAYS(1), and perhaps the time that it starts at");
    if (call.items.size() == 1) return {*length};
    Value zero = value_of(call.items[1], environment_);
    if (zero.type == TypeId::String) zero = parse_time(zero.bytes).value_or(zero);
    if (zero.is_null() || !is_time(zero.type)) throw wrong("followed by a date or a timestamp");
    return {.duration = *length, .zero = Value::of(TypeId::DateTime, numeric::wall_clock_of(zero))};
  }

  void generate() {
    const Item &types = members_.need("DT"), &payload = members_.need("GEN_PAYLOAD");
    const Batch names =
        json_members("[" + only_text(members_.need("INSTANCE_NAMES"), environment_) + "]", environment_);
    if (row_count(names) != types.items.size()) {
      throw error(sqlstate::invalid_parameter, "INSTANCE_NAMES has {} members, but DT has {} types", row_count(names),
                  types.items.size())
          .at(types.position);
    }
    std::string query = "SELECT ";
    for (size_t place = 0; place < types.items.size(); ++place) {
      const Value value = names[2].at(place);
      const std::string& type = types.items[place].text;
      query += fmt::format("CAST({} AS {}) AS {}, ", value.is_null() ? "NULL" : sql_literal(value.bytes),
                           type == "BYTEINT"            ? "smallint"
                           : type.starts_with("NUMBER") ? "numeric"
                                                        : type,
                           sql_name(to_lower(names[1].at(place).bytes)));
    }
    const Parameter declared[] = {real("START", {}).required(), real("STEP", {}).required(),
                                  integer("COUNT", {}).required().between(1, 1e9)};
    const Arguments numbers = bind_positional(declared, payload, environment_);
    query +=
        fmt::format("i AS row_i, float8 '{}' + i * float8 '{}' AS field0 FROM pg_catalog.generate_series(0, {}) AS i",
                    numbers.real("START"), numbers.real("STEP"), numbers.integer("COUNT") - 1);
    source_.table = environment_.derived_table(query, input_.table = "genseries");
    columns_ = source_.table->columns(0);
    for (size_t column = 0; column < columns_.size(); ++column) source_.picks.push_back({column});
    input_.identifiers.assign(columns_.begin(), columns_.end() - 2);
    input_.axis = {"row_i", TypeId::Int64};
    input_.fields = {{"field0"}};
    input_.content = source_.rule.contents & Real ? Real : MultivarReal;
  }

  void order_instances(const Item& sequence) {
    const Batch members = json_members(only_text(sequence, environment_), environment_);
    std::vector<std::vector<Value>>& instances = source_.id_sequence.emplace();
    for (size_t row = 0; row < row_count(members); ++row) {
      if (row == 0 || compare(members[0], row, members[0], row - 1) != 0)
        instances.emplace_back(input_.identifiers.size());
      const Value key = members[1].at(row), text = members[2].at(row);
      const std::optional<size_t> place = find_name(input_.identifiers, {key.bytes, true, sequence.position});
      if (!place) {
        throw error(sqlstate::invalid_parameter, "ID_SEQUENCE names \"{}\", which is not an identifier", key.bytes)
            .at(sequence.position);
      }
      if (text.is_null()) continue;
      const TypeId type = input_.identifiers[*place].type.id;
      const std::optional<Value> value =
          type == TypeId::Sql ? Value::of(type, text.bytes) : parse_value(type, text.bytes);
      if (!value) {
        throw error(sqlstate::invalid_text, "ID_SEQUENCE gives {} for \"{}\", which has type {}", to_literal(text),
                    key.bytes, type_name(type))
            .at(sequence.position);
      }
      instances.back()[*place] = *value;
    }
  }

  void check_rule() const {
    if (std::optional<Error> wrong = broken_rule(source_, !members_.find("PAYLOAD")))
      throw std::move(*wrong).at(spec_.position);
  }

  const Item& spec_;
  Members members_;
  Environment& environment_;
  Source source_;
  Input& input_ = source_.input;
  std::vector<Field> columns_;
};

}  // namespace

void Source::use_layer(size_t number, std::span<const size_t> columns, Content content) {
  const Layer& used = input.art->layers[layer = number];
  input.identifiers = input.art->identifiers;
  input.axis = {"row_i", used.row_type};
  input.column_axis = {"column_i", used.column_type};
  input.content = content;
  input.fields.clear();
  picks.clear();
  const size_t first_own = input.identifiers.size() + axis_count();
  for (size_t column = 0; column < first_own; ++column) picks.push_back({column});
  for (const size_t column : columns) {
    picks.push_back({first_own + column});
    input.fields.push_back(used.columns[column]);
    if (content != MultivarAnytype) input.fields.back().type = TypeId::Double;
  }
}

bool is_spec(const Item& item) {
  return item.kind == Item::Kind::Call && (item.text == "SERIES_SPEC" || item.text == "MATRIX_SPEC" ||
                                           item.text == "ART_SPEC" || item.text == "GENSERIES_SPEC");
}

void check_spec(const Item& spec, Environment& environment) {
  const Members members = members_of(spec);
  if (spec.text == "GENSERIES_SPEC") return;
  only_item(members.need("TABLE_NAME"));
  if (spec.text == "ART_SPEC" && !members.find("PAYLOAD")) return;
  [[maybe_unused]] const Payload payload(members.need("PAYLOAD"), environment);
  if (spec.text != "ART_SPEC") axis_kind(members.need("ROW_AXIS"));
  if (spec.text == "MATRIX_SPEC") axis_kind(members.need("COLUMN_AXIS"));
}

Source bind_spec(const Item& spec, const InputRule& rule, Environment& environment) {
  return SpecBinder(spec, rule, environment).bind();
}

Source bind_rows(const Item& table, Environment& environment) {
  Source source{.rule = {.description = {}, .raw = true}};
  source.table = open_table(table, environment, source.input.table);
  source.input.fields = source.table->columns(0);
  for (size_t column = 0; column < source.input.fields.size(); ++column) source.picks.push_back({column});
  return source;
}

Expressions picked_columns(const Selection& selection) {
  const Schema& schema = selection.node->schema();
  Expressions columns;
  for (const size_t place : selection.places)
    columns.push_back(place < schema.rank() ? dimension_of(schema, place)
                                            : attribute_of(schema, place - schema.rank()));
  return columns;
}

std::optional<Error> broken_rule(const Source& source, bool suggests_payload) {
  const unsigned takes = source.rule.takes;
  const bool is_matrix = source.input.is_matrix();
  if (takes & (is_matrix ? Takes::Matrix : Takes::Series)) {
    if (source.rule.contents & source.input.content) return std::nullopt;
    return error(sqlstate::invalid_parameter, "CONTENT must be {}, not {}", content_names(source.rule.contents),
                 content_name(source.input.content))
        .with_hint(suggests_payload ? "Choose columns with PAYLOAD(FIELDS(...), CONTENT(...))." : "");
  }
  const char* wanted = takes & Takes::Series   ? "a series"
                       : takes & Takes::Matrix ? "a matrix"
                                               : "an ART_SPEC without PAYLOAD";
  return error(sqlstate::invalid_parameter, "the input must be {}, not a {}", wanted, is_matrix ? "matrix" : "series")
      .with_detail(std::string(source.rule.description));
}

size_t layer_number(const Source& source, std::string_view name, bool with_hidden) {
  const Art* art = source.input.art.get();
  if (!art) throw error(sqlstate::wrong_object_type, "\"{}\" is not an analytic result table", source.input.table);
  if (const Layer* layer = art->find_layer(name); layer && (with_hidden || !layer->hidden))
    return layer - art->layers.data();
  std::vector<std::string> known;
  for (const Layer& layer : art->layers) {
    if (!layer.hidden) known.push_back(layer.name);
  }
  throw error(sqlstate::undefined_object, "\"{}\" has no layer {:.60}", source.input.table, name)
      .with_detail(fmt::format("{} made it with {}.", art->function, listed(known, "and")));
}

std::vector<size_t> all_columns(const Layer& layer) {
  std::vector<size_t> columns(layer.columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

Content inferred_content(const Layer& layer) {
  if (layer.content) return *layer.content;
  const auto holds_numbers = [](const Field& field) { return is_numeric(field.type.id); };
  if (layer.columns.empty() || !std::all_of(layer.columns.begin(), layer.columns.end(), holds_numbers))
    return MultivarAnytype;
  return layer.columns.size() == 1 ? Real : MultivarReal;
}

Content content_of(const Item& content, Environment& environment) {
  std::string name = to_upper(only_text(content, environment));
  if (name.ends_with("AMPL_PHASE")) name += "_RADIANS";
  for (Contents bit = Real; bit <= MultivarAnytype; bit *= 2) {
    if (content_name(static_cast<Content>(bit)) == name) return static_cast<Content>(bit);
  }
  throw error(sqlstate::invalid_parameter, "CONTENT must be {}, not {:.60}", content_names(all_contents), name)
      .at(content.position);
}

std::string content_names(Contents contents) {
  std::vector<std::string> names;
  for (Contents bit = Real; bit <= MultivarAnytype; bit *= 2) {
    if (contents & bit) names.emplace_back(content_name(static_cast<Content>(bit)));
  }
  return listed(names);
}

std::string plain_sql(const SqlText& sql, Environment& environment) {
  std::string text;
  size_t copied = 0;
  for (const SqlText::Call& call : sql.calls) {
    const std::string_view inner = std::string_view(sql.text).substr(call.offset, call.size);
    const Statement statement = parse_statement(inner);
    if (!statement.returns_rows()) {
      throw error(sqlstate::syntax_error, "a statement with INTO cannot be a subquery").at(sql.position + call.offset);
    }
    const std::string rows = environment.rows_of(inner, bind_query(statement, environment)->schema());
    text += sql.text.substr(copied, call.offset - copied);
    copied = call.offset + call.size;
    if (call.is_subquery) {
      text += "SELECT * FROM " + rows;
    } else {
      const bool has_alias = starts_alias(scan_statement(sql.text, copied).front());
      text += fmt::format("(SELECT * FROM {}){}", rows, has_alias ? "" : " AS " + statement.call.text);
    }
  }
  return text + sql.text.substr(copied);
}

}  // namespace scidb::uaf
