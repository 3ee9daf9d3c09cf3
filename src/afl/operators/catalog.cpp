// The operators that tell about the language and the database, or extend them.
#include <algorithm>

#include "afl/call.h"
#include "afl/macros.h"
#include "afl/operators/arguments.h"
#include "afl/operators/quoted_statement.h"
#include "afl/parser.h"
#include "afl/plugins.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

using Rows = std::vector<std::vector<Value>>;

Attribute text(std::string name) { return {std::move(name), TypeId::String, false}; }

Schema schema_to_show(Call& call) {
  const Syntax& phrase = call.next("an array's name, a schema or a query");
  if (phrase.kind == Syntax::Kind::Name || phrase.kind == Syntax::Kind::Schema) return call.binder().schema(phrase);
  Binder describer(call.environment(), Purpose::Describe);
  if (phrase.kind == Syntax::Kind::Call && find_operator(phrase.text)) return describer.array(phrase)->schema();
  const QuotedStatement query(call, text_in(call, phrase, "a query"));
  const NodePtr plan = Statement::parse(query.text, call.environment()).bind(call.environment(), Purpose::Describe);
  if (!plan) throw call.error(sqlstate::invalid_parameter, "the statement gives no cells, and so has no schema");
  return plan->schema();
}

NodePtr bind_show(Call& call) {
  Schema schema = schema_to_show(call);
  for (Attribute& attribute : schema.attributes) {
    if (attribute.compression == "no compression") attribute.compression.clear();
    if (call.binder().modern()) attribute.default_value.reset();
  }
  const Value shown = Value::string(schema.name + schema_text(schema, call.environment().dialect));
  if (!call.binder().modern()) return make_table("i", {text("schema")}, Rows{{shown}});
  const Value distribution = Value::string(schema.dataframe ? "dataframe" : "hashed");
  return make_table("i", {text("schema"), text("distribution"), text("etcomp")},
                    Rows{{shown, distribution, Value::string("none")}});
}

NodePtr list_arrays(Environment& environment) {
  Rows rows;
  for (const ArrayName& name : environment.catalog().list()) {
    const std::shared_ptr<NamedArray> array = environment.catalog().find(name);
    if (!array) continue;
    rows.push_back({Value::string(name.text()),
                    Value::string(name.name + schema_text(array->schema(), environment.dialect)),
                    Value::boolean(array->is_temporary())});
  }
  return make_table("No", {text("name"), text("schema"), {"temporary", TypeId::Bool, false}}, rows);
}

NodePtr list_operators(Environment& /*environment*/) {
  Rows rows;
  for (const Operator& record : operators()) {
    std::vector<Value>& row = rows.emplace_back();
    for (const std::string_view field :
         {record.name, record.family, record.signature, record.summary, record.example, record.example_result}) {
      row.push_back(Value::string(field));
    }
  }
  return make_table(
      "No", {text("name"), text("family"), text("signature"), text("summary"), text("example"), text("example_result")},
      rows);
}

NodePtr list_functions(Environment& /*environment*/) {
  Rows rows;
  const auto add = [&](std::string_view name, std::string_view result, std::string_view parameters) {
    rows.push_back({Value::string(name), Value::string(fmt::format("{} {}({})", result, name, parameters))});
  };
  const auto name_of = [](TypeId type) { return type == TypeId::Void ? "any" : type_name(type); };
  for (const Function& function : scalar_functions()) {
    std::string parameters;
    for (const TypeId type : function.parameters) parameters += (parameters.empty() ? "" : ",") + name_of(type);
    add(function.name, name_of(function.result), parameters);
  }
  for (const TypeId type : named_types()) add(type_name(type), type_name(type), "any");
  for (const SpecialForm& form : special_forms()) add(form.name, form.result, form.parameters);
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) { return a[0].bytes < b[0].bytes; });
  return make_table("No", {text("name"), text("profile")}, rows);
}

NodePtr list_aggregates(Environment& /*environment*/) {
  Rows rows;
  for (const AggregateFunction& function : aggregate_functions())
    rows.push_back({Value::string(function.name), Value::string(function.summary)});
  return make_table("No", {text("name"), text("summary")}, rows);
}

NodePtr list_names(std::vector<std::string> names) {
  std::sort(names.begin(), names.end());
  Rows rows;
  for (const std::string& name : names) rows.push_back({Value::string(name)});
  return make_table("No", {text("name")}, rows);
}

NodePtr list_types(Environment& /*environment*/) {
  std::vector<std::string> names = {"indicator"};
  for (const TypeId type : named_types()) names.push_back(type_name(type));
  return list_names(std::move(names));
}

NodePtr list_macros(Environment& environment) {
  std::vector<std::string> names;
  for (const Macro& macro : builtin_macros()) names.push_back(macro.name);
  for (const Macro& macro : environment.module_macros()) names.push_back(macro.name);
  return list_names(std::move(names));
}

NodePtr list_libraries(Environment& /*environment*/) {
  std::vector<std::string> names = loaded_plugins();
  names.emplace_back("scidb_pg");
  return list_names(std::move(names));
}

NodePtr list_queries(Environment& environment) {
  Rows rows;
  for (const auto& [id, query] : environment.running_queries())
    rows.push_back({Value::string(query), Value::integer(id)});
  return make_table("No", {text("name"), {"query_id", TypeId::Int64, false}}, rows);
}

NodePtr list_instances(Environment& environment) {
  NodePtr rows = environment.sql_query("SELECT * FROM scidb.instances");
  rows->edit_schema().dimensions.front().name = "No";
  return rows;
}

NodePtr bind_list(Call& call) {
  using Listing = std::pair<std::string_view, NodePtr (*)(Environment&)>;
  static constexpr Listing listings[] = {
      {"aggregates", list_aggregates}, {"arrays", list_arrays},       {"functions", list_functions},
      {"instances", list_instances},   {"libraries", list_libraries}, {"macros", list_macros},
      {"operators", list_operators},   {"queries", list_queries},     {"types", list_types}};
  const std::string what = call.more() ? to_lower(call.text("what to list")) : "arrays";
  if (call.more()) call.boolean("the second argument");
  for (const auto& [name, make] : listings) {
    if (name == what) return make(call.environment());
  }
  throw call.error(sqlstate::invalid_parameter, "cannot list '{}'", what);
}

NodePtr bind_help(Call& call) {
  const std::string name = to_lower(call.more() ? call.text("an operator's name") : "help");
  const Operator& record = operator_named(name);
  const std::string help =
      fmt::format("Operator: {}\nUsage: {}\n{}\nExample: {}", name, record.signature, record.summary, record.example);
  return make_table("i", {text("help")}, Rows{{Value::string(help)}});
}

NodePtr bind_load_module(Call& call) {
  constexpr size_t largest_module = size_t{16} << 20;
  const std::shared_ptr<InputFile> file = call.binder().file(call.next("a file"));
  call.check_all_taken();
  if (file->size() > largest_module)
    throw call.error(sqlstate::limit_exceeded, "a module can have {} bytes", largest_module);
  call.environment().module_macros() = parse_module(file->read(0, file->size()).view());
  return nullptr;
}

template <bool loaded>
NodePtr bind_library(Call& call) {
  const std::string name = call.text("a library's name");
  call.check_all_taken();
  call.environment().set_library(name, loaded);
  return nullptr;
}

const Registration show({
    .name = "show",
    .family = "catalog",
    .signature = "show(name), show(schema) or show('query')",
    .summary = "The schema of an array or of a query's result, in the form of the current dialect.",
    .example = "show('regrid(build(<v:double>[x=0:9,5,0], x), 2, avg(v))')",
    .example_result = "{i} schema\n{0} \"build<v_avg:double NULL> [x=0:4,5,0]\"\n",
    .bind = bind_show,
});

const Registration list({
    .name = "list",
    .family = "catalog",
    .signature = "list(['aggregates' | 'arrays' | 'functions' | 'instances' | 'libraries' | 'macros' | 'operators' | "
                 "'queries' | 'types'])",
    .summary = "What the database or the language holds, by default the arrays that the caller may see.",
    .example = "aggregate(filter(list('operators'), name = 'regrid'), count(*))",
    .example_result = "{i} count\n{0} 1\n",
    .bind = bind_list,
});

const Registration help({
    .name = "help",
    .family = "catalog",
    .signature = "help('operator')",
    .summary = "An operator's signature, meaning and example.",
    .example = "project(apply(help('regrid'), explained, regex(help, '.*Usage: regrid.*')), explained)",
    .example_result = "{i} explained\n{0} true\n",
    .bind = bind_help,
});

const Registration load_module({
    .name = "load_module",
    .family = "catalog",
    .signature = "load_module(source)",
    .summary = "Loads macros for this connection, in place of those loaded before. Each is written "
               "`name(parameters) = expression [where { macros }];`.",
    .example = "save(build(<line:string>[i=0:0], 'twice(x) = 2 * x;'), '/tmp/twice.afl', -2, 'tsv'); "
               "load_module('/tmp/twice.afl'); build(<v:int64>[i=1:2], twice(i))",
    .example_result = "{i} v\n{1} 2\n{2} 4\n",
    .bind = bind_load_module,
    .effect = Operator::Effect::Changes,
});

const Registration load_library({
    .name = "load_library",
    .family = "catalog",
    .signature = "load_library('name')",
    .summary = "Loads a plugin, and adds it to `scidb.libraries` for the database. Superusers only. SciDB's bundled "
               "libraries are built in, and loading one does nothing.",
    .example = "load_library('dense_linear_algebra'); aggregate(filter(list('operators'), name = 'gemm'), count(*))",
    .example_result = "{i} count\n{0} 1\n",
    .bind = bind_library<true>,
    .effect = Operator::Effect::Changes,
});

const Registration unload_library({
    .name = "unload_library",
    .family = "catalog",
    .signature = "unload_library('name')",
    .summary = "Takes a plugin off `scidb.libraries`, so that new connections do not load it. Superusers only.",
    .example = "unload_library('dense_linear_algebra')",
    .example_result = "",
    .bind = bind_library<false>,
    .effect = Operator::Effect::Changes,
});

}  // namespace
}  // namespace scidb::afl
