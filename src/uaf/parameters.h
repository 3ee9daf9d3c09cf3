// What a function declares of its FUNC_PARAMS, and the checked values that it then reads.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/value.h"
#include "numeric/axis/times.h"

namespace scidb::uaf {

using numeric::Duration;

struct TimeUnit {
  std::string_view name;
  Duration length;
};
inline constexpr TimeUnit time_units[] = {
    {"CAL_YEARS", {12, 0}},
    {"CAL_MONTHS", {1, 0}},
    {"CAL_DAYS", {0, microseconds_per_day}},
    {"WEEKS", {0, 7 * microseconds_per_day}},
    {"DAYS", {0, microseconds_per_day}},
    {"HOURS", {0, 3600 * microseconds_per_second}},
    {"MINUTES", {0, 60 * microseconds_per_second}},
    {"SECONDS", {0, microseconds_per_second}},
    {"MILLISECONDS", {0, 1000}},
    {"MICROSECONDS", {0, 1}},
};

// Made by the functions below, then narrowed: `integer("LAG", "...").required().at_least(0)`.
struct Parameter {
  enum class Kind { Integer, Real, Choice, Text, Scalar, Duration, Record, Records };
  static constexpr size_t any_count = std::numeric_limits<size_t>::max();

  Parameter(Kind kind, std::string_view name, std::string_view description);
  Parameter(const Parameter&);
  Parameter& operator=(const Parameter&) = delete;
  ~Parameter();

  Parameter& required();
  // The default, as a statement would spell it: "1", "0.05", "BOTH", "5, 5". Text is given without its quotes.
  Parameter& or_else(std::string_view value);
  Parameter& at_least(double low);
  Parameter& at_most(double high);
  Parameter& above(double low);
  Parameter& below(double high);
  Parameter& between(double low, double high);
  // Takes several values instead of one.
  Parameter& list(size_t least = 1, size_t most = any_count);
  // A value may be NULL, which reads as null_real.
  Parameter& nullable();
  // Another spelling of the name. May be repeated.
  Parameter& also(std::string_view other_name);

  Kind kind;
  std::string_view name, description, default_value;
  std::vector<std::string_view> other_names, choices;
  std::vector<Parameter> members;
  double low = -std::numeric_limits<double>::infinity(), high = std::numeric_limits<double>::infinity();
  size_t least_count = 1, most_count = 1;
  bool is_required = false, is_nullable = false, excludes_low = false, excludes_high = false;
};

// Names are in upper case, and descriptions are sentences.
Parameter integer(std::string_view name, std::string_view description);
// Finite.
Parameter real(std::string_view name, std::string_view description);
// 0 or 1, by default 0.
Parameter flag(std::string_view name, std::string_view description);
// Matched in any letter case, quoted or not, and read back as it is spelled here.
Parameter choice(std::string_view name, std::initializer_list<std::string_view> choices, std::string_view description);
// Quoted or a bare word. Its case is kept.
Parameter text(std::string_view name, std::string_view description);
// An Int64, a finite Double, a String, a Date, a DateTime or a DateTimeTz, as it was written.
Parameter scalar(std::string_view name, std::string_view description);
// Above zero.
Parameter duration(std::string_view name, std::string_view description);
// NAME(MEMBER(...), ...), given once or a member at a time. Its required members are required only if it is given.
Parameter record(std::string_view name, std::initializer_list<Parameter> members, std::string_view description);
// NAME[(MEMBER(...), ...), (...)]
Parameter records(std::string_view name, std::initializer_list<Parameter> members, std::string_view description);

// Values that have passed their declarations, with the defaults filled in. A lookup is a search by name, so read them
// when binding, not for each series. To read an undeclared name, or one without a value, is an internal error.
class Arguments {
 public:
  struct Entry {
    const Parameter* parameter;
    bool given = false;
    std::vector<Value> values = {};  // a duration is its months and its microseconds
    std::vector<Arguments> records = {};
  };

  Arguments();
  explicit Arguments(std::vector<Entry> entries);
  Arguments(const Arguments&);
  Arguments& operator=(const Arguments&);
  ~Arguments();

  // Whether the statement has it. A default does not count.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  // An integer that was declared at_least(0) or more.
  size_t count(std::string_view name) const;
  double real(std::string_view name) const;
  bool flag(std::string_view name) const;
  // Of a choice or a text.
  std::string text(std::string_view name) const;
  std::string text_or(std::string_view name, const std::string& otherwise = {}) const {
    return has(name) ? text(name) : otherwise;
  }
  // The place of a choice among those declared, to be cast to an enum in the same order.
  size_t choice(std::string_view name) const;
  const Value& scalar(std::string_view name) const;
  Duration duration(std::string_view name) const;
  // Lists are empty if absent.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::span<const Value> scalars(std::string_view name) const;
  // An absent record, or list of records, holds its members' defaults.
  const Arguments& record(std::string_view name) const;
  std::span<const Arguments> records(std::string_view name) const;

 private:
  const Entry& entry(std::string_view name) const;

  std::vector<Entry> entries_;
};

// Of a parameter's number. Nothing if it has a fraction, or is no int64.
std::optional<int64_t> whole_number(const Value& number);

}  // namespace scidb::uaf
