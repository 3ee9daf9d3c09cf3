#include "materialize/scalars.h"

#include <cmath>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"

namespace scidb::materializing {
namespace {

using Arguments = std::vector<ExpressionPtr>;
using Text = std::string_view;

template <auto function>
ExpressionPtr call_on_rows(std::string name, TypeId result, Arguments arguments) {
  Function called{std::move(name), {}, result, row_kernel<function>};
  for (const ExpressionPtr& argument : arguments) called.parameters.push_back(argument->type.id);
  return call(std::move(called), std::move(arguments));
}

uint8_t checked_truth(double value) {
  if (value != 0 && value != 1) throw error(sqlstate::invalid_parameter, "a selection must be 0 or 1, not {}", value);
  return value == 1;
}

int64_t checked_integer(double value) {
  if (value != std::floor(value) || std::abs(value) > 0x1p62) {
    throw error(sqlstate::invalid_parameter, "{} is not an integer", value);
  }
  return static_cast<int64_t>(value);
}

int64_t checked_magnitude(int64_t value) {
  if (value == INT64_MIN) throw error(sqlstate::out_of_range, "abs({}) is not an int64", value);
  return value < 0 ? -value : value;
}

template <class T>
T with_sign_of_divisor(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

// A half goes to the greater count of units.
int64_t nearest_multiple(int64_t value, int64_t unit) {
  if (unit == 0) throw error(sqlstate::division_by_zero, "round({};0) divides by zero", value);
  const __int128 raised = 2 * __int128{value} + unit, step = 2 * __int128{unit};
  const __int128 multiple = (raised - with_sign_of_divisor(raised % step, step)) / 2;
  if (multiple >= INT64_MIN && multiple <= INT64_MAX) return static_cast<int64_t>(multiple);
  throw error(sqlstate::out_of_range, "round({};{}) is not an int64", value, unit);
}

Text unpadded(Text text) { return text.substr(0, text.find_last_not_of(' ') + 1); }
uint8_t contains(Text text, Text part) { return text.find(part) != Text::npos; }
uint8_t begins_with(Text text, Text part) { return text.starts_with(part); }
uint8_t ends_with(Text text, Text part) { return text.ends_with(part); }
int64_t day_number(int32_t date) { return date; }

int32_t date_of_day(int64_t day) {
  if (day <= INT32_MIN || day >= INT32_MAX) throw error(sqlstate::datetime_overflow, "date out of range");
  return static_cast<int32_t>(day);
}

// 1010data writes a date as the integer YYYYMMDD.
int64_t date_digits(int32_t date) {
  const CivilDate civil = civil_from_days(date);
  return civil.year * 10'000 + int64_t{civil.month} * 100 + civil.day;
}

bool is_time(const ExpressionPtr& value) { return scidb::is_time(value->type.id); }

ExpressionPtr integer(int64_t value) { return constant(Value::integer(value)); }
ExpressionPtr real_of(const ExpressionPtr& value) { return cast(number_of(value), TypeId::Double); }
ExpressionPtr is_null(const ExpressionPtr& value) { return call_function("is_null", {value}); }
ExpressionPtr negation(const ExpressionPtr& truth) { return call_function("not", {truth}); }
ExpressionPtr days_of(const ExpressionPtr& time) {
  return call_on_rows<day_number>("days", TypeId::Int64, {cast(time, TypeId::Date)});
}
ExpressionPtr digits_of(const ExpressionPtr& time) {
  return call_on_rows<date_digits>("date", TypeId::Int64, {cast(time, TypeId::Date)});
}

ExpressionPtr choose(const ExpressionPtr& condition, ExpressionPtr then, ExpressionPtr otherwise) {
  if (then->type != otherwise->type && (is_number(then->type.id) || is_number(otherwise->type.id))) {
    then = number_of(then);
    otherwise = number_of(otherwise);
  }
  const Type type = common_type(then->type, otherwise->type);
  return if_else(condition, cast(then, type), cast(otherwise, type));
}

// The value as it is compared with `other`.
ExpressionPtr comparable_with(const ExpressionPtr& value, const ExpressionPtr& other) {
  const TypeId theirs = other->type.id;
  const bool is_literal_number = value->kind == Expression::Kind::Constant && is_number(value->type.id);
  if (is_literal_number && theirs == TypeId::Numeric) return cast(value, TypeId::Numeric);
  if (is_literal_number && theirs == TypeId::Sql) return constant(Value::string(to_text(value->constant)));
  if (is_time(value) && is_number(theirs)) return digits_of(value);
  if (is_time(value) && is_time(other) && value->type != other->type) return cast(value, TypeId::DateTime);
  if (value->type.id == TypeId::String && is_time(other)) return cast(value, other->type);
  return value->type.id == TypeId::Bool && theirs != TypeId::Bool ? number_of(value) : value;
}

ExpressionPtr comparison(std::string_view symbol, const ExpressionPtr& left, const ExpressionPtr& right) {
  ExpressionPtr of_presence = call_function(symbol, {negation(is_null(left)), negation(is_null(right))});
  if (left->type.id == TypeId::Void || right->type.id == TypeId::Void) return of_presence;
  const ExpressionPtr of_values = call_function(symbol, {comparable_with(left, right), comparable_with(right, left)});
  return if_else(logical_or(is_null(left), is_null(right)), of_presence, of_values);
}

ExpressionPtr shift(const ExpressionPtr& date, std::string_view symbol, const ExpressionPtr& days) {
  return call_on_rows<date_of_day>("shift", TypeId::Date, {call_function(symbol, {days_of(date), integer_of(days)})});
}

ExpressionPtr arithmetic(std::string_view symbol, const ExpressionPtr& left, const ExpressionPtr& right) {
  if (symbol == "-" && is_time(left) && is_time(right)) return call_function("-", {days_of(left), days_of(right)});
  if ((symbol == "+" || symbol == "-") && left->type.id == TypeId::Date) return shift(left, symbol, right);
  if (symbol == "/" || symbol == "^")
    return call_function(symbol == "/" ? "/" : "pow", {real_of(left), real_of(right)});
  return call_function(symbol, {number_of(left), number_of(right)});
}

ExpressionPtr floor_of(const ExpressionPtr& value) {
  ExpressionPtr number = number_of(value);
  return number->type.id == TypeId::Int64 ? number : call_function("floor", {number});
}

ExpressionPtr absolute(const Arguments& in) {
  const ExpressionPtr number = number_of(in[0]);
  if (number->type.id == TypeId::Int64) return call_on_rows<checked_magnitude>("abs", TypeId::Int64, {number});
  return call_function("abs", {number});
}

ExpressionPtr modulo(const Arguments& in) {
  const ExpressionPtr divisor = number_of(in[1]);
  const ExpressionPtr rest = call_function("%", {number_of(in[0]), divisor});
  if (rest->type.id == TypeId::Int64)
    return call_on_rows<with_sign_of_divisor<int64_t>>("mod", TypeId::Int64, {rest, divisor});
  return call_on_rows<with_sign_of_divisor<double>>("mod", TypeId::Double, {rest, real_of(divisor)});
}

ExpressionPtr rounded(const Arguments& in) {
  const ExpressionPtr value = number_of(in[0]), unit = number_of(in[1]);
  if (value->type.id == TypeId::Int64 && unit->type.id == TypeId::Int64)
    return call_on_rows<nearest_multiple>("round", TypeId::Int64, {value, unit});
  const ExpressionPtr units = arithmetic("+", arithmetic("/", value, unit), constant(Value::real(0.5)));
  return arithmetic("*", floor_of(units), unit);
}

// if(condition; value; ...; otherwise)
ExpressionPtr conditional(const Arguments& in) {
  constexpr size_t most_arguments = 501;
  if (in.size() < 3 || in.size() % 2 == 0 || in.size() > most_arguments) {
    throw error(sqlstate::undefined_function, "if takes up to {} pairs of a condition and a value, and then one value",
                most_arguments / 2);
  }
  ExpressionPtr chosen = in.back();
  for (size_t place = in.size() - 1; place > 0; place -= 2)
    chosen = choose(truth_of(in[place - 2]), in[place - 1], chosen);
  return chosen;
}

template <auto test>
ExpressionPtr text_test(const Arguments& in) {
  return truth_of(call_on_rows<test>("test", TypeId::Bool, {cast(in[0], TypeId::String), cast(in[1], TypeId::String)}));
}

ExpressionPtr part_of_date(std::string_view part, const Arguments& in) {
  return number_of(call_function(part, {cast(in[0], TypeId::DateTime)}));
}

struct Scalar {
  std::string_view name;
  size_t argument_count;
  ExpressionPtr (*bind)(const Arguments&);
};

constexpr Scalar scalars[] = {
    {"abs", 1, absolute},
    {"beginswith", 2, text_test<begins_with>},
    {"between", 3,
     [](const Arguments& in) { return logical_and(comparison(">=", in[0], in[1]), comparison("<=", in[0], in[2])); }},
    {"contains", 2, text_test<contains>},
    {"day", 1, [](const Arguments& in) { return part_of_date("day", in); }},
    {"days", 2,
     [](const Arguments& in) {
       return call_function("-", {days_of(in[1]), days_of(in[0])});
     }},
    {"endswith", 2, text_test<ends_with>},
    {"ifnull", 2, [](const Arguments& in) { return if_null(in[0], in[1]); }},
    {"int", 1, [](const Arguments& in) { return floor_of(in[0]); }},
    {"loge", 1, [](const Arguments& in) { return call_function("log", {real_of(in[0])}); }},
    {"max", 2, [](const Arguments& in) { return choose(comparison("<", in[0], in[1]), in[1], in[0]); }},
    {"min", 2, [](const Arguments& in) { return choose(comparison("<", in[0], in[1]), in[0], in[1]); }},
    {"mod", 2, modulo},
    {"month", 1, [](const Arguments& in) { return part_of_date("month", in); }},
    {"quarter", 1,
     [](const Arguments& in) {
       return call_function("/", {arithmetic("+", part_of_date("month", in), integer(2)), integer(3)});
     }},
    {"round", 2, rounded},
    {"shift", 2, [](const Arguments& in) { return shift(in[0], "+", in[1]); }},
    {"year", 1, [](const Arguments& in) { return part_of_date("year", in); }},
    {"yearmo", 1,
     [](const Arguments& in) {
       return call_function("/", {digits_of(in[0]), integer(100)});
     }},
};

}  // namespace

ExpressionPtr number_of(const ExpressionPtr& value) {
  const TypeId type = value->type.id;
  if (is_integer(type) || type == TypeId::Bool || type == TypeId::Void) return cast(value, TypeId::Int64);
  if (is_floating(type) || type == TypeId::Numeric) return cast(value, TypeId::Double);
  if (type == TypeId::Date) return digits_of(value);
  // A domain over a number.
  if (type == TypeId::Sql) return cast(cast(value, TypeId::String), TypeId::Double);
  throw error(sqlstate::type_mismatch, "a number is needed, not a {}", type_name(value->type));
}

ExpressionPtr truth_of(const ExpressionPtr& value) {
  if (is_time(value))
    throw error(sqlstate::type_mismatch, "a selection must be 0 or 1, not a {}", type_name(value->type));
  ExpressionPtr truth =
      value->type.id == TypeId::Bool ? value : call_on_rows<checked_truth>("truth", TypeId::Bool, {real_of(value)});
  if (!truth->nullable) return truth;
  return if_else(truth, constant(Value::boolean(true)), constant(Value::boolean(false)));
}

ExpressionPtr integer_of(const ExpressionPtr& value) {
  ExpressionPtr number = number_of(value);
  return number->type.id == TypeId::Int64 ? number : call_on_rows<checked_integer>("integer", TypeId::Int64, {number});
}

ExpressionPtr without_padding(ExpressionPtr text) {
  return call_on_rows<unpadded>("unpadded", TypeId::String, {std::move(text)});
}

ExpressionPtr if_null(const ExpressionPtr& value, const ExpressionPtr& otherwise) {
  return choose(is_null(value), otherwise, value);
}

ExpressionPtr apply_operator(std::string_view symbol, const ExpressionPtr& left, const ExpressionPtr& right) {
  if (!right) return symbol == "~" ? negation(truth_of(left)) : call_function("-", {number_of(left)});
  if (symbol == "&") return logical_and(truth_of(left), truth_of(right));
  if (symbol == "|") return logical_or(truth_of(left), truth_of(right));
  return symbol.find_first_of("=<>") == 0 ? comparison(symbol, left, right) : arithmetic(symbol, left, right);
}

ExpressionPtr apply_function(std::string_view name, std::vector<ExpressionPtr> arguments) {
  if (name == "if") return conditional(arguments);
  for (const Scalar& scalar : scalars) {
    if (scalar.name != name) continue;
    if (arguments.size() == scalar.argument_count) return scalar.bind(arguments);
    throw error(sqlstate::undefined_function, "{} takes {} arguments, not {}", name, scalar.argument_count,
                arguments.size());
  }
  return call_function(name, std::move(arguments));
}

}  // namespace scidb::materializing
