// Outliers by quartiles.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "array/hash.h"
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

// Two ranges of values, which should hold the neighbours of the lower and of the upper quartile.
struct Brackets {
  double lower_from, lower_to, upper_from, upper_to;
};

// The values that are kept, and how many of all the finite ones come before each end of the brackets.
struct Sifted {
  std::span<double> kept;
  size_t finite = 0, lower_from = 0, lower_to = 0, upper_from = 0, upper_to = 0;
};

Sifted keep_finite(const Series& series, size_t field, double* room) {
  size_t size = 0;
  series.for_each_part(field, [&](Values values, size_t /*first*/) {
    if (numeric::all_finite(values)) {
      size = std::ranges::copy(values, room + size).out - room;
    } else {
      size = std::ranges::copy_if(values, room + size, [](double value) { return std::isfinite(value); }).out - room;
    }
  });
  return {{room, size}, size, 0, size, 0, size};
}

Brackets brackets_from_sample(const Series& series, size_t field) {
  constexpr size_t draws = 4096;
  constexpr double margin = 0.03;  // over four standard errors
  const size_t run = series.size / draws;
  std::vector<double> sample;
  for (size_t draw = 0; draw < draws; ++draw) {
    const double value = series.field(field, draw * run + mix_bits(draw) % run, 1)[0];
    if (std::isfinite(value)) sample.push_back(value);
  }
  if (sample.empty()) return {};
  const auto at = [&](double share) {
    return select_rank(sample, static_cast<size_t>(share * static_cast<double>(sample.size())));
  };
  return {at(0.25 - margin), at(0.25 + margin), at(0.75 - margin), at(0.75 + margin)};
}

SCIDB_WIDE_SIMD void count_before(Values values, Brackets ends, Sifted& sifted) {
  Sifted counts = sifted;
  for (const double value : values) {
    const double key = std::isfinite(value) ? value : NAN;
    counts.finite += key <= DBL_MAX;
    counts.lower_from += key < ends.lower_from;
    counts.lower_to += key <= ends.lower_to;
    counts.upper_from += key < ends.upper_from;
    counts.upper_to += key <= ends.upper_to;
  }
  sifted = counts;
}

Sifted keep_within(const Series& series, size_t field, Brackets ends, double* room) {
  Sifted sifted;
  series.for_each_part(field, [&](Values values, size_t /*first*/) {
    const auto [a, b, c, d] = ends;
    double* next = room + sifted.kept.size();
    for (const double& place : values) {
      read_ahead(&place, page_bytes);
      const double value = *next = place;
      next += ((value >= a) & (value <= b)) | ((value >= c) & (value <= d));
    }
    count_before(values, ends, sifted);
    sifted.kept = {room, next};
  });
  return sifted;
}

// Nothing if the brackets have missed a quartile.
std::optional<Fences> fences_from(const Sifted& sifted) {
  if (sifted.finite == 0) throw failure("a field has no finite value");
  const size_t last = sifted.finite - 1, rank = last / 4;
  if (rank < sifted.lower_from || (last + 3) / 4 >= sifted.lower_to || 3 * last / 4 < sifted.upper_from ||
      (3 * last + 3) / 4 >= sifted.upper_to)
    return std::nullopt;
  const size_t between = sifted.upper_from - std::min(sifted.lower_to, sifted.upper_from);
  const double quarter = static_cast<double>(last) / 4;
  const double lower = value_at_rank(sifted.kept, quarter - static_cast<double>(sifted.lower_from));
  const double upper =
      value_at_rank(sifted.kept.subspan(rank - sifted.lower_from), 3 * quarter - static_cast<double>(rank + between));
  constexpr double reach = 1.5;
  return Fences{lower - reach * (upper - lower), upper + reach * (upper - lower)};
}

// A long series is first sifted, which leaves most of the room untouched.
Fences fences_of(const Series& series, size_t field) {
  const Buffer room = Buffer::allocate(series.size, sizeof(double));
  std::optional<Fences> fences;
  if (series.size > 4 * stretch_points)
    fences = fences_from(keep_within(series, field, brackets_from_sample(series, field), room.as<double>()));
  return fences ? *fences : fences_from(keep_finite(series, field, room.as<double>())).value();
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
