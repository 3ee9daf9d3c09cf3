// Outliers by quartiles.
#include <algorithm>
#include <cmath>

#include "engine/aggregate/accumulators.h"
#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;

// Interpolates between the two nearest ranks. It reorders the values.
double quantile(std::span<double> values, double share) {
  const double place = share * static_cast<double>(values.size() - 1);
  const auto rank = static_cast<size_t>(place);
  const double below = select_rank(values, rank), fraction = place - static_cast<double>(rank);
  if (fraction == 0) return below;
  return std::lerp(below, *std::min_element(&values[rank + 1], values.data() + values.size()), fraction);
}

// Returns how many there are.
size_t mark_outliers(numeric::Values values, std::span<int64_t> marks) {
  Vector<double> finite;
  finite.reserve(values.size());
  for_each_index(values.size(), [&](size_t point) {
    if (std::isfinite(values[point])) finite.push_back(values[point]);
  });
  if (finite.empty()) throw failure("a field has no finite value");
  constexpr double reach = 1.5;
  const double lower = quantile(finite, 0.25), upper = quantile(finite, 0.75);
  const double low = lower - reach * (upper - lower), high = upper + reach * (upper - lower);
  size_t outliers = 0;
  for_each_index(values.size(), [&](size_t point) {
    const bool is_outlier = values[point] < low || values[point] > high;
    marks[point] = is_outlier ? -1 : 1;
    outliers += is_outlier;
  });
  return outliers;
}

Kernel bind_outliers(Call& call) {
  Layer counts{.name = "ARTSTATSDATA"};
  for (const Field& field : call.input().fields) {
    call.layer().add(field.name);
    call.layer().add(field.name + "_ANOMALY", TypeId::Int64);
    counts.add(field.name + "_NUM_OUTLIERS", TypeId::Int64);
  }
  const LayerId statistics = call.arguments().flag("STAT_METRICS") ? call.add_layer(counts) : no_layer;
  call.set_reading(Reading::WithoutAxis);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    const Rows rows = instance.add_rows(primary, series.size);
    const auto totals = instance.wants(statistics) ? std::optional(instance.add_rows(statistics, 1)) : std::nullopt;
    for (size_t field = 0; field < series.columns.size(); ++field) {
      const numeric::Values values = series.field(field);
      rows.copy(2 * field, series.columns[field]);
      const size_t outliers = mark_outliers(values, rows.integers(2 * field + 1));
      for_each_index(series.size, [&](size_t point) {
        if (std::isnan(values[point])) rows.set(point, 2 * field + 1, {null_real});
      });
      if (totals) totals->set(0, field, {outliers});
    }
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
