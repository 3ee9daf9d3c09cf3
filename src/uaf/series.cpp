#include "uaf/series.h"

#include <atomic>

#include "array/error.h"
#include "array/text.h"
#include "numeric/sums.h"
#include "uaf/instances.h"

namespace scidb::uaf {

std::string_view content_name(Content content) {
  switch (content) {
    case Real: return "REAL";
    case Complex: return "COMPLEX";
    case Radians: return "AMPL_PHASE_RADIANS";
    case Degrees: return "AMPL_PHASE_DEGREES";
    case MultivarReal: return "MULTIVAR_REAL";
    case MultivarComplex: return "MULTIVAR_COMPLEX";
    case MultivarRadians: return "MULTIVAR_AMPL_PHASE_RADIANS";
    case MultivarDegrees: return "MULTIVAR_AMPL_PHASE_DEGREES";
    default: return "MULTIVAR_ANYTYPE";
  }
}

size_t Layer::add(std::string column, Type type) {
  columns.push_back({std::move(column), std::move(type)});
  return columns.size() - 1;
}

size_t Layer::add_each(std::string_view prefix, std::span<const Field> fields) {
  const size_t first = columns.size();
  for (const Field& field : fields) add(fmt::format("{}{}", prefix, field.name));
  return first;
}

std::optional<size_t> Layer::find(std::string_view column) const {
  const std::string wanted = to_lower(column);
  for (size_t place = 0; place < columns.size(); ++place) {
    if (to_lower(columns[place].name) == wanted) return place;
  }
  return std::nullopt;
}

const Layer* Art::find_layer(std::string_view layer) const {
  const std::string wanted = to_lower(layer);
  for (const Layer& candidate : layers) {
    if (to_lower(candidate.name) == wanted) return &candidate;
  }
  return nullptr;
}

void Series::for_each_part(size_t place, FunctionRef<void(std::span<const double>, size_t)> visit) const {
  numeric::for_each_piece(
      size * joined, [&](size_t first, size_t count) { visit(field(place, first, count), first); }, stretch_points);
}

bool Series::is_finite(size_t place) const {
  std::atomic<bool> is_so = true;
  const auto check = [&](size_t first, size_t count) {
    if (!numeric::all_finite(field(place, first, count))) is_so = false;
  };
  columns[place] ? numeric::for_each_piece_in_parallel(size, check, 8 * numeric::task_values)
                 : numeric::for_each_piece(size, check, stretch_points);
  return is_so;
}

Column Series::axis_part(size_t first, size_t count) const {
  if (axis || !counted_from) return borrow(axis, first, count);
  return sequence_column(*counted_from + static_cast<int64_t>(first), count);
}

Column Series::column_part(size_t place, size_t first, size_t count) const {
  if (columns[place]) return borrow(columns[place], first, count);
  return count == 0 ? Column{TypeId::Double} : block->fetch(place, first, count, *scratch);
}

std::string Series::name() const {
  std::string text;
  for (size_t place = 0; place < identifiers.size(); ++place) {
    const Value value = identifier(place);
    text += fmt::format("{}{} = {}", place == 0 ? "" : ", ", input->identifiers[place].name,
                        value.type == TypeId::String ? to_literal(value) : to_text(value));
  }
  return text;
}

}  // namespace scidb::uaf
