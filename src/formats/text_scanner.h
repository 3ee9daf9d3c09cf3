// The tokens of SciDB's text format.
#pragma once

#include <string>
#include <string_view>

#include "formats/records.h"

namespace scidb::formats {

class TextScanner {
 public:
  static constexpr CharSet blanks{" \t\r\n\f\v"};
  static constexpr CharSet word_ends{" \t\r\n\f\v()[]{},;"};

  explicit TextScanner(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  // The next character that is not blank, or 0 at the end.
  char peek() {
    while (at_ != end_ && blanks(*at_)) ++at_;
    return at_ == end_ ? '\0' : *at_;
  }
  bool accept(char expected) {
    if (peek() != expected) return false;
    ++at_;
    return true;
  }
  bool at_end() const { return at_ == end_; }
  const char* position() const { return at_; }
  const char* end() const { return end_; }
  void move_to(const char* at) { at_ = at; }
  std::string_view rest() const { return {at_, end_}; }

  // A word, which may be empty, or text in quotes of either kind.
  Field read_value();

  // The length of the longest start of the text that ends between two cells.
  static size_t whole_cells(std::string_view text);

 private:
  const char* at_;
  const char* end_;
  std::string unescaped_;
};

}  // namespace scidb::formats
