#include "uaf/catalog.h"

#include "engine/nodes/nodes.h"
#include "uaf/function.h"
#include "uaf/layer_writer.h"
#include "uaf/source.h"
#include "uaf/values.h"

namespace scidb::uaf {
namespace {

using Records = std::vector<std::vector<Value>>;

constexpr int first_field_id = 1025, field_ids_per_layer = 500;

// These are SQL functions, which the extension's script defines.
constexpr struct {
  std::string_view name;
  int id;
  std::string_view test;
} scalars[] = {
    {"TD_ISFINITE", 812, "neither NaN nor infinite"}, {"TD_ISINF", 813, "infinite"}, {"TD_ISNAN", 814, "NaN"}};

Value number(size_t value) { return Value::of(TypeId::Int32, static_cast<int32_t>(value)); }
Value words(std::string_view text) { return text.empty() ? Value::null(TypeId::String) : Value::string(text); }

// A letter for each column: i for an integer, b for a boolean and t for text.
NodePtr dataframe(std::string_view types, const Records& rows) {
  std::vector<Attribute> attributes;
  for (const char type : types)
    attributes.push_back({"column", type == 'i' ? TypeId::Int32 : type == 'b' ? TypeId::Bool : TypeId::String});
  NodePtr node = make_table("$n", std::move(attributes), rows);
  node->edit_schema().dataframe = true;
  return node;
}

std::string describe_flaws(const InputRule& rule) {
  if (rule.raw || !(rule.takes & (Takes::Series | Takes::Matrix))) return {};
  std::string text;
  if (rule.nulls == OnFlaw::Skip) text += " Points with a null are left out.";
  if (rule.nulls == OnFlaw::Refuse) text += " A null is an error.";
  if (rule.uneven == OnFlaw::Refuse) text += " An irregular axis is an error.";
  if (rule.uneven == OnFlaw::Fail) text += " It must be evenly spaced.";
  return text;
}

std::string describe_contents(Contents contents) {
  if (contents == all_contents) return "any content";
  return contents == numeric_contents ? "any content but MULTIVAR_ANYTYPE" : content_names(contents);
}

// A line each.
std::string describe_inputs(const Function& function) {
  std::string text;
  for (const InputRule& rule : function.inputs) {
    std::vector<std::string> kinds;
    if (rule.takes & Takes::Series) kinds.emplace_back("series");
    if (rule.takes & Takes::Matrix) kinds.emplace_back("matrix");
    std::string what = listed(kinds);
    if (!kinds.empty()) what += " of " + describe_contents(rule.contents);
    if (rule.takes & Takes::Art) what += kinds.empty() ? "ART by name" : "; or an ART by name";
    text += fmt::format("{}{} ({}{}){}", text.empty() ? "" : "\n", rule.description, rule.optional ? "optional: " : "",
                        what, describe_flaws(rule));
  }
  return text;
}

std::string describe_output_format(const Function& function) {
  std::vector<std::string> choices;
  if (function.indexing == Indexing::Either) choices.emplace_back("INDEX_STYLE(FLOW_THROUGH)");
  if (function.indexing == Indexing::FlowThrough)
    choices.emplace_back("INDEX_STYLE(NUMERICAL_SEQUENCE) in place of FLOW_THROUGH");
  if (function.takes_row_major) choices.emplace_back("ROW_MAJOR(0)");
  if (function.output_contents != 0) choices.push_back("a CONTENT of " + content_names(function.output_contents));
  return listed(choices, "and");
}

void add_parameters(Records& rows, int function, size_t first_row, std::span<const Parameter> parameters,
                    const std::string& prefix) {
  for (const Parameter& parameter : parameters) {
    const std::string name = prefix + std::string(parameter.name);
    std::string description(parameter.description);
    for (const std::string_view other : parameter.other_names) description += fmt::format(" Also spelled {}.", other);
    rows.push_back({number(function), number(rows.size() - first_row), words(name), words(allowed_values(parameter)),
                    Value::boolean(parameter.is_required), words(parameter.default_value), words(description)});
    add_parameters(rows, function, first_row, parameter.members, name + ".");
  }
}

}  // namespace

NodePtr list_functions() {
  constexpr std::string_view families[] = {"Data preparation",  "Model preparation", "Parameter estimation",
                                           "Signal processing", "Diagnostic tests",  "Forecasting",
                                           "Utilities"};
  constexpr std::string_view forms[] = {"EXECUTE FUNCTION", "FROM", "CALL"};
  Records rows;
  for (const Function& function : functions()) {
    rows.push_back({words(function.name), number(function.id), words(families[static_cast<size_t>(function.family)]),
                    words(forms[static_cast<size_t>(function.form)]), words(function.summary),
                    words(describe_inputs(function)), words(function.results), words(describe_output_format(function)),
                    words(function.example)});
  }
  for (const auto& [name, id, test] : scalars) {
    rows.push_back(
        {words(name), number(id), words(families[static_cast<size_t>(Family::Utilities)]), words("SELECT"),
         words(fmt::format("Tells whether a number is {}. It is a plain SQL function.", test)), words(""),
         words("1 or 0, and null for a null."), words(""),
         words(fmt::format("SELECT x, {}(x) FROM (VALUES (1::float8), ('Infinity'), ('NaN')) AS t(x)", name))});
  }
  return dataframe("tittttttt", rows);
}

NodePtr list_parameters() {
  Records rows;
  for (const Function& function : functions()) add_parameters(rows, function.id, rows.size(), function.parameters, "");
  return dataframe("iittbtt", rows);
}

// All layers share the identifiers and the axes, which are listed with the first.
NodePtr list_fields(const Art* art, FunctionRef<std::string(const Type&)> type_text) {
  Records rows;
  for (size_t place = 0, shown = 0; art && place < art->layers.size(); ++place) {
    const Layer& layer = art->layers[place];
    if (layer.hidden) continue;
    const std::vector<Field> fields = place == 0 ? row_fields(art->identifiers, layer) : layer.columns;
    for (size_t field = 0; field < fields.size(); ++field) {
      const char* kind = place > 0                                      ? "AS"
                         : field < art->identifiers.size()              ? "AI"
                         : field < fields.size() - layer.columns.size() ? "AX"
                                                                        : "AP";
      rows.push_back({words(art->function), number(shown), words(layer.name),
                      words(content_name(inferred_content(layer))),
                      number(first_field_id + shown * field_ids_per_layer + field), words(fields[field].name),
                      words(kind), words(type_text(fields[field].type))});
    }
    ++shown;
  }
  return dataframe("tittittt", rows);
}

}  // namespace scidb::uaf
