#include "uaf/functions/raw_axes.h"

#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "array/error.h"
#include "array/labels.h"
#include "engine/collect/ordering.h"
#include "numeric/axis/wall_clock.h"
#include "numeric/sums.h"

namespace scidb::uaf {

Vector<double> positions_of(const Column& axis) {
  Vector<double> positions = numbers_of(numeric::on_its_calendar(axis));
  std::optional<int64_t> origin;
  numeric::for_each_index(axis.type == TypeId::Int64 ? axis.size : 0, [&](size_t row) {
    if (axis.is_missing(row)) return;
    const int64_t value = axis.data<int64_t>()[row];
    if (!origin) origin = value;
    positions[row] = static_cast<double>(__int128{value} - *origin);
  });
  numeric::for_each_index(is_time(axis.type) ? axis.size : 0, [&](size_t row) {
    if (std::abs(positions[row]) >= 0x1p63) positions[row] *= INFINITY;
  });
  return positions;
}

Column distinct_values(const Column& axis) {
  if (axis.type == TypeId::Int64 && !axis.missing && order_of(axis) == LabelOrder::Rising) return axis;
  const Vector<double> positions = positions_of(axis);
  const bool is_finite = numeric::all_finite(positions);
  if (is_finite && std::adjacent_find(positions.begin(), positions.end(), std::greater_equal()) == positions.end())
    return axis;
  const SortKey key{0};
  Vector<Row> rows = sorted_order({axis}, {&key, 1});
  size_t kept = 0;
  numeric::for_each_index(rows.size(), [&](size_t place) {
    const Row row = rows[place];
    if (std::isfinite(positions[row]) && (kept == 0 || compare(axis, row, axis, rows[kept - 1]) != 0))
      rows[kept++] = row;
  });
  return take(axis, std::span(rows).first(kept));
}

std::string step_text(const numeric::Spacing& step, TypeId axis, bool is_mean) {
  if (!is_time(axis)) return fmt::format("{:.15g}", step.width);
  if (step.months != 0)
    return step.months % 12 == 0 ? fmt::format("{} CAL_YEARS", step.months / 12)
                                 : fmt::format("{} CAL_MONTHS", step.months);
  constexpr std::pair<std::string_view, double> units[] = {
      {"DAYS", microseconds_per_day}, {"HOURS", 3600e6}, {"MINUTES", 60e6}, {"SECONDS", 1e6}, {"MILLISECONDS", 1e3}};
  for (const auto& [name, length] : units) {
    if (is_mean ? step.width >= length : std::fmod(step.width, length) == 0)
      return fmt::format("{:.{}g} {}", step.width / length, is_mean ? 6 : 15, name);
  }
  return fmt::format("{:.15g} MICROSECONDS", step.width);
}

}  // namespace scidb::uaf
