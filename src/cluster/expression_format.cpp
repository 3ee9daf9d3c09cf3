// The part of plan_format.h that is about expressions and aggregates.
#include <algorithm>
#include <map>

#include "cluster/plan_format.h"
#include "engine/aggregate/accumulators.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"

namespace scidb::cluster {
namespace {

using Kind = Expression::Kind;
using Expressions = std::vector<ExpressionPtr>;

constexpr SqlState protocol_violation{"08P01"};
constexpr size_t deepest_expression = 500, most_parts = 100'000, most_arguments = 16;

ExpressionPtr make_library_call(std::string_view name, TypeId result, Expressions arguments, const Column& /*table*/) {
  // A parameter of type Void takes any.
  const auto has_type = [](TypeId type, const ExpressionPtr& argument) {
    return type == TypeId::Void || type == argument->type.id;
  };
  for (const Function& function : scalar_functions()) {
    const std::vector<TypeId>& types = function.parameters;
    if (function.name == name && function.result == result &&
        std::equal(types.begin(), types.end(), arguments.begin(), arguments.end(), has_type)) {
      return call(function, std::move(arguments));
    }
  }
  return nullptr;
}

// Only the server that has a SQL type can convert to it.
ExpressionPtr make_cast(std::string_view /*name*/, TypeId result, Expressions arguments, const Column& /*table*/) {
  if (arguments.size() != 1 || result == TypeId::Sql || !can_cast(arguments[0]->type, result)) return nullptr;
  return cast(arguments[0], result);
}

std::vector<FunctionFamily>& function_families() {
  static std::vector<FunctionFamily> families{{"library", make_library_call}, {"cast", make_cast}};
  return families;
}

std::vector<AggregateFamily>& aggregate_families() {
  static std::vector<AggregateFamily> families;
  return families;
}

// Attributes of these types, which nothing can fold away.
Expressions stand_ins(std::span<const ExpressionPtr> arguments) {
  Schema schema;
  Expressions attributes;
  for (const ExpressionPtr& argument : arguments) {
    schema.attributes.push_back({"argument", argument->type.id});
    attributes.push_back(attribute_of(schema, attributes.size()));
  }
  return attributes;
}

bool have_same_types(std::span<const ExpressionPtr> left, std::span<const ExpressionPtr> right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](const ExpressionPtr& a, const ExpressionPtr& b) { return a->type.id == b->type.id; });
}

std::optional<Function> find_function(const FunctionFamily& family, std::string_view name, TypeId result,
                                      std::span<const ExpressionPtr> arguments, const Column& table) {
  // The call that is meant may lie below conversions of its result.
  for (ExpressionPtr made = family.make(name, result, stand_ins(arguments), table); made && made->kind == Kind::Call;
       made = made->arguments.empty() ? nullptr : made->arguments.front()) {
    const Function& function = made->function;
    if (function.name != name || function.result != result || !have_same_types(made->arguments, arguments)) continue;
    return !family.accepts || family.accepts(function, arguments) ? std::optional(function) : std::nullopt;
  }
  return std::nullopt;
}

// Each part follows its arguments, and names them by their places. So what is shared stays shared.
class ExpressionWriter {
 public:
  explicit ExpressionWriter(ByteWriter& out) : out_(out) {}

  size_t write(const Expression& expression, size_t depth = 0) {
    if (const auto known = places_.find(&expression); known != places_.end()) return known->second;
    if (depth == deepest_expression) throw NotPortable();
    std::vector<size_t> arguments;
    arguments.reserve(expression.arguments.size());
    for (const ExpressionPtr& argument : expression.arguments) arguments.push_back(write(*argument, depth + 1));
    out_.put_count(true);
    out_.put_count(static_cast<uint64_t>(expression.kind));
    out_.put(expression.type.id);
    out_.put_count(arguments.size());
    for (const size_t argument : arguments) out_.put_count(argument);
    if (expression.kind == Kind::Constant) out_.put_value(expression.constant);
    if (expression.kind == Kind::Attribute || expression.kind == Kind::Coordinate) out_.put_count(expression.place);
    if (expression.kind == Kind::Call) write_function(expression);
    return places_.emplace(&expression, places_.size()).first->second;
  }

 private:
  void write_function(const Expression& expression) {
    const AxisTable* axis = axis_table_of(expression);
    out_.put_count(axis != nullptr);
    if (axis) {
      out_.put_signed(axis->first);
      return write_column(out_, axis->values);
    }
    const Function& function = expression.function;
    for (const FunctionFamily& family : function_families()) {
      const Column table = family.table_of ? family.table_of(function) : Column();
      const auto found = find_function(family, function.name, function.result, expression.arguments, table);
      if (!found || found->kernel != function.kernel) continue;
      out_.put_text(family.name);
      out_.put_text(function.name);
      return write_column(out_, table);
    }
    throw NotPortable();
  }

  ByteWriter& out_;
  std::map<const Expression*, size_t> places_;
};

template <class Family>
const Family& family_named(const std::vector<Family>& families, std::string_view name) {
  const auto found =
      std::find_if(families.begin(), families.end(), [&](const Family& family) { return family.name == name; });
  if (found == families.end()) throw malformed("a family of functions is unknown");
  return *found;
}

ExpressionPtr read_call(ByteReader& in, TypeId type, Expressions arguments) {
  if (in.get_flag()) {
    if (arguments.size() != 1 || arguments[0]->kind != Kind::Coordinate) throw malformed("a lookup has no axis");
    const Coordinate first = clamp_coordinate(in.get_signed());
    return table_lookup({arguments[0]->place, first, read_column(in)});
  }
  const FunctionFamily& family = family_named(function_families(), in.get_text());
  const std::string_view name = in.get_text();
  std::optional<Function> function = find_function(family, name, type, arguments, read_column(in));
  if (!function) throw error(sqlstate::undefined_function, "function \"{:.100}\" does not exist", name);
  return call(std::move(*function), std::move(arguments));
}

ExpressionPtr read_part(ByteReader& in, Kind kind, TypeId type, Expressions arguments, const Schema& input) {
  const auto is_truth = [&](size_t place) { return arguments[place]->type.id == TypeId::Bool; };
  const auto place_among = [&](size_t count) {
    const uint64_t place = in.get_count();
    if (place >= count) throw malformed("an expression reads what its input lacks");
    return place;
  };
  switch (kind) {
    case Kind::Constant: return constant(in.get_value(type));
    case Kind::Attribute: return attribute_of(input, place_among(input.attributes.size()));
    case Kind::Coordinate: return coordinate_of(place_among(input.rank()));
    case Kind::Call: return read_call(in, type, std::move(arguments));
    case Kind::If:
      if (arguments.size() != 3 || !is_truth(0) || arguments[1]->type.id != arguments[2]->type.id) return nullptr;
      return if_else(arguments[0], arguments[1], arguments[2]);
    default:
      if (arguments.size() != 2 || !is_truth(0) || !is_truth(1)) return nullptr;
      return (kind == Kind::And ? logical_and : logical_or)(arguments[0], arguments[1]);
  }
}

std::string kind_of(const Aggregate& aggregate) {
  if (!aggregate.make_accumulator) return "";
  const std::unique_ptr<Accumulator> accumulator = aggregate.make_accumulator();
  const auto* portable = dynamic_cast<const PortableAccumulator*>(accumulator.get());
  return portable ? portable->kind() : "plugin";
}

// Those of a family, or the one that a function of the library makes.
std::vector<Aggregate> aggregates_named(std::string_view name, std::span<const ExpressionPtr> arguments) {
  const AggregateFunction* function = find_aggregate(name);
  if (!function) return family_named(aggregate_families(), name).make(stand_ins(arguments));
  if (arguments.size() != function->argument_count && !(arguments.empty() && name == "count")) return {};
  try {
    return {function->bind(stand_ins(arguments))};
  } catch (const Error& failure) {
    if (failure.state != sqlstate::type_mismatch) throw;
    return {};
  }
}

void write_aggregate(ByteWriter& out, const Aggregate& aggregate) {
  const std::string kind = kind_of(aggregate);
  const auto is_sql = [](const ExpressionPtr& argument) { return argument->type.id == TypeId::Sql; };
  const bool compares_sql =
      !kind.empty() && std::any_of(aggregate.arguments.begin(), aggregate.arguments.end(), is_sql);
  if (kind == "plugin" || compares_sql) throw NotPortable();
  std::vector<std::string> names;
  for (const AggregateFunction& function : aggregate_functions()) names.push_back(function.name);
  for (const AggregateFamily& family : aggregate_families()) names.push_back(family.name);
  for (const std::string& name : names) {
    const std::vector<Aggregate> candidates = aggregates_named(name, aggregate.arguments);
    const auto same = std::find_if(candidates.begin(), candidates.end(), [&](const Aggregate& other) {
      return other.fold == aggregate.fold && kind_of(other) == kind &&
             have_same_types(other.arguments, aggregate.arguments);
    });
    if (same == candidates.end()) continue;
    write_expressions(out, aggregate.arguments);
    out.put_text(name);
    out.put_count(same - candidates.begin());
    return out.put(aggregate.type.id);
  }
  throw NotPortable();
}

Aggregate read_aggregate(ByteReader& in, const Schema& input) {
  Expressions arguments = read_expressions(in, input);
  std::vector<Aggregate> candidates = aggregates_named(in.get_text(), arguments);
  const uint64_t place = in.get_count();
  if (place >= candidates.size() || !have_same_types(candidates[place].arguments, arguments))
    throw malformed("an aggregate does not take its arguments");
  Aggregate& aggregate = candidates[place];
  aggregate.arguments = std::move(arguments);
  // The least of narrow numbers is found among doubles, and converted back.
  const TypeId type = in.get_type();
  if (aggregate.fold && aggregate.type.id == TypeId::Double && (is_number(type) || type == TypeId::Bool))
    aggregate.type = type;
  return std::move(aggregate);
}

}  // namespace

Error malformed(std::string_view cause) {
  return error(protocol_violation, "a message between servers is malformed: {}", cause);
}

FamilyRegistration::FamilyRegistration(FunctionFamily family) { function_families().push_back(std::move(family)); }
FamilyRegistration::FamilyRegistration(AggregateFamily family) { aggregate_families().push_back(std::move(family)); }

bool is_portable(std::span<const ExpressionPtr> expressions) {
  try {
    ByteWriter unused;
    write_expressions(unused, expressions);
    return true;
  } catch (const NotPortable&) {
    return false;
  }
}

void write_expressions(ByteWriter& out, std::span<const ExpressionPtr> expressions) {
  ExpressionWriter writer(out);
  std::vector<size_t> roots;
  for (const ExpressionPtr& expression : expressions) roots.push_back(writer.write(*expression));
  out.put_count(false);
  out.put_count(roots.size());
  for (const size_t root : roots) out.put_count(root);
}

std::vector<ExpressionPtr> read_expressions(ByteReader& in, const Schema& input) {
  Expressions parts;
  std::vector<size_t> depths;
  size_t depth = 0;
  const auto read_earlier = [&](size_t most) {
    Expressions earlier(in.get_count(most));
    depth = 0;
    for (ExpressionPtr& part : earlier) {
      const uint64_t place = in.get_count();
      if (place >= parts.size()) throw malformed("an expression lacks a part");
      part = parts[place];
      depth = std::max(depth, depths[place] + 1);
    }
    return earlier;
  };
  while (in.get_flag()) {
    checkpoint();
    const auto kind = static_cast<Kind>(in.get_count(static_cast<uint64_t>(Kind::Or)));
    const TypeId type = in.get_type();
    Expressions arguments = read_earlier(most_arguments);
    if (depth > deepest_expression || parts.size() == most_parts) throw malformed("an expression is too large");
    parts.push_back(read_part(in, kind, type, std::move(arguments), input));
    depths.push_back(depth);
    if (!parts.back() || parts.back()->type.id != type) throw malformed("the types of an expression disagree");
  }
  return read_earlier(2 * max_attributes);
}

void write_aggregates(ByteWriter& out, std::span<const Aggregate> aggregates) {
  out.put_count(aggregates.size());
  for (const Aggregate& aggregate : aggregates) write_aggregate(out, aggregate);
}

std::vector<Aggregate> read_aggregates(ByteReader& in, const Schema& input) {
  std::vector<Aggregate> aggregates(in.get_count(2 * max_attributes));
  for (Aggregate& aggregate : aggregates) aggregate = read_aggregate(in, input);
  return aggregates;
}

}  // namespace scidb::cluster
