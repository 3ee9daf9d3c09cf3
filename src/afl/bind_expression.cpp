// Binds names, expressions and aggregates over the cells of an array.
#include <algorithm>
#include <cmath>
#include <random>

#include "afl/binder.h"
#include "afl/registry.h"
#include "array/calendar.h"
#include "array/hash.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"

namespace scidb::afl {
namespace {

using Kind = Syntax::Kind;
using Arguments = std::vector<ExpressionPtr>;

std::string full_name(const Syntax& name) {
  return name.qualifier.empty() ? name.text : name.qualifier + "." + name.text;
}

Error no_such_field(const Syntax& phrase, const Schema& input, bool attributes, bool dimensions) {
  const std::string_view what = !dimensions ? "attribute" : !attributes ? "dimension" : "attribute or dimension";
  if (phrase.kind != Kind::Name)
    return error(sqlstate::syntax_error, "expected the name of an {}", dimensions && !attributes ? "axis" : what)
        .at(phrase.position);
  std::vector<std::string> names;
  const auto offer = [&](const auto& fields) {
    for (const auto& field : fields) {
      names.push_back(phrase.qualifier.empty() || field.qualifiers.empty()
                          ? field.name
                          : field.qualifiers.back() + "." + field.name);
    }
  };
  if (attributes) offer(input.attributes);
  if (dimensions) offer(input.dimensions);
  std::string hint = spelling_hint(full_name(phrase), names);
  if (names.empty()) hint = "A constant is needed here. A string goes in single quotes.";
  return error(sqlstate::undefined_column, "{} \"{}\" does not exist", what, full_name(phrase))
      .with_hint(hint)
      .at(phrase.position);
}

const Properties& properties_of(const Schema& input, Binder::Field field) {
  return field.is_dimension ? input.dimensions[field.place].properties : input.attributes[field.place].properties;
}

struct Mix {
  int64_t operator()(int64_t state, int64_t coordinate) const {
    return static_cast<int64_t>(mix_bits(state + coordinate));
  }
};

struct TopBits {
  uint32_t operator()(int64_t state) const { return static_cast<uint32_t>(static_cast<uint64_t>(state) >> 33); }
};

// A hash of a fresh seed and the coordinates, so a cell that is computed twice has the same value both times.
ExpressionPtr random_number(const Schema& input) {
  const Function mix{"random",      {TypeId::Int64, TypeId::Int64},
                     TypeId::Int64, simd_kernel<Mix, int64_t, int64_t, int64_t>,
                     Nulls::Plain,  false};
  std::random_device entropy;
  ExpressionPtr state = constant(Value::integer(Mix{}(int64_t{entropy()} << 32, entropy())));
  for (size_t d = 0; d < input.rank(); ++d) state = call(mix, {state, coordinate_of(d)});
  return call({"random", {TypeId::Int64}, TypeId::UInt32, simd_kernel<TopBits, uint32_t, int64_t>, Nulls::Plain, false},
              {state});
}

ExpressionPtr size_of(const ExpressionPtr& value) {
  if (!is_bytes(value->type.id)) return constant(Value::of<uint64_t>(TypeId::UInt64, width_of(value->type.id)));
  // SciDB counts the zero that ends a string.
  const ExpressionPtr length = call_function("strlen", {cast(value, TypeId::String)});
  return cast(call_function("+", {length, constant(Value::integer(1))}), TypeId::UInt64);
}

// Gives `otherwise` for text that is no value of the type.
ExpressionPtr lenient_cast(const ExpressionPtr& text, const ExpressionPtr& otherwise) {
  const auto kernel = [](const KernelCall& call) {
    const TypeId type = *static_cast<const TypeId*>(call.state);
    for (size_t i = 0; i < call.size; ++i) {
      call.result<uint8_t>()[i] = !call.skips(i) && parse_value(type, call.argument<std::string_view>(0)[i]);
    }
  };
  Function parses{"dcast", {TypeId::String}, TypeId::Bool, kernel};
  parses.state = std::make_shared<TypeId>(otherwise->type.id);
  return if_else(call(parses, {cast(text, TypeId::String)}), cast(text, otherwise->type), otherwise);
}

// The functions that the tree has nodes of its own for, or that take any type. Null if this is none of them.
ExpressionPtr special_form(const std::string& name, const Arguments& arguments) {
  const auto is = [&](std::string_view known, size_t count) { return name == known && arguments.size() == count; };
  const auto truth = [&](size_t i) {
    if (!is_bytes(arguments[i]->type.id)) return cast(arguments[i], TypeId::Bool);
    throw error(sqlstate::type_mismatch, "{} needs a bool, not a {}", name, type_name(arguments[i]->type));
  };
  if (is("and", 2)) return logical_and(truth(0), truth(1));
  if (is("or", 2)) return logical_or(truth(0), truth(1));
  if (is("between", 3)) {
    return logical_and(call_function(">=", {arguments[0], arguments[1]}),
                       call_function("<=", {arguments[0], arguments[2]}));
  }
  if (is("iif", 3)) {
    const Type type = common_type(arguments[1]->type, arguments[2]->type);
    return if_else(truth(0), cast(arguments[1], type), cast(arguments[2], type));
  }
  if (name == "iif") throw error(sqlstate::undefined_function, "iif takes a condition and two values");
  if (is("sizeof", 1)) return size_of(arguments[0]);
  if (is("dcast", 2)) return lenient_cast(arguments[0], arguments[1]);
  if (is("instanceid", 0) || is("nodeid", 0)) return constant(Value::integer(0));
  if (const std::optional<TypeId> type = find_type(name); type && arguments.size() == 1)
    return cast(arguments[0], *type);
  return nullptr;
}

bool asks_about_dimension(const std::string& name) {
  return std::any_of(special_forms().begin(), special_forms().end(),
                     [&](const SpecialForm& form) { return form.name == name && form.parameters == "string,string"; });
}

// length('array', 'dimension') and its kin.
Value dimension_fact(Binder& binder, const Syntax& phrase) {
  if (phrase.children.empty() || phrase.children.size() > 2) {
    throw error(sqlstate::undefined_function, "{} takes the names of an array and of its dimension, as strings",
                phrase.text);
  }
  const auto name_at = [&](size_t place) {
    const Syntax& argument = phrase.children[place];
    return Syntax{Kind::Name, argument.position, binder.constant(argument, TypeId::String, "a name").bytes};
  };
  const std::shared_ptr<NamedArray> array = binder.named_array(name_at(0));
  if (phrase.children.size() == 1 && array->schema().rank() > 1) {
    throw error(sqlstate::undefined_function, "{} needs a dimension's name for an array that has several", phrase.text);
  }
  const size_t place = phrase.children.size() == 2 ? binder.dimension(name_at(1), array->schema()) : 0;
  Range range = array->schema().dimensions[place].range;
  if (phrase.text == "low" || phrase.text == "high") {
    const std::optional<Box> occupied = array->occupied_box();
    range = occupied ? (*occupied)[place] : Range{max_coordinate, min_coordinate};
  }
  if (phrase.text == "length") return Value::of<uint64_t>(TypeId::UInt64, range.length());
  return Value::integer(phrase.text == "low" || phrase.text.starts_with("first") ? range.low : range.high);
}

// What stays true of an attribute after an aggregate that keeps its unit.
Properties kept_properties(std::string_view function, Properties properties) {
  const bool keeps_unit = function == "avg" || function == "min" || function == "max" || function == "median" ||
                          function == "sum" || function == "stdev" || function == "wavg";
  std::erase_if(properties, [&](const auto& entry) {
    return !keeps_unit || (entry.first != "units" && entry.first != "calendar" && entry.first != "long_name");
  });
  return properties;
}

}  // namespace

std::span<const SpecialForm> special_forms() {
  static constexpr SpecialForm forms[] = {{"and", "bool", "bool,bool"},
                                          {"or", "bool", "bool,bool"},
                                          {"iif", "any", "bool,any,any"},
                                          {"sizeof", "uint64", "any"},
                                          {"dcast", "any", "string,any"},
                                          {"instanceid", "int64", ""},
                                          {"nodeid", "int64", ""},
                                          {"random", "uint32", ""},
                                          {"now", "datetime", ""},
                                          {"tznow", "datetimetz", ""},
                                          {"length", "uint64", "string,string"},
                                          {"low", "int64", "string,string"},
                                          {"high", "int64", "string,string"},
                                          {"first", "int64", "string,string"},
                                          {"last", "int64", "string,string"},
                                          {"first_index", "int64", "string,string"},
                                          {"last_index", "int64", "string,string"}};
  return forms;
}

std::optional<Binder::Field> Binder::find_field(const Syntax& phrase, const Schema& input) {
  if (phrase.kind != Kind::Name || !phrase.children.empty()) return std::nullopt;
  std::optional<Field> found;
  const auto search = [&](const auto& fields, bool is_dimension) {
    for (size_t place = 0; place < fields.size(); ++place) {
      const auto& qualifiers = fields[place].qualifiers;
      if (fields[place].name != phrase.text) continue;
      if (!phrase.qualifier.empty() &&
          std::find(qualifiers.begin(), qualifiers.end(), phrase.qualifier) == qualifiers.end())
        continue;
      if (found) {
        throw error(sqlstate::ambiguous_column, "the name \"{}\" is ambiguous", full_name(phrase))
            .with_hint("Name each input with `as` and write alias.name, or rename with cast.")
            .at(phrase.position);
      }
      found = Field{is_dimension, place};
    }
  };
  search(input.attributes, false);
  search(input.dimensions, true);
  return found;
}

Binder::Field Binder::field(const Syntax& phrase, const Schema& input) {
  if (const std::optional<Field> found = find_field(phrase, input)) return *found;
  throw no_such_field(phrase, input, true, true);
}

size_t Binder::attribute(const Syntax& phrase, const Schema& input) {
  if (const std::optional<Field> found = find_field(phrase, {input.attributes, {}})) return found->place;
  throw no_such_field(phrase, input, true, false);
}

size_t Binder::dimension(const Syntax& phrase, const Schema& input) {
  if (const std::optional<Field> found = find_field(phrase, {{}, input.dimensions})) return found->place;
  throw no_such_field(phrase, input, false, true);
}

ExpressionPtr Binder::expression(const Syntax& phrase, const Schema& input) {
  return at_phrase(phrase, [&] {
    switch (phrase.kind) {
      case Kind::Literal: return scidb::constant(phrase.value);
      case Kind::Call: return function_call(phrase, input);
      case Kind::Name: {
        if (phrase.text == "NA" && !find_field(phrase, input)) return scidb::constant(Value::real(NAN));
        const Field found = field(phrase, input);
        return found.is_dimension ? dimension_of(input, found.place) : attribute_of(input, found.place);
      }
      case Kind::Parameter: {
        const Parameter& given = parameter(phrase);
        if (const auto* value = std::get_if<Value>(&given)) return scidb::constant(*value);
        if (const auto* file = std::get_if<FileParameter>(&given))
          return scidb::constant(Value::of(TypeId::Binary, file->bytes.view()));
        throw error(sqlstate::type_mismatch, "parameter {} is an array, where a single value is needed", phrase.text);
      }
      default: throw error(sqlstate::syntax_error, "expected an expression");
    }
  });
}

ExpressionPtr Binder::function_call(const Syntax& phrase, const Schema& input) {
  const std::string& name = phrase.text;
  if (asks_about_dimension(name)) return scidb::constant(dimension_fact(*this, phrase));
  if (phrase.children.empty()) {
    if (name == "random") return random_number(input);
    if (name == "now") return scidb::constant(Value::of(TypeId::DateTime, environment_.now));
    if (name == "tznow")
      return scidb::constant(
          Value::of(TypeId::DateTimeTz, ZonedTime{environment_.now, environment_.utc_offset}.to_bytes()));
  }
  Arguments arguments;
  for (const Syntax& argument : phrase.children) arguments.push_back(expression(argument, input));
  if (name == "day_of_year" && arguments.size() == 1 && arguments[0]->type.id == TypeId::String) {
    const std::optional<Field> time = find_field(phrase.children[0], input);
    const std::string* calendar = time ? find_property(properties_of(input, *time), "calendar") : nullptr;
    if (calendar) arguments.push_back(scidb::constant(Value::string(*calendar)));
  }
  ExpressionPtr special = special_form(name, arguments);
  return special ? special : call_function(name, std::move(arguments));
}

bool Binder::is_aggregate(const Syntax& phrase) { return phrase.kind == Kind::Call && find_aggregate(phrase.text); }

Aggregate Binder::aggregate(const Syntax& phrase, const Schema& input, std::optional<size_t> only_reduced) {
  return at_phrase(phrase, [&] {
    if (phrase.kind != Kind::Call) throw error(sqlstate::syntax_error, "expected an aggregate, such as avg(v)");
    // An attribute hides a dimension of its name.
    const Schema attributes{input.attributes, {}};
    const auto scope_of = [&](const Syntax& name) -> const Schema& {
      return find_field(name, attributes) ? attributes : input;
    };
    Arguments arguments;
    for (const Syntax& argument : phrase.children) {
      if (argument.kind != Kind::Star && find_aggregate(phrase.text))
        arguments.push_back(expression(argument, scope_of(argument)));
    }
    if (phrase.text.starts_with("arg") && arguments.size() == 1 && (only_reduced || input.rank() == 1))
      arguments.push_back(dimension_of(input, only_reduced.value_or(0)));

    const std::optional<Field> source =
        phrase.children.empty() ? std::nullopt : find_field(phrase.children[0], scope_of(phrase.children[0]));
    const std::string usual_name = source ? phrase.children[0].text + "_" + phrase.text : phrase.text;
    Aggregate bound =
        bind_aggregate(phrase.text, std::move(arguments), phrase.alias.empty() ? usual_name : phrase.alias);
    if (source) bound.properties = kept_properties(phrase.text, properties_of(input, *source));
    return bound;
  });
}

}  // namespace scidb::afl
