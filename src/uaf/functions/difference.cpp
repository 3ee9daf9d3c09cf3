#include <algorithm>

#include "engine/runtime.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

// Applies (1 - B^lag) so many times in place, and returns the values that are left.
std::span<double> difference(std::span<double> values, size_t lag, size_t times) {
  for (size_t pass = 0; pass < times; ++pass) {
    checkpoint();
    for (size_t point = 0; point + lag < values.size(); ++point) values[point] = values[point + lag] - values[point];
    values = values.first(values.size() - lag);
  }
  return values;
}

Kernel bind_diff(Call& call) {
  const size_t lag = call.arguments().count("LAG");
  const size_t seasonal = lag == 0 ? 0 : call.arguments().count("DIFFERENCES");
  const size_t ordinary = call.arguments().count("SEASONAL_MULTIPLIER");
  call.layer().add_each("OUT_", call.input().fields);

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const size_t lost = lag * seasonal + ordinary;
    if (series.size <= lost) throw failure("it has {} points, and differencing takes away {}", series.size, lost);
    const Rows rows = instance.add_rows(primary, series.size - lost);
    for (size_t field = 0; field < series.columns.size(); ++field) {
      Vector<double> values(series.field(field).begin(), series.field(field).end());
      const std::span<double> result = difference(difference(values, lag, seasonal), 1, ordinary);
      std::copy(result.begin(), result.end(), rows.reals(field).begin());
    }
  };
}

const Registration diff({
    .name = "TD_DIFF",
    .id = 303,
    .family = Family::Modelling,
    .summary = "Differences a series: (1 - B^LAG)^DIFFERENCES (1 - B)^SEASONAL_MULTIPLIER y, where B steps back one "
               "point. The leading points, which have nothing to subtract, are dropped.",
    .results = "`out_<field>` for each field. A difference that involves a null is null.",
    .inputs = {{.description = "The series to difference.", .nulls = OnFlaw::Accept}},
    .parameters =
        {
            integer("LAG", "How far back the subtracted point lies.").required().between(0, 1e9),
            integer("DIFFERENCES", "How many times to difference at that lag.").required().between(0, 1e9),
            integer("SEASONAL_MULTIPLIER", "How many more times to difference at lag 1.").required().between(0, 1e9),
        },
    .example = R"(EXECUTE FUNCTION TD_DIFF(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(LAG(7), DIFFERENCES(1), SEASONAL_MULTIPLIER(0))))",
    .bind = bind_diff,
});

}  // namespace
}  // namespace scidb::uaf
