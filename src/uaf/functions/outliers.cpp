// Outliers by quartiles.
#include <algorithm>
#include <cmath>

#include "engine/aggregate/accumulators.h"
#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Values;

// Interpolates between the two nearest ranks. It leaves the values in order about the lower one.
double value_at_rank(std::span<double> values, double place) {
  const auto rank = static_cast<size_t>(place);
  const double below = select_rank(values, rank), fraction = place - static_cast<double>(rank);
  return fraction == 0 ? below : std::lerp(below, numeric::extremes(values.subspan(rank + 1)).first, fraction);
}

struct Fences {
  double low, high;
  size_t outliers = 0;
};

Fences fences_of(const Series& series, size_t field) {
  const Buffer room = Buffer::allocate(series.size, sizeof(double));
  double* end = room.as<double>();
  const auto keep_finite = [&](size_t first, size_t count) {
    const Values values = series.field(field, first, count);
    end = numeric::all_finite(values)
              ? std::copy_n(values.data(), count, end)
              : std::ranges::copy_if(values, end, [](double value) { return std::isfinite(value); }).out;
  };
  numeric::for_each_piece(series.size, keep_finite, stretch_points);
  const std::span finite(room.as<double>(), end);
  if (finite.empty()) throw failure("a field has no finite value");
  const double quarter = static_cast<double>(finite.size() - 1) / 4, passed = std::floor(quarter);
  const double lower = value_at_rank(finite, quarter);
  const double upper = value_at_rank(finite.subspan(static_cast<size_t>(passed)), 3 * quarter - passed);
  constexpr double reach = 1.5;
  return {lower - reach * (upper - lower), upper + reach * (upper - lower)};
}

void mark_outliers(Values values, Fences& fences, const Rows& rows, size_t column) {
  const std::span<int64_t> marks = rows.integers(column);
  numeric::for_each_index_in_lanes(values.size(), [=, low = fences.low, high = fences.high](size_t point) {
    marks[point] = (values[point] < low) | (values[point] > high) ? -1 : 1;
  });
  fences.outliers += std::ranges::count(marks, -1);
  if (numeric::all_finite(values)) return;
  for_each_index(values.size(), [&](size_t point) {
    if (std::isnan(values[point])) rows.set(point, column, {null_real});
  });
}

Kernel bind_outliers(Call& call) {
  Layer counts{.name = "ARTSTATSDATA"};
  for (const Field& field : call.input().fields) {
    call.layer().add(field.name);
    call.layer().add(field.name + "_ANOMALY", TypeId::Int64);
    counts.add(field.name + "_NUM_OUTLIERS", TypeId::Int64);
  }
  const LayerId statistics = call.arguments().flag("STAT_METRICS") ? call.add_layer(counts) : no_layer;
  call.set_reading(Reading::InStretches);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    std::vector<Fences> fences(series.columns.size());
    for (size_t field = 0; field < fences.size(); ++field) fences[field] = fences_of(series, field);
    instance.for_each_stretch(series.size, 0, [&](size_t first, size_t count) {
      const Rows rows = instance.add_unset_rows(primary, count);
      for (size_t field = 0; field < fences.size(); ++field) {
        const Column values = series.column_part(field, first, count);
        if (rows.wants(2 * field)) rows.copy(2 * field, values);
        mark_outliers({values.data<double>(), count}, fences[field], rows, 2 * field + 1);
      }
    });
    if (!instance.wants(statistics)) return;
    const Rows totals = instance.add_rows(statistics, 1);
    for (size_t field = 0; field < fences.size(); ++field) totals.set(0, field, {fences[field].outliers});
  };
}

const Registration interquartile_outliers({
    .name = "TD_IQR",
    .id = 206,
    .family = Family::Preparation,
    .summary = "Marks the values that lie more than 1.5 interquartile ranges outside the quartiles. Those are "
               "interpolated among the finite values, as by `percentile_cont`.",
    .results =
        "For each field, `<field>` and `<field>_anomaly`: 1 for a normal value, -1 for an outlier, and null for a "
        "null or a NaN. ARTSTATSDATA: `<field>_num_outliers`.",
    .inputs = {{.description = "The series to search.", .nulls = OnFlaw::Accept, .duplicates = OnFlaw::Accept}},
    .parameters = {flag("STAT_METRICS", "Whether to make ARTSTATSDATA.")},
    .example = R"(EXECUTE FUNCTION TD_IQR(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL)))))",
    .bind = bind_outliers,
});

}  // namespace
}  // namespace scidb::uaf
