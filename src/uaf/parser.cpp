#include <algorithm>

#include "array/calendar.h"
#include "array/text.h"
#include "engine/runtime.h"
#include "uaf/function.h"
#include "uaf/lexer.h"
#include "uaf/syntax.h"
#include "uaf/values.h"

namespace scidb::uaf {
namespace {

using TokenKind = Token::Kind;

constexpr size_t max_depth = 100;
// Each level is described again by every level around it.
constexpr size_t max_nested_calls = 4;

class Parser {
 public:
  Parser(std::string_view text, std::vector<Token> tokens) : text_(text), tokens_(std::move(tokens)) {}

  Statement statement() {
    Statement statement{.source = text_};
    if (accept("EXECUTE")) {
      execute(statement);
    } else if (accept("CALL")) {
      statement.kind = Statement::Kind::Procedure;
      statement.call = function_call();
    } else if (accept("DROP")) {
      drop(statement);
    } else if (accept("CREATE")) {
      create_table(statement);
    } else if (sees_table_function()) {
      table_function(statement);
    } else if (sees_query() || peek().is("(")) {
      statement.kind = Statement::Kind::Query;
      statement.sql = sql_until(")");
    } else {
      throw unexpected("EXECUTE FUNCTION, CALL, SELECT, CREATE TABLE or DROP TABLE");
    }
    if (peek().kind != TokenKind::End) throw unexpected("the end of the statement");
    return statement;
  }

 private:
  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& next() {
    checkpoint();
    return tokens_[std::min(at_++, tokens_.size() - 1)];
  }
  bool accept(std::string_view word) {
    if (!peek().is(word)) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view word) {
    if (!accept(word)) throw unexpected(word.size() == 1 ? fmt::format("\"{}\"", word) : std::string(word));
  }

  Error unexpected(std::string_view wanted) const {
    const std::string found =
        peek().kind == TokenKind::End ? "the end of the statement" : fmt::format("\"{:.60}\"", peek().spelling);
    return error(sqlstate::syntax_error, "expected {}, found {}", wanted, found).at(peek().position);
  }

  bool sees_query() const { return peek().is("SELECT") || peek().is("WITH") || peek().is("VALUES"); }
  bool sees_execute() const { return peek().is("EXECUTE") && peek(1).is("FUNCTION"); }
  bool sees_table_function() const {
    const size_t name = peek().is("TD_SYSFNLIB") && peek(1).is(".") ? 2 : 0;
    if (peek(name).kind != TokenKind::Word || !peek(name + 1).is("(") || !peek(name + 2).is("ON")) return false;
    return find_function(peek(name).spelling) != nullptr;
  }

  Name name() {
    if (!peek().is_name()) throw unexpected("a name");
    const Token& token = next();
    return {token.content(), token.kind == TokenKind::QuotedName, token.position};
  }

  TableName table_name() {
    TableName table{.name = name()};
    if (accept(".")) table.space = std::exchange(table.name, name());
    if (table.name.text.empty()) throw error(sqlstate::syntax_error, "a name cannot be empty").at(table.name.position);
    return table;
  }

  void execute(Statement& statement) {
    expect("FUNCTION");
    if (accept("COLUMNS")) renames(statement);
    if (accept("INTO")) into(statement);
    if (statement.renames.empty() && accept("COLUMNS")) renames(statement);
    statement.call = function_call();
  }

  void renames(Statement& statement) {
    expect("(");
    do {
      Name from = name();
      expect("AS");
      statement.renames.push_back({std::move(from), name()});
    } while (accept(","));
    expect(")");
  }

  void into(Statement& statement) {
    Target& target = statement.target.emplace();
    target.is_volatile = accept("VOLATILE");
    if ((target.replaces = accept("OR"))) expect("REPLACE");
    target.is_volatile = target.is_volatile || accept("VOLATILE");
    expect("ART");
    expect("(");
    target.table = table_name();
    expect(")");
  }

  void drop(Statement& statement) {
    statement.kind = Statement::Kind::Drop;
    expect("TABLE");
    if ((statement.if_exists = accept("IF"))) expect("EXISTS");
    statement.target = {table_name()};
  }

  void create_table(Statement& statement) {
    statement.kind = Statement::Kind::CreateTable;
    Target& target = statement.target.emplace();
    while (!accept("TABLE")) {
      if (accept("VOLATILE") || accept("TEMPORARY") || accept("TEMP")) {
        target.is_volatile = true;
      } else if (!accept("MULTISET")) {
        throw unexpected("TABLE");
      }
    }
    target.table = table_name();
    expect("AS");
    statement.sql = parenthesized_sql();
    if (accept("WITH")) {
      statement.with_data = !accept("NO");
      expect("DATA");
    }
    // These say where Teradata puts the rows, and that a volatile table keeps them as ours does.
    if (accept("NO") || peek().is("PRIMARY")) {
      for (const char* word : {"PRIMARY", "INDEX"}) expect(word);
      if (peek().is("(")) parenthesized_sql();
    }
    if (!accept("ON")) return;
    for (const char* word : {"COMMIT", "PRESERVE", "ROWS"}) expect(word);
  }

  Item function_name() {
    if (peek().is("TD_SYSFNLIB") && peek(1).is(".")) at_ += 2;
    if (!peek().is_name()) throw unexpected("the name of a function");
    const Name function = name();
    return {Item::Kind::Call, function.position, to_upper(function.text)};
  }

  Item function_call() {
    Item call = function_name();
    call.items = items(call.text, 0);
    return call;
  }

  void table_function(Statement& statement) {
    statement.kind = Statement::Kind::TableFunction;
    statement.call = function_name();
    expect("(");
    expect("ON");
    statement.call.items.push_back(peek().is("(") ? derived_table() : dotted_name());
    if (accept("AS")) name();
    if (accept("PARTITION")) {
      for (const char* word : {"BY", "ANY"}) expect(word);
    }
    if (accept("USING")) {
      for (; !peek().is(")"); accept(",")) statement.call.items.push_back(item(1));
    }
    expect(")");
  }

  // With their parentheses. Teradata lets a comma between two calls be left out.
  std::vector<Item> items(std::string_view owner, size_t depth) {
    if (depth > max_depth) {
      throw error(sqlstate::too_complex, "parentheses are nested more than {} deep", max_depth).at(peek().position);
    }
    expect("(");
    std::vector<Item> found;
    if (accept(")")) return found;
    do {
      const bool is_query = owner == "TABLE_NAME" && (peek().is("(") || (sees_query() && !peek(1).is(")")));
      found.push_back(is_query ? derived_table() : owner == "DT" ? type() : item(depth + 1));
      const bool is_column = owner == "SERIES_ID" || owner == "MATRIX_ID" || owner == "FIELDS";
      if (is_column && accept("AS")) found.back().alias = name();
    } while (accept(",") || (found.back().names.empty() && peek().kind == TokenKind::Word && peek(1).is("(")));
    if (!accept(")")) throw unexpected("\",\" or \")\"");
    return found;
  }

  Item item(size_t depth) {
    const Token& first = peek();
    if (first.kind == TokenKind::Word && (peek(1).is("(") || peek(1).is("["))) return call(depth);
    if ((first.is("DATE") || first.is("TIMESTAMP")) && peek(1).kind == TokenKind::Text) return time();
    if (touches_word_or_number()) return run_of_tokens();
    if (first.is("-") || first.is("+") || first.kind == TokenKind::Number) return number();
    if (accept("NULL")) return {Item::Kind::Literal, first.position, "NULL"};
    if (first.is_name()) return dotted_name();
    if (first.kind == TokenKind::Text)
      return {Item::Kind::Literal, next().position, {}, {}, Value::string(first.content())};
    if (first.kind != TokenKind::Parameter) throw unexpected("a name or a value");
    const Value number = parse_value(TypeId::Int64, first.spelling.substr(1)).value_or(Value::integer(INT64_MAX));
    return {Item::Kind::Parameter, next().position, std::string(first.spelling), {}, number};
  }

  Item call(size_t depth) {
    Item call{Item::Kind::Call, peek().position, to_upper(peek().spelling)};
    next();
    if (accept("[")) {
      call.kind = Item::Kind::Records;
      do {
        const size_t position = peek().position;
        call.items.push_back({.position = position, .items = items(call.text, depth)});
      } while (accept(","));
      expect("]");
      return call;
    }
    call.items = items(call.text, depth);
    if (!call.text.ends_with("_SPEC") || !accept("WHERE")) return call;
    call.sql = sql_until(",");
    return call;
  }

  Item dotted_name() {
    Item item{Item::Kind::Name, peek().position};
    do {
      item.names.push_back(name());
      item.text += (item.names.size() == 1 ? "" : ".") + item.names.back().text;
    } while (accept("."));
    return item;
  }

  bool touches_word_or_number() const {
    const auto is_plain = [](const Token& token) {
      return token.kind == TokenKind::Word || token.kind == TokenKind::Number;
    };
    return is_plain(peek()) && is_plain(peek(1)) && peek().end() == peek(1).position;
  }

  // An unquoted value such as 2x12MA or bior2.2.
  Item run_of_tokens() {
    const size_t start = peek().position;
    while (touches_word_or_number()) next();
    return {Item::Kind::Literal, start, {}, {}, Value::string(text_.substr(start, next().end() - start))};
  }

  Item number() {
    Item item{Item::Kind::Literal, peek().position, peek().is("-") ? "-" : ""};
    if (peek().kind == TokenKind::Symbol) next();
    if (peek().kind != TokenKind::Number) throw unexpected("a number");
    item.text += next().spelling;
    std::optional<Value> value = parse_value(TypeId::Int64, item.text);
    if (!value) value = parse_value(TypeId::Double, item.text);
    if (!value) throw error(sqlstate::out_of_range, "the number {:.60} is out of range", item.text).at(item.position);
    item.value = *value;
    return item;
  }

  Item time() {
    const Token &type = next(), &text = next();
    const std::optional<Value> value = parse_time(text.content());
    if (!value || (type.is("DATE") && value->type != TypeId::Date)) {
      throw error(sqlstate::invalid_datetime, "{:.60} is not a {}", text.spelling, to_lower(type.spelling))
          .at(text.position);
    }
    const bool widens = value->type == TypeId::Date && !type.is("DATE");
    return {Item::Kind::Literal,
            type.position,
            {},
            {},
            widens ? Value::of(TypeId::DateTime, microseconds_of(*value)) : *value};
  }

  // Words, and numbers in parentheses. Teradata's CHARACTER SET is dropped.
  Item type() {
    Item type{Item::Kind::Sql, peek().position};
    if (peek().kind != TokenKind::Word) throw unexpected("the name of a type");
    for (bool is_inside = false; is_inside || peek().kind == TokenKind::Word || peek().is("(");) {
      if (peek().is("CHARACTER") && peek(1).is("SET")) {
        at_ += 2;
        name();
        continue;
      }
      if (is_inside && peek().kind != TokenKind::Number && !peek().is(",") && !peek().is(")"))
        throw unexpected("a number");
      is_inside = peek().is("(") || (is_inside && !peek().is(")"));
      type.text += (type.text.empty() ? "" : " ") + to_upper(next().spelling);
    }
    return type;
  }

  Item derived_table() {
    Item table{Item::Kind::Sql, peek().position};
    const bool has_parentheses = peek().is("(");
    table.sql = has_parentheses ? parenthesized_sql() : sql_until(")");
    if (has_parentheses && (accept("AS") || (peek().is_name() && !peek().is("USING") && !peek().is("PARTITION")))) {
      table.text = name().text;
    }
    return table;
  }

  SqlText parenthesized_sql() {
    expect("(");
    SqlText sql = sql_until(")");
    expect(")");
    return sql;
  }

  // Up to `stop` or a closing parenthesis, outside any that it has opened.
  SqlText sql_until(std::string_view stop) {
    const size_t first = at_;
    SqlText sql{.position = peek().position};
    std::vector<size_t> call_depths;  // of the calls that are open: each ends when the depth falls below its own
    size_t depth = 0;
    for (; peek().kind != TokenKind::End && (depth > 0 || !(peek().is(stop) || peek().is(")"))); next()) {
      const bool is_subquery = sees_execute();
      if (is_subquery || (!tokens_[at_ - (at_ > 0)].is(".") && sees_table_function())) {
        if (call_depths.empty()) sql.calls.push_back({peek().position - sql.position, 0, is_subquery});
        call_depths.push_back(is_subquery ? depth : depth + 1);
      }
      if (call_depths.size() > max_nested_calls) {
        throw error(sqlstate::too_complex, "functions are nested more than {} deep", max_nested_calls)
            .at(peek().position);
      }
      const bool closes = depth > 0 && (peek().is(")") || peek().is("]"));
      depth += (peek().is("(") || peek().is("[")) - closes;
      const bool was_in_call = !call_depths.empty();
      while (closes && !call_depths.empty() && depth < call_depths.back()) call_depths.pop_back();
      if (was_in_call && !(call_depths.empty() && sql.calls.back().is_subquery)) {
        sql.calls.back().size = peek().end() - sql.position - sql.calls.back().offset;
      }
    }
    if (depth > 0) throw unexpected("\")\"");
    if (at_ == first) throw unexpected(stop == "," ? "a condition" : "a query");
    sql.text = text_.substr(sql.position, tokens_[at_ - 1].end() - sql.position);
    return sql;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
};

// Calls `visit` with each statement, and where it starts.
void for_each_statement(std::string_view text, FunctionRef<void(Statement, size_t)> visit) {
  try {
    for (size_t position = 0; position < text.size();) {
      std::vector<Token> tokens = scan_statement(text, position);
      const size_t start = tokens.front().position;
      position = tokens.back().end();
      if (tokens.size() > 1) visit(Parser(text, std::move(tokens)).statement(), start);
    }
  } catch (Error& failure) {
    failure.statement = text;
    throw;
  }
}

}  // namespace

std::string Name::folded() const { return is_quoted ? text : to_lower(text); }

std::vector<Statement> parse_script(std::string_view text) {
  std::vector<Statement> statements;
  for_each_statement(text, [&](Statement statement, size_t) { statements.push_back(std::move(statement)); });
  return statements;
}

Statement parse_statement(std::string_view text) {
  std::optional<Statement> only;
  for_each_statement(text, [&](Statement statement, size_t position) {
    if (only) {
      throw error(sqlstate::syntax_error, "expected one UAF statement, found more")
          .with_hint("uaf_exec runs several statements.")
          .at(position);
    }
    only = std::move(statement);
  });
  if (!only) throw error(sqlstate::syntax_error, "the UAF statement is empty");
  return std::move(*only);
}

}  // namespace scidb::uaf
