#include "materialize/syntax.h"

#include <algorithm>
#include <array>

#include "array/error.h"
#include "array/text.h"

namespace scidb::materializing {
namespace {

using Kind = Syntax::Kind;

constexpr size_t longest_formula = 100'000;
constexpr int deepest_formula = 250;

// From the loosest. The operators of one level group from the left, and a longer one comes before its prefix.
constexpr std::array<std::array<std::string_view, 6>, 5> levels = {{
    {"&", "|"},
    {"<>", "<=", ">=", "=", "<", ">"},
    {"+", "-"},
    {"*", "/"},
    {"^"},
}};
constexpr size_t power_level = levels.size() - 1;

bool starts_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         static_cast<unsigned char>(letter) >= 0x80;
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view attribute) : text_(text), attribute_(attribute) {}

  Syntax parse() {
    if (text_.size() > longest_formula) {
      throw error(sqlstate::too_complex, "attribute \"{}\" is longer than {} bytes", attribute_, longest_formula);
    }
    Syntax whole = operation(0);
    if (peek(); at_ < text_.size()) throw unexpected("an operator");
    return whole;
  }

 private:
  Error unexpected(std::string_view wanted) const {
    const std::string place = at_ < text_.size() ? fmt::format("\"{:.20}\"", text_.substr(at_)) : "its end";
    return error(sqlstate::syntax_error, "syntax error in attribute \"{}\" at {}", attribute_, place)
        .with_detail(fmt::format("Expected {}.", wanted));
  }

  void check_depth(int depth) const {
    if (depth <= deepest_formula) return;
    throw error(sqlstate::too_complex, "attribute \"{}\" is nested more than {} deep", attribute_, deepest_formula);
  }

  char letter(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  char peek() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return letter();
  }
  bool accept(std::string_view symbol) {
    peek();
    if (symbol.empty() || !text_.substr(at_).starts_with(symbol)) return false;
    at_ += symbol.size();
    return true;
  }
  bool at_name() { return starts_name(peek()) || letter() == '"'; }
  bool at_number() { return is_digit(peek()) || (letter() == '.' && is_digit(letter(1))); }
  bool at_literal() {
    const bool is_na = peek() == 'N' && letter(1) == 'A' && !starts_name(letter(2)) && !is_digit(letter(2));
    return is_na || at_number() || letter() == '\'';
  }

  void add_part(Syntax& whole, Syntax part) const {
    whole.depth = std::max(whole.depth, part.depth + 1);
    check_depth(whole.depth);
    whole.parts.push_back(std::move(part));
  }
  Syntax around(Kind kind, std::string_view text, Syntax part) const {
    Syntax whole{kind, std::string(text)};
    add_part(whole, std::move(part));
    return whole;
  }

  Syntax operation(size_t level) {
    if (level == levels.size()) return operand();
    Syntax left = operation(level + 1);
    while (true) {
      const auto symbol =
          std::find_if(levels[level].begin(), levels[level].end(), [&](auto one) { return accept(one); });
      if (symbol == levels[level].end()) return left;
      Syntax right = operation(level + 1);
      if ((*symbol == "=" || *symbol == "<>") && at_literal()) {
        right = around(Kind::List, "", std::move(right));
        while (at_literal()) add_part(right, operand());
      }
      left = around(Kind::Operator, *symbol, std::move(left));
      add_part(left, std::move(right));
    }
  }

  Syntax operand() {
    check_depth(++nesting_);
    Syntax found = bare_operand();
    --nesting_;
    return found;
  }

  Syntax bare_operand() {
    // Not is the loosest of all, so it takes everything to its right.
    if (accept("~")) return around(Kind::Operator, "~", operation(0));
    if (accept("-")) {
      Syntax negated = operation(power_level);
      if (negated.kind != Kind::Number || negated.text.starts_with('-'))
        return around(Kind::Operator, "-", std::move(negated));
      return {Kind::Number, "-" + negated.text};
    }
    if (accept("(")) {
      Syntax inner = operation(0);
      if (!accept(")")) throw unexpected("\")\"");
      return inner;
    }
    if (at_number()) return number();
    if (peek() == '\'') return {Kind::Text, quoted()};
    if (!at_name()) throw unexpected("a value");
    Syntax named = name();
    if (!accept("(")) return named;
    named.kind = Kind::Call;
    if (accept(")")) return named;
    do {
      add_part(named, argument());
    } while (accept(";"));
    if (!accept(")")) throw unexpected("\";\" or \")\"");
    return named;
  }

  Syntax argument() {
    if (peek() == ';' || letter() == ')') return {};
    Syntax first = operation(0);
    if (first.kind != Kind::Name || (peek() != ',' && !at_name())) return first;
    Syntax names = around(Kind::List, "", std::move(first));
    while (accept(",") || at_name()) {
      if (!at_name()) throw unexpected("a column");
      add_part(names, name());
    }
    return names;
  }

  Syntax name() {
    if (letter() == '"') return {Kind::Name, quoted()};
    const size_t start = at_;
    while (starts_name(letter()) || is_digit(letter())) ++at_;
    return {Kind::Name, std::string(text_.substr(start, at_ - start))};
  }

  Syntax number() {
    const size_t start = at_;
    const auto skip_digits = [&] {
      while (is_digit(letter())) ++at_;
    };
    skip_digits();
    at_ += letter() == '.';
    skip_digits();
    const size_t sign = letter(1) == '-' || letter(1) == '+';
    if ((letter() == 'e' || letter() == 'E') && is_digit(letter(1 + sign))) at_ += 1 + sign;
    skip_digits();
    return {Kind::Number, std::string(text_.substr(start, at_ - start))};
  }

  // A quote is doubled inside, or follows a backslash.
  std::string quoted() {
    const char quote = text_[at_++];
    std::string content;
    for (; letter() != quote || letter(1) == quote; ++at_) {
      if (at_ >= text_.size()) throw unexpected("a closing quote");
      at_ += letter() == quote || (letter() == '\\' && (letter(1) == quote || letter(1) == '\\'));
      content += letter();
    }
    ++at_;
    return content;
  }

  std::string_view text_, attribute_;
  size_t at_ = 0;
  int nesting_ = 0;
};

}  // namespace

Syntax parse_formula(std::string_view text, std::string_view attribute) { return Parser(text, attribute).parse(); }

}  // namespace scidb::materializing
