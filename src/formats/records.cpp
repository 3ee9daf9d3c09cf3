#include "formats/records.h"

#include <algorithm>
#include <cstring>

namespace scidb::formats {
namespace {

bool starts_field(std::string_view text, size_t at, const Punctuation& punctuation) {
  const char delimiter = punctuation.delimiter;
  while (punctuation.trims && at > 0 && (text[at - 1] == ' ' || text[at - 1] == '\t') && text[at - 1] != delimiter)
    --at;
  return at == 0 || text[at - 1] == delimiter || text[at - 1] == '\n' || text[at - 1] == '\r';
}

size_t opening_quote(std::string_view text, size_t from, char quote, const Punctuation& punctuation) {
  size_t at = text.find(quote, from);
  while (at != std::string_view::npos && !starts_field(text, at, punctuation)) at = text.find(quote, at + 1);
  return at;
}

// `plain` is cleared if there is an escape on the way.
size_t end_of_quoted_field(std::string_view text, size_t opening, bool& plain) {
  const char quote = text[opening];
  for (size_t at = opening + 1; at < text.size(); ++at) {
    const bool escape = text[at] == '\\' && quote == '\'';
    if (!escape && text[at] != quote) continue;
    if (!escape && (at + 1 == text.size() || text[at + 1] != quote)) return at;
    plain = false;
    ++at;
  }
  return std::string_view::npos;
}

// The end of the last whole record that ends after `from`, which is outside quotes, or 0.
size_t last_record_end(std::string_view text, size_t from, const Punctuation& punctuation) {
  const bool has_quotes = punctuation.quote != 0 && punctuation.quote != Punctuation::guess;
  size_t cut = 0;
  while (from < text.size()) {
    const size_t opening =
        has_quotes ? opening_quote(text, from, punctuation.quote, punctuation) : std::string_view::npos;
    size_t end = std::min(opening, text.size());
    while (end > from && text[end - 1] != '\n' && text[end - 1] != '\r') --end;
    if (end > from) cut = end;
    bool plain = true;
    const size_t closing =
        opening == std::string_view::npos ? std::string_view::npos : end_of_quoted_field(text, opening, plain);
    from = closing == std::string_view::npos ? std::string_view::npos : closing + 1;
  }
  return cut;
}

}  // namespace

// A quote after an ordinary character either closes a string or lies in a bare word.
size_t late_place_outside_quotes(std::string_view text, char quote, const CharSet& separators) {
  constexpr size_t tail = 4096;
  for (size_t at = text.size() > tail ? text.size() - tail : 0; at > 0;) {
    const void* found = memrchr(text.data() + 1, quote, at);
    if (!found) break;
    at = static_cast<const char*>(found) - text.data() - 1;
    if (!separators(text[at]) && text[at] != quote && text[at] != '\\' && text[at + 2] != quote) return at + 2;
  }
  return 0;
}

size_t estimate_count(std::string_view text, char character) {
  const std::string_view sample = text.substr(text.size() / 2, 16384);
  return 16 +
         std::count(sample.begin(), sample.end(), character) * (text.size() + text.size() / 16) / (sample.size() + 1);
}

bool needs_guard(std::string_view text) {
  static constexpr CharSet starts_formula("=+-@\t\r\n");
  const size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos && starts_formula(text[first]);
}

char unescape(char letter) {
  switch (letter) {
    case 'n': return '\n';
    case 't': return '\t';
    case 'r': return '\r';
    case 'f': return '\f';
    case 'v': return '\v';
    case '0': return '\0';
    default: return letter;
  }
}

std::string_view unescape(std::string_view text, std::string& storage) {
  if (text.find('\\') == std::string_view::npos) return text;
  storage.clear();
  for (size_t i = 0; i < text.size(); ++i)
    storage += text[i] == '\\' && i + 1 < text.size() ? unescape(text[++i]) : text[i];
  return storage;
}

size_t whole_records(std::string_view text, Punctuation& punctuation) {
  if (punctuation.quote == Punctuation::guess) {
    const size_t first = std::min(opening_quote(text, 0, '"', punctuation), opening_quote(text, 0, '\'', punctuation));
    if (first != std::string_view::npos) punctuation.quote = text[first];
  }
  // The last byte may be the first half of a line end.
  if (text.ends_with('\r')) text.remove_suffix(1);
  const CharSet separators(std::string{punctuation.delimiter, '\n', '\r', ' ', '\t'});
  const size_t late = late_place_outside_quotes(text, punctuation.quote, separators);
  const size_t cut = last_record_end(text, late, punctuation);
  return cut > 0 || late == 0 ? cut : last_record_end(text, 0, punctuation);
}

RecordScanner::RecordScanner(std::string_view text, const Punctuation& punctuation)
    : at_(text.data()),
      end_(text.data() + text.size()),
      punctuation_(punctuation),
      field_ends_(std::string{punctuation.delimiter, '\n', '\r'}) {
  if (punctuation_.quote == Punctuation::guess) punctuation_.quote = 0;
}

Field RecordScanner::read_field() {
  while (punctuation_.trims && at_ != end_ && is_padding(*at_)) ++at_;
  if (at_ != end_ && *at_ == punctuation_.quote && punctuation_.quote != 0) return read_quoted();
  const char* first = at_;
  const char* last = first;
  while (last != end_ && !field_ends_(*last)) ++last;
  at_ = last;
  while (punctuation_.trims && last != first && is_padding(last[-1])) --last;
  const std::string_view raw(first, last - first);
  return {raw, punctuation_.escapes ? unescape(raw, unescaped_) : raw};
}

Field RecordScanner::read_quoted() {
  const std::string_view rest(at_, end_ - at_);
  bool plain = true;
  const size_t closing = end_of_quoted_field(rest, 0, plain);
  if (closing == std::string_view::npos) {
    at_ = end_;
    return {rest, rest, true, "has a quote that is not closed"};
  }
  Field field = {rest.substr(0, closing + 1), rest.substr(1, closing - 1), true};
  for (at_ += closing + 1; at_ != end_ && !field_ends_(*at_); ++at_) {
    if (is_padding(*at_)) continue;
    field.fault = "goes on after its closing quote";
    field.raw = {rest.data(), at_ + 1};
  }
  field.quoted = !field.text.empty() || !punctuation_.quotes_all;
  if (!field.quoted && !field.fault) field.raw = {};
  if (!plain) {
    unescaped_.clear();
    for (size_t i = 0; i < field.text.size(); ++i) {
      const bool escapes = field.text[i] == rest[0] || (field.text[i] == '\\' && rest[0] == '\'');
      if (escapes && (field.text[i + 1] == rest[0] || field.text[i + 1] == '\\')) ++i;
      unescaped_ += field.text[i];
    }
    field.text = unescaped_;
  }
  if (punctuation_.guarded && rest[0] == '"' && field.text.starts_with('\'') && needs_guard(field.text)) {
    field.text.remove_prefix(1);
  }
  return field;
}

bool RecordScanner::skip_blank_record(bool or_delimiters) {
  const char* at = at_;
  while (or_delimiters && at != end_ && (*at == punctuation_.delimiter || is_padding(*at))) ++at;
  if (at != end_ && *at != '\n' && *at != '\r') return false;
  at_ = at;
  next_field();
  return true;
}

std::vector<std::string> RecordScanner::read_record() {
  // More fields than an array can have attributes need not be told apart.
  constexpr size_t most_fields = 4096;
  std::vector<std::string> fields;
  do {
    const Field field = read_field();
    if (fields.size() < most_fields) fields.emplace_back(field.text);
  } while (next_field());
  return fields;
}

}  // namespace scidb::formats
