#include "formats/text_scanner.h"

#include <algorithm>

namespace scidb::formats {
namespace {

bool is_quote(char character) { return character == '\'' || character == '"'; }

size_t closing_quote(std::string_view text, size_t opening) {
  for (size_t at = text.find(text[opening], opening + 1); at != std::string_view::npos;
       at = text.find(text[opening], at + 1)) {
    const size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return std::string_view::npos;
}

bool is_escaped(std::string_view text, size_t at) { return at > 0 && text[at - 1] == '\\'; }

// The last place in [from, to) where a cell, a position or a row starts, or else 0.
size_t last_opening(std::string_view text, size_t from, size_t to) {
  static constexpr CharSet openings("([{");
  for (size_t at = to; at-- > from;) {
    if (openings(text[at]) && !is_escaped(text, at)) return at;
  }
  return 0;
}

struct Cuts {
  size_t opening = 0, comma = std::string_view::npos;
};

// The last of each outside quotes, as `from` is. A comma is looked for only until there is an opening.
Cuts last_cuts(std::string_view text, size_t from) {
  Cuts cuts;
  size_t next_single = text.find('\'', from), next_double = text.find('"', from);
  while (from < text.size()) {
    if (next_single < from) next_single = text.find('\'', from);
    if (next_double < from) next_double = text.find('"', from);
    const size_t quote = std::min({next_single, next_double, text.size()});
    cuts.opening = std::max(cuts.opening, last_opening(text, from, quote));
    const size_t comma = cuts.opening == 0 ? text.substr(from, quote - from).rfind(',') : std::string_view::npos;
    if (comma != std::string_view::npos && !is_escaped(text, from + comma)) cuts.comma = from + comma;
    if (quote == text.size()) break;
    const size_t closing = quote == 0 || TextScanner::word_ends(text[quote - 1]) ? closing_quote(text, quote) : quote;
    from = closing == std::string_view::npos ? std::string_view::npos : closing + 1;
  }
  return cuts;
}

}  // namespace

Field TextScanner::read_value() {
  Field field = {{}, {}, is_quote(peek())};
  const std::string_view text = rest();
  size_t length = 0;
  if (field.quoted) {
    length = closing_quote(text, 0) + 1;
    if (length == 0) return {text, text, true, "has a quote that is not closed"};
  } else {
    while (length < text.size() && !word_ends(text[length])) length += text[length] == '\\' ? 2 : 1;
  }
  field.raw = text.substr(0, length);
  field.text = field.quoted ? text.substr(1, length - 2) : field.raw;
  at_ += field.raw.size();
  field.text = unescape(field.text, unescaped_);
  return field;
}

size_t TextScanner::whole_cells(std::string_view text) {
  // With quotes of both kinds, one may be inside the other.
  const bool has_single = text.find('\'') != std::string_view::npos,
             has_double = text.find('"') != std::string_view::npos;
  const size_t late =
      has_single == has_double ? 0 : late_place_outside_quotes(text, has_single ? '\'' : '"', word_ends);
  Cuts cuts = last_cuts(text, late);
  if (cuts.opening == 0 && late > 0) cuts = last_cuts(text, 0);
  if (cuts.opening > 0 || cuts.comma == std::string_view::npos) return cuts.opening;
  // Values without parentheses: any comma will do, once the bracket that the text may start with has closed.
  const size_t closed = text[0] == '(' ? std::string_view::npos : text[0] == '{' ? text.find('}') : 0;
  return cuts.comma > closed ? cuts.comma + 1 : 0;
}

}  // namespace scidb::formats
