#include "uaf/lexer.h"

#include <algorithm>

#include "array/error.h"
#include "array/text.h"
#include "engine/runtime.h"

namespace scidb::uaf {
namespace {

using TokenKind = Token::Kind;

constexpr size_t max_tokens = 1'000'000;

char upper(char letter) { return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter; }
bool starts_word(char letter) {
  return (upper(letter) >= 'A' && upper(letter) <= 'Z') || letter == '_' || letter & 0x80;
}

class Scanner {
 public:
  Scanner(std::string_view text, size_t position) : text_(text), at_(position) {}

  Token next() {
    skip_blanks_and_comments();
    const size_t start = at_;
    const TokenKind kind = scan();
    return {kind, start, text_.substr(start, at_ - start)};
  }

 private:
  char ahead(size_t count = 0) const { return at_ + count < text_.size() ? text_[at_ + count] : '\0'; }
  bool sees(std::string_view start) const { return text_.substr(at_).starts_with(start); }

  void skip_blanks_and_comments() {
    while ((at_ = std::min(text_.find_first_not_of(" \t\r\n\f\v", at_), text_.size())) < text_.size()) {
      checkpoint();
      if (sees("--")) {
        at_ = text_.find_first_of("\r\n", at_);
      } else if (sees("/*")) {
        skip_comment();
      } else {
        return;
      }
    }
  }

  void skip_comment() {
    const size_t start = at_;
    for (size_t depth = 0; at_ < text_.size();) {
      checkpoint();
      const int change = sees("/*") - sees("*/");
      at_ += change == 0 ? 1 : 2;
      if ((depth += change) == 0) return;
    }
    throw error(sqlstate::syntax_error, "the comment has no end").at(start);
  }

  TokenKind scan() {
    if (at_ == text_.size()) return TokenKind::End;
    if (is_digit(ahead()) || (ahead() == '.' && is_digit(ahead(1)))) return scan_number();
    if (ahead() == '\'' || ahead() == '"') return scan_quoted(false);
    if (upper(ahead()) == 'E' && ahead(1) == '\'') {
      ++at_;
      return scan_quoted(true);
    }
    if (ahead() == '$') return scan_dollar();
    if (!starts_word(ahead())) return text_[at_++] == ';' ? TokenKind::End : TokenKind::Symbol;
    while (starts_word(ahead()) || is_digit(ahead()) || ahead() == '$') ++at_;
    return TokenKind::Word;
  }

  void skip_digits() {
    while (is_digit(ahead())) ++at_;
  }

  TokenKind scan_number() {
    skip_digits();
    if (ahead() == '.') ++at_;
    skip_digits();
    if (const size_t digit = 1 + (ahead(1) == '+' || ahead(1) == '-');
        upper(ahead()) == 'E' && is_digit(ahead(digit))) {
      at_ += digit;
      skip_digits();
    }
    return TokenKind::Number;
  }

  TokenKind scan_quoted(bool with_escapes) {
    const size_t start = at_;
    const char quote = text_[at_++];
    while (at_ < text_.size()) {
      const char letter = text_[at_++];
      if (letter == quote && ahead() != quote) return quote == '"' ? TokenKind::QuotedName : TokenKind::Text;
      if (letter == quote || (letter == '\\' && with_escapes)) ++at_;
    }
    throw error(sqlstate::syntax_error, "the quoted {} has no end", quote == '"' ? "name" : "string").at(start);
  }

  TokenKind scan_dollar() {
    const size_t start = at_++;
    if (is_digit(ahead())) {
      skip_digits();
      return TokenKind::Parameter;
    }
    size_t length = 0;
    while (starts_word(ahead(length)) || is_digit(ahead(length))) ++length;
    if (ahead(length) != '$') return TokenKind::Symbol;
    const std::string_view quote = text_.substr(start, length + 2);
    const size_t close = text_.find(quote, start + quote.size());
    if (close == std::string_view::npos) throw error(sqlstate::syntax_error, "the quoted string has no end").at(start);
    at_ = close + quote.size();
    return TokenKind::Text;
  }

  std::string_view text_;
  size_t at_;
};

// What a letter stands for after a backslash.
char unescaped(char letter) {
  if (std::string_view("01234567xuU").find(letter) != std::string_view::npos) {
    throw error(sqlstate::invalid_parameter,
                "the escape \\{} gives a character by its number, which a statement cannot", letter)
        .with_hint("Write the character itself.");
  }
  constexpr std::string_view letters = "bfnrt", meanings = "\b\f\n\r\t";
  const size_t place = letters.find(letter);
  return place == std::string_view::npos ? letter : meanings[place];
}

std::string doubling(std::string_view text, std::string_view letters) {
  std::string doubled;
  for (const char letter : text) doubled.append(letters.find(letter) == std::string_view::npos ? 1 : 2, letter);
  return doubled;
}

}  // namespace

bool Token::is(std::string_view word) const {
  return (kind == TokenKind::Word || kind == TokenKind::Symbol) &&
         std::equal(word.begin(), word.end(), spelling.begin(), spelling.end(),
                    [](char wanted, char found) { return wanted == upper(found); });
}

std::string Token::content() const {
  if (kind != TokenKind::Text && kind != TokenKind::QuotedName) return std::string(spelling);
  if (spelling.front() == '$') {
    const size_t quote = spelling.find('$', 1) + 1;
    return std::string(spelling.substr(quote, spelling.size() - 2 * quote));
  }
  const bool with_escapes = spelling.front() != spelling.back();
  std::string text;
  for (size_t at = 1 + with_escapes; at + 1 < spelling.size(); ++at) {
    const bool is_escape = with_escapes && spelling[at] == '\\';
    if (is_escape || spelling[at] == spelling.back()) ++at;
    text += is_escape ? unescaped(spelling[at]) : spelling[at];
  }
  return text;
}

std::vector<Token> scan_statement(std::string_view text, size_t position) {
  Scanner scanner(text, position);
  std::vector<Token> tokens;
  do {
    tokens.push_back(scanner.next());
    if (tokens.size() > max_tokens) {
      throw error(sqlstate::limit_exceeded, "the statement has more than {} tokens", max_tokens).at(position);
    }
  } while (tokens.back().kind != TokenKind::End);
  return tokens;
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  std::transform(result.begin(), result.end(), result.begin(), upper);
  return result;
}

std::string sql_name(std::string_view name) { return '"' + doubling(name, "\"") + '"'; }
std::string sql_literal(std::string_view text) { return "E'" + doubling(text, "'\\") + '\''; }

}  // namespace scidb::uaf
