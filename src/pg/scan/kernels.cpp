#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>

#include "array/calendar.h"
#include "cluster/plan_format.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/scan/decimals.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace scidb::pg {
namespace {

using Kernel = void (*)(const KernelCall&);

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

constexpr double radians_per_degree = 0.0174532925199432957692;

template <char symbol>
double by_degree(double x) {
  double result = 0;
  using Operation = FloatOperation<symbol, double>;
  if (Operation::fails(result, x, radians_per_degree)) throw Operation::blame(x, radians_per_degree);
  return result;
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
    {"radians", Double, 1, row_kernel<by_degree<'*'>>},
    {"degrees", Double, 1, row_kernel<by_degree<'/'>>},
};

constexpr std::string_view comparison_names[] = {"<", "<=", "=", "<>"};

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

template <Comparison how>
struct FloatComparison {
  template <class T>
  bool operator()(T a, T b) const {
    if constexpr (how == Comparison::Less) return (a < b) | (std::isnan(b) & !std::isnan(a));
    if constexpr (how == Comparison::LessOrEqual) return (a <= b) | std::isnan(b);
    return ((a == b) | (std::isnan(a) & std::isnan(b))) == (how == Comparison::Equal);
  }
};

template <class T>
Kernel comparison_kernel(Comparison how) {
  switch (how) {
    case Comparison::Less: return simd_kernel<FloatComparison<Comparison::Less>, uint8_t, T, T>;
    case Comparison::LessOrEqual: return simd_kernel<FloatComparison<Comparison::LessOrEqual>, uint8_t, T, T>;
    case Comparison::Equal: return simd_kernel<FloatComparison<Comparison::Equal>, uint8_t, T, T>;
    default: return simd_kernel<FloatComparison<Comparison::NotEqual>, uint8_t, T, T>;
  }
}

struct FloatRank {
  int64_t operator()(double value) const {
    // Adding zero makes -0 into 0.
    const auto bits = std::bit_cast<int64_t>(value + 0.0);
    return std::isnan(value) ? INT64_MAX : bits < 0 ? bits ^ INT64_MAX : bits;
  }
};

void test_membership(const KernelCall& call) {
  const auto& members = *static_cast<const Vector<int64_t>*>(call.state);
  std::transform(call.argument<int64_t>(0), call.argument<int64_t>(0) + call.size, call.result<uint8_t>(),
                 [&](int64_t value) { return std::binary_search(members.begin(), members.end(), value); });
}

using Text = std::string_view;

void compare_texts(const KernelCall& call) {
  const Comparison how = *static_cast<const Comparison*>(call.state);
  const Text *left = call.argument<Text>(0), *right = call.argument<Text>(1);
  uint8_t* out = call.result<uint8_t>();
  if (how == Comparison::Equal || how == Comparison::NotEqual) {
    for (size_t row = 0; row < call.size; ++row) out[row] = (left[row] == right[row]) == (how == Comparison::Equal);
  } else {
    for (size_t row = 0; row < call.size; ++row) out[row] = holds(how, left[row].compare(right[row]));
  }
}

// The state is what lies between the pattern's % signs.
void match_pieces(const KernelCall& call) {
  const auto& pieces = *static_cast<const std::vector<std::string>*>(call.state);
  const auto matches = [&](Text text) {
    if (pieces.size() == 1) return text == pieces.front();
    if (!text.starts_with(pieces.front())) return false;
    text.remove_prefix(pieces.front().size());
    for (size_t piece = 1; piece + 1 < pieces.size(); ++piece) {
      const size_t at = text.find(pieces[piece]);
      if (at == Text::npos) return false;
      text.remove_prefix(at + pieces[piece].size());
    }
    return text.ends_with(pieces.back());
  };
  std::transform(call.argument<Text>(0), call.argument<Text>(0) + call.size, call.result<uint8_t>(), matches);
}

void copy_texts(const KernelCall& call) { std::copy_n(call.argument<Text>(0), call.size, call.result<Text>()); }

bool is_endless(int64_t time) { return time == INT64_MIN || time == INT64_MAX; }

struct StepOfTime {
  int64_t operator()(int64_t time, int64_t seconds) const {
    return is_endless(time) ? time : floor_divide(floor_divide(time, microseconds_per_second), seconds);
  }
};

struct TimeOfStep {
  int64_t operator()(int64_t step, int64_t seconds) const {
    return is_endless(step) ? step : step * seconds * microseconds_per_second;
  }
};

// The rest of these helpers make the same calls on another server.

ExpressionPtr remake_with_table(std::string_view name, const ExpressionPtr& value, const Column& table) {
  if (table.missing) return nullptr;
  if (name == "sql like" && value->type.id == String && table.type == String && table.size > 0) {
    std::string pattern;
    for (size_t piece = 0; piece < table.size; ++piece) (pattern += piece == 0 ? "" : "%") += table.data<Text>()[piece];
    return sql_like(value, pattern);
  }
  if (name != "sql in" || value->type.id != Int64 || table.type != Int64) return nullptr;
  return is_among(value, {table.data<int64_t>(), table.data<int64_t>() + table.size});
}

ExpressionPtr remake_call(std::string_view name, TypeId result, std::vector<ExpressionPtr> arguments,
                          const Column& table) {
  if (arguments.empty() || arguments.size() > 2) return nullptr;
  const ExpressionPtr &first = arguments.front(), &last = arguments.back();
  const TypeId type = first->type.id;
  if (table.type != Void) return remake_with_table(name, first, table);
  const std::string_view own = name.substr(name.starts_with("sql ") ? name.find(' ') + 1 : 0);
  if (own == "step") return type == DateTime ? step_of_time(first, 1) : nullptr;
  if (type != last->type.id) return nullptr;
  if (own == "rank") return is_bytes(type) || type == Char || type == Void ? nullptr : sql_rank(first);
  if (own == "text") return type == Sql && result == String ? sql_cast(first, String) : nullptr;
  const auto* comparison = std::find(std::begin(comparison_names), std::end(comparison_names), own);
  if (comparison != std::end(comparison_names)) {
    const auto how = static_cast<Comparison>(comparison - std::begin(comparison_names));
    return is_floating(type) || type == String ? sql_compare(how, first, last) : nullptr;
  }
  if (!is_number(type) || !is_number(result)) return nullptr;
  const int kernel = find_kernel(own, type, static_cast<int>(arguments.size()));
  return kernel < 0 ? sql_cast(first, result) : sql_call(kernel, std::move(arguments));
}

Column table_in(const Function& function) {
  if (function.kernel == test_membership) {
    const auto& members = *static_cast<const Vector<int64_t>*>(function.state.get());
    return {Int64, members.size(), Buffer(function.state, members.data())};
  }
  if (function.kernel != match_pieces) return {};
  ColumnBuilder pieces(String);
  for (const std::string& piece : *static_cast<const std::vector<std::string>*>(function.state.get()))
    pieces.push<Text>(piece);
  return pieces.finish();
}

bool has_usable_step(const Function& function, std::span<const ExpressionPtr> arguments) {
  const Value& seconds = arguments.back()->constant;
  return function.name != "sql step" || (!seconds.is_null() && seconds.as<int64_t>() > 0);
}

const cluster::FamilyRegistration family_registration(cluster::FunctionFamily{"sql", remake_call, table_in,
                                                                              has_usable_step});

}  // namespace

ExpressionPtr call_kernel(std::string_view name, Kernel kernel, TypeId result, std::vector<ExpressionPtr> arguments,
                          bool can_fail, Owner state) {
  // The prefix keeps the engine from reading these as AFL's functions.
  Function function{.name = "sql " + std::string(name), .parameters = {}, .result = result, .kernel = kernel};
  for (const ExpressionPtr& argument : arguments) function.parameters.push_back(argument->type.id);
  function.reads_skip = can_fail;
  function.state = std::move(state);
  return call(std::move(function), std::move(arguments));
}

Error float_overflow() { return {sqlstate::out_of_range, "value out of range: overflow"}; }

TypeId computing_type(Oid type) {
  switch (type) {
    case BOOLOID: return Bool;
    case INT2OID: return Int16;
    case INT4OID: return Int32;
    case INT8OID: return Int64;
    case FLOAT4OID: return Float;
    case FLOAT8OID: return Double;
    case DATEOID: return Date;
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: return DateTime;
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID: return String;
    case NUMERICOID: return Numeric;
    default: return Void;
  }
}

int find_kernel(std::string_view name, TypeId type, int argument_count) {
  for (const auto& [synonym, own] : synonyms) {
    if (name == synonym) name = own;
  }
  const auto* found = std::find_if(std::begin(kernel_records), std::end(kernel_records), [&](const auto& record) {
    const bool takes_type = record.type == Void || record.type == (is_integer(type) ? Int64 : type);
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
  if (from == Double && type == Float) {
    return call_kernel("real", checked_kernel<ToSingle, float, double>, Float, {std::move(value)});
  }
  if (is_floating(from) && is_integer(type)) {
    value = call_kernel("round", total_kernel<rint>, Double, {cast(std::move(value), Double)}, false);
  }
  return with_sql_overflow(cast(std::move(value), type));
}

ExpressionPtr sql_compare(Comparison how, ExpressionPtr left, ExpressionPtr right) {
  if (how > Comparison::NotEqual) return sql_compare(mirrored(how), std::move(right), std::move(left));
  const std::string_view name = comparison_names[static_cast<int>(how)];
  const TypeId type = left->type.id;
  if (type == Numeric) return decimal_compare(how, std::move(left), std::move(right));
  if (is_bytes(type)) {
    return call_kernel(name, compare_texts, Bool, {std::move(left), std::move(right)}, false,
                       std::make_shared<Comparison>(how));
  }
  if (!is_floating(type)) return call_function(name, {std::move(left), std::move(right)});
  const Kernel kernel = type == Float ? comparison_kernel<float>(how) : comparison_kernel<double>(how);
  return call_kernel(name, kernel, Bool, {std::move(left), std::move(right)}, false);
}

ExpressionPtr sql_like(ExpressionPtr text, std::string_view pattern) {
  auto pieces = std::make_shared<std::vector<std::string>>(1);
  for (const char byte : pattern) byte == '%' ? void(pieces->emplace_back()) : pieces->back().push_back(byte);
  return call_kernel("like", match_pieces, Bool, {std::move(text)}, false, pieces);
}

ExpressionPtr step_of_time(ExpressionPtr time, int64_t seconds) {
  return call_kernel("step", simd_kernel<StepOfTime, int64_t, int64_t, int64_t>, Int64,
                     {std::move(time), constant(Value::integer(seconds))}, false);
}

ExpressionPtr time_of_step(ExpressionPtr step, int64_t seconds) {
  return call_kernel("time", simd_kernel<TimeOfStep, int64_t, int64_t, int64_t>, DateTime,
                     {std::move(step), constant(Value::integer(seconds))}, false);
}

ExpressionPtr is_among(ExpressionPtr value, Vector<int64_t> members) {
  return call({.name = "sql in",
               .parameters = {Int64},
               .result = Bool,
               .kernel = test_membership,
               .reads_skip = false,
               .state = std::make_shared<Vector<int64_t>>(std::move(members))},
              {std::move(value)});
}

ExpressionPtr sql_rank(ExpressionPtr value) {
  switch (value->type.id) {
    case Float:
    case Double:
      return call_kernel("rank", simd_kernel<FloatRank, int64_t, double>, Int64, {cast(std::move(value), Double)},
                         false);
    case Date:
      return call_kernel("rank", simd_kernel<std::identity, int64_t, int32_t>, Int64, {std::move(value)}, false);
    case DateTime:
      return call_kernel("rank", simd_kernel<std::identity, int64_t, int64_t>, Int64, {std::move(value)}, false);
    default: return cast(std::move(value), Int64);
  }
}

}  // namespace scidb::pg
