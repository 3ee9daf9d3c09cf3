#include "afl/lexer.h"

#include <algorithm>

#include "array/error.h"
#include "array/text.h"
#include "engine/runtime.h"

namespace scidb::afl {
namespace {

bool is_name_letter(char letter) {
  const char lower = static_cast<char>(letter | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(letter) || letter == '_' || letter == '$' || (letter & 0x80) != 0;
}

}  // namespace

const Token& Lexer::peek(size_t ahead) {
  if (ahead == 0 && !ahead_.empty()) return ahead_.front();
  while (ahead_.size() <= ahead) ahead_.push_back(scan());
  return ahead_[ahead];
}

Token Lexer::next() {
  checkpoint();
  taken_ = peek().end;
  Token token = std::move(ahead_.front());
  ahead_.pop_front();
  return token;
}

void Lexer::skip_blanks_and_comments() {
  const auto sees = [&](std::string_view start) { return text_.substr(at_).starts_with(start); };
  while ((at_ = std::min(text_.find_first_not_of(" \t\r\n\f\v", at_), text_.size())) < text_.size()) {
    if (sees("--") || sees("//")) {
      at_ = text_.find('\n', at_);
      continue;
    }
    if (!sees("/*")) return;
    const size_t start = at_;
    size_t depth = 0;
    do {
      checkpoint();
      if (at_ >= text_.size()) throw error(sqlstate::syntax_error, "the comment has no end").at(start);
      const int change = sees("/*") - sees("*/");
      depth += change;
      at_ += change == 0 ? 1 : 2;
    } while (depth > 0);
  }
}

std::string Lexer::scan_quoted() {
  constexpr std::string_view escapes = "ntrfv";
  constexpr std::string_view escaped = "\n\t\r\f\v";
  const size_t start = at_;
  const char quote = text_[at_++];
  std::string content;
  for (; at_ < text_.size(); ++at_) {
    if (content.size() % 65536 == 0) checkpoint();
    char letter = text_[at_];
    const char following = at_ + 1 < text_.size() ? text_[at_ + 1] : '\0';
    if (letter == quote && following != quote) {
      ++at_;
      return content;
    }
    // Any other backslash stays, as regular expressions need.
    if (letter == quote || (letter == '\\' && (following == quote || following == '\\'))) {
      letter = text_[++at_];
    } else if (letter == '\\' && escapes.find(following) != std::string_view::npos) {
      letter = escaped[escapes.find(text_[++at_])];
    }
    content += letter;
  }
  throw error(sqlstate::syntax_error, "the quoted {} has no end", quote == '"' ? "name" : "string").at(start);
}

Token Lexer::scan_number() {
  const size_t start = at_;
  const auto at = [&](size_t place) { return place < text_.size() ? text_[place] : '\0'; };
  const auto skip_digits = [&] {
    while (is_digit(at(at_))) ++at_;
  };
  skip_digits();
  const size_t whole_end = at_;
  if (at(at_) == '.') ++at_;
  skip_digits();
  if (const size_t digit = at_ + 1 + (at(at_ + 1) == '+' || at(at_ + 1) == '-');
      (at(at_) | 0x20) == 'e' && is_digit(at(digit))) {
    at_ = digit;
    skip_digits();
  }
  const std::string_view spelling = text_.substr(start, at_ - start);
  std::optional<Value> value = parse_value(at_ == whole_end ? TypeId::Int64 : TypeId::Double, spelling);
  if (!value && at_ == whole_end) value = parse_value(TypeId::UInt64, spelling);
  if (!value) throw error(sqlstate::out_of_range, "the number {:.100} is out of range", spelling).at(start);
  return {Token::Kind::Literal, start, at_, std::string(spelling), {}, *value};
}

Token Lexer::scan() {
  skip_blanks_and_comments();
  const size_t start = at_;
  const std::string_view rest = text_.substr(start);
  if (rest.empty()) return {Token::Kind::End, start, start};
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) return scan_number();
  if (rest[0] == '\'' || rest[0] == '"') {
    std::string content = scan_quoted();
    if (rest[0] == '\'') return {Token::Kind::Literal, start, at_, quote_text(content), {}, Value::string(content)};
    if (content.empty()) throw error(sqlstate::syntax_error, "a name cannot be empty").at(start);
    return {Token::Kind::QuotedName, start, at_, std::move(content)};
  }
  if (is_name_letter(rest[0])) {
    const std::string name(rest.begin(), std::find_if_not(rest.begin(), rest.end(), is_name_letter));
    at_ += name.size();
    const std::optional<Value> number = name[0] == '$' ? parse_value(TypeId::Int64, name.substr(1)) : std::nullopt;
    if (number) return {Token::Kind::Parameter, start, at_, name, {}, *number};
    return {Token::Kind::Word, start, at_, name, to_lower(name)};
  }
  const std::string_view pair = rest.substr(0, 2);
  const std::string symbol(pair == "<=" || pair == ">=" || pair == "<>" || pair == "!=" ? pair : rest.substr(0, 1));
  at_ += symbol.size();
  return {Token::Kind::Symbol, start, at_, symbol, symbol == "!=" ? "<>" : symbol};
}

}  // namespace scidb::afl
