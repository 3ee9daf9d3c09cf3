#include "uaf/parameters.h"

#include <algorithm>
#include <cmath>

#include "array/error.h"
#include "uaf/series.h"

namespace scidb::uaf {
namespace {

using Kind = Parameter::Kind;

Parameter with_members(Kind kind, std::string_view name, std::initializer_list<Parameter> members,
                       std::string_view description) {
  Parameter parameter(kind, name, description);
  for (const Parameter& member : members) parameter.members.push_back(member);
  return parameter;
}

double real_of(const Value& value) {
  if (value.is_null()) return null_real;
  return value.type == TypeId::Int64 ? static_cast<double>(value.as<int64_t>()) : value.as<double>();
}

}  // namespace

Parameter::Parameter(Kind kind, std::string_view name, std::string_view description)
    : kind(kind), name(name), description(description) {}
Parameter::Parameter(const Parameter&) = default;
Parameter::~Parameter() = default;

Parameter& Parameter::required() {
  is_required = true;
  default_value = {};
  return *this;
}

Parameter& Parameter::or_else(std::string_view value) {
  default_value = value;
  return *this;
}

Parameter& Parameter::at_least(double bound) {
  low = bound;
  return *this;
}

Parameter& Parameter::at_most(double bound) {
  high = bound;
  return *this;
}

Parameter& Parameter::above(double bound) {
  excludes_low = true;
  return at_least(bound);
}

Parameter& Parameter::below(double bound) {
  excludes_high = true;
  return at_most(bound);
}

Parameter& Parameter::between(double least, double most) { return at_least(least).at_most(most); }

Parameter& Parameter::list(size_t least, size_t most) {
  least_count = least;
  most_count = most;
  return *this;
}

Parameter& Parameter::nullable() {
  is_nullable = true;
  return *this;
}

Parameter& Parameter::also(std::string_view other_name) {
  other_names.push_back(other_name);
  return *this;
}

Parameter integer(std::string_view name, std::string_view description) { return {Kind::Integer, name, description}; }
Parameter real(std::string_view name, std::string_view description) { return {Kind::Real, name, description}; }
Parameter text(std::string_view name, std::string_view description) { return {Kind::Text, name, description}; }
Parameter scalar(std::string_view name, std::string_view description) { return {Kind::Scalar, name, description}; }
Parameter duration(std::string_view name, std::string_view description) { return {Kind::Duration, name, description}; }

Parameter flag(std::string_view name, std::string_view description) {
  return integer(name, description).between(0, 1).or_else("0");
}

Parameter choice(std::string_view name, std::initializer_list<std::string_view> choices, std::string_view description) {
  Parameter parameter(Kind::Choice, name, description);
  parameter.choices = choices;
  return parameter;
}

Parameter record(std::string_view name, std::initializer_list<Parameter> members, std::string_view description) {
  return with_members(Kind::Record, name, members, description);
}

Parameter records(std::string_view name, std::initializer_list<Parameter> members, std::string_view description) {
  return with_members(Kind::Records, name, members, description);
}

Arguments::Arguments() = default;
Arguments::Arguments(std::vector<Entry> entries) : entries_(std::move(entries)) {}
Arguments::Arguments(const Arguments&) = default;
Arguments& Arguments::operator=(const Arguments&) = default;
Arguments::~Arguments() = default;

const Arguments::Entry& Arguments::entry(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.parameter->name == name) return entry;
  }
  throw error(sqlstate::internal, "parameter {} is not declared", name);
}

const Value& Arguments::scalar(std::string_view name) const {
  const std::vector<Value>& values = entry(name).values;
  if (values.empty()) throw error(sqlstate::internal, "parameter {} has no value", name);
  return values.front();
}

bool Arguments::has(std::string_view name) const { return entry(name).given; }
int64_t Arguments::integer(std::string_view name) const { return scalar(name).as<int64_t>(); }
size_t Arguments::count(std::string_view name) const { return static_cast<size_t>(integer(name)); }
double Arguments::real(std::string_view name) const { return real_of(scalar(name)); }
bool Arguments::flag(std::string_view name) const { return integer(name) != 0; }
std::string Arguments::text(std::string_view name) const { return scalar(name).bytes; }
std::span<const Value> Arguments::scalars(std::string_view name) const { return entry(name).values; }
const Arguments& Arguments::record(std::string_view name) const { return entry(name).records.at(0); }
std::span<const Arguments> Arguments::records(std::string_view name) const {
  return has(name) ? entry(name).records : std::span<const Arguments>();
}

size_t Arguments::choice(std::string_view name) const {
  const std::vector<std::string_view>& choices = entry(name).parameter->choices;
  return std::find(choices.begin(), choices.end(), scalar(name).bytes) - choices.begin();
}

Duration Arguments::duration(std::string_view name) const {
  const int64_t months = integer(name);
  return {months, scalars(name).back().as<int64_t>()};
}

std::vector<int64_t> Arguments::integers(std::string_view name) const {
  std::vector<int64_t> numbers;
  for (const Value& value : scalars(name)) numbers.push_back(value.as<int64_t>());
  return numbers;
}

std::vector<double> Arguments::reals(std::string_view name) const {
  std::vector<double> numbers;
  for (const Value& value : scalars(name)) numbers.push_back(real_of(value));
  return numbers;
}

std::optional<int64_t> whole_number(const Value& number) {
  if (number.type == TypeId::Int64) return number.as<int64_t>();
  const auto real = number.as<double>();
  return real == std::trunc(real) && std::abs(real) < 0x1p63 ? std::optional(static_cast<int64_t>(real)) : std::nullopt;
}

}  // namespace scidb::uaf
