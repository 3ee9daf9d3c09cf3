#include "uaf/plan.h"

#include <algorithm>

#include "array/text.h"
#include "engine/expression/functions.h"
#include "uaf/layer_writer.h"
#include "uaf/values.h"

namespace scidb::uaf {
namespace {

// The catalog has this many field numbers for each layer.
constexpr size_t max_layer_fields = 500;
constexpr size_t max_inputs = 1024;

const Function& function_of(const Statement& statement) {
  const Function* function = find_function(statement.call.text);
  if (!function) {
    std::vector<std::string> known;
    for (const Function& record : functions()) known.emplace_back(record.name);
    throw error(sqlstate::undefined_function, "there is no series function {:.60}", statement.call.text)
        .with_hint(spelling_hint(statement.call.text, known))
        .at(statement.call.position);
  }
  const Form written = statement.kind == Statement::Kind::Execute     ? Form::Execute
                       : statement.kind == Statement::Kind::Procedure ? Form::Procedure
                                                                      : Form::Table;
  if (written == function->form) return *function;
  constexpr const char* forms[] = {"EXECUTE FUNCTION {}(...)", "SELECT * FROM {}(ON table USING ...)", "CALL {}(...)"};
  throw error(sqlstate::wrong_object_type, "{} is written as {}", function->name,
              fmt::format(fmt::runtime(forms[static_cast<size_t>(function->form)]), function->name))
      .at(statement.call.position);
}

// The layers of an ART are paired by all its identifiers, which are the first columns of each.
void check_pairs_with_layers(const Source& source) {
  const std::vector<Field>& identifiers = source.input.art->identifiers;
  bool is_alike = source.input.identifiers.size() == identifiers.size();
  for (size_t place = 0; is_alike && place < identifiers.size(); ++place)
    is_alike = source.picks[place].column == place && source.picks[place].path.empty();
  if (is_alike) return;
  std::vector<std::string> names;
  names.reserve(identifiers.size());
  for (const Field& identifier : identifiers) names.push_back(identifier.name);
  throw error(sqlstate::invalid_parameter,
              "SERIES_ID must list the identifiers of \"{}\" in their order, since its other layers are read too",
              source.input.table)
      .with_detail(fmt::format("It has {}.", names.empty() ? "none" : listed(names, "and")));
}

void rename_column(Layer& layer, const Statement::Rename& rename, const Layer& declared) {
  const std::optional<size_t> column = declared.find(rename.from.text);
  if (column && !rename.to.text.empty()) {
    layer.columns[*column].name = to_lower(rename.to.text);
    return;
  }
  if (column) throw error(sqlstate::syntax_error, "a name cannot be empty").at(rename.to.position);
  std::vector<std::string> known;
  for (const Field& field : declared.columns) known.push_back(to_lower(field.name));
  throw error(sqlstate::undefined_column, "COLUMNS cannot rename \"{}\"; the payload columns are {}", rename.from.text,
              listed(known, "and"))
      .at(rename.from.position);
}

}  // namespace

TypeId matching_type(const Field& first, const Field& second) {
  const auto is_text = [](TypeId type) { return type == TypeId::String || type == TypeId::Sql; };
  const TypeId left = first.type.id, right = second.type.id;
  if (left == right) return left;
  if (is_text(left) && is_text(right)) return TypeId::String;
  if (is_integer(left) && is_integer(right)) return TypeId::Int64;
  if (is_numeric(left) && is_numeric(right))
    return is_floating(left) || is_floating(right) ? TypeId::Double : TypeId::Numeric;
  if (is_time(left) && is_time(right) && left != TypeId::DateTimeTz && right != TypeId::DateTimeTz)
    return TypeId::DateTime;
  throw error(sqlstate::type_mismatch, "MATCH cannot compare \"{}\", of type {}, with \"{}\", of type {}", first.name,
              type_name(first.type), second.name, type_name(second.type));
}

Plan::Plan(const Statement& statement, Environment& environment)
    : environment(environment),
      function(function_of(statement)),
      target(statement.target),
      flow_through_(function.indexing == Indexing::FlowThrough) {
  try {
    bind(statement);
  } catch (Error& failure) {
    if (!failure.statement.empty()) throw;
    failure.message = fmt::format("{}: {}", function.name, failure.message);
    throw;
  } catch (const Failure& failure) {
    throw error(sqlstate::invalid_parameter, "{}: {}", function.name, failure.reason);
  }
}

void Plan::bind(const Statement& statement) {
  const Item& call = statement.call;
  result.function = function.name;
  layers.push_back({.name = std::string(primary_layer)});
  if (function.form == Form::Execute) {
    bind_execute(call);
  } else if (function.form == Form::Table) {
    arguments_ = bind_arguments(function.parameters, std::span(call.items).subspan(1), call, environment);
    sources.push_back(bind_rows(call.items.front(), environment));
  } else {
    arguments_ = bind_positional(function.parameters, call, environment);
  }
  if (function.form != Form::Execute) layers.front().row_type = TypeId::Void;
  input_count_ = sources.size();
  kernel = function.bind(*this);
  describe_result(statement.renames);
  if (!kernel) return;
  for (Source& source : sources) source.selection = source.table->select(source.layer, source.picks, source.condition);
  for_servers = describe_for_servers(*this, statement);
}

// All that needs no table comes first, so that a statement can be checked before its tables exist.
void Plan::bind_execute(const Item& call) {
  const std::vector<std::string> clause_names = {"FUNC_PARAMS", "INPUT_FMT", "OUTPUT_FMT"};
  const Item* clauses[3] = {};
  std::vector<const Item*> specs;
  for (const Item& item : call.items) {
    if (is_spec(item)) {
      check_spec(item, environment);
      specs.push_back(&item);
      continue;
    }
    const size_t clause = std::find(clause_names.begin(), clause_names.end(), item.text) - clause_names.begin();
    if (item.kind != Item::Kind::Call || clause == clause_names.size()) {
      throw error(sqlstate::syntax_error,
                  "expected SERIES_SPEC, MATRIX_SPEC, ART_SPEC, GENSERIES_SPEC, FUNC_PARAMS, INPUT_FMT or OUTPUT_FMT")
          .at(item.position);
    }
    if (clauses[clause]) throw error(sqlstate::syntax_error, "{} is given twice", item.text).at(item.position);
    clauses[clause] = &item;
  }
  const Item none{Item::Kind::Call, call.position, "FUNC_PARAMS"};
  const Item& parameters = clauses[0] ? *clauses[0] : none;
  arguments_ = bind_arguments(function.parameters, parameters.items, parameters, environment);
  if (clauses[2]) read_output_format(*clauses[2]);

  const std::vector<InputRule>& rules = function.inputs;
  const size_t least = std::count_if(rules.begin(), rules.end(), [](const InputRule& rule) { return !rule.optional; });
  const size_t most = function.scope == Scope::Together ? max_inputs : rules.size();
  if (specs.size() < least || specs.size() > most) {
    throw error(sqlstate::invalid_parameter, "it takes {} input{}, not {}",
                least == most ? std::to_string(least) : fmt::format("{} to {}", least, most), most == 1 ? "" : "s",
                specs.size())
        .at(call.position);
  }
  read_input_format(clauses[1], call, specs.size());
  bind_inputs(specs, call);
}

void Plan::bind_inputs(std::span<const Item* const> specs, const Item& call) {
  for (const Item* spec : specs) {
    const InputRule& rule = function.inputs[std::min(sources.size(), function.inputs.size() - 1)];
    Source& source = sources.emplace_back(bind_spec(*spec, rule, environment));
    source.owner = sources.size() - 1;
    if (source.id_sequence && function.scope != Scope::Together) {
      throw error(sqlstate::invalid_parameter, "ID_SEQUENCE is only for TD_PLOT")
          .with_hint("Choose series with WHERE.")
          .at(spec->position);
    }
  }
  result.identifiers = sources.front().input.identifiers;
  if (function.scope == Scope::Together || mode != InputMode::Match) return;
  for (const Source& source : sources) {
    const std::vector<Field>& theirs = source.input.identifiers;
    if (theirs.size() != result.identifiers.size()) {
      throw error(sqlstate::invalid_parameter, "MATCH needs as many identifiers on each side, not {} and {}",
                  result.identifiers.size(), theirs.size())
          .at(call.position);
    }
    for (size_t place = 0; place < theirs.size(); ++place) matching_type(result.identifiers[place], theirs[place]);
  }
}

void Plan::read_input_format(const Item* format, const Item& call, size_t inputs) {
  const bool pairs = inputs > 1 && function.scope == Scope::Each;
  if (format && !pairs)
    throw error(sqlstate::invalid_parameter, "INPUT_FMT is only for two inputs that are paired").at(format->position);
  if (!pairs) return;
  if (!format) {
    throw error(sqlstate::invalid_parameter,
                "two inputs need INPUT_FMT(INPUT_MODE(...)), with ONE2ONE, MANY2ONE or MATCH")
        .at(call.position);
  }
  const Parameter declared[] = {choice("INPUT_MODE", {"ONE2ONE", "MANY2ONE", "MATCH"}, {}).required()};
  mode = static_cast<InputMode>(bind_arguments(declared, format->items, *format, environment).choice("INPUT_MODE"));
}

void Plan::read_output_format(const Item& format) {
  std::vector<Parameter> declared;
  declared.push_back(function.indexing == Indexing::Numbered
                         ? choice("INDEX_STYLE", {"NUMERICAL_SEQUENCE"}, {})
                         : choice("INDEX_STYLE", {"NUMERICAL_SEQUENCE", "FLOW_THROUGH"}, {}));
  if (function.output_contents != 0) declared.push_back(text("CONTENT", {}));
  if (function.takes_row_major) declared.push_back(flag("ROW_MAJOR", {}).or_else("1"));
  const Arguments given = bind_arguments(declared, format.items, format, environment);
  if (given.has("INDEX_STYLE")) flow_through_ = given.text("INDEX_STYLE") == "FLOW_THROUGH";
  if (function.takes_row_major) row_major_ = given.flag("ROW_MAJOR");
  for (const Item& item : format.items) {
    if (item.text != "CONTENT") continue;
    output_content_ = content_of(item, environment);
    if (*output_content_ & function.output_contents) continue;
    throw error(sqlstate::invalid_parameter, "the CONTENT of OUTPUT_FMT must be {}, not {}",
                content_names(function.output_contents), content_name(*output_content_))
        .at(item.position);
  }
}

void Plan::choose_payload(size_t input, std::string_view layer, const std::vector<std::string>& columns) {
  Source& source = sources.at(input);
  const size_t number = layer_number(source, layer, true);
  const Layer& chosen = source.input.art->layers[number];
  std::vector<size_t> places = columns.empty() ? all_columns(chosen) : std::vector<size_t>();
  for (const std::string& name : columns) {
    const std::optional<size_t> place = chosen.find(name);
    if (!place) {
      throw error(sqlstate::undefined_column, "layer {} of \"{}\" has no column \"{}\"", layer, source.input.table,
                  to_lower(name));
    }
    places.push_back(*place);
  }
  for (const size_t place : places) {
    if (is_number(chosen.columns[place].type.id)) continue;
    throw error(sqlstate::type_mismatch, "column \"{}\" of \"{}\" does not hold numbers", chosen.columns[place].name,
                source.input.table);
  }
  source.use_layer(number, places,
                   columns.empty()      ? inferred_content(chosen)
                   : places.size() == 1 ? Real
                                        : MultivarReal);
  source.input.by_name = false;
  if (std::optional<Error> wrong = broken_rule(source, true)) throw std::move(*wrong);
}

size_t Plan::read_layer(size_t input, std::string_view layer) {
  Source& owner = sources.at(input);
  const size_t number = layer_number(owner, layer, true);
  check_pairs_with_layers(owner);
  // The primary layer may lack an instance, as for a model without coefficients, so this one lists them instead.
  const auto is_its_layer = [&](const Source& source) { return &source != &owner && source.owner == input; };
  if (owner.input.by_name && std::none_of(sources.begin(), sources.end(), is_its_layer)) {
    owner.use_layer(number, {}, MultivarAnytype);
  }
  Source& source = sources.emplace_back(Source{owner.input, {.description = {}, .raw = true}, owner.table});
  source.use_layer(number, all_columns(owner.input.art->layers[number]), MultivarAnytype);
  source.input.by_name = false;
  source.owner = input;
  return sources.size() - 1;
}

void Plan::set_reading(Reading reading) {
  for (size_t place = 0; place < input_count_; ++place) sources[place].reading = reading;
}

LayerId Plan::add_layer(Layer layer) {
  layers.push_back(std::move(layer));
  return layers.size() - 1;
}

void Plan::set_property(std::string key, std::string value) {
  result.properties.emplace_back(std::move(key), std::move(value));
}

void Plan::insert_into(std::string schema, std::string table) {
  insert_target = TableName{{std::move(schema)}, {std::move(table)}};
}

void Plan::pass_on(std::span<const size_t> passed) {
  Source& source = sources.front();
  const Art& art = *source.input.art;
  result.identifiers = art.identifiers;
  layers.clear();
  for (const size_t number : passed) {
    source.use_layer(number, all_columns(layers.emplace_back(art.layers[number])), MultivarAnytype);
    passed_layers.push_back(source.table->select(number, source.picks, source.condition));
  }
  layers.front().name = primary_layer;
}

void Plan::describe_result(std::span<const Statement::Rename> renames) {
  for (Layer& layer : layers) {
    layer.follows_input = layer.follows_input && flow_through_;
    if (layer.follows_input) {
      layer.row_type = input(0).axis.type.id;
      if (input(0).is_matrix()) layer.column_type = input(0).column_axis.type.id;
    }
    for (Field& column : result.layers.emplace_back(layer).columns) column.name = to_lower(column.name);
    if (const size_t count = row_fields(result.identifiers, layer).size(); target && count > max_layer_fields) {
      throw error(sqlstate::limit_exceeded, "layer {} would have {} columns, and an ART's can have {}", layer.name,
                  count, max_layer_fields);
    }
  }
  Layer& shown = result.layers.front();
  for (const Statement::Rename& rename : renames) rename_column(shown, rename, layers.front());
  const std::vector<Field> fields = row_fields(result.identifiers, shown);
  for (const Statement::Rename& rename : renames) {
    const auto has_name = [&](const Field& field) { return field.name == to_lower(rename.to.text); };
    if (std::count_if(fields.begin(), fields.end(), has_name) < 2) continue;
    throw error(sqlstate::duplicate_column, "the result already has a column \"{}\"", to_lower(rename.to.text))
        .at(rename.to.position);
  }
}

}  // namespace scidb::uaf
