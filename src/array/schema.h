#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "array/box.h"
#include "array/column.h"
#include "array/types.h"
#include "array/value.h"

namespace scidb {

inline constexpr size_t max_dimensions = 100;
// With the dimensions, they must fit PostgreSQL's 1,600 columns.
inline constexpr size_t max_attributes = 1500;
// In bytes. PostgreSQL would cut a longer name short.
inline constexpr size_t max_name_size = 63;

// Facts that travel with an attribute or an axis, under their CF names: units, calendar, long_name, scale_factor.
using Properties = std::vector<std::pair<std::string, std::string>>;
const std::string* find_property(const Properties& properties, std::string_view key);

struct Attribute {
  // What fills a cell that was given no value: the default, else null if allowed, else the type's zero.
  Value fill_value() const;

  std::string name;
  Type type;
  bool nullable = true;
  std::optional<Value> default_value = {};
  std::string compression = {};  // as declared
  Properties properties = {};
  std::vector<std::string> qualifiers = {};  // the array names and aliases that reach it in a query; never stored
};

struct Dimension {
  bool is_unbounded() const { return range.high == max_coordinate; }
  bool is_labelled() const { return label_type != TypeId::Void; }
  // The type that rows and expressions see.
  TypeId value_type() const { return is_labelled() ? label_type : TypeId::Int64; }
  // The positions that can hold cells: the declared ones or, on a labelled axis, those that have a label.
  Range usable_range() const;

  std::string name;
  Range range = {0, max_coordinate};
  int64_t chunk_length = 0;  // as declared, or 0; it orders text files and has no bearing on storage
  int64_t overlap = 0;
  TypeId label_type = TypeId::Void;
  Column labels = {};  // row i labels position range.low + i; never null; none while a statement is only described
  Properties properties = {};
  std::vector<std::string> qualifiers = {};
};

struct Schema {
  size_t rank() const { return dimensions.size(); }
  // The usable range of each dimension.
  Box box() const;

  std::vector<Attribute> attributes;
  std::vector<Dimension> dimensions;
  bool dataframe = false;  // its one dimension is hidden from rows
  std::string name = {};   // of the stored array that it comes from, if any
  Properties properties = {};
};

enum class Dialect { Classic, Modern };

// As `show` prints it, without the array's name.
std::string schema_text(const Schema& schema, Dialect dialect);
// The names of a row's columns: the dimensions (none for a dataframe), then the attributes. Repeats get _2, _3.
std::vector<std::string> column_names(const Schema& schema);
// The schema as it is stored: distinct names, and no qualifiers.
Schema storable(Schema schema);
// Refuses a schema that is past the limits or has a backward range.
void check_limits(const Schema& schema);
// The declared chunk lengths, with SciDB's default where none was declared.
std::vector<int64_t> declared_chunk_lengths(const Schema& schema);

}  // namespace scidb
