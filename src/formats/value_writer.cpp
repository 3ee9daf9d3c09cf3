#include "formats/value_writer.h"

#include <charconv>
#include <cmath>

#include "formats/cell_builder.h"
#include "formats/records.h"

namespace scidb::formats {
namespace {

using Quoting = ValueStyle::Quoting;

template <class T>
void write_number(ByteWriter& out, T number, int digits) {
  constexpr size_t longest = 40;
  char* first = out.room(longest);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) return out.append("nan");
    if (digits != exact_digits) {
      return out.advance(std::to_chars(first, first + longest, number, std::chars_format::general, digits).ptr - first);
    }
  }
  out.advance(std::to_chars(first, first + longest, number).ptr - first);
}

// The letter that follows a backslash in place of a control character, or 0.
char escape_letter(char character) {
  switch (character) {
    case '\n': return 'n';
    case '\t': return 't';
    case '\r': return 'r';
    case '\f': return 'f';
    case '\0': return '0';
    default: return 0;
  }
}

void write_unquoted(ByteWriter& out, std::string_view text) {
  // A backslash in its last character keeps text such as `null` from being read as missing.
  const bool looks_missing = text != "\\N" && parse_missing(text);
  if (looks_missing && text[0] == '?') out.put('\\');
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i] == '\f' ? 0 : escape_letter(text[i]);
    if (letter || text[i] == '\\' || (looks_missing && text[0] != '?' && i + 1 == text.size())) out.put('\\');
    out.put(letter ? letter : text[i]);
  }
}

void write_char(ByteWriter& out, char character, const ValueStyle& style) {
  const char letter = escape_letter(character);
  if (letter && style.quoting == Quoting::Backslash)
    return out.append(std::string{style.quote, '\\', letter, style.quote});
  write_string(out, {&character, character != '\0'}, style);
}

}  // namespace

void write_integer(ByteWriter& out, int64_t number) { write_number(out, number, exact_digits); }

void write_string(ByteWriter& out, std::string_view text, const ValueStyle& style) {
  if (style.quoting == Quoting::None) return write_unquoted(out, text);
  const char quote = style.quote, escape = style.quoting == Quoting::Csv && quote == '"' ? '"' : '\\';
  char* const first = out.room(2 * text.size() + 3);
  char* at = first;
  *at++ = quote;
  if (style.guarded && needs_guard(text)) *at++ = '\'';
  for (const char character : text) {
    if (character == quote || character == escape) *at++ = escape;
    *at++ = character;
  }
  *at++ = quote;
  out.advance(at - first);
}

void write_value(ByteWriter& out, const Column& column, size_t row, const ValueStyle& style) {
  if (column.is_missing(row)) {
    const uint8_t missing = column.missing_bytes()[row];
    if (missing == plain_null) return out.append(style.null);
    out.put('?');
    return write_integer(out, missing - 1);
  }
  if (is_number(column.type)) {
    return with_storage_type(column.type, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) write_number(out, column.data<T>()[row], style.digits);
    });
  }
  switch (column.type) {
    case TypeId::Void: return out.append(style.null);
    case TypeId::Bool: return out.append(column.data<uint8_t>()[row] ? "true" : "false");
    case TypeId::Char: return write_char(out, column.data<char>()[row], style);
    case TypeId::String: return write_string(out, column.data<std::string_view>()[row], style);
    case TypeId::Numeric:
      // Stored bytes can be forged, and only a number may go without quotes.
      if (parse_value(TypeId::Numeric, column.data<std::string_view>()[row])) {
        return out.append(column.data<std::string_view>()[row]);
      }
      [[fallthrough]];
    default: return write_string(out, to_text(column.at(row)), style);
  }
}

}  // namespace scidb::formats
