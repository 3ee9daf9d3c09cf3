#include <algorithm>
#include <charconv>
#include <cmath>

#include "array/coded.h"
#include "cluster/plan_format.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "engine/expression/tables.h"
#include "pg/datums.h"
#include "pg/scan/decimals.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <catalog/pg_type.h>
#include <utils/builtins.h>
}

namespace scidb::pg {
namespace {

using Kind = Expression::Kind;
using Text = std::string_view;
using enum DecimalOperation;

template <class State>
const State& state_of(const Function& function) {
  return *static_cast<const State*>(function.state.get());
}

// Halves go away from zero.
template <class T>
T rounded_quotient(T number, T divisor) {
  const T quotient = number / divisor, rest = number - quotient * divisor;
  return quotient + (rest >= divisor - rest) - (-rest >= divisor + rest);
}

// Nothing if the result is too wide. For Round, `b` is the count of digits.
std::optional<Decimal> compute(DecimalOperation operation, Decimal a, Decimal b) {
  if (operation == Negate || operation == Absolute) {
    return Decimal{operation == Absolute && a.integer > 0 ? a.integer : -a.integer, a.scale};
  }
  const int scale = operation == Round      ? static_cast<int>(b.integer)
                    : operation == Multiply ? a.scale + b.scale
                                            : std::max(a.scale, b.scale);
  if (scale > most_decimal_digits) return std::nullopt;
  Decimal result{0, scale};
  if (operation == Multiply) {
    return __builtin_mul_overflow(a.integer, b.integer, &result.integer) ? std::nullopt : std::optional(result);
  }
  if (scale < a.scale) return Decimal{rounded_quotient(a.integer, powers_of_ten[a.scale - scale]), scale};
  const std::optional<__int128> left = a.at_scale(scale), right = operation == Round ? 0 : b.at_scale(scale);
  if (!left || !right || __builtin_add_overflow(*left, operation == Add ? *right : -*right, &result.integer)) {
    return std::nullopt;
  }
  return result;
}

// Leaves the rows to the server's own function.
void compute_on_server(const KernelCall& call, DecimalOperation operation, std::span<const Row> rows) {
  const bool takes_two = operation <= Multiply || operation == Round;
  const TypeId type = operation == ToDouble ? TypeId::Double : TypeId::Numeric;
  const PGFunction functions[] = {numeric_add, numeric_sub,   numeric_mul, numeric_uminus,
                                  numeric_abs, numeric_round, nullptr,     numeric_float8};
  Column results;
  on_backend_thread([&] {
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    std::vector<Datum> values(rows.size()), others(rows.size());
    const Buffer nulls = Buffer::allocate(rows.size(), sizeof(bool));
    const auto convert = [&](size_t place, TypeId given, Datum* datums) {
      const Column all{given, call.size, Buffer(Owner(), call.arguments[place])};
      to_datums(take(all, rows), sql_type_of(given), datums, nulls.as<bool>());
    };
    convert(0, TypeId::Numeric, values.data());
    if (takes_two) convert(1, operation == Round ? TypeId::Int32 : TypeId::Numeric, others.data());
    for (size_t i = 0; i < rows.size(); ++i) {
      values[i] =
          server([&] { return DirectFunctionCall2(functions[static_cast<int>(operation)], values[i], others[i]); });
    }
    results = from_datums(type, sql_type_of(type).oid, values, nulls.as<bool>());
  });
  call.text->keep(results.text);
  with_width(width_of(type), [&]<class T>(T) {
    for (size_t i = 0; i < rows.size(); ++i) call.result<T>()[rows[i]] = results.data<T>()[i];
  });
}

// Returns whether it could.
bool compute_row(const KernelCall& call, DecimalOperation operation, size_t row) {
  if (operation == ToDouble) {
    const Text text = call.argument<Text>(0)[row];
    const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), call.result<double>()[row]);
    return fault == std::errc() && end == text.data() + text.size();
  }
  std::optional<Decimal> result = Decimal{0, 0}, other = result;
  if (operation == OfInteger) {
    result->integer = call.argument<int64_t>(0)[row];
  } else {
    if (operation == Round) other->integer = call.argument<int32_t>(1)[row];
    if (operation <= Multiply) other = Decimal::parse(call.argument<Text>(1)[row]);
    result = Decimal::parse(call.argument<Text>(0)[row]);
    result = result && other ? compute(operation, *result, *other) : std::nullopt;
  }
  Decimal::Text room;
  if (result) call.result<Text>()[row] = call.text->copy(result->write(room));
  return result.has_value();
}

void compute_text(const KernelCall& call) {
  const DecimalOperation operation = *static_cast<const DecimalOperation*>(call.state);
  Vector<Row> left_over;
  for (size_t row = 0; row < call.size; ++row) {
    if (operation == ToDouble) call.result<double>()[row] = 0;
    if (!call.skips(row) && !compute_row(call, operation, row)) left_over.push_back(row);
  }
  if (!left_over.empty()) compute_on_server(call, operation, left_over);
}

void compare_text(const KernelCall& call) {
  const Comparison how = *static_cast<const Comparison*>(call.state);
  for (size_t row = 0; row < call.size; ++row) {
    const Text a = call.argument<Text>(0)[row], b = call.argument<Text>(1)[row];
    call.result<uint8_t>()[row] = !call.skips(row) && holds(how, compare_decimals(a, b));
  }
}

// One use of a layout, which counts on what was known when it was made.
struct LayoutUse {
  // Returns the scale to bring such values to.
  int admit(int scale, bool varies) const {
    if (scale > most_int64_scale) give_up();
    int known = layout->scale;
    while (known < scale && !layout->scale.compare_exchange_weak(known, scale)) {
    }
    if (known < 0) known = scale;
    const bool differs = varies || scale != known;
    if (differs && !layout->mixed) layout->mixed = true;
    if (scale > known || (differs && !allows_mixed)) throw StartOver();
    return known;
  }
  [[noreturn]] void give_up() const {
    layout->wide = true;
    throw StartOver();
  }

  std::shared_ptr<DecimalLayout> layout;
  bool allows_mixed;
};

void integers_of_text(const KernelCall& call) {
  const auto& use = *static_cast<const LayoutUse*>(call.state);
  for (size_t row = 0; row < call.size; ++row) {
    call.result<int64_t>()[row] = 0;
    if (call.skips(row)) continue;
    const std::optional<Decimal> value = Decimal::parse(call.argument<Text>(0)[row]);
    const std::optional<__int128> integer = value ? value->at_scale(use.admit(value->scale, false)) : std::nullopt;
    if (!integer || *integer != static_cast<int64_t>(*integer)) use.give_up();
    call.result<int64_t>()[row] = static_cast<int64_t>(*integer);
  }
}

uint8_t shown_in(Text text) { return text.size() - std::min(text.size(), std::min(text.find('.'), text.size()) + 1); }

void write_text(const KernelCall& call) {
  const int scale = *static_cast<const int*>(call.state);
  for (size_t row = 0; row < call.size; ++row) {
    if (call.skips(row)) continue;
    call.result<Text>()[row] =
        scaled_text(call.argument<int64_t>(0)[row], scale, call.argument<uint8_t>(1)[row], *call.text);
  }
}

template <DecimalOperation operation>
struct OnIntegers {
  static bool fails(int64_t& out, int64_t a, int64_t b) {
    if constexpr (operation == Multiply) {
      return __builtin_mul_overflow(a, b, &out);
    } else if constexpr (operation == Round) {
      out = rounded_quotient(a, b);
      return false;
    } else if constexpr (operation == Absolute) {
      out = a < 0 ? -a : a;
      return out < 0;
    } else {
      out = operation == Add ? a + b : a - b;
      return ((a ^ out) & (operation == Add ? b ^ out : a ^ b)) < 0;
    }
  }
  static TooWide blame(int64_t /*a*/, int64_t /*b*/) { return {}; }
};

// Both numbers are doubles exactly, so their quotient is rounded as the text would be.
struct Quotient {
  static bool fails(double& out, int64_t integer, double divisor) {
    constexpr int64_t exact = int64_t{1} << 53;
    out = static_cast<double>(integer) / divisor;
    return (integer > exact) | (integer < -exact);
  }
  static TooWide blame(int64_t /*integer*/, double /*divisor*/) { return {}; }
};

struct Greater {
  uint8_t operator()(uint8_t a, uint8_t b) const { return std::max(a, b); }
};

void copy_first_bytes(const KernelCall& call) { std::memcpy(call.out, call.arguments[0], call.size); }

template <DecimalOperation operation>
ExpressionPtr on_integers(ExpressionPtr a, ExpressionPtr b) {
  return call_kernel("scaled", checked_kernel<OnIntegers<operation>, int64_t, int64_t, int64_t>, TypeId::Int64,
                     {std::move(a), std::move(b)});
}

ExpressionPtr power_of_ten(int exponent) {
  return constant(Value::integer(static_cast<int64_t>(powers_of_ten[exponent])));
}

ExpressionPtr at_scale(const ScaledExpression& value, int scale) {
  return scale == value.scale ? value.integers
                              : on_integers<Multiply>(value.integers, power_of_ten(scale - value.scale));
}

ExpressionPtr shown_by(const ScaledExpression& value) {
  return value.shown ? value.shown : constant(Value::of<uint8_t>(TypeId::UInt8, value.scale));
}

bool is_always_null(const ScaledExpression& value) {
  return value.integers->kind == Kind::Constant && value.integers->constant.is_null();
}

constexpr auto widen = simd_kernel<std::identity, int64_t, int32_t>;

// An int32 that was widened is compared as it is, with a constant that fits.
ExpressionPtr compare_integers(Comparison how, ExpressionPtr left, ExpressionPtr right) {
  if (right->function.kernel == widen && left->kind == Kind::Constant)
    return compare_integers(mirrored(how), right, left);
  const auto bound = right->constant.as<int64_t>();
  if (left->function.kernel != widen || right->constant.is_null() || !std::in_range<int32_t>(bound)) {
    return sql_compare(how, std::move(left), std::move(right));
  }
  return sql_compare(how, left->arguments[0], constant(Value::of(TypeId::Int32, static_cast<int32_t>(bound))));
}

class Scaling {
 public:
  using Result = std::optional<ScaledExpression>;

  explicit Scaling(const Restating& restating) : restating_(restating) {}

  Result operator()(const Expression& decimal) const {
    if (decimal.type.id != TypeId::Numeric) return std::nullopt;
    if (decimal.kind == Kind::Attribute) return restating_.scaled(decimal.place);
    if (decimal.kind == Kind::Constant) return of_constant(decimal.constant);
    if (decimal.kind == Kind::If) return of_choice(decimal.arguments);
    if (decimal.function.kernel != compute_text) return std::nullopt;
    const auto operation = state_of<DecimalOperation>(decimal.function);
    if (operation == OfInteger) return ScaledExpression{restating_.other(decimal.arguments[0])};
    const Result first = (*this)(*decimal.arguments[0]);
    if (!first) return std::nullopt;
    if (operation == Round) return rounded(*first, decimal.arguments[1]->constant.as<int32_t>());
    if (operation > Multiply) {
      const ExpressionPtr zero = constant(Value::integer(0)), &number = first->integers;
      return {{operation == Negate ? on_integers<Subtract>(zero, number) : on_integers<Absolute>(number, zero),
               first->scale, first->shown}};
    }
    const Result second = (*this)(*decimal.arguments[1]);
    return second ? combined(operation, *first, *second) : std::nullopt;
  }

 private:
  static Result of_constant(const Value& value) {
    if (value.is_null()) return ScaledExpression{constant(Value::null(TypeId::Int64))};
    const std::optional<CodedColumn> scaled = scale_decimals(Column::repeat(value, 1));
    return scaled ? Result({constant(scaled->values.at(0)), scaled->scale}) : std::nullopt;
  }

  Result of_choice(const std::vector<ExpressionPtr>& parts) const {
    Result then = (*this)(*parts[1]), otherwise = (*this)(*parts[2]);
    if (!then || !otherwise) return std::nullopt;
    const ExpressionPtr condition = restating_.other(parts[0]);
    const int scale = std::max(then->scale, otherwise->scale);
    if (is_always_null(*then)) then = {then->integers, scale};
    if (is_always_null(*otherwise)) otherwise = {otherwise->integers, scale};
    const bool varies = then->shown || otherwise->shown || then->scale != otherwise->scale;
    return {{if_else(condition, at_scale(*then, scale), at_scale(*otherwise, scale)), scale,
             varies ? if_else(condition, shown_by(*then), shown_by(*otherwise)) : nullptr}};
  }

  static Result rounded(const ScaledExpression& value, int digits) {
    if (digits >= value.scale) return {{at_scale(value, digits), digits}};
    return {{on_integers<Round>(value.integers, power_of_ten(value.scale - digits)), digits}};
  }

  static Result combined(DecimalOperation operation, const ScaledExpression& a, const ScaledExpression& b) {
    const int scale = operation == Multiply ? a.scale + b.scale : std::max(a.scale, b.scale);
    if (scale > most_int64_scale) return std::nullopt;
    ExpressionPtr shown;
    if (a.shown || b.shown) {
      const auto kernel = operation == Multiply ? simd_kernel<std::plus<>, uint8_t, uint8_t, uint8_t>
                                                : simd_kernel<Greater, uint8_t, uint8_t, uint8_t>;
      shown = call_kernel("shown", kernel, TypeId::UInt8, {shown_by(a), shown_by(b)}, false);
    }
    if (operation == Multiply) return {{on_integers<Multiply>(a.integers, b.integers), scale, shown}};
    const auto combine = operation == Add ? on_integers<Add> : on_integers<Subtract>;
    return {{combine(at_scale(a, scale), at_scale(b, scale)), scale, shown}};
  }

  const Restating& restating_;
};

// For another server: the state of a call as two small numbers.
Column state_of(const Function& function) {
  const void* state = function.state.get();
  int64_t numbers[2] = {};
  if (function.kernel == compute_text) {
    numbers[0] = static_cast<int64_t>(*static_cast<const DecimalOperation*>(state));
  } else if (function.kernel == compare_text) {
    numbers[0] = static_cast<int64_t>(*static_cast<const Comparison*>(state));
  } else if (function.kernel == integers_of_text) {
    numbers[0] = static_cast<const LayoutUse*>(state)->layout->scale;
    numbers[1] = static_cast<const LayoutUse*>(state)->allows_mixed;
  }
  return Column::from_values(TypeId::Int64, {{Value::integer(numbers[0]), Value::integer(numbers[1])}});
}

ExpressionPtr remake_call(std::string_view name, TypeId /*result*/, std::vector<ExpressionPtr> arguments,
                          const Column& state) {
  if (state.type != TypeId::Int64 || state.size != 2 || state.data<int64_t>()[0] < 0) return nullptr;
  const int64_t number = state.data<int64_t>()[0];
  const auto takes = [&](std::initializer_list<TypeId> types) {
    return std::equal(types.begin(), types.end(), arguments.begin(), arguments.end(),
                      [](TypeId type, const ExpressionPtr& argument) { return type == argument->type.id; });
  };
  constexpr TypeId decimal = TypeId::Numeric;
  if (name == "sql decimal" && number <= static_cast<int64_t>(ToDouble)) {
    const auto operation = static_cast<DecimalOperation>(number);
    const bool fits = operation <= Multiply    ? takes({decimal, decimal})
                      : operation == Round     ? takes({decimal, TypeId::Int32})
                      : operation == OfInteger ? takes({TypeId::Int64})
                                               : takes({decimal});
    return fits ? decimal_call(operation, std::move(arguments)) : nullptr;
  }
  if (name == "sql decimal comparison" && number <= static_cast<int64_t>(Comparison::Greater) &&
      takes({decimal, decimal}))
    return decimal_compare(static_cast<Comparison>(number), arguments[0], arguments[1]);
  if (!takes({decimal}) || number > most_int64_scale) return nullptr;
  if (name != "sql decimal integers") return decimals_shown(arguments[0]);
  const auto layout = std::make_shared<DecimalLayout>();
  layout->scale = static_cast<int>(number);
  return decimal_integers(arguments[0], layout, state.data<int64_t>()[1] != 0);
}

// Only rounding takes an int32.
bool has_usable_digits(const Function& /*function*/, std::span<const ExpressionPtr> arguments) {
  const Value& digits = arguments.back()->constant;
  return arguments.back()->type.id != TypeId::Int32 ||
         (!digits.is_null() && digits.as<int32_t>() >= 0 && digits.as<int32_t>() <= most_int64_scale);
}

const cluster::FamilyRegistration family_registration(cluster::FunctionFamily{"sql decimals", remake_call, state_of,
                                                                              has_usable_digits});

}  // namespace

std::optional<DecimalOperation> find_decimal_operation(std::string_view name, int argument_count) {
  if (name == "round") return Round;
  if (argument_count == 1) {
    if (name == "-") return Negate;
    return name == "abs" || name == "@" ? std::optional(Absolute) : std::nullopt;
  }
  if (name == "+" || name == "-") return name == "+" ? Add : Subtract;
  return name == "*" ? std::optional(Multiply) : std::nullopt;
}

ExpressionPtr decimal_call(DecimalOperation operation, std::vector<ExpressionPtr> arguments) {
  if (operation == OfInteger) arguments[0] = cast(arguments[0], TypeId::Int64);
  return call_kernel("decimal", compute_text, operation == ToDouble ? TypeId::Double : TypeId::Numeric,
                     std::move(arguments), true, std::make_shared<DecimalOperation>(operation));
}

int compare_decimals(Text left, Text right) {
  const int order = compare_bytes(TypeId::Numeric, left, right);
  return left == "NaN" || right == "NaN" ? -order : order;
}

ExpressionPtr decimal_compare(Comparison how, ExpressionPtr left, ExpressionPtr right) {
  return call_kernel("decimal comparison", compare_text, TypeId::Bool, {std::move(left), std::move(right)}, false,
                     std::make_shared<Comparison>(how));
}

ExpressionPtr decimal_integers(ExpressionPtr value, const std::shared_ptr<DecimalLayout>& layout, bool allows_mixed) {
  return call_kernel("decimal integers", integers_of_text, TypeId::Int64, {std::move(value)}, true,
                     std::make_shared<LayoutUse>(LayoutUse{layout, allows_mixed}));
}

ExpressionPtr decimals_shown(ExpressionPtr value) {
  return call_kernel("decimals shown", row_kernel<shown_in>, TypeId::UInt8, {std::move(value)});
}

ExpressionPtr restate_decimals(const Expression& expression, const Restating& restating) {
  if (expression.kind != Kind::Call || expression.type.id == TypeId::Numeric || expression.arguments.empty())
    return nullptr;
  const Function& function = expression.function;
  const bool is_ours = function.kernel == compute_text || function.kernel == compare_text ||
                       function.kernel == integers_of_text || function.kernel == row_kernel<shown_in>;
  const Scaling scaled(restating);
  const auto value = is_ours || function.name == "is_null" ? scaled(*expression.arguments[0]) : std::nullopt;
  if (!value) return nullptr;
  if (!is_ours) return call_function("is_null", {value->integers});
  if (function.kernel == compute_text) {
    return call_kernel("scaled", checked_kernel<Quotient, double, int64_t, double>, TypeId::Double,
                       {value->integers, cast(power_of_ten(value->scale), TypeId::Double)});
  }
  if (function.kernel == integers_of_text) {
    if (is_always_null(*value)) return value->integers;
    return at_scale(*value, state_of<LayoutUse>(function).admit(value->scale, value->shown != nullptr));
  }
  if (function.kernel != compare_text) {
    if (!value->integers->nullable) return shown_by(*value);
    return call_kernel("shown", copy_first_bytes, TypeId::UInt8, {shown_by(*value), value->integers}, false);
  }
  const auto other = scaled(*expression.arguments[1]);
  if (!other) return nullptr;
  const int scale = std::max(value->scale, other->scale);
  return compare_integers(state_of<Comparison>(function), at_scale(*value, scale), at_scale(*other, scale));
}

ExpressionPtr widened(ExpressionPtr integer) {
  if (integer->type.id != TypeId::Int32) return cast(std::move(integer), TypeId::Int64);
  return call_kernel("widen", widen, TypeId::Int64, {std::move(integer)}, false);
}

ExpressionPtr decimal_text(const ScaledExpression& value) {
  return call_kernel("decimal text", write_text, TypeId::Numeric, {value.integers, shown_by(value)}, true,
                     std::make_shared<int>(value.scale));
}

}  // namespace scidb::pg
