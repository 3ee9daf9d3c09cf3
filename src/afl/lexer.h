#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

#include "array/value.h"

namespace scidb::afl {

struct Token {
  enum class Kind { End, Word, QuotedName, Literal, Parameter, Symbol };

  bool is_name() const { return kind == Kind::Word || kind == Kind::QuotedName; }

  Kind kind;
  size_t position, end;
  std::string text = {};  // a name, or a symbol
  std::string word = {};  // a word in lower case, or a symbol
  Value value = {};
};

// Reads tokens as they are asked for, so that the text may go on in another language.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  const Token& peek(size_t ahead = 0);
  Token next();
  // Where the last token that was taken ends.
  size_t taken() const { return taken_; }

 private:
  Token scan();
  void skip_blanks_and_comments();
  Token scan_number();
  std::string scan_quoted();

  std::string_view text_;
  size_t at_ = 0, taken_ = 0;
  std::deque<Token> ahead_;
};

}  // namespace scidb::afl
