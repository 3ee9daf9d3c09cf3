#include "distribution/terms.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "array/calendar.h"
#include "array/text.h"
#include "cluster/plan_format.h"
#include "engine/expression/functions.h"
#include "engine/expression/kernels.h"
#include "numeric/axis/wall_clock.h"

namespace scidb::distribution {
namespace {

// A longer list is searched, and not tested item by item.
constexpr size_t longest_tested_list = 4;

bool is_constant(const Term& term) { return term.value && term.value->kind == Expression::Kind::Constant; }
bool is_text(TypeId type) { return type == TypeId::String || type == TypeId::Char || type == TypeId::Sql; }
bool takes_words(TypeId type) { return is_text(type) || type == TypeId::Binary || type == TypeId::Uuid; }

std::string_view mirrored(std::string_view how) {
  if (how == "<" || how == ">") return how == "<" ? ">" : "<";
  return how == "<=" ? ">=" : how == ">=" ? "<=" : how;
}

double seconds_of(int64_t time) {
  if (is_infinite_time(time)) return time < 0 ? -INFINITY : INFINITY;
  return static_cast<double>(time) / microseconds_per_second;
}

double leading_number(std::string_view text) {
  double number = NAN;
  text = trim(text);
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// Nothing unless the type has that value.
std::optional<Value> whole_value(Exact number, TypeId type) {
  const Exact key = number - key_origin(type);
  if (number != std::floor(number) || !(key >= -0x1p63L && key < 0x1p63L)) return std::nullopt;
  const Value value = value_of_key(static_cast<Key>(key), type);
  return key_of(value) == static_cast<Key>(key) ? std::optional(value) : std::nullopt;
}

// The limit is moved to a value of the tested type, so nothing is rounded and a scan can use it.
ExpressionPtr compare_whole(std::string_view how, const ExpressionPtr& tested, Exact limit) {
  const TypeId type = tested->type.id;
  const ExpressionPtr least = constant(value_of_key(INT64_MIN, type));
  const auto settled = [&](bool truth) { return call_function(truth ? ">=" : "<", {tested, least}); };
  if (how == "=" || how == "<>") {
    const std::optional<Value> value = whole_value(limit, type);
    return value ? call_function(how, {tested, constant(*value)}) : settled(how == "<>");
  }
  const bool below = how[0] == '<', strict = how.size() == 1;
  const Exact inner = below == strict ? std::ceil(limit) : std::floor(limit);
  const Exact end = inner + (strict ? (below ? -1 : 1) : 0);
  const std::optional<Value> value = whole_value(end, type);
  return value ? call_function(below ? "<=" : ">=", {tested, constant(*value)}) : settled(below == (end > 0));
}

// A decimal's NaN has a place in their order, but here it is as a double's.
ExpressionPtr compare_decimal(std::string_view how, const ExpressionPtr& tested, Exact limit) {
  Value value = Value::real(static_cast<double>(limit));
  for (const TypeId type : {TypeId::UInt64, TypeId::Int64}) value = whole_value(limit, type).value_or(value);
  ExpressionPtr test = call_function(how, {tested, constant(cast_value(value, TypeId::Numeric))});
  if (how == "=" || how == "<>") return test;
  return logical_and(test,
                     call_function("<>", {tested, constant(Value::of<std::string_view>(TypeId::Numeric, "NaN"))}));
}

// A constant in the units of a number or a time that it is compared with.
std::optional<Exact> limit_for(TypeId type, const Term& term) {
  if (!is_constant(term) || term.value->constant.is_null()) return std::nullopt;
  const Value& value = term.value->constant;
  const Exact unit = type == TypeId::Date ? microseconds_per_day : 1;
  std::optional<Exact> number = term.number;
  if (!number && value.type == TypeId::Double) number = value.as<double>();
  if (value.type == TypeId::String && !term.spells_number) {
    if (is_time(type)) {
      const int64_t time = parse_time(value.bytes, type);
      const bool is_endless_date = type == TypeId::Date && is_infinite_time(time);
      return is_endless_date ? static_cast<Exact>(std::clamp<int64_t>(time, INT32_MIN, INT32_MAX)) : time / unit;
    }
    number = parse_number(trim(value.bytes));
    if (!number) throw error(sqlstate::invalid_text, "{:.100} is not a number", quote_text(value.bytes));
  }
  if (!number || std::isnan(*number)) return std::nullopt;
  return is_time(type) ? std::round(*number * microseconds_per_second) / unit : *number;
}

struct Members {
  TypeId type;
  Bins bins;
};

void test_membership(const KernelCall& call) {
  const auto* members = static_cast<const Members*>(call.state);
  const Column values{members->type, call.size, Buffer(nullptr, call.arguments[0])};
  const Column& cuts = members->bins.cuts();
  std::fill_n(call.result<uint8_t>(), call.size, 0);
  for_each_row_block(call.size, call.skip, [&](const RowBlock& rows) {
    std::array<Key, RowBlock::capacity> keys;
    std::array<uint32_t, RowBlock::capacity> bins;
    const bool is_keyed = has_keys(values.type);
    if (is_keyed) {
      read_keys(values, rows, keys.data());
      members->bins.place({keys.data(), rows.size}, bins.data());
    } else {
      members->bins.place(values, rows, bins.data());
    }
    for (size_t i = 0; i < rows.size; ++i) {
      const size_t cut = bins[i] - (bins[i] > 0);
      call.result<uint8_t>()[rows[i]] =
          is_keyed ? cuts.data<Key>()[cut] == keys[i]
                   : cuts.data<std::string_view>()[cut] == values.data<std::string_view>()[rows[i]];
    }
  });
}

// The members that a number or a string can equal, rising.
std::vector<Value> possible_members(TypeId type, std::span<const Term> members, const Source& source) {
  std::vector<Value> values;
  for (const Term& member : members) {
    checkpoint();
    if (type == TypeId::String) {
      values.push_back(Value::string(member.word));
    } else if (!member.value) {
      throw source.unknown_column(member.word).at(member.offset);
    } else if (const std::optional<Exact> number = limit_for(type, member)) {
      const std::optional<Value> value =
          is_floating(type) ? Value::real(static_cast<double>(*number)) : whole_value(*number, type);
      if (value) values.push_back(*value);
    }
  }
  std::sort(values.begin(), values.end(), [](const Value& a, const Value& b) { return compare(a, b) < 0; });
  return values;
}

// The members are keys, if the type has them.
ExpressionPtr search(const ExpressionPtr& tested, const Column& members) {
  const TypeId type = tested->type.id;
  Function function{"in", {type}, TypeId::Bool, test_membership};
  function.state = std::make_shared<Members>(Members{type, {type, members}});
  return call(std::move(function), {tested});
}

// The functions of conditions, as another server makes them.
ExpressionPtr remake(std::string_view name, TypeId /*result*/, std::vector<ExpressionPtr> arguments,
                     const Column& members) {
  if (arguments.empty()) return nullptr;
  if (const TypeId type = arguments[0]->type.id; name == "in") {
    bool fits = members.size > 0 && !members.missing &&
                members.type == (has_keys(type) ? TypeId::Int64 : TypeId::String) &&
                (has_keys(type) || type == TypeId::String);
    for (size_t row = 1; fits && row < members.size; ++row) fits = compare(members, row - 1, members, row) <= 0;
    return fits ? search(arguments[0], members) : nullptr;
  }
  std::vector<Term> terms;
  terms.reserve(arguments.size());
  for (ExpressionPtr& argument : arguments) terms.push_back({std::move(argument)});
  const Source none{"", nullptr, {}};
  try {
    if (name == "seconds") return real_of(terms[0], none);
    if (name == "bits") return apply_function("&", std::array{terms[0], terms[0]}, none).value;
    return (name == "&" || name == "|") && terms.size() != 2 ? nullptr : apply_function(name, terms, none).value;
  } catch (const Error& failure) {
    if (failure.state != sqlstate::undefined_function && failure.state != sqlstate::type_mismatch) throw;
    return nullptr;
  }
}

Column members_of(const Function& function) {
  return function.kernel == test_membership ? static_cast<const Members*>(function.state.get())->bins.cuts() : Column();
}

const cluster::FamilyRegistration family_registration(cluster::FunctionFamily{"conditions", remake, members_of});

ExpressionPtr search_members(const ExpressionPtr& tested, std::vector<Value> members) {
  const TypeId type = tested->type.id;
  const ExpressionPtr within = logical_and(call_function(">=", {tested, constant(members.front())}),
                                           call_function("<=", {tested, constant(members.back())}));
  if (has_keys(type)) {
    for (Value& member : members) member = Value::integer(key_of(member));
  }
  return logical_and(within, search(tested, Column::from_values(members[0].type, members)));
}

void append_literal(std::string& pattern, char letter) {
  if (std::ispunct(static_cast<unsigned char>(letter))) pattern += '\\';
  pattern += letter;
}

ExpressionPtr matches(const Term& tested, std::string_view keyword, const std::string& pattern, const Source& source) {
  const ExpressionPtr value = expression_of(tested, source);
  if (!takes_words(value->type.id)) {
    throw error(sqlstate::type_mismatch, "{} needs text, and \"{}\" is of type {}", keyword, tested.word,
                type_name(value->type));
  }
  return call_function("regex", {cast(value, TypeId::String), constant(Value::string(pattern))});
}

}  // namespace

Term Term::of_number(Exact number) { return {constant(Value::real(static_cast<double>(number))), number}; }
Term Term::of_text(std::string_view text) { return {constant(Value::string(text)), {}, std::string(text)}; }

std::optional<Exact> parse_number(std::string_view text) {
  const Exact sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  const char* const end = text.data() + text.size();
  uint64_t whole = 0;
  if (const auto read = std::from_chars(text.data() + (is_hex ? 2 : 0), end, whole, is_hex ? 16 : 10);
      read.ec == std::errc()) {
    constexpr std::array<std::string_view, 6> suffixes{"", "l", "ll", "u", "ul", "ull"};
    const std::string suffix = to_lower({read.ptr, static_cast<size_t>(end - read.ptr)});
    if (std::find(suffixes.begin(), suffixes.end(), suffix) != suffixes.end()) return sign * whole;
  }
  double real = 0;
  const auto read = std::from_chars(text.data(), end, real);
  if (read.ec != std::errc() || read.ptr != end || text.starts_with('-')) return std::nullopt;
  return sign * real;
}

int64_t parse_time(std::string_view text, TypeId type) {
  const std::optional<int64_t> local = parse_datetime(text);
  const bool needs_no_zone = (local && is_infinite_time(*local)) || to_lower(trim(text)).ends_with('z');
  if (local) return type == TypeId::DateTimeTz && !needs_no_zone ? numeric::utc_of(*local) : *local;
  if (const std::optional<ZonedTime> zoned = ZonedTime::parse(text)) {
    return type == TypeId::DateTimeTz ? zoned->utc : zoned->local();
  }
  throw error(sqlstate::invalid_datetime, "{:.100} is not a time", quote_text(text))
      .with_hint("Write it as 2001-02-03, 2001-02-03 04:05:06 or 2001-02-03 04:05:06+02.");
}

ExpressionPtr expression_of(const Term& term, const Source& source) {
  if (!term.value) throw source.unknown_column(term.word).at(term.offset);
  return term.value;
}

ExpressionPtr real_of(const Term& term, const Source& source) {
  const ExpressionPtr value = expression_of(term, source);
  const TypeId type = value->type.id;
  if (term.spells_number) return call({"number", {type}, TypeId::Double, row_kernel<leading_number>}, {value});
  if (is_time(type)) {
    return call({"seconds", {TypeId::DateTime}, TypeId::Double, row_kernel<seconds_of>},
                {cast(value, TypeId::DateTime)});
  }
  if (!takes_words(type)) return cast(value, TypeId::Double);
  throw error(sqlstate::type_mismatch, "\"{:.100}\" is of type {}, where a number is needed", term.word,
              type_name(value->type));
}

ExpressionPtr truth_of(const Term& term, const Source& source) {
  ExpressionPtr value = expression_of(term, source);
  if (value->type.id == TypeId::Bool) return value;
  if (takes_words(value->type.id)) {
    throw error(sqlstate::type_mismatch, "\"{:.100}\" is of type {}, where a test is needed", term.word,
                type_name(value->type));
  }
  return compare_terms("<>", term, Term::of_number(0), source);
}

ExpressionPtr compare_terms(std::string_view how, Term left, Term right, const Source& source) {
  if (!left.value && !right.value) throw source.unknown_column(left.word).at(left.offset);
  if (!left.value || (is_constant(left) && right.value && !is_constant(right))) {
    std::swap(left, right);
    how = mirrored(how);
  }
  const ExpressionPtr tested = left.value;
  const TypeId type = tested->type.id;
  const bool is_spelt = right.number && !left.spells_number && (how == "=" || how == "<>" || type == TypeId::Sql);
  if (takes_words(type) && !is_constant(left) && (!right.value || is_spelt)) right = Term::of_text(right.word);
  const ExpressionPtr other = expression_of(right, source);
  if (takes_words(type) && takes_words(other->type.id)) return call_function(how, {tested, other});
  if (takes_words(type)) return call_function(how, {real_of(left, source), real_of(right, source)});

  if (const std::optional<Exact> limit = limit_for(type, right)) {
    if (is_constant(left) && left.number) {
      return call_function(how, {constant(Value::integer((*left.number > *limit) - (*left.number < *limit))),
                                 constant(Value::integer(0))});
    }
    if (type == TypeId::Numeric) return compare_decimal(how, tested, *limit);
    if (!is_floating(type))
      return compare_whole(how, type == TypeId::Bool ? cast(tested, TypeId::Int64) : tested, *limit);
    right = Term::of_number(*limit);
  }
  const bool is_exact = (is_integer(type) && is_integer(other->type.id)) || (is_time(type) && type == other->type.id);
  if (is_exact) return call_function(how, {tested, other});
  return call_function(how, {real_of(left, source), real_of(right, source)});
}

ExpressionPtr is_among(const Term& tested, std::span<const Term> members, const Source& source) {
  const ExpressionPtr value = expression_of(tested, source);
  const TypeId type = value->type.id;
  const auto is_literal = [](const Term& member) { return !member.value || is_constant(member); };
  const bool is_searchable = is_number(type) || is_time(type) || (type == TypeId::String && !tested.spells_number);
  if (members.size() > longest_tested_list && is_searchable &&
      std::all_of(members.begin(), members.end(), is_literal)) {
    std::vector<Value> possible = possible_members(type, members, source);
    if (!possible.empty()) return search_members(is_floating(type) ? cast(value, TypeId::Double) : value, possible);
    members = members.first(1);
  }
  std::vector<ExpressionPtr> tests;
  for (const Term& member : members) {
    checkpoint();
    tests.push_back(compare_terms("=", tested, member, source));
  }
  return join_all(tests, logical_or);
}

ExpressionPtr is_like(const Term& tested, std::string_view pattern, const Source& source) {
  std::string translated;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '%' || pattern[at] == '*') {
      translated += ".*";
    } else if (pattern[at] == '_' || pattern[at] == '?') {
      translated += '.';
    } else {
      if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
      append_literal(translated, pattern[at]);
    }
  }
  return matches(tested, "LIKE", translated, source);
}

ExpressionPtr contains_word(const Term& tested, std::string_view word, const Source& source) {
  std::string literal;
  for (const char letter : word) append_literal(literal, letter);
  return matches(tested, "CONTAINS", fmt::format(R"((.*[^\pL\pN_])?{}([^\pL\pN_].*)?)", literal), source);
}

ExpressionPtr negation(ExpressionPtr truth) { return call_function("not", {std::move(truth)}); }

ExpressionPtr join_all(std::span<const ExpressionPtr> parts, ExpressionPtr (*join)(ExpressionPtr, ExpressionPtr)) {
  if (parts.size() == 1) return parts.front();
  checkpoint();
  return join(join_all(parts.first(parts.size() / 2), join), join_all(parts.subspan(parts.size() / 2), join));
}

}  // namespace scidb::distribution
