#include <utility>

#include "engine/expression/functions.h"
#include "pg/scan/decimals.h"
#include "pg/scan/float_decimals.h"
#include "pg/scan/kernels.h"
#include "pg/scan/restated_decimals.h"

namespace scidb::pg {
namespace {

using View = std::string_view;
using enum DecimalOperation;

template <class State>
State state_in(const KernelCall& call) {
  return *static_cast<const State*>(call.state);
}

Decimal packed_at(const KernelCall& call, size_t argument, size_t row) {
  return PackedDecimal::read(call.argument<View>(argument)[row]);
}

template <class ValueAt>
void write_packed(const KernelCall& call, const ValueAt& value_at) {
  char* bytes = call.text->allocate(call.size * PackedDecimal::size);
  for (size_t row = 0, size = call.size; row < size; ++row, bytes += PackedDecimal::size) {
    if (call.skips(row)) continue;
    if (!PackedDecimal::write(value_at(row), bytes)) throw TooWide();
    call.result<View>()[row] = {bytes, PackedDecimal::size};
  }
}

// The arguments are the integers, and how many of their decimals they show.
[[gnu::flatten]] void pack_scaled(const KernelCall& call) {
  const int scale = state_in<int>(call);
  write_packed(call, [&](size_t row) {
    const int64_t integer = call.argument<int64_t>(0)[row];
    const int shown = call.argument<uint8_t>(1)[row];
    if (shown >= scale) return Decimal{integer, scale};
    return Decimal{integer / static_cast<int64_t>(powers_of_ten[scale - shown]), shown};
  });
}

[[gnu::flatten]] void compute_packed(const KernelCall& call) {
  const auto operation = state_in<DecimalOperation>(call);
  write_packed(call, [&](size_t row) {
    const std::optional<Decimal> result = compute_decimal(operation, packed_at(call, 0, row), packed_at(call, 1, row));
    if (!result) throw TooWide();
    return Decimal{result->integer, result->scale};
  });
}

[[gnu::flatten]] void compare_packed(const KernelCall& call) {
  const auto how = state_in<Comparison>(call);
  for (size_t row = 0; row < call.size; ++row) {
    call.result<uint8_t>()[row] =
        !call.skips(row) && holds(how, compare_values(packed_at(call, 0, row), packed_at(call, 1, row)));
  }
}

void unpack_integers(const KernelCall& call) {
  for (size_t row = 0; row < call.size; ++row) {
    const __int128 integer = call.skips(row) ? 0 : packed_at(call, 0, row).integer;
    if ((call.result<int64_t>()[row] = static_cast<int64_t>(integer)) != integer) throw TooWide();
  }
}

ExpressionPtr packed_constant(Decimal value) {
  char bytes[PackedDecimal::size];
  if (!PackedDecimal::write(value, bytes)) throw TooWide();
  return constant(Value::of(TypeId::Binary, View(bytes, sizeof bytes)));
}

ExpressionPtr packed_operation(DecimalOperation operation, ExpressionPtr a, ExpressionPtr b) {
  return call_kernel("packed", compute_packed, TypeId::Binary, {std::move(a), std::move(b)}, true,
                     std::make_shared<DecimalOperation>(operation));
}

// A decimal expression in one of the two forms, or in neither if it must stay on text.
struct Restated {
  explicit operator bool() const { return scaled || packed; }
  ExpressionPtr as_packed() const {
    if (!scaled) return packed;
    return call_kernel("pack", pack_scaled, TypeId::Binary, {scaled->integers, scaled->shown_scales()}, true,
                       std::make_shared<int>(scaled->scale));
  }

  MaybeScaled scaled = {};
  ExpressionPtr packed = {};
};

std::optional<Decimal> decimal_in(const Expression& expression) {
  if (expression.kind != Expression::Kind::Constant || expression.constant.is_null()) return std::nullopt;
  return Decimal::parse(expression.constant.bytes);
}

// For an operation that takes one decimal and gives one.
Restated of_one(DecimalOperation operation, const Restated& value, int32_t integer) {
  if (value.scaled) return {scaled_operation(operation, *value.scaled, integer)};
  ExpressionPtr result = packed_operation(operation, value.packed, packed_constant({integer, 0}));
  if (!rounds(operation)) return {{}, std::move(result)};
  return {ScaledExpression{call_kernel("unpack", unpack_integers, TypeId::Int64, {std::move(result)}), integer}};
}

// A constant with more decimals than the values, such as their mean, is rounded so that the test stays the same: in
// cents, x > 1.234 is x > 1.23. Null if it is no such constant.
ExpressionPtr compare_with_finer(Comparison how, const Restated& values, const Expression& other) {
  const std::optional<Decimal> bound = decimal_in(other);
  if (!bound || !values.scaled || bound->scale <= values.scaled->scale) return nullptr;
  const __int128 unit = powers_of_ten[bound->scale - values.scaled->scale];
  const bool goes_up = how == Comparison::Less || how == Comparison::GreaterOrEqual;
  const __int128 whole = rounded_quotient(bound->integer, unit, goes_up ? Ceiling : Floor);
  const bool is_equality = how == Comparison::Equal || how == Comparison::NotEqual;
  if (whole != static_cast<int64_t>(whole) || (is_equality && whole * unit != bound->integer)) return nullptr;
  return scaled_compare(how, *values.scaled,
                        {constant(Value::integer(static_cast<int64_t>(whole))), values.scaled->scale});
}

class Restatement {
 public:
  explicit Restatement(const Restating& restating) : restating_(restating) {}

  Restated operator()(const Expression& decimal) const {
    if (decimal.type.id != TypeId::Numeric) return {};
    switch (decimal.kind) {
      case Expression::Kind::Attribute: return {restating_.scaled(decimal.place)};
      case Expression::Kind::Constant: return of_constant(decimal);
      case Expression::Kind::If: return of_choice(decimal.arguments);
      default: break;
    }
    if (const MaybeScaled given = scaled_behind(decimal)) {
      return {ScaledExpression{restating_.other(given->integers), given->scale,
                               given->shown ? restating_.other(given->shown) : nullptr}};
    }
    const DecimalCall call(decimal.function);
    return call.kind == DecimalCall::Kind::Operation ? of_operation(call.operation, decimal.arguments) : Restated();
  }

  ExpressionPtr comparison(Comparison how, const Expression& left, const Expression& right) const {
    const Restated a = (*this)(left), b = (*this)(right);
    if (!a || !b) return nullptr;
    if (ExpressionPtr test = compare_with_finer(how, a, right)) return test;
    if (ExpressionPtr test = compare_with_finer(mirrored(how), b, left)) return test;
    if (a.scaled && b.scaled) return scaled_compare(how, *a.scaled, *b.scaled);
    return call_kernel("packed", compare_packed, TypeId::Bool, {a.as_packed(), b.as_packed()}, true,
                       std::make_shared<Comparison>(how));
  }

 private:
  static Restated of_constant(const Expression& decimal) {
    if (MaybeScaled scaled = scaled_constant(decimal.constant)) return {std::move(scaled)};
    const std::optional<Decimal> value = decimal_in(decimal);
    return {{}, value ? packed_constant(*value) : nullptr};
  }

  Restated of_choice(const std::vector<ExpressionPtr>& parts) const {
    const Restated then = (*this)(*parts[1]), otherwise = (*this)(*parts[2]);
    if (!then || !otherwise) return {};
    const ExpressionPtr condition = restating_.other(parts[0]);
    if (then.scaled && otherwise.scaled) return {scaled_choice(condition, *then.scaled, *otherwise.scaled)};
    return {{}, if_else(condition, then.as_packed(), otherwise.as_packed())};
  }

  Restated of_operation(DecimalOperation operation, const std::vector<ExpressionPtr>& arguments) const {
    if (operation == OfInteger) return {ScaledExpression{restating_.other(arguments[0])}};
    if (operation == Round && is_decimal_of_float(*arguments[0])) {
      const int scale = arguments[1]->constant.as<int32_t>();
      return {ScaledExpression{rounded_decimal_of_float(restating_.other(arguments[0]->arguments[0]), scale), scale}};
    }
    const Restated first = (*this)(*arguments[0]);
    if (!first) return {};
    if (!takes_two_decimals(operation))
      return of_one(operation, first, takes_integer(operation) ? arguments[1]->constant.as<int32_t>() : 0);
    const Restated second = (*this)(*arguments[1]);
    if (!second) return {};
    if (first.scaled && second.scaled) {
      if (MaybeScaled result = scaled_operation(operation, *first.scaled, *second.scaled)) return {std::move(result)};
    }
    return {{}, packed_operation(operation, first.as_packed(), second.as_packed())};
  }

  const Restating& restating_;
};

}  // namespace

ExpressionPtr restate_decimals(const Expression& expression, const Restating& restating) {
  using Kind = DecimalCall::Kind;
  if (expression.kind != Expression::Kind::Call || expression.type.id == TypeId::Numeric) return nullptr;
  const DecimalCall call(expression.function);
  if (call.kind == Kind::Other && expression.function.name != "is_null") return nullptr;
  const Restatement restate(restating);
  if (call.kind == Kind::Compare)
    return restate.comparison(call.how, *expression.arguments[0], *expression.arguments[1]);

  const Restated value = restate(*expression.arguments[0]);
  if (!value) return nullptr;
  if (call.kind == Kind::Other) return call_function("is_null", {value.scaled ? value.scaled->integers : value.packed});
  if (call.kind == Kind::Packed) return value.as_packed();
  if (call.kind == Kind::Operation && call.operation == ToInteger)
    return of_one(Round, value, 0).scaled.value().integers;
  if (!value.scaled) return nullptr;
  const ScaledExpression& scaled = *value.scaled;
  if (call.kind == Kind::Operation) return scaled_to_double(scaled);
  if (call.kind == Kind::Shown) return scaled_shown(scaled);
  return scaled.at_scale(scaled.is_always_null() ? scaled.scale
                                                 : call.use->admit(scaled.scale, scaled.shown != nullptr));
}

}  // namespace scidb::pg
