// Cutting CSV and TSV into records and fields.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/text_blocks.h"

namespace scidb::formats {

struct Punctuation {
  // As the quote: whichever of the two kinds first starts a field.
  static constexpr char guess = '?';

  char delimiter = ',';
  char quote = '"';         // or 0 for none. Inside, it is doubled; inside single quotes a backslash escapes it too.
  bool escapes = false;     // TSV's backslashes
  bool trims = false;       // blanks around a field
  bool guarded = false;     // text may have been guarded against spreadsheets
  bool quotes_all = false;  // so quotes around nothing do not make it a string
};

// Whether a spreadsheet would take the text for a formula, now or after one more apostrophe is taken off its start.
// Such text is guarded by an apostrophe.
bool needs_guard(std::string_view text);

// The length of the whole records at the start of the text. Settles a quote that was still to be guessed.
size_t whole_records(std::string_view text, Punctuation& punctuation);

struct Field {
  std::string_view raw;   // with its escapes
  std::string_view text;  // lasts until the next field is read
  bool quoted = false;
  const char* fault = nullptr;  // what is wrong with its quotes
};

class RecordScanner {
 public:
  RecordScanner(std::string_view text, const Punctuation& punctuation);

  bool at_end() const { return at_ == end_; }
  const char* position() const { return at_; }
  const char* end() const { return end_; }
  // For a caller that has read a field itself, up to one of field_ends().
  void move_to(const char* field_end) { at_ = field_end; }
  const CharSet& field_ends() const { return field_ends_; }

  Field read_field();
  // Steps over what ends a field. False if that also ends the record.
  bool next_field() {
    if (at_ == end_) return false;
    const char separator = *at_++;
    if (separator == '\r' && at_ != end_ && *at_ == '\n') ++at_;
    return separator == punctuation_.delimiter;
  }
  // Steps over the record if it holds nothing or, with `or_delimiters`, only blanks and delimiters.
  bool skip_blank_record(bool or_delimiters);
  // The slow way, for a look at a file's first lines.
  std::vector<std::string> read_record();

 private:
  Field read_quoted();
  bool is_padding(char character) const { return (character == ' ' || character == '\t') && !field_ends_(character); }

  const char* at_;
  const char* end_;
  Punctuation punctuation_;
  CharSet field_ends_;
  std::string unescaped_;
};

// A place near the end of the text that is outside quotes whatever came before it, or 0. It spares a search for a cut
// most of the text. A quote opens only after one of `separators`.
size_t late_place_outside_quotes(std::string_view text, char quote, const CharSet& separators);
// About how often the character occurs, on the high side.
size_t estimate_count(std::string_view text, char character);

// The character that a backslash and this letter stand for.
char unescape(char letter);
// The same for each backslash of the text. May use `storage`.
std::string_view unescape(std::string_view text, std::string& storage);

}  // namespace scidb::formats
