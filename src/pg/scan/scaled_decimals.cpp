#include <algorithm>
#include <functional>
#include <utility>

#include "array/coded.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/scan/kernels.h"
#include "pg/scan/scaled_decimals.h"

namespace scidb::pg {
namespace {

using enum DecimalOperation;

// To round, `b` is the divisor, and to check a precision it is the limit.
template <DecimalOperation operation>
struct OnIntegers {
  static bool fails(int64_t& out, int64_t a, int64_t b) {
    if constexpr (operation == Multiply) {
      return __builtin_mul_overflow(a, b, &out);
    } else if constexpr (rounds(operation)) {
      out = rounded_quotient(a, b, operation);
      return false;
    } else if constexpr (operation == CheckPrecision) {
      out = a;
      return (a >= b) | (a <= -b);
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

void write_text(const KernelCall& call) {
  const int scale = *static_cast<const int*>(call.state);
  for (size_t row = 0; row < call.size; ++row) {
    if (call.skips(row)) continue;
    call.result<std::string_view>()[row] =
        scaled_text(call.argument<int64_t>(0)[row], scale, call.argument<uint8_t>(1)[row], *call.text);
  }
}

constexpr auto widen = simd_kernel<std::identity, int64_t, int32_t>;

template <DecimalOperation operation>
ExpressionPtr on_integers(ExpressionPtr a, ExpressionPtr b) {
  return call_kernel("scaled", checked_kernel<OnIntegers<operation>, int64_t, int64_t, int64_t>, TypeId::Int64,
                     {std::move(a), std::move(b)});
}

ExpressionPtr power_of_ten(int exponent) {
  return constant(Value::integer(static_cast<int64_t>(powers_of_ten[exponent])));
}

ScaledExpression rounded(const ScaledExpression& value, int digits, DecimalOperation rounding) {
  if (digits >= value.scale) return {value.at_scale(digits), digits};
  const auto divide = rounding == Round      ? on_integers<Round>
                      : rounding == Truncate ? on_integers<Truncate>
                      : rounding == Floor    ? on_integers<Floor>
                                             : on_integers<Ceiling>;
  return {divide(value.integers, power_of_ten(value.scale - digits)), digits};
}

// An int32 that was widened is compared as it is, with a constant that fits.
ExpressionPtr compare_integers(Comparison how, ExpressionPtr left, ExpressionPtr right) {
  if (right->function.kernel == widen && left->kind == Expression::Kind::Constant)
    return compare_integers(mirrored(how), right, left);
  const auto bound = right->constant.as<int64_t>();
  if (left->function.kernel != widen || right->constant.is_null() || !std::in_range<int32_t>(bound)) {
    return sql_compare(how, std::move(left), std::move(right));
  }
  return sql_compare(how, left->arguments[0], constant(Value::of(TypeId::Int32, static_cast<int32_t>(bound))));
}

}  // namespace

ExpressionPtr ScaledExpression::at_scale(int wanted) const {
  return wanted == scale ? integers : on_integers<Multiply>(integers, power_of_ten(wanted - scale));
}

ExpressionPtr ScaledExpression::shown_scales() const {
  return shown ? shown : constant(Value::of<uint8_t>(TypeId::UInt8, scale));
}

ExpressionPtr widened(ExpressionPtr integer) {
  if (integer->type.id != TypeId::Int32) return cast(std::move(integer), TypeId::Int64);
  return call_kernel("widen", widen, TypeId::Int64, {std::move(integer)}, false);
}

MaybeScaled scaled_constant(const Value& decimal) {
  if (decimal.is_null()) return ScaledExpression{constant(Value::null(TypeId::Int64))};
  const std::optional<CodedColumn> scaled = scale_decimals(Column::repeat(decimal, 1));
  return scaled ? MaybeScaled({constant(scaled->values.at(0)), scaled->scale}) : std::nullopt;
}

MaybeScaled scaled_operation(DecimalOperation operation, const ScaledExpression& a, const ScaledExpression& b) {
  const int scale = operation == Multiply ? a.scale + b.scale : std::max(a.scale, b.scale);
  if (operation == Divide || scale > most_int64_scale) return std::nullopt;
  ExpressionPtr shown;
  if (a.shown || b.shown) {
    const auto kernel = operation == Multiply ? simd_kernel<std::plus<>, uint8_t, uint8_t, uint8_t>
                                              : simd_kernel<Greater, uint8_t, uint8_t, uint8_t>;
    shown = call_kernel("shown", kernel, TypeId::UInt8, {a.shown_scales(), b.shown_scales()}, false);
  }
  if (operation == Multiply) return {{on_integers<Multiply>(a.integers, b.integers), scale, shown}};
  const auto combine = operation == Add ? on_integers<Add> : on_integers<Subtract>;
  return {{combine(a.at_scale(scale), b.at_scale(scale)), scale, shown}};
}

ScaledExpression scaled_operation(DecimalOperation operation, const ScaledExpression& value, int32_t integer) {
  if (rounds(operation)) return rounded(value, integer, operation);
  const ExpressionPtr zero = constant(Value::integer(0));
  if (operation == Negate) return {on_integers<Subtract>(zero, value.integers), value.scale, value.shown};
  if (operation == Absolute) return {on_integers<Absolute>(value.integers, zero), value.scale, value.shown};
  const auto limit = static_cast<int64_t>(std::min<__int128>(DecimalModifier(integer).limit(), INT64_MAX));
  return {on_integers<CheckPrecision>(value.integers, constant(Value::integer(limit))), value.scale, value.shown};
}

ScaledExpression scaled_choice(const ExpressionPtr& condition, ScaledExpression then, ScaledExpression otherwise) {
  const int scale = std::max(then.scale, otherwise.scale);
  if (then.is_always_null()) then = {then.integers, scale};
  if (otherwise.is_always_null()) otherwise = {otherwise.integers, scale};
  const bool varies = then.shown || otherwise.shown || then.scale != otherwise.scale;
  return {if_else(condition, then.at_scale(scale), otherwise.at_scale(scale)), scale,
          varies ? if_else(condition, then.shown_scales(), otherwise.shown_scales()) : nullptr};
}

ExpressionPtr scaled_compare(Comparison how, const ScaledExpression& left, const ScaledExpression& right) {
  const int scale = std::max(left.scale, right.scale);
  return compare_integers(how, left.at_scale(scale), right.at_scale(scale));
}

ExpressionPtr scaled_to_double(const ScaledExpression& value) {
  return call_kernel("scaled", checked_kernel<Quotient, double, int64_t, double>, TypeId::Double,
                     {value.integers, cast(power_of_ten(value.scale), TypeId::Double)});
}

ExpressionPtr scaled_shown(const ScaledExpression& value) {
  if (!value.integers->nullable) return value.shown_scales();
  return call_kernel("shown", copy_first_bytes, TypeId::UInt8, {value.shown_scales(), value.integers}, false);
}

ExpressionPtr decimal_text(const ScaledExpression& value) {
  return call_kernel("decimal text", write_text, TypeId::Numeric, {value.integers, value.shown_scales()}, true,
                     std::make_shared<int>(value.scale));
}

MaybeScaled scaled_behind(const Expression& text) {
  if (text.function.kernel != write_text) return std::nullopt;
  const ExpressionPtr& shown = text.arguments[1];
  const int scale = *static_cast<const int*>(text.function.state.get());
  const bool shows_all = shown->kind == Expression::Kind::Constant && shown->constant.as<uint8_t>() == scale;
  return ScaledExpression{text.arguments[0], scale, shows_all ? nullptr : shown};
}

}  // namespace scidb::pg
