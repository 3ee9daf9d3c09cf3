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

Sifted keep_all(std::span<double> finite) { return {finite, finite.size(), 0, finite.size(), 0, finite.size()}; }

std::span<double> copy_finite(const Series& series, size_t field, double* room) {
  size_t size = 0;
  series.for_each_part(field, [&](Values values, size_t /*first*/) {
    if (numeric::all_finite(values)) {
      size = std::ranges::copy(values, room + size).out - room;
    } else {
      size = std::ranges::copy_if(values, room + size, [](double value) { return std::isfinite(value); }).out - room;
    }
  });
  return {room, size};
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

// Of each joined series. A long one is first sifted, which leaves most of the room untouched.
Vector<Fences> fences_of(const Series& series, size_t field) {
  const Buffer room = Buffer::allocate(series.size * series.joined, sizeof(double));
  if (series.size > 4 * stretch_points) {
    if (const auto sifted =
            fences_from(keep_within(series, field, brackets_from_sample(series, field), room.as<double>())))
      return {*sifted};
  }
  const auto finite = numeric::Runs<double>::of(copy_finite(series, field, room.as<double>()), series.joined);
  Vector<Fences> fences(finite.count);
  for (size_t run = 0; run < finite.count; ++run) fences[run] = fences_from(keep_all(finite[run])).value();
  return fences;
}

// Adds to the count of each joined series, if there are counts.
void mark_outliers(numeric::ValueRuns values, const Fences* fences, const Rows& rows, size_t column,
                   std::span<int64_t> counts) {
  const auto marks = numeric::Runs<int64_t>::of(rows.integers(column), values.count);
  numeric::for_each_place(marks, [=](size_t run, size_t point) {
    marks[run][point] = (values[run][point] < fences[run].low) | (values[run][point] > fences[run].high) ? -1 : 1;
  });
  for (size_t run = 0; run < counts.size(); ++run) counts[run] += std::ranges::count(marks[run], -1);
  if (numeric::all_finite(values[0])) return;
  for_each_index(values.length, [&](size_t point) {
    if (std::isnan(values[0][point])) rows.set(point, column, {null_real});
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
    const size_t fields = series.columns.size(), joined = instance.join_adjacent({.only_finite = true});
    std::vector<Vector<Fences>> fences(fields);
    for (size_t field = 0; field < fields; ++field) fences[field] = fences_of(series, field);
    Vector<int64_t> room(instance.wants(statistics) ? fields * joined : 0);
    const auto outliers = numeric::Runs<int64_t>::of(room, fields);
    instance.for_each_stretch(series.size, 0, [&](size_t first, size_t count) {
      const Rows rows = instance.add_unset_rows(primary, count);
      for (size_t field = 0; field < fields; ++field) {
        const Column values = series.column_part(field, first, count * joined);
        if (rows.wants(2 * field)) rows.copy(2 * field, values);
        mark_outliers(numeric::ValueRuns::of({values.data<double>(), values.size}, joined), fences[field].data(), rows,
                      2 * field + 1, outliers[field]);
      }
    });
    if (!instance.wants(statistics)) return;
    const Rows totals = instance.add_rows(statistics, 1);
    for (size_t field = 0; field < fields; ++field) std::ranges::copy(outliers[field], totals.integers(field).begin());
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
