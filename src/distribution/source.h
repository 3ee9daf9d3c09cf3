// A table or an array, as distributions see it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/format/chunk_format.h"
#include "engine/bins/tally.h"
#include "engine/expression/expression.h"
#include "engine/node.h"

namespace scidb::distribution {

// A column: an attribute, a dimension or a dimension's labels.
struct Field {
  std::string name;
  ExpressionPtr value;
};

// What our store knows without reading the cells.
struct Stored {
  uint64_t rows;
  std::function<std::optional<Tally>(size_t attribute, bool only_of_few_values)> tally;  // from any index
  std::function<Statistics(size_t attribute)> statistics;
};

struct Source {
  // A name matches exactly if it can, else ignoring case. Null if no column has it.
  const Field* find(std::string_view column) const;
  Error unknown_column(std::string_view column) const;
  // Checks the right to read the column.
  ExpressionPtr read(const Field& field) const;
  ExpressionPtr read(std::string_view column) const;
  // Of all the rows, if the value is an attribute with an index.
  std::optional<Tally> indexed_tally(const Expression& value, bool only_of_few_values = false) const;

  std::string name;
  NodePtr cells;
  std::vector<Field> fields;
  std::function<void(const Field&)> require = [](const Field&) {};
  std::optional<Stored> stored = {};
};

}  // namespace scidb::distribution
