#include "distribution/condition.h"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "array/text.h"
#include "distribution/terms.h"
#include "engine/expression/functions.h"
#include "engine/runtime.h"

namespace scidb::distribution {
namespace {

constexpr size_t longest_condition = size_t{1} << 20;
// These bound the depth of the parser's recursion, and of the evaluator's.
constexpr int deepest_nesting = 200;
constexpr size_t most_parts_of_a_value = 4000;

struct Token {
  enum class Kind { End, Word, QuotedName, Number, Text, Symbol };

  Kind kind;
  std::string_view spelling;
  size_t offset;
};

bool is_in_word(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte >= 0x80 || std::isalnum(byte) || letter == '_' || letter == '.' || letter == '$';
}

size_t quoted_length(std::string_view rest, size_t offset) {
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == rest[0] && (at + 1 == rest.size() || rest[at + 1] != rest[0])) return at + 1;
    if (rest[at] == '\\' || rest[at] == rest[0]) ++at;
  }
  throw error(sqlstate::syntax_error, "syntax error in condition: the quote in {:.40} is never closed", rest)
      .at(offset);
}

size_t number_length(std::string_view rest) {
  const bool is_hex = rest.starts_with("0x") || rest.starts_with("0X");
  size_t length = 1;
  const auto is_sign_of_exponent = [&] {
    return !is_hex && (rest[length] == '+' || rest[length] == '-') && (rest[length - 1] | ' ') == 'e';
  };
  while (length < rest.size() && (is_in_word(rest[length]) || is_sign_of_exponent())) ++length;
  return length;
}

Token token_at(std::string_view text, size_t offset) {
  using enum Token::Kind;
  offset = std::min(text.find_first_not_of(" \t\r\n\f\v", offset), text.size());
  const std::string_view rest = text.substr(offset);
  const auto token = [&](Token::Kind kind, size_t length) { return Token{kind, rest.substr(0, length), offset}; };
  if (rest.empty()) return token(End, 0);
  if (rest[0] == '\'' || rest[0] == '"') return token(Text, quoted_length(rest, offset));
  if (rest[0] == '`') return token(QuotedName, quoted_length(rest, offset));
  if (is_digit(rest[0]) || rest[0] == '.') return token(Number, number_length(rest));
  if (is_in_word(rest[0])) return token(Word, std::find_if_not(rest.begin(), rest.end(), is_in_word) - rest.begin());
  constexpr std::array<std::string_view, 10> pairs{"||", "&&", "&!", "&~", "==", "!=", "<>", "<=", ">=", "**"};
  return token(Symbol, std::find(pairs.begin(), pairs.end(), rest.substr(0, 2)) == pairs.end() ? 1 : 2);
}

// A pattern keeps its backslashes, since LIKE reads them.
std::string unquoted(std::string_view quoted, bool is_pattern = false) {
  std::string text;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    if (quoted[at] == '\\' && is_pattern) text += '\\';
    if (quoted[at] == '\\' || quoted[at] == quoted[0]) ++at;
    text += quoted[at];
  }
  return text;
}

ExpressionPtr logical_xor(ExpressionPtr left, ExpressionPtr right) {
  return call_function("<>", {std::move(left), std::move(right)});
}

// Tests and arithmetic are read by one set of rules, since only what follows a bracket tells which of them it held.
class Parser {
 public:
  Parser(std::string_view text, const Source& source) : text_(text), source_(source), next_(token_at(text, 0)) {}

  ExpressionPtr parse() {
    try {
      const Term whole = parse_or();
      if (next_.kind != Token::Kind::End) throw unexpected("an operator or the end");
      return truth_of(whole, source_);
    } catch (Error& failure) {
      if (!failure.position) failure.position = last_offset_;
      throw;
    }
  }

 private:
  using Spellings = std::initializer_list<std::string_view>;

  class Nesting {
   public:
    explicit Nesting(int& depth) : depth_(depth) {
      if (++depth_ > deepest_nesting) {
        throw error(sqlstate::too_complex, "the condition is nested more than {} deep", deepest_nesting);
      }
    }
    ~Nesting() { --depth_; }

   private:
    int& depth_;
  };

  Token advance() {
    checkpoint();
    last_offset_ = next_.offset;
    return std::exchange(next_, after(next_));
  }
  Token after(const Token& token) const { return token_at(text_, token.offset + token.spelling.size()); }

  // Keywords are given in lower case.
  static bool is(const Token& token, Spellings spellings) {
    if (token.kind != Token::Kind::Word && token.kind != Token::Kind::Symbol) return false;
    return std::any_of(spellings.begin(), spellings.end(), [&](std::string_view spelling) {
      return spelling.size() == token.spelling.size() && spelling == to_lower(token.spelling);
    });
  }
  bool accept(Spellings spellings) {
    if (!is(next_, spellings)) return false;
    advance();
    return true;
  }
  void expect(std::string_view spelling) {
    if (!accept({spelling})) throw unexpected(fmt::format("\"{}\"", spelling));
  }

  Error unexpected(std::string_view wanted) const {
    const std::string place = next_.kind == Token::Kind::End ? "its end" : fmt::format("\"{:.40}\"", next_.spelling);
    return error(sqlstate::syntax_error, "syntax error in condition at {}: expected {}", place, wanted)
        .at(next_.offset);
  }

  template <class ParsePart>
  Term parse_list(Spellings separators, ExpressionPtr (*join)(ExpressionPtr, ExpressionPtr), const ParsePart& part) {
    Term first = part();
    if (!is(next_, separators)) return first;
    std::vector<ExpressionPtr> parts{truth_of(first, source_)};
    while (is(next_, separators)) {
      const bool negates = is(advance(), {"minus", "andnot", "&!", "&~"});
      const ExpressionPtr truth = truth_of(part(), source_);
      parts.push_back(negates ? negation(truth) : truth);
    }
    return {join_all(parts, join)};
  }

  Term parse_or() {
    const Nesting nesting(depth_);
    return parse_list({"or", "||"}, logical_or, [&] { return parse_xor(); });
  }
  Term parse_xor() {
    return parse_list({"xor"}, logical_xor, [&] { return parse_and(); });
  }
  Term parse_and() {
    return parse_list({"and", "&&", "minus", "andnot", "&!", "&~"}, logical_and, [&] { return parse_not(); });
  }

  Term parse_not() {
    if (!accept({"not", "!", "~"})) return parse_test();
    const Nesting nesting(depth_);
    return {negation(truth_of(parse_not(), source_))};
  }

  Term parse_test() {
    if (is(next_, {"any"}) && is(after(next_), {"("})) return {parse_any()};
    if (is(next_, {"exists"}) && (is(after(next_), {"("}) || !source_.find(next_.spelling))) return {parse_exists()};
    const Term tested = parse_arithmetic();
    if (is(next_, {"=", "==", "!=", "<>", "<", "<=", ">", ">="})) return {parse_comparisons(tested)};
    const bool has_is = accept({"is"}), has_not = accept({"not"});
    ExpressionPtr test;
    if ((has_is || has_not) && accept({"null"})) {
      test = call_function("is_null", {expression_of(tested, source_)});
    } else if (has_is) {
      throw unexpected("NULL");
    } else if (accept({"between"})) {
      const ExpressionPtr above = compare_terms(">=", tested, parse_arithmetic(), source_);
      if (!accept({"and", "&&"})) throw unexpected("AND");
      test = logical_and(above, compare_terms("<=", tested, parse_arithmetic(), source_));
    } else if (accept({"in"})) {
      test = is_among(tested, parse_members(), source_);
    } else if (accept({"like"})) {
      test = is_like(tested, parse_pattern(), source_);
    } else if (accept({"contains"})) {
      test = parse_words(tested);
    } else if (has_not) {
      throw unexpected("NULL, BETWEEN, IN, LIKE or CONTAINS");
    }
    return test ? Term{has_not ? negation(test) : test} : tested;
  }

  ExpressionPtr parse_comparisons(const Term& left) {
    const std::string_view spelt = advance().spelling, how = spelt == "==" ? "=" : spelt == "!=" ? "<>" : spelt;
    const Term middle = parse_arithmetic();
    ExpressionPtr first = compare_terms(how, left, middle, source_);
    if (!is(next_, {"<", "<=", ">", ">="})) return first;
    if (how == "<>" || how[0] != next_.spelling[0]) throw unexpected("a chain that runs in one direction");
    const std::string_view then = advance().spelling;
    return logical_and(first, compare_terms(then, middle, parse_arithmetic(), source_));
  }

  std::string parse_name() {
    if (next_.kind == Token::Kind::Word) return std::string(advance().spelling);
    if (next_.kind == Token::Kind::Text || next_.kind == Token::Kind::QuotedName) return unquoted(advance().spelling);
    throw unexpected("a name");
  }

  ExpressionPtr parse_exists() {
    advance();
    const bool has_brackets = accept({"("});
    const bool exists = source_.find(parse_name()) != nullptr;
    if (has_brackets) expect(")");
    return constant(Value::boolean(exists));
  }

  ExpressionPtr parse_any() {
    advance();
    expect("(");
    const std::string prefix = to_lower(parse_name());
    expect(")");
    std::vector<Term> members;
    if (accept({"=", "=="})) {
      members.push_back(parse_member());
    } else {
      if (!accept({"in"})) throw unexpected("= or IN");
      members = parse_members();
    }
    std::vector<ExpressionPtr> tests;
    for (const Field& field : source_.fields) {
      if (!to_lower(field.name).starts_with(prefix)) continue;
      tests.push_back(is_among({source_.read(field), {}, field.name}, members, source_));
    }
    if (!tests.empty()) return join_all(tests, logical_or);
    throw error(sqlstate::undefined_column, "no column of \"{}\" starts with \"{:.100}\"", source_.name, prefix);
  }

  // In a list, a sign starts the next item, and a word is text.
  Term parse_member() {
    if (next_.kind == Token::Kind::Word && !is(next_, {"true", "false"}))
      return {.value = nullptr, .word = parse_name(), .offset = last_offset_};
    if (next_.kind == Token::Kind::Text) return Term::of_text(unquoted(advance().spelling));
    if (next_.kind == Token::Kind::Word) return parse_primary();
    const bool is_negative = is(next_, {"-"});
    accept({"-", "+"});
    if (next_.kind != Token::Kind::Number) throw unexpected("a number or a string");
    return parse_number_literal(is_negative);
  }

  std::vector<Term> parse_members() {
    expect("(");
    std::vector<Term> members{parse_member()};
    while (!accept({")"})) {
      accept({",", ";"});
      members.push_back(parse_member());
    }
    return members;
  }

  // Without quotes, it runs to the next blank or bracket.
  std::string parse_pattern() {
    if (next_.kind == Token::Kind::Text) return unquoted(advance().spelling, true);
    const std::string_view rest = text_.substr(next_.offset), bare = rest.substr(0, rest.find_first_of(" \t\r\n()"));
    if (bare.empty()) throw unexpected("a pattern");
    next_.spelling = bare;
    return std::string(advance().spelling);
  }

  ExpressionPtr parse_words(const Term& tested) {
    std::vector<ExpressionPtr> tests;
    for (const Term& word : is(next_, {"("}) ? parse_members() : std::vector{parse_member()}) {
      checkpoint();
      tests.push_back(contains_word(tested, word.word, source_));
    }
    return join_all(tests, logical_and);
  }

  // From the loosest level of operators to the tightest.
  Term parse_arithmetic(int level = 0) {
    constexpr std::array<std::string_view, 4> levels{"|", "&", "+-", "*/%"};
    if (level == std::ssize(levels)) return parse_power();
    Term left = parse_arithmetic(level + 1);
    while (next_.kind == Token::Kind::Symbol && next_.spelling.size() == 1 &&
           levels[level].find(next_.spelling) != std::string_view::npos) {
      if (left.value && left.value->size > most_parts_of_a_value) {
        throw error(sqlstate::too_complex, "a value in the condition has more than {} parts", most_parts_of_a_value);
      }
      const std::string_view operation = advance().spelling;
      left = apply_function(operation, std::array{left, parse_arithmetic(level + 1)}, source_);
    }
    return left;
  }

  Term parse_power() {
    Term base = parse_signed();
    if (!accept({"^", "**"})) return base;
    const Nesting nesting(depth_);
    return apply_function("pow", std::array{base, parse_power()}, source_);
  }

  Term parse_signed() {
    if (!is(next_, {"-", "+"})) return parse_primary();
    const Nesting nesting(depth_);
    const bool is_negative = advance().spelling == "-";
    if (next_.kind == Token::Kind::Number) return parse_number_literal(is_negative);
    const Term operand = parse_signed();
    return is_negative ? apply_function("-", {&operand, 1}, source_) : Term{real_of(operand, source_)};
  }

  Term parse_number_literal(bool is_negative) {
    const std::optional<Exact> number = parse_number(next_.spelling);
    if (!number) throw unexpected("a number");
    Term term = Term::of_number(is_negative ? -*number : *number);
    term.word = (is_negative ? "-" : "") + std::string(advance().spelling);
    return term;
  }

  Term parse_primary() {
    using enum Token::Kind;
    if (next_.kind == Number) return parse_number_literal(false);
    if (next_.kind == Text) return Term::of_text(unquoted(advance().spelling));
    if (next_.kind == QuotedName) {
      const std::string name = parse_name();
      return {source_.read(name), {}, name};
    }
    if (accept({"("})) {
      Term inner = parse_or();
      expect(")");
      return inner;
    }
    if (next_.kind != Word || is(next_, {"and", "or", "xor", "not"})) throw unexpected("a value");
    const std::string word = parse_name();
    if (accept({"("})) return parse_call(to_lower(word));
    if (const Field* field = source_.find(word)) return {source_.read(*field), {}, word};
    const std::string lower = to_lower(word);
    if (lower != "true" && lower != "false") return {.value = nullptr, .word = word, .offset = last_offset_};
    Term truth = Term::of_number(lower == "true");
    truth.word = word;
    return truth;
  }

  Term parse_call(const std::string& name) {
    const Nesting nesting(depth_);
    const size_t offset = last_offset_ - std::min(last_offset_, name.size());
    std::vector<Term> arguments;
    do {
      arguments.push_back(parse_arithmetic());
    } while (accept({","}));
    expect(")");
    last_offset_ = offset;
    return apply_function(name, arguments, source_);
  }

  std::string_view text_;
  const Source& source_;
  Token next_;
  size_t last_offset_ = 0;
  int depth_ = 0;
};

}  // namespace

ExpressionPtr parse_condition(std::string_view text, const Source& source) {
  if (trim(text).empty() || trim(text) == "*") return nullptr;
  if (text.size() > longest_condition) {
    throw error(sqlstate::limit_exceeded, "a condition of {} bytes is past the limit of {}", text.size(),
                longest_condition);
  }
  try {
    return Parser(text, source).parse();
  } catch (Error& failure) {
    failure.statement = text;
    throw;
  }
}

}  // namespace scidb::distribution
