#include "afl/parser.h"

#include <algorithm>
#include <cmath>

#include "afl/lexer.h"
#include "array/error.h"
#include "array/text.h"

namespace scidb::afl {
namespace {

using Kind = Syntax::Kind;

// The phrases in one text. A tree of them takes a few hundred bytes each.
constexpr size_t most_phrases = 500'000;

// From the loosest to the tightest.
enum Level { Or = 1, And, Not, Comparison, Between, Sum, Product, Power, Sign };

int level_of(std::string_view word) {
  if (word == "or") return Or;
  if (word == "and") return And;
  if (word == "=" || word == "<>" || word == "<" || word == "<=" || word == ">" || word == ">=" || word == "is")
    return Comparison;
  if (word == "between") return Between;
  if (word == "+" || word == "-") return Sum;
  if (word == "*" || word == "/" || word == "%") return Product;
  return word == "^" ? Power : 0;
}

std::optional<Value> named_literal(std::string_view word) {
  if (word == "true" || word == "false") return Value::boolean(word == "true");
  if (word == "inf" || word == "nan") return Value::real(word == "inf" ? HUGE_VAL : NAN);
  return word == "null" ? std::optional(Value::null()) : std::nullopt;
}

// Keeps -9223372036854775808 in range, and negative numbers literals.
bool negate_literal(Syntax& phrase) {
  Value& value = phrase.value;
  if (phrase.kind != Kind::Literal) return false;
  if (value.type == TypeId::Double) {
    value = Value::real(-value.as<double>());
    return true;
  }
  const bool is_least = value.bits == uint64_t{1} << 63;
  if (value.type != (is_least ? TypeId::UInt64 : TypeId::Int64)) return false;
  value = Value::integer(-value.as<int64_t>());
  return true;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(text) {}

  bool at_end() { return tokens_.peek().kind == Token::Kind::End; }
  void expect_end() {
    if (!at_end()) throw unexpected("the end");
  }
  size_t taken() const { return tokens_.taken(); }
  bool take(std::string_view word) {
    if (!sees(word)) return false;
    tokens_.next();
    return true;
  }
  void expect(std::string_view word) {
    if (!take(word)) throw unexpected(fmt::format("\"{}\"", word));
  }

  Syntax statement() {
    const bool is_call = sees("(", 1);
    if (sees("create") && !is_call) return create_statement();
    const bool has_more = tokens_.peek(1).kind != Token::Kind::End && !sees(";", 1) && !sees("@", 1) && !sees(".", 1);
    const auto is_any = [&](auto... words) { return (sees(words) || ...); };
    if (has_more && (sees("select") || (!is_call && is_any("insert", "update", "drop", "load", "save", "rename")))) {
      throw error(sqlstate::not_supported, "AQL is not supported")
          .with_hint("Use SQL, in which a stored array is a table, or AFL's operators.")
          .at(tokens_.peek().position);
    }
    return argument();
  }

  Syntax argument() {
    std::string keyword;
    if (tokens_.peek().kind == Token::Kind::Word && sees(":", 1)) {
      keyword = tokens_.next().word;
      tokens_.next();
    }
    Syntax phrase = expression();
    phrase.keyword = std::move(keyword);
    const bool can_be_named = phrase.kind == Kind::Name || phrase.kind == Kind::Call || phrase.kind == Kind::Parameter;
    const bool ends_after_name = tokens_.peek().is_name() && (sees(",", 1) || sees(")", 1));
    if (take("as") || (can_be_named && ends_after_name && !sees("asc") && !sees("desc")))
      phrase.alias = name("an alias");
    if (take("asc")) {
      phrase.order = Syntax::Order::Ascending;
    } else if (take("desc")) {
      phrase.order = Syntax::Order::Descending;
    }
    return phrase;
  }

  Syntax schema() {
    Syntax phrase{Kind::Schema, tokens_.peek().position};
    SchemaSyntax schema;
    const size_t outer_deepest = std::exchange(deepest_in_schema_, 0);
    take("not");
    take("empty");
    expect("<");
    do {
      if (AttributeSyntax parsed = attribute(); to_lower(parsed.type) != "indicator")
        schema.attributes.push_back(std::move(parsed));
    } while (take(","));
    expect(">");
    // After a dataframe's attributes, a bracket that opens cells is not ours.
    if (sees("[") && (tokens_.peek(1).is_name() || tokens_.peek(1).kind == Token::Kind::Parameter)) {
      tokens_.next();
      do {
        schema.dimensions.push_back(dimension());
      } while ((take(",") || take(";")) && !sees("]"));
      expect("]");
    }
    if (take("distribution")) name("a distribution");
    phrase.schema = std::make_shared<SchemaSyntax>(std::move(schema));
    return parent(std::move(phrase), std::exchange(deepest_in_schema_, outer_deepest));
  }

  Macro macro() {
    const Nested nested(*this);
    Macro defined{to_lower(name("a macro's name")), {}, {}, {}};
    if (take("(") && !take(")")) {
      do {
        count_part();
        defined.parameters.push_back(name("a parameter"));
      } while (take(","));
      expect(")");
    }
    expect("=");
    defined.body = expression();
    if (take("where")) {
      expect("{");
      while (!take("}")) {
        defined.locals.push_back(macro());
        take(";");
      }
    }
    return defined;
  }

 private:
  struct Nested {
    explicit Nested(Parser& parser) : parser(parser) {
      if (++parser.nesting_ > max_nesting)
        throw parser.too_complex(fmt::format("nests more than {} deep", max_nesting));
    }
    ~Nested() { --parser.nesting_; }
    Parser& parser;
  };

  bool sees(std::string_view word, size_t ahead = 0) { return tokens_.peek(ahead).word == word; }

  Error too_complex(std::string_view reason) {
    return error(sqlstate::too_complex, "the statement {}", reason).at(tokens_.peek().position);
  }
  void count_part() {
    if (++phrases_ > most_phrases) throw too_complex(fmt::format("has more than {} parts", most_phrases));
  }

  Error unexpected(std::string_view expected) {
    const Token& token = tokens_.peek();
    const std::string found = at_end() ? "the end of the statement" : fmt::format("\"{:.100}\"", token.text);
    return error(sqlstate::syntax_error, "syntax error in AFL: expected {}, found {}", expected, found)
        .at(token.position);
  }
  std::string name(std::string_view what) {
    if (!tokens_.peek().is_name() && tokens_.peek().kind != Token::Kind::Parameter) throw unexpected(what);
    return tokens_.next().text;
  }

  Syntax create_statement() {
    Syntax call{Kind::Call, tokens_.next().position, "create_array"};
    bool temporary = false;
    while (!take("array")) {
      const bool is_temporary = take("temp") || take("temporary");
      temporary |= is_temporary;
      if (!is_temporary && !take("immutable") && !take("updatable") && !take("not") && !take("empty"))
        throw unexpected("\"array\"");
    }
    call.children.push_back(qualified_name());
    call.children.push_back(schema());
    call.children.push_back({.position = call.position, .value = Value::boolean(temporary)});
    return call;
  }

  AttributeSyntax attribute() {
    count_part();
    AttributeSyntax parsed{tokens_.peek().position, name("an attribute"), {}};
    expect(":");
    parsed.type = name("a type");
    while (take(".")) parsed.type += "." + name("a type");
    while (true) {
      if (const bool refuses = take("not"); refuses || sees("null")) {
        expect("null");
        parsed.nullable = !refuses;
      } else if (take("default")) {
        parsed.default_value = part_of_schema();
      } else if (take("compression")) {
        if (tokens_.peek().value.type != TypeId::String) throw unexpected("a compressor's name in quotes");
        parsed.compression = tokens_.next().value.bytes;
      } else if (take("reserve")) {
        expression(Sum);
      } else {
        return parsed;
      }
    }
  }

  Syntax part_of_schema() {
    Syntax phrase = expression(Sum);
    deepest_in_schema_ = std::max(deepest_in_schema_, depth_);
    return phrase;
  }

  std::optional<Syntax> bound() { return take("*") || take("?") ? std::nullopt : std::optional(part_of_schema()); }

  // Tells `i=0:9, j=0:9` from `i=0:9, 10, 0`.
  bool take_comma_before_number() {
    if (!sees(",")) return false;
    const bool is_typed = sees("(", 2) && sees(")", 4) && find_type(tokens_.peek(3).text);
    const bool is_dimension = tokens_.peek(1).is_name() && (sees("=", 2) || is_typed || !is_expression_after_comma());
    return !is_dimension && take(",");
  }
  // A macro's parameter can be a chunk length too, and an overlap then follows it.
  bool is_expression_after_comma() {
    return sees("(", 2) || (sees(",", 2) && tokens_.peek(3).kind == Token::Kind::Literal) ||
           level_of(tokens_.peek(2).word) >= Sum;
  }

  DimensionSyntax dimension() {
    count_part();
    DimensionSyntax parsed{tokens_.peek().position, name("a dimension")};
    if (take("(")) {
      parsed.label_type = name("a type");
      expect(")");
    }
    if (!take("=")) return parsed;
    parsed.high = bound();
    if (parsed.label_type.empty() || sees(":")) {
      expect(":");
      parsed.low = std::exchange(parsed.high, bound());
      if (to_lower(parsed.label_type) == "int64") parsed.label_type.clear();
    }
    if (take(":")) {
      parsed.overlap = bound();
      if (take(":")) parsed.chunk_length = bound();
    } else if (take_comma_before_number()) {
      parsed.chunk_length = bound();
      if (take_comma_before_number()) parsed.overlap = bound();
    }
    return parsed;
  }

  // `depth_` is that of the phrase parsed last, and `deepest` that of the other children.
  Syntax parent(Syntax phrase, size_t deepest = 0) {
    depth_ = std::max(depth_, deepest) + 1;
    if (depth_ > max_depth) throw too_complex(fmt::format("has a chain of more than {} operations", max_depth));
    return phrase;
  }
  template <class... Children>
  Syntax call_of(std::string name, size_t position, size_t deepest, Children... children) {
    Syntax call{Kind::Call, position, std::move(name)};
    (call.children.push_back(std::move(children)), ...);
    return parent(std::move(call), deepest);
  }

  Syntax expression(int least_level = Or) {
    const Nested nested(*this);
    Syntax left = prefixed();
    for (int level = 0; (level = level_of(tokens_.peek().word)) >= least_level;) left = infix(std::move(left), level);
    return left;
  }

  Syntax infix(Syntax left, int level) {
    const Token operation = tokens_.next();
    size_t deepest = depth_;
    if (operation.word == "is") {
      const bool negated = take("not");
      expect("null");
      Syntax test = call_of("is_null", operation.position, 0, std::move(left));
      return negated ? call_of("not", operation.position, 0, std::move(test)) : test;
    }
    Syntax right = expression(level == Power ? level : level + 1);
    if (level != Between)
      return call_of(level == Power ? "pow" : operation.word, operation.position, deepest, std::move(left),
                     std::move(right));
    deepest = std::max(deepest, depth_);
    expect("and");
    return call_of("between", operation.position, deepest, std::move(left), std::move(right), expression(Sum));
  }

  Syntax prefixed() {
    const size_t position = tokens_.peek().position;
    count_part();
    depth_ = 1;
    if (sees("<") || (sees("empty") && sees("<", 1) && sees(":", 3)) ||
        (sees("not") && sees("empty", 1) && sees("<", 2)))
      return schema();
    if (take("not")) return call_of("not", position, 0, expression(Not));
    if (take("+")) return expression(Sign);
    if (!take("-")) return primary();
    Syntax operand = expression(Sign);
    if (operand.kind == Kind::Literal) operand.position = position;
    return negate_literal(operand) ? operand : call_of("-", position, 0, std::move(operand));
  }

  Syntax primary() {
    const Token& token = tokens_.peek();
    Syntax phrase{Kind::Literal, token.position};
    if (take("*")) return {Kind::Star, phrase.position};
    if (sees("(")) {
      phrase.kind = Kind::Tuple;
      phrase = with_arguments(std::move(phrase));
      if (phrase.children.size() != 1) return phrase;
      return std::move(phrase.children[0]);
    }
    if (token.kind == Token::Kind::Literal || token.kind == Token::Kind::Parameter) {
      if (token.kind == Token::Kind::Parameter) phrase = {Kind::Parameter, token.position, token.text};
      phrase.value = tokens_.next().value;
      return phrase;
    }
    if (!token.is_name()) throw unexpected("a name, a value or a call");
    if (sees("(", 1)) return with_arguments({Kind::Call, phrase.position, to_lower(tokens_.next().text)});
    if (const std::optional<Value> value = named_literal(token.word)) {
      tokens_.next();
      phrase.value = *value;
      return phrase;
    }
    phrase = qualified_name();
    if (!take("@")) return phrase;
    phrase.children.push_back(expression(Sign));
    return parent(std::move(phrase));
  }

  Syntax qualified_name() {
    Syntax phrase{Kind::Name, tokens_.peek().position, name("a name")};
    if (take(".")) phrase.qualifier = std::exchange(phrase.text, name("a name"));
    // In `space.array.attribute`, the array's own name is enough.
    if (take(".")) phrase.qualifier = std::exchange(phrase.text, name("a name"));
    return phrase;
  }

  Syntax with_arguments(Syntax phrase) {
    size_t deepest = 0;
    expect("(");
    if (take(")")) return phrase;
    do {
      phrase.children.push_back(argument());
      deepest = std::max(deepest, depth_);
    } while (take(","));
    if (!take(")")) throw unexpected("\",\" or \")\"");
    return parent(std::move(phrase), deepest);
  }

  Lexer tokens_;
  size_t nesting_ = 0, depth_ = 0, deepest_in_schema_ = 0, phrases_ = 0;
};

template <class Parse>
auto parse_text(std::string_view text, const Parse& parse) {
  Parser parser(text);
  return within_text(text, [&] { return parse(parser); });
}

template <class Item>
std::vector<Item> parse_list(std::string_view text, Item (Parser::*item)()) {
  return parse_text(text, [&](Parser& parser) {
    std::vector<Item> items;
    while (!parser.at_end()) {
      if (parser.take(";")) continue;
      items.push_back((parser.*item)());
      if (!parser.take(";")) parser.expect_end();
    }
    return items;
  });
}

}  // namespace

std::vector<Syntax> parse_statements(std::string_view text) { return parse_list(text, &Parser::statement); }
std::vector<Macro> parse_module(std::string_view text) { return parse_list(text, &Parser::macro); }

Syntax parse_argument(std::string_view text) {
  return parse_text(text, [](Parser& parser) {
    Syntax phrase = parser.argument();
    parser.expect_end();
    return phrase;
  });
}

Syntax parse_leading_schema(std::string_view& text) {
  return parse_text(text, [&](Parser& parser) {
    Syntax phrase = parser.schema();
    text.remove_prefix(parser.taken());
    return phrase;
  });
}

}  // namespace scidb::afl
