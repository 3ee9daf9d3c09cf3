#include "array/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>
#include <vector>

#include "array/box.h"
#include "array/calendar.h"

namespace scidb {
namespace {

bool is_digits(std::string_view text) { return text.find_first_not_of("0123456789") == std::string_view::npos; }

template <class T>
std::optional<Value> parse_number(TypeId type, std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (failure != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return Value::of(type, number);
}

std::optional<Value> parse_decimal(std::string_view text) {
  text = trim(text);
  std::string_view digits = text.substr(text.starts_with('-'));
  const size_t point = std::min(digits.find('.'), digits.size());
  const bool is_plain = !digits.empty() && digits != "." && is_digits(digits.substr(0, point)) &&
                        is_digits(digits.substr(std::min(point + 1, digits.size())));
  if (!is_plain && text != "NaN" && digits != "Infinity") return std::nullopt;
  return Value::of(TypeId::Numeric, text);
}

std::optional<std::string> parse_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (const char* pair = digits.data(); pair != digits.data() + digits.size(); pair += 2) {
    uint8_t byte = 0;
    if (std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

void append_hex(std::string& out, std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const unsigned char byte : bytes) out += {digits[byte >> 4], digits[byte & 15]};
}

std::optional<Value> parse_date(std::string_view text) {
  const std::optional<int64_t> time = parse_datetime(text);
  if (!time) return std::nullopt;
  if (is_infinite_time(*time)) return Value::of(TypeId::Date, *time < 0 ? INT32_MIN : INT32_MAX);
  if (*time % microseconds_per_day != 0) return std::nullopt;
  return Value::of(TypeId::Date, static_cast<int32_t>(*time / microseconds_per_day));
}

std::string format_date(int32_t days) {
  if (days == INT32_MAX || days == INT32_MIN) return days < 0 ? "-infinity" : "infinity";
  const std::string midnight = format_civil(civil_from_days(days), 0);
  return midnight.substr(0, midnight.find(' '));
}

template <class T>
void append_number(std::string& out, T number, int digits) {
  std::array<char, 64> text;
  char* const last = text.data() + text.size();
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) number = std::abs(number);
    if (digits != exact_digits) {
      const int precision = std::clamp(digits, 1, 40);
      out.append(text.data(), std::to_chars(text.data(), last, number, std::chars_format::general, precision).ptr);
      return;
    }
  }
  out.append(text.data(), std::to_chars(text.data(), last, number).ptr);
}

// Counts insertions, deletions, changes and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<Value> parse_value(TypeId type, std::string_view text) {
  const auto of_type = [&](const auto& parsed) {
    return parsed ? std::optional(Value::of(type, *parsed)) : std::nullopt;
  };
  switch (type) {
    case TypeId::Void: return std::nullopt;
    case TypeId::Bool: {
      const std::string word = to_lower(trim(text));
      if (word != "true" && word != "false") return std::nullopt;
      return Value::boolean(word == "true");
    }
    case TypeId::Char:
      if (text.size() > 1) return std::nullopt;
      return Value::of<uint8_t>(type, text.empty() ? 0 : text[0]);
    case TypeId::DateTime: return of_type(parse_datetime(text));
    case TypeId::Date: return parse_date(text);
    case TypeId::DateTimeTz: {
      const std::optional<ZonedTime> time = ZonedTime::parse(text);
      return time ? std::optional(Value::of(type, time->to_bytes())) : std::nullopt;
    }
    case TypeId::Binary: return text.starts_with("\\x") ? of_type(parse_hex(text.substr(2))) : Value::of(type, text);
    case TypeId::Uuid: {
      std::string digits(trim(text));
      std::erase(digits, '-');
      return digits.size() == 32 ? of_type(parse_hex(digits)) : std::nullopt;
    }
    case TypeId::Numeric: return parse_decimal(text);
    default:
      return with_storage_type(type, [&]<class T>(T) -> std::optional<Value> {
        if constexpr (std::is_arithmetic_v<T>) {
          return parse_number<T>(type, text);
        } else {
          return Value::of(type, text);
        }
      });
  }
}

void append_value(std::string& out, const Value& value, int digits) {
  if (value.is_null()) {
    out += value.missing == plain_null ? "null" : fmt::format("?{}", value.missing - 1);
    return;
  }
  switch (value.type) {
    case TypeId::Bool: out += value.as<uint8_t>() ? "true" : "false"; break;
    case TypeId::Char: out.append(value.as<char>() != '\0', value.as<char>()); break;
    case TypeId::DateTime: out += format_datetime(value.as<int64_t>()); break;
    case TypeId::Date: out += format_date(value.as<int32_t>()); break;
    case TypeId::DateTimeTz: out += ZonedTime::from_bytes(value.bytes).to_text(); break;
    case TypeId::Binary: append_hex(out += "\\x", value.bytes); break;
    case TypeId::Uuid:
      for (size_t i = 0; i < value.bytes.size(); i += 2) {
        append_hex(out.append(i >= 4 && i <= 10, '-'), std::string_view(value.bytes).substr(i, 2));
      }
      break;
    default:
      with_storage_type(value.type, [&]<class T>(T) {
        if constexpr (std::is_arithmetic_v<T>) {
          append_number(out, value.as<T>(), digits);
        } else {
          out += value.bytes;
        }
      });
  }
}

std::string to_text(const Value& value, int digits) {
  std::string text;
  append_value(text, value, digits);
  return text;
}

std::string to_literal(const Value& value) {
  if (value.missing > plain_null) return fmt::format("missing({})", value.missing - 1);
  const bool is_bare = value.is_null() || value.type == TypeId::Bool || is_number(value.type);
  return is_bare ? to_text(value) : quote_text(to_text(value));
}

std::string quote_text(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char letter : text) quoted.append(letter == quote || letter == '\\', '\\') += letter;
  return quoted += quote;
}

std::string quote_name(std::string_view name) {
  constexpr std::array<std::string_view, 13> reserved = {"and", "as",  "asc", "between", "desc", "false", "inf",
                                                         "is",  "nan", "not", "null",    "or",   "true"};
  const auto is_plain = [](unsigned char letter) { return letter < 128 && (std::isalnum(letter) || letter == '_'); };
  const std::string_view word = name.substr(name.starts_with('$'));
  const bool bare = !word.empty() && !is_digits(word.substr(0, 1)) && std::all_of(word.begin(), word.end(), is_plain) &&
                    std::find(reserved.begin(), reserved.end(), to_lower(name)) == reserved.end();
  return bare ? std::string(name) : quote_text(name, '"');
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string spelling_hint(std::string_view name, std::span<const std::string> candidates) {
  constexpr size_t longest_name = 256;
  if (name.size() > longest_name) return {};
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(1, name.size() / 2) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(to_lower(name), to_lower(candidate.substr(0, longest_name)));
    if (distance < least) {
      least = distance;
      nearest = &candidate;
    }
  }
  return nearest ? fmt::format("Did you mean \"{}\"?", *nearest) : std::string();
}

}  // namespace scidb
