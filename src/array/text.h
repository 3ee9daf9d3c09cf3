// Single values to and from text. Quoting and nulls belong to each file format.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "array/value.h"

namespace scidb {

// As a count of digits: as few as read back to the same number.
inline constexpr int exact_digits = 0;
// What iquery prints.
inline constexpr int display_digits = 6;

// Gives nothing if the text is not a value of that type, or is out of its range. Blanks around a number are allowed.
std::optional<Value> parse_value(TypeId type, std::string_view text);

// A missing value is written as `null` or `?code`.
void append_value(std::string& out, const Value& value, int digits = exact_digits);
std::string to_text(const Value& value, int digits = exact_digits);
// The value as AFL would spell it, with quotes where it needs them.
std::string to_literal(const Value& value);

// Between quotes, with backslashes before quotes and backslashes.
std::string quote_text(std::string_view text, char quote = '\'');
// The name as AFL reads it: in double quotes unless it is a plain identifier.
std::string quote_name(std::string_view name);

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
// A hint of the form `Did you mean "x"?`, or an empty string if no candidate is near.
std::string spelling_hint(std::string_view name, std::span<const std::string> candidates);

}  // namespace scidb
