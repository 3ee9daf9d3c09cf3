#include "uaf/formula.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numbers>
#include <random>

#include "array/error.h"
#include "array/hash.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "numeric/sums.h"

namespace scidb::uaf {
namespace {

constexpr size_t most_characters = 64'000;
constexpr size_t most_nesting = 200;
// A larger expression becomes a stage of its own, which bounds the depth that the evaluator recurses to.
constexpr size_t largest_stage = 256;
constexpr size_t largest_cheap = 32;

// Halves go away from zero. A value that has no digits at that place is left alone.
template <double (*to_whole)(double)>
double at_decimal_place(double value, double digits) {
  const double scale = std::pow(10.0, std::min(std::abs(std::trunc(digits)), 308.0));
  if (digits < 0) return to_whole(value / scale) * scale;
  if (std::abs(value * scale) >= 0x1p52) return value;
  // 0.29 * 100 falls just short of 29, yet 0.29 is the double that stands for 29 / 100.
  const double halves = std::round(2 * value * scale) / 2;
  return to_whole(halves / scale == value ? halves : value * scale) / scale;
}

double sign_of(double value) { return value > 0 ? 1 : value < 0 ? -1 : value; }
double nan_if_zero(double value) { return value == 0 ? NAN : value; }
double zero_if_nan(double value) { return std::isnan(value) ? 0 : value; }
double to_degrees(double value) { return value * (180 / std::numbers::pi); }
double to_radians(double value) { return value * (std::numbers::pi / 180); }
double angle_of(double x, double y) { return std::atan2(y, x); }

template <double (*function)(double)>
double on_doubles(double value) {
  return function(value);
}

double draw(double low, double high, int64_t seed, int64_t instance, int64_t row) {
  const double least = std::ceil(low), choices = std::floor(high) - least + 1;
  const uint64_t bits = mix_bits(mix_bits(seed + instance) + row);
  return choices >= 1 ? least + std::floor(static_cast<double>(bits >> 11) * 0x1p-53 * choices) : NAN;
}

// One of the engine's functions under another name, or a kernel that only formulas have.
struct FormulaFunction {
  std::string_view name;
  size_t arguments;
  std::string_view engine_name;
  void (*kernel)(const KernelCall&) = nullptr;
};

constexpr FormulaFunction formula_functions[] = {
    {"abs", 1, "abs"},
    {"ceiling", 1, {}, row_kernel<on_doubles<::ceil>>},
    {"floor", 1, {}, row_kernel<on_doubles<::floor>>},
    {"exp", 1, "exp"},
    {"ln", 1, "log"},
    {"log", 1, "log10"},
    {"sqrt", 1, "sqrt"},
    {"power", 2, "pow"},
    {"round", 2, {}, row_kernel<at_decimal_place<::round>>},
    {"trunc", 2, {}, row_kernel<at_decimal_place<::trunc>>},
    {"sign", 1, {}, row_kernel<sign_of>},
    {"random", 2, {}, row_kernel<draw>},
    {"nanifzero", 1, {}, row_kernel<nan_if_zero>},
    {"zeroifnan", 1, {}, row_kernel<zero_if_nan>},
    {"sin", 1, "sin"},
    {"cos", 1, "cos"},
    {"tan", 1, "tan"},
    {"asin", 1, "asin"},
    {"acos", 1, "acos"},
    {"atan", 1, "atan"},
    {"atan2", 2, {}, row_kernel<angle_of>},
    {"sinh", 1, {}, row_kernel<on_doubles<::sinh>>},
    {"cosh", 1, {}, row_kernel<on_doubles<::cosh>>},
    {"tanh", 1, {}, row_kernel<on_doubles<::tanh>>},
    {"asinh", 1, {}, row_kernel<on_doubles<::asinh>>},
    {"acosh", 1, {}, row_kernel<on_doubles<::acosh>>},
    {"atanh", 1, {}, row_kernel<on_doubles<::atanh>>},
    {"degrees", 1, {}, row_kernel<to_degrees>},
    {"radians", 1, {}, row_kernel<to_radians>},
};

bool is_name_letter(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return code >= 0x80 || std::isalnum(code) != 0 || letter == '_';
}

// Of a name in lower case.
bool is_numbered_variable(std::string_view name) {
  return name.size() > 1 && name[0] == 'x' && std::all_of(name.begin() + 1, name.end(), is_digit);
}

class FormulaParser {
 public:
  FormulaParser(std::string_view text, std::span<const Field> variables) : text_(text), variables_(variables) {
    const auto characters = std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
    if (static_cast<size_t>(characters) > most_characters)
      throw error(sqlstate::limit_exceeded, "FORMULA is longer than {} characters", most_characters);
    columns_.attributes.assign(variables.size(), {"", TypeId::Double});
    if (take_name().empty() || !take("=")) throw mistake("it must start with \"Y =\"");
  }

  Formula formula() {
    const ExpressionPtr value = sum();
    expect_end();
    return finish(value);
  }

  std::vector<ModelTerm> model() {
    std::vector<ModelTerm> terms;
    for (char sign = take_one_of("+-"); terms.empty() || sign != 0; sign = take_one_of("+-")) {
      if (terms.size() == most_model_terms)
        throw error(sqlstate::limit_exceeded, "FORMULA has more than {} terms", most_model_terms);
      const std::string_view name = coefficient();
      ExpressionPtr factor = take("*") ? product() : constant(Value::real(1));
      if (sign == '-') factor = apply("-", {factor});
      terms.push_back({std::string(name), finish(factor), factor->kind == Expression::Kind::Constant});
    }
    expect_end();
    return terms;
  }

 private:
  Error mistake(std::string_view problem, SqlState state = sqlstate::syntax_error) const {
    size_t end = std::min(text_.size(), token_ + 20);
    while (end < text_.size() && (text_[end] & 0xc0) == 0x80) ++end;
    const std::string place = token_ == end ? "its end" : fmt::format("\"{}\"", text_.substr(token_, end - token_));
    return error(state, "FORMULA is wrong at {}: {}", place, problem);
  }

  char peek() {
    while (next_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[next_])) != 0) ++next_;
    return next_ < text_.size() ? text_[next_] : '\0';
  }
  char start_token() {
    const char first = peek();
    token_ = next_;
    return first;
  }
  bool take(std::string_view symbol) {
    start_token();
    if (!text_.substr(next_).starts_with(symbol)) return false;
    next_ += symbol.size();
    return true;
  }
  char take_one_of(std::string_view symbols) {
    return symbols.find(start_token()) == std::string_view::npos ? '\0' : text_[next_++];
  }
  std::string_view take_name() {
    if (is_digit(start_token())) return {};
    while (next_ < text_.size() && is_name_letter(text_[next_])) ++next_;
    return text_.substr(token_, next_ - token_);
  }
  void expect_end() {
    start_token();
    if (next_ < text_.size()) throw mistake("an operator is expected");
  }

  std::string_view coefficient() {
    const std::string_view name = take_name();
    std::string key = to_lower(name);
    if (name.empty() || is_numbered_variable(key) || peek() == '(') {
      throw mistake("a term must start with a coefficient")
          .with_hint("Write the model as in 'Y = a + b*X1 + c*LN(X2)'.");
    }
    if (contains(coefficients_, key) || contains(labels_, key)) throw mistake("a coefficient may appear only once");
    coefficients_.push_back(std::move(key));
    return name;
  }

  ExpressionPtr sum() {
    if (++nesting_ > most_nesting)
      throw mistake(fmt::format("it nests more than {} deep", most_nesting), sqlstate::too_complex);
    ExpressionPtr value = product();
    while (const char symbol = take_one_of("+-")) value = apply({&symbol, 1}, {value, product()});
    --nesting_;
    return value;
  }

  ExpressionPtr product() {
    ExpressionPtr value = power();
    while (const char symbol = take_one_of("*/")) value = apply({&symbol, 1}, {value, power()});
    return value;
  }

  ExpressionPtr power() {
    ExpressionPtr value = signed_operand();
    for (; take("**"); calls_functions_ = true) value = apply("pow", {value, signed_operand()});
    return value;
  }

  ExpressionPtr signed_operand() {
    bool is_negative = false;
    while (const char sign = take_one_of("+-")) is_negative = is_negative != (sign == '-');
    return is_negative ? apply("-", {operand()}) : operand();
  }

  ExpressionPtr operand() {
    checkpoint();
    if (take("(")) {
      ExpressionPtr value = sum();
      if (!take(")")) throw mistake("an operator or \")\" is expected");
      return value;
    }
    if (is_digit(peek()) || peek() == '.') return number();
    const std::string name = to_lower(take_name());
    if (name.empty()) throw mistake("a number, a name or \"(\" is expected");
    return peek() == '(' ? function_call(name) : attribute_of(columns_, variable(name));
  }

  ExpressionPtr number() {
    double value = 0;
    const auto [end, problem] = std::from_chars(text_.data() + next_, text_.data() + text_.size(), value);
    if (problem != std::errc()) throw mistake("this is not a number that a double can hold");
    next_ = end - text_.data();
    return constant(Value::real(value));
  }

  size_t variable(const std::string& name) {
    std::optional<size_t> place = named_field(name);
    if (place) {
      names_fields_ = true;
    } else if (contains(coefficients_, name)) {
      throw mistake("a coefficient may appear only once");
    } else {
      if (!contains(labels_, name)) labels_.push_back(name);
      place = std::find(labels_.begin(), labels_.end(), name) - labels_.begin();
    }
    if (*place < variables_.size() && (labels_.empty() || !names_fields_)) return *place;
    const bool blames_label = names_fields_ && *place < variables_.size();
    throw mistake(fmt::format("there is no variable \"{}\"", blames_label ? labels_.front() : name),
                  sqlstate::undefined_column)
        .with_hint(variables_.size() > 1 ? fmt::format("The variables are X1 to X{}.", variables_.size())
                                         : "The only variable is X1.");
  }

  std::optional<size_t> named_field(const std::string& name) const {
    if (is_numbered_variable(name)) {
      size_t number = 0;
      std::from_chars(name.data() + 1, name.data() + name.size(), number);
      return number > 0 ? number - 1 : variables_.size();
    }
    for (size_t place = 0; place < variables_.size(); ++place) {
      if (to_lower(variables_[place].name) == name) return place;
    }
    return std::nullopt;
  }

  const FormulaFunction& find_function(const std::string& name) const {
    for (const FormulaFunction& function : formula_functions) {
      if (function.name == name) return function;
    }
    std::vector<std::string> names;
    for (const FormulaFunction& function : formula_functions) names.emplace_back(function.name);
    throw mistake(fmt::format("there is no function \"{}\"", name), sqlstate::undefined_function)
        .with_hint(spelling_hint(name, names));
  }

  ExpressionPtr function_call(const std::string& name) {
    const FormulaFunction& function = find_function(name);
    const size_t start = token_;
    calls_functions_ = true;
    take("(");
    std::vector<ExpressionPtr> arguments{sum()};
    while (take(",")) arguments.push_back(sum());
    if (!take(")")) throw mistake("an operator, \",\" or \")\" is expected");
    if (arguments.size() == 1 && (name == "round" || name == "trunc")) arguments.push_back(constant(Value::real(0)));
    if (arguments.size() != function.arguments) {
      token_ = start;
      throw mistake(fmt::format("{} takes {}", name, function.arguments == 1 ? "one argument" : "two arguments"));
    }
    if (!function.kernel) return apply(function.engine_name, std::move(arguments));
    std::vector<TypeId> parameters(arguments.size(), TypeId::Double);
    if (name == "random") {
      std::random_device entropy;
      const ExpressionPtr seed = constant(Value::integer(int64_t{entropy()} << 31 ^ entropy()));
      arguments.insert(arguments.end(), {seed, coordinate_of(0), coordinate_of(1)});
      parameters.resize(arguments.size(), TypeId::Int64);
    }
    return staged(call({name, std::move(parameters), TypeId::Double, function.kernel}, std::move(arguments)));
  }

  ExpressionPtr apply(std::string_view function, std::vector<ExpressionPtr> arguments) {
    return staged(call_function(function, std::move(arguments)));
  }

  ExpressionPtr staged(ExpressionPtr value) {
    if (value->size < largest_stage) return value;
    stages_.emplace_back(value);
    columns_.attributes.push_back({"", TypeId::Double});
    return attribute_of(columns_, columns_.attributes.size() - 1);
  }

  Formula finish(ExpressionPtr value) {
    stages_.emplace_back(value);
    columns_.attributes.resize(variables_.size());
    const bool is_cheap = stages_.size() == 1 && value->size <= largest_cheap && !calls_functions_;
    return {std::exchange(stages_, {}), is_cheap};
  }

  static bool contains(const std::vector<std::string>& names, const std::string& name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  }

  std::string_view text_;
  std::span<const Field> variables_;
  size_t next_ = 0, token_ = 0, nesting_ = 0;
  std::vector<std::string> coefficients_, labels_;
  bool names_fields_ = false, calls_functions_ = false;
  Schema columns_;
  std::vector<Evaluator> stages_;
};

}  // namespace

void Formula::evaluate(const Variables& variables, size_t first_row, std::span<double> into) const {
  numeric::for_each_piece(into.size(), [&](size_t first, size_t count) {
    const auto instance = static_cast<Coordinate>(variables.instance), row = static_cast<Coordinate>(first_row + first);
    Tile tile = Tile::dense({{instance, instance}, {row, row + static_cast<Coordinate>(count) - 1}});
    tile.columns.reserve(variables.columns.size() + stages_.size());
    for (const Column& column : variables.columns)
      tile.columns.push_back(column.slice(row - variables.first_row, count));
    for (const Evaluator& stage : stages_) tile.columns.push_back(stage.evaluate(tile));
    const Column& result = tile.columns.back();
    std::copy_n(result.data<double>(), count, &into[first]);
    for (size_t place = 0; result.missing && place < count; ++place) {
      if (result.is_missing(place)) into[first + place] = null_real;
    }
  });
}

Formula parse_formula(std::string_view text, std::span<const Field> variables) {
  return FormulaParser(text, variables).formula();
}

std::vector<ModelTerm> parse_model(std::string_view text, std::span<const Field> variables) {
  return FormulaParser(text, variables).model();
}

}  // namespace scidb::uaf
