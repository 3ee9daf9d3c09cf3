#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array/value.h"

namespace scidb::afl {

struct SchemaSyntax;

// A parsed phrase. Whether a call is an operator, an aggregate or a function is decided where it is bound.
struct Syntax {
  enum class Kind {
    Literal,
    Parameter,  // $1; `value` is the number
    Name,       // `qualifier.text`, and as its one child what follows an @
    Call,       // `text` in lower case, with the arguments as children; infix operators are calls too
    Tuple,      // (a, b)
    Schema,
    Star,
  };
  enum class Order { None, Ascending, Descending };

  Kind kind = Kind::Literal;
  size_t position = 0;
  std::string text = {};
  std::string qualifier = {};
  Value value = {};
  std::vector<Syntax> children = {};
  std::shared_ptr<const SchemaSyntax> schema = {};
  std::string keyword = {};  // from `keyword: phrase`
  std::string alias = {};    // from `phrase as alias`
  Order order = Order::None;
};

struct AttributeSyntax {
  size_t position;
  std::string name;
  std::string type;
  std::optional<bool> nullable = {};
  std::optional<Syntax> default_value = {};
  std::string compression = {};
};

// A part that was left out, or written as * or ?, is not set.
struct DimensionSyntax {
  size_t position;
  std::string name;
  std::string label_type = {};  // `high` is then the count of labels
  std::optional<Syntax> low = {}, high = {}, chunk_length = {}, overlap = {};
};

struct SchemaSyntax {
  std::vector<AttributeSyntax> attributes;
  std::vector<DimensionSyntax> dimensions;  // none for a dataframe
};

// `name(parameters) = body where { locals }`
struct Macro {
  std::string name;
  std::vector<std::string> parameters;
  Syntax body;
  std::vector<Macro> locals;
};

}  // namespace scidb::afl
