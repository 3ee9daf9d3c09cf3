#include "distribution/source.h"

#include "array/text.h"

namespace scidb::distribution {

const Field* Source::find(std::string_view column) const {
  const std::string lower = to_lower(column);
  std::vector<const Field*> alike;
  for (const Field& field : fields) {
    if (field.name == column) return &field;
    if (field.name.size() == lower.size() && to_lower(field.name) == lower) alike.push_back(&field);
  }
  if (alike.size() < 2) return alike.empty() ? nullptr : alike.front();
  throw error(sqlstate::ambiguous_column, "\"{}\" could be column \"{}\" or \"{}\" of \"{}\"", column, alike[0]->name,
              alike[1]->name, name);
}

Error Source::unknown_column(std::string_view column) const {
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  column = column.substr(0, 200);
  return error(sqlstate::undefined_column, "column \"{}\" does not exist in \"{}\"", column, name)
      .with_hint(spelling_hint(column, names));
}

ExpressionPtr Source::read(const Field& field) const {
  require(field);
  return field.value;
}

ExpressionPtr Source::read(std::string_view column) const {
  const Field* field = find(column);
  if (!field) throw unknown_column(column);
  return read(*field);
}

std::optional<Tally> Source::indexed_tally(const Expression& value, bool only_of_few_values) const {
  return stored && value.kind == Expression::Kind::Attribute ? stored->tally(value.place, only_of_few_values)
                                                             : std::nullopt;
}

}  // namespace scidb::distribution
