#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/float_decimals.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <datatype/timestamp.h>
}

namespace scidb::pg {
namespace {

using Kernel = FunctionList::Kernel;

Error float_overflow() { return {sqlstate::out_of_range, "value out of range: overflow"}; }
Error underflow() { return {sqlstate::out_of_range, "value out of range: underflow"}; }

template <class T>
bool is_infinite(T value) {
  return std::fabs(value) == std::numeric_limits<T>::infinity();
}

template <char symbol, class T>
struct FloatOperation {
  static bool fails(T& out, T a, T b) {
    if constexpr (symbol == '/') {
      out = a / b;
      return ((b == 0) & !std::isnan(a)) | (is_infinite(out) & !is_infinite(a)) |
             ((out == 0) & (a != 0) & !is_infinite(b));
    } else {
      out = symbol == '+' ? a + b : symbol == '-' ? a - b : a * b;
      const bool vanishes = (symbol == '*') & (out == 0) & (a != 0) & (b != 0);
      return (is_infinite(out) & !is_infinite(a) & !is_infinite(b)) | vanishes;
    }
  }
  static Error blame(T a, T b) {
    if (symbol == '/' && b == 0) return {sqlstate::division_by_zero, "division by zero"};
    T result = 0;
    fails(result, a, b);
    return result == 0 ? underflow() : float_overflow();
  }
};

template <char symbol, class T>
constexpr Kernel float_kernel = checked_kernel<FloatOperation<symbol, T>, T, T, T>;

struct SquareRoot {
  static bool fails(double& out, double value) {
    out = std::sqrt(value);
    return value < 0;
  }
  static Error blame(double /*value*/) { return {SqlState{"2201F"}, "cannot take square root of a negative number"}; }
};

struct Magnitude {
  static bool fails(int64_t& out, int64_t value) {
    out = value < 0 ? -value : value;
    return value == INT64_MIN;
  }
  static Error blame(int64_t /*value*/) { return {sqlstate::out_of_range, "bigint out of range"}; }
};

struct ToSingle {
  static bool fails(float& out, double value) {
    out = static_cast<float>(value);
    return (is_infinite(out) & !is_infinite(value)) | ((out == 0) & (value != 0));
  }
  static Error blame(double value) { return std::fabs(value) < 1 ? underflow() : float_overflow(); }
};

double within_range(double result, bool may_be_zero) {
  if (std::isinf(result)) throw float_overflow();
  if (result == 0 && !may_be_zero) throw underflow();
  return result;
}

double exponential(double x) { return std::isfinite(x) ? within_range(std::exp(x), false) : std::exp(x); }

double power(double base, double exponent) {
  if (std::isnan(base) || std::isnan(exponent)) return std::pow(base, exponent);
  constexpr SqlState undefined{"2201F"};
  if (base == 0 && exponent < 0) throw Error(undefined, "zero raised to a negative power is undefined");
  if (base < 0 && std::floor(exponent) != exponent) {
    throw Error(undefined, "a negative number raised to a non-integer power yields a complex result");
  }
  const double result = std::pow(base, exponent);
  return std::isinf(base) || std::isinf(exponent) ? result : within_range(result, base == 0);
}

template <double (*function)(double)>
double logarithm(double x) {
  if (x <= 0) throw error(SqlState{"2201E"}, "cannot take logarithm of {}", x == 0 ? "zero" : "a negative number");
  return function(x);
}

// For the functions that give NaN outside their domains.
template <double (*function)(double)>
double trigonometric(double x) {
  const double result = function(x);
  if (std::isnan(result) && !std::isnan(x)) throw Error(sqlstate::out_of_range, "input is out of range");
  return result;
}

template <double (*function)(double)>
struct Total {
  double operator()(double x) const { return function(x); }
};

template <double (*function)(double)>
constexpr Kernel total_kernel = simd_kernel<Total<function>, double, double>;

double angle(double y, double x) { return std::atan2(y, x); }
double sign_of(double x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

constexpr double radians_per_degree = 0.0174532925199432957692;

template <char symbol>
double by_degree(double x) {
  double result = 0;
  using Operation = FloatOperation<symbol, double>;
  if (Operation::fails(result, x, radians_per_degree)) throw Operation::blame(x, radians_per_degree);
  return result;
}

bool is_endless(int32_t date) { return date == INT32_MIN || date == INT32_MAX; }

template <char symbol>
struct ShiftedDate {
  static bool fails(int32_t& out, int32_t date, int32_t days) {
    const int64_t shifted = symbol == '+' ? int64_t{date} + days : int64_t{date} - days;
    out = is_endless(date) ? date : static_cast<int32_t>(shifted);
    return !is_endless(date) && !IS_VALID_DATE(shifted - (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE));
  }
  static Error blame(int32_t /*date*/, int32_t /*days*/) { return {sqlstate::datetime_overflow, "date out of range"}; }
};

struct DaysBetween {
  static bool fails(int32_t& out, int32_t later, int32_t earlier) {
    out = later - earlier;
    return is_endless(later) || is_endless(earlier);
  }
  static Error blame(int32_t /*later*/, int32_t /*earlier*/) {
    return {sqlstate::datetime_overflow, "cannot subtract infinite dates"};
  }
};

using Text = std::string_view;

void copy_texts(const KernelCall& call) { std::copy_n(call.argument<Text>(0), call.size, call.result<Text>()); }

void join_texts(const KernelCall& call) {
  for (size_t row = 0; row < call.size; ++row) {
    if (call.skips(row)) continue;
    const Text left = call.argument<Text>(0)[row], right = call.argument<Text>(1)[row];
    char* const joined = call.text->allocate(left.size() + right.size());
    std::copy(right.begin(), right.end(), std::copy(left.begin(), left.end(), joined));
    call.result<Text>()[row] = {joined, left.size() + right.size()};
  }
}

struct KernelRecord {
  std::string_view name;
  TypeId type;  // Int64 stands for every integer, and Void for every number
  int argument_count;
  Kernel kernel = nullptr;  // without one, AFL's function of that name has the same rules
};

using enum TypeId;
constexpr KernelRecord kernel_records[] = {
    {"+", Int64, 2},
    {"-", Int64, 2},
    {"*", Int64, 2},
    {"/", Int64, 2},
    {"%", Int64, 2},
    {"-", Void, 1},
    {"abs", Int64, 1, checked_kernel<Magnitude, int64_t, int64_t>},
    {"abs", Void, 1},
    {"+", Double, 2, float_kernel<'+', double>},
    {"-", Double, 2, float_kernel<'-', double>},
    {"*", Double, 2, float_kernel<'*', double>},
    {"/", Double, 2, float_kernel<'/', double>},
    {"+", Float, 2, float_kernel<'+', float>},
    {"-", Float, 2, float_kernel<'-', float>},
    {"*", Float, 2, float_kernel<'*', float>},
    {"/", Float, 2, float_kernel<'/', float>},
    {"round", Double, 1, total_kernel<rint>},
    {"floor", Double, 1, total_kernel<floor>},
    {"ceil", Double, 1, total_kernel<ceil>},
    {"trunc", Double, 1, total_kernel<trunc>},
    {"sqrt", Double, 1, checked_kernel<SquareRoot, double, double>},
    {"exp", Double, 1, row_kernel<exponential>},
    {"power", Double, 2, row_kernel<power>},
    {"ln", Double, 1, row_kernel<logarithm<log>>},
    {"log10", Double, 1, row_kernel<logarithm<log10>>},
    {"sin", Double, 1, row_kernel<trigonometric<sin>>},
    {"cos", Double, 1, row_kernel<trigonometric<cos>>},
    {"tan", Double, 1, row_kernel<trigonometric<tan>>},
    {"asin", Double, 1, row_kernel<trigonometric<asin>>},
    {"acos", Double, 1, row_kernel<trigonometric<acos>>},
    {"atan", Double, 1, row_kernel<trigonometric<atan>>},
    {"atan2", Double, 2, row_kernel<angle>},
    {"sinh", Double, 1, total_kernel<sinh>},
    {"cosh", Double, 1, total_kernel<cosh>},
    {"tanh", Double, 1, total_kernel<tanh>},
    {"cbrt", Double, 1, total_kernel<cbrt>},
    {"sign", Double, 1, total_kernel<sign_of>},
    {"radians", Double, 1, row_kernel<by_degree<'*'>>},
    {"degrees", Double, 1, row_kernel<by_degree<'/'>>},
    {"||", String, 2, join_texts},
};

constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"^", "power"}, {"pow", "power"}, {"ceiling", "ceil"}, {"log", "log10"},
    {"mod", "%"},   {"@", "abs"},     {"|/", "sqrt"}};

// The same call of an integer function of AFL's, with PostgreSQL's words for an overflow.
ExpressionPtr with_sql_overflow(const ExpressionPtr& expression) {
  if (expression->kind != Expression::Kind::Call || !is_integer(expression->type.id) || axis_table_of(*expression)) {
    return expression;
  }
  Expression reworded = *expression;
  reworded.function.state = std::make_shared<Function>(expression->function);
  reworded.function.kernel = [](const KernelCall& call) {
    const auto& own = *static_cast<const Function*>(call.state);
    KernelCall inner = call;
    inner.state = own.state.get();
    try {
      own.kernel(inner);
    } catch (const Error& failure) {
      if (failure.state != sqlstate::out_of_range) throw;
      throw error(failure.state, "{} out of range",
                  own.result == Int16   ? "smallint"
                  : own.result == Int32 ? "integer"
                                        : "bigint");
    }
  };
  return std::make_shared<const Expression>(std::move(reworded));
}

}  // namespace

int find_kernel(std::string_view name, TypeId type, int argument_count) {
  for (const auto& [synonym, own] : synonyms) {
    if (name == synonym) name = own;
  }
  const auto* found = std::find_if(std::begin(kernel_records), std::end(kernel_records), [&](const auto& record) {
    const bool takes_type = record.type == Void ? is_number(type) : record.type == (is_integer(type) ? Int64 : type);
    return record.name == name && record.argument_count == argument_count && takes_type;
  });
  return found == std::end(kernel_records) ? -1 : static_cast<int>(found - std::begin(kernel_records));
}

ExpressionPtr sql_call(int kernel, std::vector<ExpressionPtr> arguments) {
  const KernelRecord& record = kernel_records[kernel];
  const TypeId type = arguments.front()->type.id;
  if (!record.kernel) return with_sql_overflow(cast(call_function(record.name, std::move(arguments)), type));
  for (ExpressionPtr& argument : arguments) argument = cast(argument, record.type);
  return sql_cast(call_kernel(record.name, record.kernel, record.type, std::move(arguments)), type);
}

ExpressionPtr sql_cast(ExpressionPtr value, TypeId type) {
  const TypeId from = value->type.id;
  if (from == type) return value;
  if (from == Sql) return call_kernel("text", copy_texts, type, {std::move(value)}, false);
  if (is_floating(from) && type == Numeric) return decimal_of_float(std::move(value));
  if (from == Double && type == Float) {
    return call_kernel("real", checked_kernel<ToSingle, float, double>, Float, {std::move(value)});
  }
  if (is_floating(from) && is_integer(type)) {
    value = call_kernel("round", total_kernel<rint>, Double, {cast(std::move(value), Double)}, false);
  }
  return with_sql_overflow(cast(std::move(value), type));
}

ExpressionPtr date_arithmetic(char symbol, ExpressionPtr date, ExpressionPtr other) {
  const bool of_two_dates = symbol == '-' && other->type.id == Date;
  if (date->type.id != Date || (!of_two_dates && other->type.id != Int32)) return nullptr;
  const Kernel kernel = of_two_dates    ? checked_kernel<DaysBetween, int32_t, int32_t, int32_t>
                        : symbol == '+' ? checked_kernel<ShiftedDate<'+'>, int32_t, int32_t, int32_t>
                                        : checked_kernel<ShiftedDate<'-'>, int32_t, int32_t, int32_t>;
  return call_kernel(symbol == '+' ? "days +" : "days -", kernel, of_two_dates ? Int32 : Date,
                     {std::move(date), std::move(other)});
}

}  // namespace scidb::pg
