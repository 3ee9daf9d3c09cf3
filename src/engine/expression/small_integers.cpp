#include "engine/expression/small_integers.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "array/box.h"
#include "engine/expression/functions.h"

namespace scidb {
namespace {

using Kind = Expression::Kind;

// Each part of a larger expression is tried on its own, so that a long chain takes linear time.
constexpr size_t most_parts = 64;

template <class T>
constexpr Range values_of{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};

bool lies_within(Range inner, Range outer) { return outer.low <= inner.low && inner.high <= outer.high; }
Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

// One of + - * / and %. A dialect's function of the same name may round another way.
bool is_operation(const Expression& expression) {
  const Function& function = expression.function;
  constexpr TypeId whole = TypeId::Int64;
  return function.name.find_first_of("+-*/%") == 0 && function.result == whole &&
         std::ranges::equal(function.parameters, std::array{whole, whole}) && is_from_library(function);
}

Range results_of(char operation, Range a, Range b) {
  if (operation == '%') return hull(a, {0, 0});
  if (operation == '/' && b.contains(0)) return hull(a, {-a.high, -a.low});
  const auto apply = [=](int64_t x, int64_t y) {
    return operation == '+' ? x + y : operation == '-' ? x - y : operation == '*' ? x * y : x / y;
  };
  const auto [low, high] =
      std::minmax({apply(a.low, b.low), apply(a.low, b.high), apply(a.high, b.low), apply(a.high, b.high)});
  return {low, high};
}

// The values that an int64 expression can have, if they and all those on the way to them fit an int32.
struct Bounds {
  Range result, on_the_way;
};

std::optional<Bounds> bounds_of(const Expression& expression) {
  Range result, on_the_way{0, 0};
  if (expression.kind == Kind::Constant && !expression.constant.is_null()) {
    result = {expression.constant.as<int64_t>(), expression.constant.as<int64_t>()};
  } else if (is_cast(expression) && is_integer(expression.arguments[0]->type.id)) {
    with_storage_type(expression.arguments[0]->type.id, [&]<class T>(T) {
      if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(int64_t)) result = values_of<T>;
    });
  } else if (is_operation(expression)) {
    if (expression.size > most_parts) return std::nullopt;
    const std::optional<Bounds> a = bounds_of(*expression.arguments[0]), b = bounds_of(*expression.arguments[1]);
    if (!a || !b) return std::nullopt;
    result = results_of(expression.function.name[0], a->result, b->result);
    on_the_way = hull(a->on_the_way, b->on_the_way);
  }
  if (!lies_within(result, values_of<int32_t>)) return std::nullopt;
  return Bounds{result, hull(result, on_the_way)};
}

ExpressionPtr restated(const ExpressionPtr& expression, TypeId type) {
  const std::vector<ExpressionPtr>& arguments = expression->arguments;
  if (arguments.size() < 2) return cast(arguments.empty() ? expression : narrow_arithmetic(arguments[0]), type);
  return call_function(expression->function.name, {restated(arguments[0], type), restated(arguments[1], type)});
}

}  // namespace

ExpressionPtr narrow_arithmetic(const ExpressionPtr& expression) {
  const Expression& top = *expression;
  const ExpressionPtr& operation = is_cast(top) && is_number(top.type.id) ? top.arguments[0] : expression;
  // Three parts are two constants, or have no narrow operand.
  const bool may_gain = operation->size > 3 && is_operation(*operation);
  if (const std::optional<Bounds> bounds = may_gain ? bounds_of(*operation) : std::nullopt) {
    const TypeId type = lies_within(bounds->on_the_way, values_of<int16_t>) ? TypeId::Int16 : TypeId::Int32;
    return cast(restated(operation, type), top.type);
  }
  std::shared_ptr<Expression> changed;
  for (size_t place = 0; place < top.arguments.size(); ++place) {
    ExpressionPtr argument = narrow_arithmetic(top.arguments[place]);
    if (argument == top.arguments[place]) continue;
    if (!changed) changed = std::make_shared<Expression>(top);
    changed->arguments[place] = std::move(argument);
  }
  return changed ? changed : expression;
}

}  // namespace scidb
