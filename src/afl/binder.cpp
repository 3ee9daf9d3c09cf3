// Binds arrays, schemas and constants. Expressions are in bind_expression.cpp.
#include "afl/binder.h"

#include <algorithm>
#include <unordered_set>

#include "afl/call.h"
#include "array/declarations.h"
#include "array/text.h"
#include "cluster/beside_chunks.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"

namespace scidb::afl {
namespace {

using Kind = Syntax::Kind;

// Any other operator may put values under an attribute that its SQL column would not hold.
bool passes_values_on(std::string_view name) {
  constexpr std::string_view names[] = {"apply",
                                        "attribute_rename",
                                        "bernoulli",
                                        "between",
                                        "cross_join",
                                        "filter",
                                        "grouped_aggregate",
                                        "join",
                                        "limit",
                                        "project",
                                        "sample",
                                        "scan",
                                        "sort",
                                        "uniq",
                                        "unpack"};
  return std::find(std::begin(names), std::end(names), name) != std::end(names);
}

NodePtr qualified(NodePtr node, const std::string& qualifier) {
  if (qualifier.empty()) return node;
  for (Attribute& attribute : node->edit_schema().attributes) attribute.qualifiers.push_back(qualifier);
  for (Dimension& dimension : node->edit_schema().dimensions) dimension.qualifiers.push_back(qualifier);
  return node;
}

Error no_such_array(Catalog& catalog, const ArrayName& name) {
  std::vector<std::string> names;
  for (const ArrayName& known : catalog.list()) names.push_back(known.text());
  return error(sqlstate::undefined_array, "array \"{}\" does not exist", name.text())
      .with_hint(spelling_hint(name.text(), names));
}

// The labels of a dimension, by the name "array:dimension" or "array@version:dimension". Null if there are none.
NodePtr mapping_array(Catalog& catalog, const ArrayName& name, bool with_labels) {
  const size_t colon = name.name.rfind(':');
  if (colon == std::string::npos) return nullptr;
  const size_t at = std::min(name.name.rfind('@', colon), colon);
  const std::optional<Value> version =
      parse_value(TypeId::Int64, std::string_view(name.name).substr(at + 1, colon - at - 1));
  const std::shared_ptr<NamedArray> array = catalog.find({name.space, name.name.substr(0, at)});
  if (!array || (at < colon && !version)) return nullptr;
  const NodePtr cells =
      array->scan(at < colon ? std::optional(version.value_or(Value()).as<int64_t>()) : std::nullopt, with_labels);
  for (const Dimension& axis : cells->schema().dimensions) {
    if (!axis.is_labelled() || axis.name != name.name.substr(colon + 1)) continue;
    return make_tiles({{{"value", axis.label_type, false}}, {{"no", axis.range}}},
                      {Tile::dense({axis.usable_range()}, {axis.labels})});
  }
  return nullptr;
}

Type type_named(Environment& environment, const std::string& name) {
  if (const std::optional<TypeId> own = find_type(name)) return *own;
  // SciDB once had strings of a fixed length, such as string_10.
  if (name.starts_with("string_") && parse_value(TypeId::UInt32, name.substr(name.find('_') + 1)))
    return TypeId::String;
  if (std::optional<Type> other = environment.find_sql_type(name)) return *other;
  std::vector<std::string> names;
  for (const TypeId type : named_types()) names.push_back(type_name(type));
  throw error(sqlstate::undefined_object, "type \"{}\" does not exist", name).with_hint(spelling_hint(name, names));
}

Attribute bind_attribute(Binder& binder, const AttributeSyntax& syntax) {
  Attribute attribute{syntax.name, type_named(binder.environment(), syntax.type),
                      syntax.nullable.value_or(binder.modern())};
  attribute.compression = syntax.compression;
  if (syntax.default_value) {
    attribute.default_value = evaluate_constant(assign_to(binder.expression(*syntax.default_value, {}), attribute));
  }
  return attribute;
}

Dimension bind_dimension(Binder& binder, const DimensionSyntax& syntax) {
  const auto number = [&](const std::optional<Syntax>& phrase, std::string_view what, int64_t least,
                          int64_t otherwise) {
    const int64_t value = phrase ? binder.integer(*phrase, what) : otherwise;
    if (!phrase || value >= least) return value;
    throw error(sqlstate::invalid_definition, "{} of dimension \"{}\" must be at least {}, not {}", what, syntax.name,
                least, value);
  };
  Dimension dimension{syntax.name};
  if (syntax.label_type.empty()) {
    dimension.range.low = number(syntax.low, "the start", min_coordinate, 0);
    dimension.range.high = number(syntax.high, "the end", dimension.range.low, max_coordinate);
  } else {
    dimension.label_type = type_named(binder.environment(), syntax.label_type).id;
    if (dimension.label_type == TypeId::Sql || syntax.low) {
      throw error(sqlstate::invalid_definition, "dimension \"{}\" cannot be declared so", syntax.name)
          .with_hint(
              "Labels are numbers, strings or times, and are declared with their count: [name(string)=100] or "
              "[name(string)=*].");
    }
    dimension.range.high = number(syntax.high, "the count of labels", 1, max_coordinate + 1) - 1;
  }
  dimension.chunk_length = number(syntax.chunk_length, "the chunk length", 1, 0);
  dimension.overlap = number(syntax.overlap, "the overlap", 0, 0);
  return dimension;
}

Schema bind_schema(Binder& binder, const SchemaSyntax& syntax) {
  Schema schema;
  std::unordered_set<std::string> names;
  const auto add = [&](const auto& field, auto& bound, const auto& bind) {
    at_phrase({.position = field.position}, [&] {
      if (!names.insert(field.name).second)
        throw error(sqlstate::duplicate_column, "the schema has the name \"{}\" twice", field.name);
      bound.push_back(bind(binder, field));
    });
  };
  for (const AttributeSyntax& attribute : syntax.attributes) add(attribute, schema.attributes, bind_attribute);
  for (const DimensionSyntax& dimension : syntax.dimensions) add(dimension, schema.dimensions, bind_dimension);
  if (schema.attributes.empty()) throw error(sqlstate::invalid_definition, "an array needs at least one attribute");
  schema.dataframe = schema.dimensions.empty();
  if (schema.dataframe) schema.dimensions.push_back({"$seq"});
  check_limits(schema);
  return schema;
}

}  // namespace

NodePtr Binder::statement(const Syntax& phrase) {
  if (phrase.kind != Kind::Call) return array(phrase);
  return at_phrase(phrase, [&] {
    // A copy, since a plugin that is loaded by the call moves the records.
    const Operator record = operator_named(phrase.text);
    Call call(*this, record, phrase);
    NodePtr result = cluster::beside_chunks(record.bind(call));
    call.check_all_taken();
    if (!result) return result;
    check_limits(result->schema());
    if (!passes_values_on(record.name)) {
      for (Attribute& attribute : result->edit_schema().attributes) forget_declaration(attribute);
    }
    return qualified(std::move(result), phrase.alias);
  });
}

NodePtr Binder::array(const Syntax& phrase) {
  NodePtr node = cells(phrase);
  has_met_labels_ = has_met_labels_ || std::ranges::any_of(node->schema().dimensions, &Dimension::is_labelled);
  return node;
}

NodePtr Binder::cells(const Syntax& phrase) {
  return at_phrase(phrase, [&] {
    if (phrase.kind == Kind::Call) {
      if (operator_named(phrase.text).effect == Operator::Effect::Reads) return statement(phrase);
      throw error(sqlstate::syntax_error, "{} gives no cells, so it cannot be the input of another operator",
                  phrase.text)
          .with_hint("Run it as a statement of its own.");
    }
    if (phrase.kind == Kind::Parameter) {
      const auto* value = std::get_if<ArrayParameter>(&parameter(phrase));
      if (!value) throw error(sqlstate::type_mismatch, "parameter ${} is not an array", phrase.value.as<int64_t>());
      return qualified(value->cells(), phrase.alias);
    }
    if (phrase.kind != Kind::Name) throw error(sqlstate::syntax_error, "expected an array");
    const ArrayName name{phrase.qualifier, phrase.text};
    const std::shared_ptr<NamedArray> stored = environment_.catalog().find(name);
    NodePtr node = stored ? stored->scan(version(phrase, *stored), !describing()) : nullptr;
    if (!node && phrase.children.empty()) node = environment_.sql_table(name);
    if (!node && phrase.children.empty()) node = mapping_array(environment_.catalog(), name, !describing());
    if (!node) throw no_such_array(environment_.catalog(), name);
    node->edit_schema().name = name.name;
    return qualified(qualified(std::move(node), name.name), phrase.alias);
  });
}

ArrayName Binder::array_name(const Syntax& phrase) {
  if (phrase.kind != Kind::Name)
    throw error(sqlstate::syntax_error, "expected the name of an array").at(phrase.position);
  if (!phrase.children.empty()) {
    throw error(sqlstate::syntax_error, "a version of array \"{}\" can only be read", phrase.text).at(phrase.position);
  }
  return {phrase.qualifier, phrase.text};
}

std::shared_ptr<NamedArray> Binder::named_array(const Syntax& phrase) {
  const ArrayName name = array_name({phrase.kind, phrase.position, phrase.text, phrase.qualifier});
  return at_phrase(phrase, [&] {
    std::shared_ptr<NamedArray> found = environment_.catalog().find(name);
    if (!found) throw no_such_array(environment_.catalog(), name);
    return found;
  });
}

std::optional<int64_t> Binder::version(const Syntax& name, NamedArray& array) {
  if (name.children.empty()) return std::nullopt;
  const Syntax& phrase = name.children[0];
  const Value value = constant(phrase);
  if (value.is_null() || is_number(value.type)) return integer(phrase, "a version");
  const Value time =
      at_phrase(phrase, [&] { return cast_value(cast_value(value, TypeId::DateTimeTz), TypeId::DateTime); });
  std::optional<int64_t> newest;
  for (const Version& known : array.versions()) {
    if (known.time <= time.as<int64_t>()) newest = known.number;
  }
  if (newest) return newest;
  throw error(sqlstate::undefined_object, "array \"{}\" has no version from {} or before", name.text, to_text(time))
      .at(phrase.position);
}

Schema Binder::schema(const Syntax& phrase) {
  return at_phrase(phrase, [&] {
    if (phrase.kind == Kind::Schema) return bind_schema(*this, *phrase.schema);
    if (phrase.kind != Kind::Name) throw error(sqlstate::syntax_error, "expected a schema, or the name of an array");
    const std::shared_ptr<NamedArray> stored = named_array(phrase);
    Schema schema =
        phrase.children.empty() ? stored->schema() : stored->scan(version(phrase, *stored), false)->schema();
    schema.name = phrase.text;
    return schema;
  });
}

const Parameter& Binder::parameter(const Syntax& phrase) {
  const auto number = phrase.value.as<int64_t>();
  if (number >= 1 && static_cast<size_t>(number) <= environment_.parameters.size())
    return environment_.parameters[number - 1];
  throw error(sqlstate::undefined_parameter, "there is no parameter ${}", number).at(phrase.position);
}

std::shared_ptr<InputFile> Binder::file(const Syntax& phrase) {
  const auto* given = phrase.kind == Kind::Parameter ? std::get_if<FileParameter>(&parameter(phrase)) : nullptr;
  if (given) return formats::file_in_memory(given->bytes);
  return at_phrase(phrase,
                   [&] { return environment_.open_file(constant(phrase, TypeId::String, "a file's path").bytes); });
}

Value Binder::constant(const Syntax& phrase) {
  return at_phrase(phrase, [&] { return evaluate_constant(expression(phrase, {})); });
}

Value Binder::constant(const Syntax& phrase, TypeId type, std::string_view what) {
  return at_phrase(phrase, [&] {
    const Value value = constant(phrase);
    const bool converts = value.type == type || (is_number(value.type) && is_number(type)) ||
                          (value.type == TypeId::Char && type == TypeId::String) ||
                          (is_integer(value.type) && type == TypeId::Bool) ||
                          (value.type == TypeId::String && !is_number(type) && type != TypeId::Bool);
    Value converted = converts ? cast_value(value, type) : Value();
    const bool was_rounded = !converted.is_null() && is_integer(type) && cast_value(converted, value.type) != value;
    if (!converted.is_null() && !was_rounded) return converted;
    const std::string kind = is_integer(type) ? "an integer" : is_number(type) ? "a number" : "a " + type_name(type);
    throw error(sqlstate::type_mismatch, "{} must be {}, not {:.100}", what, kind, to_literal(value));
  });
}

int64_t Binder::integer(const Syntax& phrase, std::string_view what) {
  return constant(phrase, TypeId::Int64, what).as<int64_t>();
}

}  // namespace scidb::afl
