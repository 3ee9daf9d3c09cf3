// Sinusoids that are fitted to a series.
#include <cmath>
#include <numbers>

#include "numeric/least_squares.h"
#include "numeric/sums.h"
#include "uaf/functions/signal_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::Values;
using std::numbers::pi;

// Term 2 p is the cosine of period p, and the next its sine. Rounding must not turn a sine of zeros into a term.
double sinusoid(const std::vector<double>& periods, size_t term, size_t time) {
  const double turns = std::fmod(time, periods[term / 2]) / periods[term / 2];
  const double value = term % 2 == 0 ? std::cos(2 * pi * turns) : std::sin(2 * pi * turns);
  return std::abs(value) < 1e-9 ? 0 : value;
}

Kernel bind_sinusoids(Call& call) {
  const std::vector<double> periods = call.arguments().reals("PERIODICITIES");
  const size_t terms = 2 * periods.size();
  call.layer().follows_input = true;
  call.layer().add_each("MAGNITUDE_", call.input().fields);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    const Rows rows = instance.add_rows(primary, series.size);
    rows.follow(series);
    for (size_t field = 0; field < series.columns.size(); ++field) {
      const Values values = series.field(field);
      const double mean = numeric::mean(values);
      numeric::LeastSquares regression(terms + 1);
      regression.add_rows(0, series.size, [&](size_t term, size_t first, std::span<double> into) {
        for (size_t row = 0; row < into.size(); ++row)
          into[row] = term < terms    ? sinusoid(periods, term, first + row)
                      : term == terms ? 1
                                      : values[first + row] - mean;
      });
      const std::optional<numeric::LinearFit> fit = regression.solve(numeric::Solver::PseudoInverse);
      if (!fit) throw failure("its sinusoids cannot be fitted");
      const std::span<double> sum = rows.reals(field);
      copy_values({}, sum);
      for (size_t term = 0; term < terms; ++term)
        for_each_index(series.size,
                       [&](size_t time) { sum[time] += fit->coefficients[term] * sinusoid(periods, term, time); });
    }
  };
}

const Registration sinusoids({
    .name = "TD_GENSERIES4SINUSOIDS",
    .id = 512,
    .family = Family::Signal,
    .summary = "The cycles of a series: a cosine and a sine for each period, fitted together with a constant by least "
               "squares. The constant is left out, so the series less the result keeps its level.",
    .results = "`magnitude_<field>` for each field.",
    .inputs = {signal_input("The series.", Takes::Series, real_contents)},
    .parameters = {real("PERIODICITIES", "The periods, in points.").above(0).list(1, 200).required()},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_GENSERIES4SINUSOIDS(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(PERIODICITIES(7, 3.5)), OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))))",
    .bind = bind_sinusoids,
});

}  // namespace
}  // namespace scidb::uaf
