#include "uaf/values.h"

#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "uaf/lexer.h"

namespace scidb::uaf {
namespace {

using Kind = Parameter::Kind;

std::string range_text(const Parameter& parameter) {
  const bool has_low = std::isfinite(parameter.low), has_high = std::isfinite(parameter.high);
  if (has_low && has_high && !parameter.excludes_low && !parameter.excludes_high) {
    return fmt::format(" from {} to {}", parameter.low, parameter.high);
  }
  std::string text;
  if (has_low) text += fmt::format(" {} {}", parameter.excludes_low ? "above" : "of at least", parameter.low);
  if (!has_high) return text;
  return text + fmt::format("{} {} {}", has_low ? " and" : "",
                            parameter.excludes_high ? "below"
                            : has_low               ? "at most"
                                                    : "of at most",
                            parameter.high);
}

std::string one_allowed_value(const Parameter& parameter) {
  switch (parameter.kind) {
    case Kind::Integer:
      return parameter.low == 0 && parameter.high == 1 ? "0 or 1" : "an integer" + range_text(parameter);
    case Kind::Real: return "a number" + range_text(parameter);
    case Kind::Choice: return listed(std::vector<std::string>(parameter.choices.begin(), parameter.choices.end()));
    case Kind::Text: return "text";
    case Kind::Scalar: return "a number, text, a date or a timestamp";
    case Kind::Duration: return "a duration such as DAYS(7) or CAL_MONTHS(1)";
    case Kind::Record: return "a record";
    default: return "a list of records in square brackets";
  }
}

// Text is read as a number, since a driver often sends one so.
std::optional<double> number_of(const Value& value) {
  if (value.is_null()) return std::nullopt;
  if (is_number(value.type)) return cast_value(value, TypeId::Double).as<double>();
  if (value.type == TypeId::Bool) return value.as<uint8_t>();
  const std::optional<Value> parsed =
      value.type == TypeId::String ? parse_value(TypeId::Double, value.bytes) : std::nullopt;
  return parsed ? std::optional(parsed->as<double>()) : std::nullopt;
}

std::optional<Value> checked_number(const Parameter& parameter, const Value& value) {
  const std::optional<double> number = number_of(value);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (parameter.excludes_low ? *number <= parameter.low : *number < parameter.low) return std::nullopt;
  if (parameter.excludes_high ? *number >= parameter.high : *number > parameter.high) return std::nullopt;
  // A double would round so large an integer, such as a time in nanoseconds.
  if (parameter.kind == Kind::Real && std::abs(*number) < 0x1p53) return Value::real(*number);
  if (value.type == TypeId::Int64) return value;
  if (parameter.kind == Kind::Real) return Value::real(*number);
  const std::optional<int64_t> whole = whole_number(Value::real(*number));
  return whole ? std::optional(Value::integer(*whole)) : std::nullopt;
}

// A statement's parameter can be of any type, but functions expect only those that a literal can have.
std::optional<Value> checked_scalar(const Value& value) {
  if (value.type == TypeId::Int64 || value.type == TypeId::String || is_time(value.type)) return value;
  if (!is_number(value.type)) return std::nullopt;
  const Value number = cast_value(value, TypeId::Double);
  return std::isfinite(number.as<double>()) ? std::optional(number) : std::nullopt;
}

// Nothing if the parameter does not allow the value.
std::optional<Value> checked_value(const Parameter& parameter, const Value& value) {
  if (value.is_null()) return parameter.is_nullable ? std::optional(value) : std::nullopt;
  switch (parameter.kind) {
    case Kind::Integer:
    case Kind::Real: return checked_number(parameter, value);
    case Kind::Text: return Value::string(to_text(value));
    case Kind::Scalar: return checked_scalar(value);
    case Kind::Choice:
      for (const std::string_view choice : parameter.choices) {
        if (to_lower(choice) == to_lower(to_text(value))) return Value::string(choice);
      }
      return std::nullopt;
    default: return std::nullopt;
  }
}

std::vector<Value> default_values(const Parameter& parameter) {
  std::vector<Value> values;
  for (std::string_view rest = parameter.default_value; !rest.empty();) {
    const std::string_view word = parameter.most_count > 1 ? rest.substr(0, rest.find(',')) : rest;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    // A default may lie outside the range, to stand for "choose".
    const std::optional<Value> value = parameter.kind == Kind::Integer ? parse_value(TypeId::Int64, word)
                                       : parameter.kind == Kind::Real  ? parse_value(TypeId::Double, word)
                                                                       : checked_value(parameter, Value::string(word));
    if (!value) throw error(sqlstate::internal, "parameter {} does not allow its default", parameter.name);
    values.push_back(*value);
  }
  return values;
}

class ArgumentBinder {
 public:
  explicit ArgumentBinder(Environment& environment) : environment_(environment) {}

  // `owner` is null for a record that was not given.
  Arguments bind(std::span<const Parameter> declared, std::span<const Item* const> items, const Item* owner) {
    std::vector<std::vector<const Item*>> uses(declared.size());
    for (const Item* item : items) uses[place_of(declared, *item, *owner)].push_back(item);
    std::vector<Arguments::Entry> entries;
    for (size_t place = 0; place < declared.size(); ++place) {
      const Parameter& parameter = declared[place];
      entries.push_back(entry(parameter, uses[place]));
      if (!owner || !parameter.is_required || !uses[place].empty()) continue;
      throw error(sqlstate::invalid_parameter, "parameter {} is required", parameter.name)
          .with_detail(fmt::format("It takes {}. {}", allowed_values(parameter), parameter.description))
          .at(owner->position);
    }
    return Arguments(std::move(entries));
  }

  static std::vector<const Item*> pointers_to(std::span<const Item> items) {
    std::vector<const Item*> pointers;
    for (const Item& item : items) pointers.push_back(&item);
    return pointers;
  }

 private:
  static size_t place_of(std::span<const Parameter> declared, const Item& item, const Item& owner) {
    std::vector<std::string> known;
    const bool has_name = item.kind == Item::Kind::Call || item.kind == Item::Kind::Records;
    for (const Parameter& parameter : declared) {
      const auto is_it = [&](std::string_view name) { return has_name && to_upper(name) == item.text; };
      const std::vector<std::string_view>& others = parameter.other_names;
      if (is_it(parameter.name) || std::any_of(others.begin(), others.end(), is_it)) return known.size();
      known.emplace_back(parameter.name);
    }
    throw unknown_item(item, owner.text, known);
  }

  static Error not_allowed(const Parameter& parameter, std::string_view found, size_t position) {
    return error(sqlstate::invalid_parameter, "parameter {} must be {}, not {:.60}", parameter.name,
                 allowed_values(parameter), found)
        .at(position);
  }

  Arguments::Entry entry(const Parameter& parameter, std::span<const Item* const> uses) {
    Arguments::Entry entry{&parameter, !uses.empty()};
    for (const Item* use : uses) {
      if ((use->kind == Item::Kind::Records) == (parameter.kind == Kind::Records)) continue;
      throw not_allowed(parameter, use->kind == Item::Kind::Records ? "[...]" : "(...)", use->position);
    }
    if (parameter.kind == Kind::Record) {
      std::vector<const Item*> members;
      for (const Item* use : uses) {
        for (const Item& member : use->items) members.push_back(&member);
      }
      entry.records.push_back(bind(parameter.members, members, uses.empty() ? nullptr : uses.front()));
    } else if (uses.empty()) {
      entry.values = default_values(parameter);
      if (parameter.kind == Kind::Records) entry.records.push_back(bind(parameter.members, {}, nullptr));
    } else if (parameter.kind == Kind::Records) {
      for (const Item& record : uses.front()->items) {
        const Item owner{Item::Kind::Call, record.position, uses.front()->text};
        entry.records.push_back(bind(parameter.members, pointers_to(record.items), &owner));
      }
    } else {
      entry.values = values(parameter, *uses.front());
    }
    // To say the same twice is harmless, and real statements do.
    for (size_t use = 1; use < uses.size() && parameter.kind != Kind::Record; ++use) {
      if (parameter.kind != Kind::Records && values(parameter, *uses[use]) == entry.values) continue;
      throw error(sqlstate::invalid_parameter, "parameter {} is given twice", parameter.name).at(uses[use]->position);
    }
    return entry;
  }

  std::vector<Value> values(const Parameter& parameter, const Item& use) {
    const size_t count = use.items.size();
    if (count < parameter.least_count || count > parameter.most_count) {
      throw not_allowed(parameter, fmt::format("{} value{}", count, count == 1 ? "" : "s"), use.position);
    }
    std::vector<Value> values;
    for (const Item& item : use.items) {
      if (item.kind == Item::Kind::Call || item.kind == Item::Kind::Records) {
        const auto length = parameter.kind == Kind::Duration ? duration_of(item, environment_) : std::nullopt;
        if (!length) throw not_allowed(parameter, item.text + "(...)", item.position);
        return {Value::integer(length->months), Value::integer(length->microseconds)};
      }
      const Value given = value_of(item, environment_);
      const std::optional<Value> value = checked_value(parameter, given);
      if (!value) throw not_allowed(parameter, to_literal(given), item.position);
      values.push_back(*value);
    }
    return values;
  }

  Environment& environment_;
};

}  // namespace

std::optional<Value> parse_time(std::string_view spelling) {
  std::string text(trim(spelling));
  constexpr size_t compact_date = std::string_view("YYYYMMDD").size();
  if (std::min(text.find_first_not_of("0123456789"), text.size()) == compact_date) text.insert(6, "-").insert(4, "-");
  if (const std::optional<int64_t> time = parse_datetime(text)) {
    const Value value = Value::of(TypeId::DateTime, *time);
    return text.find(':') == std::string::npos ? cast_value(value, TypeId::Date) : value;
  }
  return parse_value(TypeId::DateTimeTz, text);
}

Value value_of(const Item& item, Environment& environment) {
  if (item.kind == Item::Kind::Literal) return item.value;
  if (item.kind == Item::Kind::Name) return Value::string(item.text);
  if (item.kind != Item::Kind::Parameter) throw error(sqlstate::syntax_error, "expected a value").at(item.position);
  try {
    return environment.parameter(item.value.as<int64_t>());
  } catch (Error& failure) {
    throw std::move(failure).at(item.position);
  }
}

std::optional<Duration> duration_of(const Item& item, Environment& environment) {
  for (const auto& [name, length] : time_units) {
    if (item.kind != Item::Kind::Call || name != item.text) continue;
    constexpr int64_t most_months = 120'000, most_microseconds = most_months * 31 * microseconds_per_day;
    const int64_t most = length.months ? most_months / length.months : most_microseconds / length.microseconds;
    const Parameter count = integer(name, {}).required().between(1, static_cast<double>(most));
    const int64_t times = bind_arguments({&count, 1}, {&item, 1}, item, environment).integer(name);
    return Duration{length.months * times, length.microseconds * times};
  }
  return std::nullopt;
}

Arguments bind_arguments(std::span<const Parameter> declared, std::span<const Item> items, const Item& owner,
                         Environment& environment) {
  return ArgumentBinder(environment).bind(declared, ArgumentBinder::pointers_to(items), &owner);
}

Arguments bind_positional(std::span<const Parameter> declared, const Item& call, Environment& environment) {
  if (call.items.size() > declared.size()) {
    throw error(sqlstate::invalid_parameter, "it takes {} arguments, not {}", declared.size(), call.items.size())
        .at(call.items[declared.size()].position);
  }
  std::vector<Item> named;
  for (size_t place = 0; place < call.items.size(); ++place) {
    const Item& item = call.items[place];
    if (value_of(item, environment).is_null()) continue;
    named.push_back({.position = item.position, .text = to_upper(declared[place].name), .items = {item}});
  }
  return bind_arguments(declared, named, call, environment);
}

std::string allowed_values(const Parameter& parameter) {
  std::string each = one_allowed_value(parameter) + (parameter.is_nullable ? " or NULL" : "");
  const size_t least = parameter.least_count, most = parameter.most_count;
  if (most == 1) return each;
  const std::string count = least == most                  ? std::to_string(least)
                            : most == Parameter::any_count ? fmt::format("{} or more", least)
                                                           : fmt::format("{} to {}", least, most);
  return fmt::format("{} values, each {}", count, each);
}

std::string listed(std::span<const std::string> words, std::string_view conjunction) {
  std::string text;
  for (size_t place = 0; place < words.size(); ++place) {
    if (place > 0) text += place + 1 == words.size() ? fmt::format(" {} ", conjunction) : ", ";
    text += words[place];
  }
  return text;
}

Error unknown_item(const Item& item, std::string_view owner, std::span<const std::string> known) {
  const std::string allowed = known.empty() ? "none" : listed(known, "and");
  if (item.kind != Item::Kind::Call && item.kind != Item::Kind::Records) {
    return error(sqlstate::syntax_error, "expected NAME(...) in {}, which takes {}", owner, allowed).at(item.position);
  }
  return error(sqlstate::invalid_parameter, "unknown parameter {:.60}; {} takes {}", item.text, owner, allowed)
      .with_hint(spelling_hint(item.text, known))
      .at(item.position);
}

std::optional<size_t> find_name(std::span<const Field> fields, const Name& name) {
  const std::string wanted = to_lower(name.text);
  std::vector<size_t> alike;
  for (size_t place = 0; place < fields.size(); ++place) {
    if (fields[place].name == name.text) return place;
    if (to_lower(fields[place].name) == wanted) alike.push_back(place);
  }
  if (alike.size() < 2) return alike.empty() ? std::nullopt : std::optional(alike.front());
  throw error(sqlstate::ambiguous_column, "\"{}\" could be column \"{}\" or \"{}\"", name.text, fields[alike[0]].name,
              fields[alike[1]].name)
      .at(name.position);
}

}  // namespace scidb::uaf
