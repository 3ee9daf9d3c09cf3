// The functions of the condition language. Those that the engine has with the same meaning are the engine's.
#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include "array/calendar.h"
#include "array/text.h"
#include "distribution/terms.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "numeric/axis/wall_clock.h"

namespace scidb::distribution {
namespace {

constexpr TypeId real = TypeId::Double;
// Past this many seconds, a time does not fit 64 bits of microseconds.
constexpr double latest_second = 9e12;

double mantissa(double x) {
  int exponent = 0;
  return std::frexp(x, &exponent);
}
double fraction(double x) {
  double whole = 0;
  return std::modf(x, &whole);
}
double rounded(double x) { return std::floor(x + 0.5); }
double scaled(double x, double exponent) {
  return std::isnan(exponent) ? exponent : std::ldexp(x, static_cast<int>(std::clamp(exponent, -1e4, 1e4)));
}
template <double (*to_whole)(double)>
double to_digits(double x, double digits) {
  const double scale = std::pow(10.0, rounded(digits));
  return to_whole(x * scale) / scale;
}
double is_zero(double x) { return x == 0; }
double is_nonzero(double x) { return x != 0; }
double is_equal(double x, double y) { return x == y; }
double is_at_least(double x, double y) { return x >= y; }
double is_at_most(double x, double y) { return x <= y; }

// The low 64 bits of the whole part; none for NaN or a number too large to have them exactly.
int64_t bits_of_real(double x) {
  if (!(x >= -0x1p63 && x < 0x1p64)) return 0;
  return x < 0x1p63 ? static_cast<int64_t>(x) : static_cast<int64_t>(static_cast<uint64_t>(x));
}
int64_t bits_of_unsigned(uint64_t x) { return static_cast<int64_t>(x); }
int64_t both_bits(int64_t x, int64_t y) { return x & y; }
int64_t either_bits(int64_t x, int64_t y) { return x | y; }

struct Definition {
  std::string_view name;
  size_t arity;
  FunctionList::Kernel kernel = nullptr;
  std::string_view engine_name = name;
};

constexpr Definition definitions[] = {
    {"+", 2},
    {"-", 2},
    {"*", 2},
    {"/", 2},
    {"%", 2},
    {"-", 1},
    {"acos", 1},
    {"asin", 1},
    {"atan", 1},
    {"cos", 1},
    {"exp", 1},
    {"abs", 1},
    {"log", 1},
    {"log10", 1},
    {"sin", 1},
    {"sqrt", 1},
    {"tan", 1},
    {"atan2", 2},
    {"pow", 2},
    {"fabs", 1, nullptr, "abs"},
    {"fmod", 2, nullptr, "%"},
    {"power", 2, nullptr, "pow"},
    {"ceil", 1, row_kernel<static_cast<double (*)(double)>(std::ceil)>},
    {"floor", 1, row_kernel<static_cast<double (*)(double)>(std::floor)>},
    {"trunc", 1, row_kernel<static_cast<double (*)(double)>(std::trunc)>},
    {"cosh", 1, row_kernel<static_cast<double (*)(double)>(std::cosh)>},
    {"sinh", 1, row_kernel<static_cast<double (*)(double)>(std::sinh)>},
    {"tanh", 1, row_kernel<static_cast<double (*)(double)>(std::tanh)>},
    {"frexp", 1, row_kernel<mantissa>},
    {"modf", 1, row_kernel<fraction>},
    {"round", 1, row_kernel<rounded>},
    {"is_zero", 1, row_kernel<is_zero>},
    {"is_nonzero", 1, row_kernel<is_nonzero>},
    {"ldexp", 2, row_kernel<scaled>},
    {"round", 2, row_kernel<to_digits<rounded>>},
    {"round2", 2, row_kernel<to_digits<rounded>>},
    {"trunc", 2, row_kernel<to_digits<std::trunc>>},
    {"is_eql", 2, row_kernel<is_equal>},
    {"is_gte", 2, row_kernel<is_at_least>},
    {"is_lte", 2, row_kernel<is_at_most>},
};

ExpressionPtr bits_of(const Term& term, const Source& source) {
  const ExpressionPtr value = expression_of(term, source);
  const TypeId type = value->type.id;
  if (term.number && *term.number >= -0x1p63L && *term.number < 0x1p64L) {
    return constant(Value::integer(static_cast<int64_t>(static_cast<__int128>(*term.number))));
  }
  if (type == TypeId::UInt64) return call({"bits", {type}, TypeId::Int64, row_kernel<bits_of_unsigned>}, {value});
  if (is_integer(type)) return cast(value, TypeId::Int64);
  return call({"bits", {real}, TypeId::Int64, row_kernel<bits_of_real>}, {real_of(term, source)});
}

// Times go through these kernels as seconds since 1970, and one that is no time is NaN.

template <int64_t (*shift)(int64_t)>
double shift_zone(double seconds) {
  if (!(std::abs(seconds) < latest_second)) return seconds;
  const int64_t time = static_cast<int64_t>(std::floor(seconds)) * microseconds_per_second;
  return seconds + static_cast<double>(shift(time) - time) / microseconds_per_second;
}

std::string formatted(double seconds, std::string_view format) {
  if (!(std::abs(seconds) < latest_second)) return {};
  const auto time = static_cast<std::time_t>(std::floor(seconds));
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 256> text;
  return {text.data(), std::strftime(text.data(), text.size(), std::string(format).c_str(), &parts)};
}

double scanned(std::string_view text, std::string_view format) {
  std::tm parts{};
  parts.tm_year = 70;
  parts.tm_mday = 1;
  if (!strptime(std::string(text).c_str(), std::string(format).c_str(), &parts)) return NAN;
  const long offset = parts.tm_gmtoff;
  return static_cast<double>(timegm(&parts) - offset);
}

// YYYYMMDDhhmmss, or YYYYMMDD.
double of_iso_number(double number) {
  if (!(number >= 0 && number < 1e14)) return NAN;
  const auto digits = static_cast<int64_t>(number);
  const std::string text = fmt::format("{:014}", digits < 100'000'000 ? digits * 1'000'000 : digits);
  return scanned(text, "%Y%m%d%H%M%S") + fraction(number);
}

double of_iso_text(std::string_view text) {
  if (const std::optional<int64_t> time = parse_datetime(text)) return static_cast<double>(*time) / 1e6;
  std::string digits(text);
  std::erase(digits, 'T');
  return of_iso_number(static_cast<double>(parse_number(digits).value_or(-1)));
}

Error wrong_arguments(std::string_view name, std::string_view wanted) {
  return error(sqlstate::undefined_function, "function {} takes {}", name, wanted);
}

std::optional<Term> apply_time_function(std::string_view name, std::span<const Term> arguments, const Source& source) {
  const bool is_local = name.ends_with("_local");
  if (!is_local && !name.ends_with("_gmt")) return std::nullopt;
  const auto shifted = [&](FunctionList::Kernel kernel, const ExpressionPtr& seconds) {
    return is_local ? call({"zone", {real}, real, kernel}, {seconds}) : seconds;
  };
  const auto is_string = [&](size_t place) { return expression_of(arguments[place], source)->type == TypeId::String; };
  const std::string_view family = name.substr(0, name.rfind('_'));
  constexpr TypeId string = TypeId::String;
  if (family == "from_unixtime") {
    if (arguments.size() != 2 || !is_string(1)) throw wrong_arguments(name, "a time and a format");
    const ExpressionPtr local = shifted(row_kernel<shift_zone<numeric::wall_clock_of>>, real_of(arguments[0], source));
    return Term{call({"strftime", {real, string}, string, row_kernel<formatted>}, {local, arguments[1].value}),
                {},
                std::string(name),
                true};
  }
  ExpressionPtr local;
  if (family == "to_unixtime") {
    if (arguments.size() != 2 || !is_string(0) || !is_string(1)) throw wrong_arguments(name, "a text and a format");
    local = call({"strptime", {string, string}, real, row_kernel<scanned>}, {arguments[0].value, arguments[1].value});
  } else if (family == "iso_to_unixtime") {
    if (arguments.size() != 1) throw wrong_arguments(name, "one argument");
    local = is_string(0) ? call({"iso", {string}, real, row_kernel<of_iso_text>}, {arguments[0].value})
                         : call({"iso", {real}, real, row_kernel<of_iso_number>}, {real_of(arguments[0], source)});
  }
  return local ? std::optional(Term{shifted(row_kernel<shift_zone<numeric::utc_of>>, local)}) : std::nullopt;
}

}  // namespace

Term apply_function(std::string_view name, std::span<const Term> arguments, const Source& source) {
  if (name == "&" || name == "|") {
    constexpr TypeId integer = TypeId::Int64;
    return {call(
        {std::string(name), {integer, integer}, integer, name == "&" ? row_kernel<both_bits> : row_kernel<either_bits>},
        {bits_of(arguments[0], source), bits_of(arguments[1], source)})};
  }
  if (std::optional<Term> time = apply_time_function(name, arguments, source)) return std::move(*time);
  std::vector<std::string> names;
  for (const Definition& definition : definitions) {
    names.emplace_back(definition.name);
    if (definition.name != name || definition.arity != arguments.size()) continue;
    std::vector<ExpressionPtr> reals;
    for (const Term& argument : arguments) reals.push_back(real_of(argument, source));
    if (!definition.kernel) return {call_function(definition.engine_name, std::move(reals))};
    return {call({std::string(name), std::vector(definition.arity, real), real, definition.kernel}, std::move(reals))};
  }
  if (std::find(names.begin(), names.end(), name) != names.end()) {
    throw error(sqlstate::undefined_function, "function {} does not take {} arguments", name, arguments.size());
  }
  name = name.substr(0, 200);
  throw error(sqlstate::undefined_function, "function \"{}\" does not exist in conditions", name)
      .with_hint(spelling_hint(name, names));
}

}  // namespace scidb::distribution
