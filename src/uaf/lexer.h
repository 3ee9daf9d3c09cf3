// The tokens of a statement. They are SQL's, since conditions and queries are passed on to the server.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace scidb::uaf {

struct Token {
  enum class Kind { End, Word, QuotedName, Text, Number, Parameter, Symbol };

  // A word in any letter case, or a symbol. `word` is in upper case.
  bool is(std::string_view word) const;
  bool is_name() const { return kind == Kind::Word || kind == Kind::QuotedName; }
  // Without its quotes.
  std::string content() const;
  size_t end() const { return position + spelling.size(); }

  Kind kind;
  size_t position;
  std::string_view spelling;
};

// Reads from `position` to the next semicolon or the end of the text, which becomes the last token, of kind End.
std::vector<Token> scan_statement(std::string_view text, size_t position);

std::string to_upper(std::string_view text);
// As SQL reads them back, whatever its settings.
std::string sql_name(std::string_view name);
std::string sql_literal(std::string_view text);

}  // namespace scidb::uaf
