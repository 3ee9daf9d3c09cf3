// Picks a function's overload, and holds the functions that take any type.
#include "engine/expression/functions.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "array/text.h"
#include "engine/expression/kernels.h"

namespace scidb {
namespace {

constexpr int impossible = 1'000'000;

struct Library {
  void add(Function function) {
    places[function.name].push_back(functions.size());
    functions.push_back(std::move(function));
  }

  std::vector<Function> functions;
  std::map<std::string, std::vector<size_t>, std::less<>> places;
};

void test_missing(const KernelCall& call) {
  const uint8_t* missing = call.missing[0];
  if (!missing) return void(std::memset(call.out, 0, call.size));
  std::transform(missing, missing + call.size, call.result<uint8_t>(), [](uint8_t byte) { return byte != 0; });
}

void missing_reason(const KernelCall& call) {
  for (size_t i = 0; i < call.size; ++i) call.result<int32_t>()[i] = call.missing[0] ? call.missing[0][i] - 1 : -1;
}

// A parameter of type Void takes any type as it is.
void add_generic_functions(FunctionList& list) {
  const auto add = [&](std::string_view name, TypeId result, FunctionList::Kernel kernel) {
    Function& function = list.add_simd(name, {TypeId::Void}, result, kernel);
    function.nulls = Nulls::Custom;
    function.never_null = true;
  };
  add("is_null", TypeId::Bool, test_missing);
  add("missing_reason", TypeId::Int32, missing_reason);
}

Library& library() {
  static Library all = [] {
    FunctionList list;
    for (const auto add : {add_arithmetic, add_comparisons, add_math_functions, add_text_functions, add_time_functions,
                           add_generic_functions}) {
      add(list);
    }
    Library built;
    for (Function& function : list.functions) built.add(std::move(function));
    return built;
  }();
  return all;
}

bool is_comparison(std::string_view name) {
  return name == "=" || name == "<>" || name == "<" || name == "<=" || name == ">" || name == ">=";
}

// SciDB's costs. With `exact`, as for comparisons, no value may fall out of range on the way.
int integer_cost(TypeId from, TypeId to, bool exact) {
  const int widening = std::countr_zero(width_of(to)) - std::countr_zero(width_of(from));
  const bool keeps_all = widening >= 0 && (is_signed(from) == is_signed(to) || (is_signed(to) && widening > 0));
  if (exact && !keeps_all) return impossible;
  return widening < 0 ? -10'000 * widening : 1 + widening;
}

int conversion_cost(TypeId from, TypeId to, bool exact = false) {
  using enum TypeId;
  if (from == to || from == Void || to == Void) return 0;
  if (is_integer(from) && is_integer(to)) return integer_cost(from, to, exact);
  if (is_integer(from) && to == Numeric) return 150;
  if (is_integer(from) && is_floating(to)) return to == Double ? 100 : 200;
  if ((from == Float && to == Double) || (from == Char && to == String) || (from == Date && to == DateTime)) return 1;
  if (from == Numeric && to == Double) return 300;
  if (from == DateTime && to == DateTimeTz) return 10;
  if (from == DateTimeTz && to == DateTime) return 20;
  if (from == String && (to == DateTime || to == Date || to == DateTimeTz || to == Uuid || to == Binary)) return 1000;
  if (from == Bool && is_number(to)) return 50'000;
  if (is_number(from) && to == Bool) return 100'000;
  return impossible;
}

Error no_overload(std::string_view name, std::span<const ExpressionPtr> arguments, std::span<const size_t> overloads) {
  std::string given;
  for (const ExpressionPtr& argument : arguments) given += (given.empty() ? "" : ", ") + type_name(argument->type);
  std::string known;
  for (const size_t place : overloads) {
    known += known.empty() ? "(" : ", (";
    for (const TypeId type : library().functions[place].parameters)
      known += (known.back() == '(' ? "" : ", ") + type_name(type);
    known += ")";
  }
  return error(sqlstate::undefined_function, "\"{}\" does not take ({})", name, given)
      .with_detail(fmt::format("It takes {}.", known))
      .with_hint("A type's name converts a value, as in int64(x) or string(x).");
}

// The server ranks both sides together, and the result is the difference of their ranks.
void subtract_ranks(const KernelCall& call) {
  ColumnBuilder values(TypeId::Sql, 2 * call.size);
  for (size_t i = 0; i < 2 * call.size; ++i) {
    call.skips(i / 2) ? values.push_missing() : values.push(call.argument<std::string_view>(i % 2)[i / 2]);
  }
  Column ranks;
  on_backend_thread([&] { ranks = host().rank_sql_values(*static_cast<const Type*>(call.state), values.finish()); });
  for (size_t i = 0; i < call.size; ++i) {
    call.result<int64_t>()[i] = ranks.data<int64_t>()[2 * i] - ranks.data<int64_t>()[2 * i + 1];
  }
}

ExpressionPtr compare_sql_values(std::string_view name, const ExpressionPtr& left, const ExpressionPtr& right) {
  const Type type = left->type.id == TypeId::Sql ? left->type : right->type;
  Function order{"order", {TypeId::Sql, TypeId::Sql}, TypeId::Int64, subtract_ranks};
  order.state = std::make_shared<Type>(type);
  return call_function(name, {call(order, {cast(left, type), cast(right, type)}), constant(Value::integer(0))});
}

// An integer that is compared with a narrower type takes that type if it can, so that a vector holds more.
void narrow_constant(ExpressionPtr& side, TypeId other) {
  if (side->kind != Expression::Kind::Constant || side->type.id != TypeId::Int64 || side->constant.is_null()) return;
  if (!is_integer(other) || width_of(other) == sizeof(int64_t)) return;
  const int64_t end = int64_t{1} << (8 * width_of(other) - is_signed(other)), value = side->constant.as<int64_t>();
  if (value < end && value >= (is_signed(other) ? -end : 0)) side = cast(side, other);
}

}  // namespace

Function& FunctionList::add(std::string_view name, std::vector<TypeId> parameters, TypeId result, Kernel kernel) {
  const Nulls nulls = parameters.size() == 1 ? Nulls::KeepCode : Nulls::Plain;
  return functions.emplace_back(Function{std::string(name), std::move(parameters), result, kernel, nulls});
}

Function& FunctionList::add_simd(std::string_view name, std::vector<TypeId> parameters, TypeId result, Kernel kernel) {
  Function& function = add(name, std::move(parameters), result, kernel);
  function.reads_skip = false;
  return function;
}

const std::vector<Function>& scalar_functions() { return library().functions; }
void add_scalar_function(Function function) { library().add(std::move(function)); }

bool is_from_library(const Function& function) {
  const auto overloads = library().places.find(function.name);
  return overloads != library().places.end() && std::ranges::any_of(overloads->second, [&](size_t place) {
           return library().functions[place].kernel == function.kernel;
         });
}

ExpressionPtr call_function(std::string_view name, std::vector<ExpressionPtr> arguments) {
  const auto& [functions, places] = library();
  const auto overloads = places.find(name);
  if (overloads == places.end()) {
    std::vector<std::string> names;
    names.reserve(places.size());
    for (const auto& entry : places) names.push_back(entry.first);
    throw error(sqlstate::undefined_function, "function \"{}\" does not exist", name)
        .with_hint(spelling_hint(name, names));
  }
  const bool exact = is_comparison(name);
  if (exact && arguments.size() == 2 &&
      (arguments[0]->type.id == TypeId::Sql || arguments[1]->type.id == TypeId::Sql)) {
    return compare_sql_values(name, arguments[0], arguments[1]);
  }

  if (exact && arguments.size() == 2) {
    narrow_constant(arguments[0], arguments[1]->type.id);
    narrow_constant(arguments[1], arguments[0]->type.id);
  }

  const Function* best = nullptr;
  int least_cost = impossible;
  for (const size_t place : overloads->second) {
    const Function& function = functions[place];
    if (function.parameters.size() != arguments.size()) continue;
    int cost = 0;
    for (size_t i = 0; i < arguments.size(); ++i)
      cost += conversion_cost(arguments[i]->type.id, function.parameters[i], exact);
    if (cost < least_cost) std::tie(best, least_cost) = std::pair(&function, cost);
  }
  if (!best) throw no_overload(name, arguments, overloads->second);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (best->parameters[i] != TypeId::Void) arguments[i] = cast(std::move(arguments[i]), best->parameters[i]);
  }
  return call(*best, std::move(arguments));
}

Type common_type(const Type& a, const Type& b) {
  if (a == b || b.id == TypeId::Void) return a;
  if (a.id == TypeId::Void) return b;
  TypeId best = TypeId::Void;
  int least_cost = impossible;
  for (const TypeId type : named_types()) {
    // No integer holds both int64 and uint64, and a double would round them.
    const bool exact = a.id != TypeId::UInt64 && b.id != TypeId::UInt64;
    const int cost = conversion_cost(a.id, type, exact) + conversion_cost(b.id, type, exact);
    if (cost < least_cost) std::tie(best, least_cost) = std::pair(type, cost);
  }
  if (best != TypeId::Void) return best;
  throw error(sqlstate::type_mismatch, "types {} and {} have no common type", type_name(a), type_name(b));
}

}  // namespace scidb
