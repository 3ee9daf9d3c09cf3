#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "array/calendar.h"
#include "array/exact_doubles.h"
#include "array/text.h"
#include "engine/expression/evaluator.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"

namespace scidb {
namespace {

using Kernel = FunctionList::Kernel;
using Text = std::string_view;

struct Conversion {
  Type from, to;
};

Error out_of_range(const Value& value, TypeId type) {
  return error(sqlstate::out_of_range, "{} is out of range for type {}", to_text(value), type_name(type));
}

template <class To, class From>
struct NumberCast {
  static constexpr bool always_fits =
      std::is_floating_point_v<To> ? std::is_integral_v<From> || sizeof(To) >= sizeof(From)
                                   : std::is_integral_v<From> && std::is_signed_v<To> >= std::is_signed_v<From> &&
                                         std::numeric_limits<To>::digits >= std::numeric_limits<From>::digits;

  To operator()(From value) const { return static_cast<To>(value); }
  static bool fails(To& out, From value) {
    if constexpr (std::is_floating_point_v<To>) {
      out = static_cast<To>(value);
      return std::isinf(out) & !std::isinf(value);
    } else if constexpr (std::is_floating_point_v<From>) {
      // A power of two, and so exact.
      constexpr From end = static_cast<From>((std::numeric_limits<To>::max() >> 1) + 1) * 2;
      const bool fits = value < end && (std::is_signed_v<To> ? value >= -end : value > -1);
      out = static_cast<To>(fits ? value : 0);
      return !fits;
    } else {
      out = static_cast<To>(value);
      return !std::in_range<To>(value);
    }
  }
  static Error blame(From value) { return out_of_range(Value::of(number_type<From>(), value), number_type<To>()); }
};

struct SmallToDouble {
  static bool fails(double& out, int64_t value) {
    out = exact_double(value);
    return static_cast<uint64_t>(value + exact_double_limit) >= 2 * exact_double_limit;
  }
};

template <class To, class From>
Kernel number_kernel() {
  if constexpr (std::is_same_v<To, double> && std::is_same_v<From, int64_t>) {
    return usual_kernel<SmallToDouble, simd_kernel<NumberCast<To, From>, To, From>, To, From>;
  } else if constexpr (std::is_same_v<To, int64_t> && std::is_same_v<From, double>) {
    return usual_kernel<SmallToInteger<std::identity>, checked_kernel<NumberCast<To, From>, To, From>, To, From>;
  } else if constexpr (NumberCast<To, From>::always_fits) {
    return simd_kernel<NumberCast<To, From>, To, From>;
  } else {
    return checked_kernel<NumberCast<To, From>, To, From>;
  }
}

struct IsNonzero {
  bool operator()(double value) const { return value != 0; }
};

// Numbers convert directly to and from int64 and double, and narrow integers also to and from those that
// small_integers.h computes in. The rest go through one of these, which keeps the kernels few.
Kernel direct_number_kernel(TypeId from, TypeId to) {
  Kernel kernel = nullptr;
  for_each_number_type([&]<class T>(T, TypeId type) {
    if (from == type && to == TypeId::Int64) kernel = number_kernel<int64_t, T>();
    if (from == type && to == TypeId::Double) kernel = number_kernel<double, T>();
    if (from == TypeId::Int64 && to == type) kernel = number_kernel<T, int64_t>();
    if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(int64_t)) {
      if (from == type && to == TypeId::Int16) kernel = number_kernel<int16_t, T>();
      if (from == type && to == TypeId::Int32) kernel = number_kernel<int32_t, T>();
      if (from == type && to == TypeId::Float) kernel = number_kernel<float, T>();
      if (from == TypeId::Int16 && to == type) kernel = number_kernel<T, int16_t>();
      if (from == TypeId::Int32 && to == type) kernel = number_kernel<T, int32_t>();
    }
  });
  if (from == TypeId::Double && to == TypeId::Float) return number_kernel<float, double>();
  if (from == TypeId::Double && to == TypeId::UInt64) return number_kernel<uint64_t, double>();
  if (from == TypeId::Double && to == TypeId::Bool) return simd_kernel<IsNonzero, uint8_t, double>;
  if ((from == TypeId::Bool || from == TypeId::Char) && to == TypeId::Int64) return number_kernel<int64_t, uint8_t>();
  if (from == TypeId::Int64 && to == TypeId::Char) return number_kernel<uint8_t, int64_t>();
  return kernel;
}

Value argument_at(const KernelCall& call, TypeId type, size_t row) {
  return with_width(width_of(type), [&]<class T>(T) { return Value::of(type, call.argument<T>(0)[row]); });
}

Value parsed(Text text, const Type& type) {
  if (std::optional<Value> value = parse_value(type.id, type.id == TypeId::Char ? text.substr(0, 1) : text))
    return *value;
  throw error(is_time(type.id) ? sqlstate::invalid_datetime : sqlstate::invalid_text,
              "{:.200} is not a value of type {}", quote_text(text), type_name(type));
}

// The slow way between any two types that have a text form in common.
void convert_through_text(const KernelCall& call) {
  const Type& from = static_cast<const Conversion*>(call.state)->from;
  const Type& to = static_cast<const Conversion*>(call.state)->to;
  const int digits = to.id == TypeId::String ? display_digits : exact_digits;
  with_width(width_of(to.id), [&]<class T>(T zero) {
    for (size_t i = 0; i < call.size; ++i) {
      T& out = call.result<T>()[i] = zero;
      if (call.skips(i)) continue;
      const Value value = parsed(to_text(argument_at(call, from.id, i), digits), to);
      if constexpr (std::is_arithmetic_v<T>) {
        out = value.as<T>();
      } else {
        out = call.text->copy(value.bytes);
      }
    }
  });
}

void copy_views(const KernelCall& call) { std::copy_n(call.argument<Text>(0), call.size, call.result<Text>()); }

// Only the server knows which texts are values of an SQL type.
void check_sql_values(const KernelCall& call) {
  ColumnBuilder values(TypeId::Sql, call.size);
  for (size_t i = 0; i < call.size; ++i) {
    if (!call.skips(i)) values.push(call.argument<Text>(0)[i]);
  }
  on_backend_thread([&] { host().rank_sql_values(static_cast<const Conversion*>(call.state)->to, values.finish()); });
  copy_views(call);
}

void keep_missing(const KernelCall& call) {
  const TypeId type = static_cast<const Conversion*>(call.state)->to.id;
  if (!is_bytes(type)) std::memset(call.out, 0, call.size * width_of(type));
}

int64_t time_of_seconds(int64_t seconds) {
  int64_t time = 0;
  if (__builtin_mul_overflow(seconds, microseconds_per_second, &time))
    throw out_of_range(Value::integer(seconds), TypeId::DateTime);
  return time;
}

int64_t time_of_date(int32_t days) {
  if (days == INT32_MAX || days == INT32_MIN) return days < 0 ? INT64_MIN : INT64_MAX;
  return time_of_seconds(days * (microseconds_per_day / microseconds_per_second));
}

int32_t date_of_time(int64_t time) {
  if (is_infinite_time(time)) return time < 0 ? INT32_MIN : INT32_MAX;
  return static_cast<int32_t>(floor_divide(time, microseconds_per_day));
}

int64_t seconds_of_time(int64_t time) { return floor_divide(time, microseconds_per_second); }
int64_t whole_part(Text decimal) { return parsed(decimal.substr(0, decimal.find('.')), TypeId::Int64).as<int64_t>(); }
uint64_t unsigned_whole_part(Text decimal) {
  if (!decimal.starts_with('-')) return parsed(decimal.substr(0, decimal.find('.')), TypeId::UInt64).as<uint64_t>();
  if (const int64_t whole = whole_part(decimal); whole < 0) throw out_of_range(Value::integer(whole), TypeId::UInt64);
  return 0;
}
int64_t instant_of(Text time) { return ZonedTime::from_bytes(time).utc; }
std::string in_greenwich(int64_t time) { return ZonedTime{time, 0}.to_bytes(); }
std::string decimal_of(double number) {
  if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
  std::string text(400, '\0');
  text.resize(std::to_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr -
              text.data());
  return text;
}

Kernel direct_kernel(TypeId from, TypeId to) {
  using enum TypeId;
  const auto between = [&](TypeId a, TypeId b) { return from == a && to == b; };
  if (from == Void) return keep_missing;
  if (to == Void) return nullptr;
  if (between(String, Binary) || between(Sql, String) || between(Numeric, String)) return copy_views;
  if (between(String, Sql)) return check_sql_values;
  if (from == String || to == String) return convert_through_text;
  if ((from == Numeric && is_floating(to)) || (is_integer(from) && to == Numeric)) return convert_through_text;
  if (between(Double, Numeric)) return row_kernel<decimal_of>;
  if (between(Int64, DateTime)) return row_kernel<time_of_seconds>;
  if (between(DateTime, Int64)) return row_kernel<seconds_of_time>;
  if (between(Date, DateTime)) return row_kernel<time_of_date>;
  if (between(DateTime, Date)) return row_kernel<date_of_time>;
  if (between(DateTimeTz, DateTime)) return row_kernel<instant_of>;
  if (between(DateTime, DateTimeTz)) return row_kernel<in_greenwich>;
  if (between(Numeric, Int64)) return row_kernel<whole_part>;
  if (between(Numeric, UInt64)) return row_kernel<unsigned_whole_part>;
  return direct_number_kernel(from, to);
}

// The type to convert to first, or nothing if there is no way.
std::optional<TypeId> first_step(TypeId from, TypeId to) {
  using enum TypeId;
  if (direct_kernel(from, to)) return to;
  if (is_time(from) && is_time(to)) return DateTime;
  const bool from_whole = is_integer(from) || from == Bool || from == Char || from == DateTime;
  if (!from_whole && !is_floating(from) && from != Numeric) return std::nullopt;
  if (from == Float && to != Double && (is_number(to) || to == Bool || to == Numeric)) return Double;
  if (to == Bool || (to == Float && from == UInt64)) return from_whole && !is_integer(from) ? Int64 : Double;
  if (from != Int64 && (is_number(to) || to == Char || (to == DateTime && is_integer(from)))) return Int64;
  return std::nullopt;
}

void refuse_missing(const KernelCall& call) {
  const auto& attribute = *static_cast<const Attribute*>(call.state);
  for (size_t i = 0; call.missing[0] && i < call.size; ++i) {
    if (!call.missing[0][i] || call.skips(i)) continue;
    throw error(sqlstate::not_null_violation, "attribute \"{}\" cannot hold a null", attribute.name)
        .with_hint(fmt::format("Declare it as {}:{} NULL, or replace the nulls with substitute.",
                               quote_name(attribute.name), type_name(attribute.type)));
  }
  std::memcpy(call.out, call.arguments[0], call.size * width_of(attribute.type.id));
}

// A Function names only the TypeId of its result.
ExpressionPtr with_type(const ExpressionPtr& expression, const Type& type) {
  if (expression->type == type) return expression;
  Expression typed = *expression;
  typed.type = type;
  return std::make_shared<const Expression>(std::move(typed));
}

}  // namespace

bool is_cast(const Expression& expression) {
  const Function& function = expression.function;
  return function.parameters.size() == 1 && function.kernel == direct_kernel(function.parameters[0], function.result);
}

bool can_cast(const Type& from, const Type& to) { return from == to || first_step(from.id, to.id); }

ExpressionPtr cast(ExpressionPtr expression, const Type& type) {
  const Type from = expression->type;
  if (from == type) return expression;
  const std::optional<TypeId> step = from.id == type.id ? std::nullopt : first_step(from.id, type.id);
  if (!step) throw error(sqlstate::type_mismatch, "cannot convert type {} to {}", type_name(from), type_name(type));
  const Type next = *step == type.id ? type : Type(*step);
  Function function{.name = type_name(next),
                    .parameters = {from.id},
                    .result = *step,
                    .kernel = direct_kernel(from.id, *step),
                    .nulls = Nulls::KeepCode,
                    .reads_skip = !is_number(from.id) || *step != TypeId::Double,
                    .state = std::make_shared<Conversion>(Conversion{from, next})};
  return cast(with_type(call(std::move(function), {std::move(expression)}), next), type);
}

Value cast_value(const Value& value, TypeId type) {
  return value.type == type ? value : evaluate_constant(cast(constant(value), type));
}

Column cast_column(const Column& column, TypeId type) {
  if (column.type == type) return column;
  const Schema schema{{{"value", column.type}}, {}};
  return Evaluator(cast(attribute_of(schema, 0), type)).evaluate_on(column);
}

ExpressionPtr assign_to(ExpressionPtr expression, const Attribute& attribute) {
  expression = cast(std::move(expression), attribute.type);
  if (attribute.nullable || !expression->nullable) return expression;
  Function function{.name = "not null",
                    .parameters = {attribute.type.id},
                    .result = attribute.type.id,
                    .kernel = refuse_missing,
                    .nulls = Nulls::Custom,
                    .never_null = true,
                    .state = std::make_shared<Attribute>(attribute)};
  return with_type(call(std::move(function), {std::move(expression)}), attribute.type);
}

}  // namespace scidb
