#include "array/schema.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "array/encoding.h"
#include "array/error.h"
#include "array/text.h"

namespace scidb {
namespace {

std::string attribute_text(const Attribute& attribute, Dialect dialect) {
  std::string text = quote_name(attribute.name) + ":" + quote_name(type_name(attribute.type));
  if (!attribute.nullable) text += " NOT NULL";
  if (attribute.nullable && dialect == Dialect::Classic) text += " NULL";
  if (attribute.default_value) text += " DEFAULT " + to_literal(*attribute.default_value);
  if (!attribute.compression.empty()) text += " COMPRESSION " + quote_text(attribute.compression);
  return text;
}

std::string dimension_text(const Dimension& dimension, int64_t chunk_length, Dialect dialect) {
  const auto bound = [&](int64_t number) { return dimension.is_unbounded() ? "*" : std::to_string(number); };
  const std::string name = quote_name(dimension.name);
  if (dimension.is_labelled()) {
    return fmt::format("{}({})={},{},{}", name, type_name(dimension.label_type), bound(dimension.range.length()),
                       chunk_length, dimension.overlap);
  }
  const std::string range = fmt::format("{}={}:{}", name, dimension.range.low, bound(dimension.range.high));
  if (dialect == Dialect::Classic) return fmt::format("{},{},{}", range, chunk_length, dimension.overlap);
  return fmt::format("{}:{}:{}", range, dimension.overlap,
                     dimension.chunk_length > 0 ? std::to_string(chunk_length) : "*");
}

// The first of each name keeps it.
void make_distinct(std::vector<std::string>& names) {
  std::vector<std::string_view> sorted(names.begin(), names.end());
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) == sorted.end()) return;
  const std::unordered_set<std::string> given(names.begin(), names.end());
  std::unordered_set<std::string> used;
  for (std::string& name : names) {
    const std::string stem = name;
    for (int count = 2; used.contains(name) || (name != stem && given.contains(name)); ++count) {
      const std::string suffix = fmt::format("_{}", count);
      name = std::string(utf8_prefix(stem, max_name_size - suffix.size())) + suffix;
    }
    used.insert(name);
  }
}

}  // namespace

const std::string* find_property(const Properties& properties, std::string_view key) {
  for (const auto& [name, value] : properties) {
    if (name == key) return &value;
  }
  return nullptr;
}

Value Attribute::fill_value() const {
  if (default_value) return *default_value;
  return nullable ? Value::null(type.id) : Value::zero(type.id);
}

Range Dimension::usable_range() const {
  if (!is_labelled()) return range;
  return intersect(range, {range.low, range.low + static_cast<int64_t>(labels.size) - 1});
}

Box Schema::box() const {
  Box box;
  box.reserve(rank());
  for (const Dimension& dimension : dimensions) box.push_back(dimension.usable_range());
  return box;
}

std::string schema_text(const Schema& schema, Dialect dialect) {
  std::string text = "<";
  for (size_t a = 0; a < schema.attributes.size(); ++a) {
    text.append(a > 0, ',') += attribute_text(schema.attributes[a], dialect);
  }
  text += ">";
  if (schema.dataframe) return text;
  text += " [";
  const std::vector<int64_t> chunk_lengths = declared_chunk_lengths(schema);
  for (size_t d = 0; d < schema.rank(); ++d) {
    if (d > 0) text += dialect == Dialect::Classic ? "," : "; ";
    text += dimension_text(schema.dimensions[d], chunk_lengths[d], dialect);
  }
  return text + "]";
}

std::vector<std::string> column_names(const Schema& schema) {
  std::vector<std::string> names;
  names.reserve(schema.rank() + schema.attributes.size());
  if (!schema.dataframe) {
    for (const Dimension& dimension : schema.dimensions) names.push_back(dimension.name);
  }
  for (const Attribute& attribute : schema.attributes) names.push_back(attribute.name);
  make_distinct(names);
  return names;
}

Schema storable(Schema schema) {
  std::vector<std::string> names = column_names(schema);
  auto name = std::make_move_iterator(names.begin());
  for (Dimension& dimension : schema.dimensions) {
    if (!schema.dataframe) dimension.name = *name++;
    dimension.qualifiers.clear();
  }
  for (Attribute& attribute : schema.attributes) {
    attribute.name = *name++;
    attribute.qualifiers.clear();
  }
  return schema;
}

void check_limits(const Schema& schema) {
  if (schema.rank() > max_dimensions) {
    throw error(sqlstate::limit_exceeded, "an array can have {} dimensions, not {}", max_dimensions, schema.rank());
  }
  if (schema.attributes.size() > max_attributes) {
    throw error(sqlstate::limit_exceeded, "an array can have {} attributes, not {}", max_attributes,
                schema.attributes.size());
  }
  const auto check_name = [](const std::string& name) {
    if (name.size() <= max_name_size) return;
    throw error(sqlstate::limit_exceeded, "the name \"{:.100}\" is longer than {} bytes", name, max_name_size);
  };
  for (const Attribute& attribute : schema.attributes) check_name(attribute.name);
  for (const Dimension& dimension : schema.dimensions) {
    check_name(dimension.name);
    const auto [low, high] = dimension.range;
    if (std::min(low, high) < min_coordinate || std::max(low, high) > max_coordinate) {
      throw error(sqlstate::out_of_range, "the bounds of dimension \"{}\" are out of range", dimension.name)
          .with_detail(fmt::format("Coordinates run from {} to {}.", min_coordinate, max_coordinate));
    }
    // An end just before the start is an axis of no length, as an empty file or selection has.
    if (high < low - 1) {
      throw error(sqlstate::invalid_definition, "dimension \"{}\" ends at {}, before its start at {}", dimension.name,
                  high, low);
    }
  }
}

std::vector<int64_t> declared_chunk_lengths(const Schema& schema) {
  // The lengths that were left open share what the others leave of a million cells.
  double cells = 1e6;
  int open = 0;
  for (const Dimension& dimension : schema.dimensions) {
    open += dimension.chunk_length == 0;
    cells /= static_cast<double>(std::max<int64_t>(dimension.chunk_length, 1));
  }
  const auto share = std::max<int64_t>(1, std::llround(std::pow(cells, 1.0 / std::max(open, 1))));
  std::vector<int64_t> lengths;
  for (const Dimension& dimension : schema.dimensions) {
    const int64_t length = std::max<int64_t>(dimension.range.length(), 1);
    lengths.push_back(dimension.chunk_length > 0 ? dimension.chunk_length : std::min(share, length));
  }
  return lengths;
}

}  // namespace scidb
