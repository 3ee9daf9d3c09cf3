// A statement as it was written. Positions are byte offsets into its text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/value.h"

namespace scidb::uaf {

struct Name {
  // What a new object is called: in lower case, unless the name was quoted.
  std::string folded() const;

  std::string text = {};
  bool is_quoted = false;
  size_t position = 0;
};

struct TableName {
  std::string text() const { return space.text.empty() ? name.text : space.text + "." + name.text; }

  Name space = {}, name = {};
};

// A condition or a query, for the server to read.
struct SqlText {
  // An EXECUTE FUNCTION that stands as a subquery, or a function in FROM.
  struct Call {
    size_t offset, size;
    bool is_subquery;
  };

  std::string text = {};
  size_t position = 0;
  std::vector<Call> calls = {};
};

// All that stands between a function's parentheses is made of these.
struct Item {
  enum class Kind {
    Name,       // with dots between its `names`
    Literal,    // `value`
    Parameter,  // its number in `value`
    Call,       // NAME(items), and perhaps a WHERE in `sql`
    Records,    // NAME[(items), ...]: each of its items is a Call without a name
    Sql,        // a derived table, or a type in DT(...)
  };

  Kind kind = Kind::Call;
  size_t position = 0;
  std::string text = {};  // of a Call or Records, in upper case; of a Name or a number, as written
  std::vector<Name> names = {};
  Value value = {};
  std::vector<Item> items = {};
  SqlText sql = {};
  Name alias = {};  // of a column that is followed by AS
};

// A table that a statement makes.
struct Target {
  TableName table;
  bool is_volatile = false;
  bool replaces = false;
};

struct Statement {
  enum class Kind {
    Execute,        // `call`, `renames`, and a `target` if there is INTO
    TableFunction,  // `call`, whose first item is what follows ON
    Procedure,      // `call`
    Query,          // `sql`
    CreateTable,    // `target`, `sql`
    Drop,           // `target`
  };
  struct Rename {
    Name from, to;
  };

  bool returns_rows() const { return !target && kind != Kind::Procedure; }

  Kind kind = Kind::Execute;
  std::string_view source = {};  // the whole text, which must outlive this
  Item call = {};
  std::vector<Rename> renames = {};
  std::optional<Target> target = {};
  SqlText sql = {};
  bool if_exists = false, with_data = true;
};

// Errors carry the text and a position in it.
std::vector<Statement> parse_script(std::string_view text);
// Exactly one statement.
Statement parse_statement(std::string_view text);

}  // namespace scidb::uaf
