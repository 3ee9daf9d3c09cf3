#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "array/calendar.h"
#include "cluster/plan_format.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "pg/scan/arithmetic.h"
#include "pg/scan/decimals.h"
#include "pg/scan/kernels.h"

extern "C" {
#include <catalog/pg_type.h>
}

namespace scidb::pg {
namespace {

using Kernel = FunctionList::Kernel;

using enum TypeId;

constexpr std::string_view comparison_names[] = {"<", "<=", "=", "<>"};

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
  if (own == "days +" || own == "days -")
    return arguments.size() == 2 ? date_arithmetic(own.back(), first, last) : nullptr;
  if (type != last->type.id) return nullptr;
  if (own == "rank") return is_bytes(type) || type == Char || type == Void ? nullptr : sql_rank(first);
  if (own == "numeric") return is_floating(type) ? sql_cast(first, Numeric) : nullptr;
  if (own == "text") return type == Sql && result == String ? sql_cast(first, String) : nullptr;
  const auto* comparison = std::find(std::begin(comparison_names), std::end(comparison_names), own);
  if (comparison != std::end(comparison_names)) {
    const auto how = static_cast<Comparison>(comparison - std::begin(comparison_names));
    return is_floating(type) || type == String ? sql_compare(how, first, last) : nullptr;
  }
  const int kernel = find_kernel(own, type, static_cast<int>(arguments.size()));
  if (kernel >= 0) return sql_call(kernel, std::move(arguments));
  return is_number(type) && is_number(result) ? sql_cast(first, result) : nullptr;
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
