// SciDB's binary templates, such as `(int64, double null, string, skip(8))`: cell after cell, without coordinates.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/export.h"
#include "formats/input_file.h"

namespace scidb::formats {

struct TemplateField {
  std::optional<size_t> attribute;  // none for `skip`
  TypeId type = TypeId::Binary;
  size_t width = 0;  // 0 if a length comes before each value
  bool nullable = false;
};

// The template must be in lower case, with a field for each attribute.
std::vector<TemplateField> parse_template(std::string_view text, const Schema& schema);

NodePtr read_binary(const Schema& schema, const InputFile& file, const std::vector<TemplateField>& fields);
void write_binary(Node& node, const std::vector<TemplateField>& fields, ByteSink sink);

}  // namespace scidb::formats
