// The test for a unit root.
#include "numeric/autocorrelation.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"
#include "uaf/functions/residuals.h"

namespace scidb::uaf {
namespace {

Kernel bind_dickey_fuller(Call& call) {
  using enum numeric::DeterministicTerms;
  constexpr double significance = 0.05;
  constexpr numeric::DeterministicTerms choices[] = {None, Constant, Linear, Quadratic, Linear};
  choose_residuals(call, ResidualsWith::Nothing);
  const numeric::DeterministicTerms deterministic = choices[call.arguments().choice("ALGORITHM")];
  const std::string algorithm = call.arguments().text("ALGORITHM");
  const size_t lags = call.arguments().count("MAXLAGS");
  Layer& layer = call.layer();
  layer.add("NUM_SAMPLES", TypeId::Int64);
  layer.add("ALGORITHM", TypeId::String);
  layer.add("T_STAT");
  layer.add("P_VALUE");
  layer.add("NULL_HYP", TypeId::String);
  return [=](Instance& instance) {
    const numeric::Values values = complete_run(instance.input())[0];
    require_points(values, numeric::dickey_fuller_least_length(deterministic, lags));
    const std::optional<numeric::UnitRootTest> test = numeric::dickey_fuller(values, deterministic, lags);
    if (!test) throw failure("it is constant, or follows the test's regression exactly");
    instance.add_row(primary,
                     {values.size(), algorithm, test->statistic, test->p_value, verdict(test->p_value, significance)});
  };
}

const Registration dickey_fuller({
    .name = "TD_DICKEY_FULLER",
    .id = 601,
    .family = Family::Diagnostics,
    .summary =
        "The augmented Dickey-Fuller test. It regresses each step on the level before it, on earlier steps and on "
        "powers of time, and gives the level's t ratio with MacKinnon's p-value. REJECT, at p < 0.05, means that "
        "there is no unit root.",
    .results = "`num_samples`, `algorithm`, `t_stat`, `p_value` and `null_hyp`.",
    .inputs = {ordered_residuals("An evenly spaced series, or a model's ART.")},
    .parameters =
        {
            choice("ALGORITHM", {"NONE", "DRIFT", "DRIFTNTREND", "SQUARED", "TREND"},
                   "No further term, a constant, also time, or also its square. TREND is DRIFTNTREND.")
                .required(),
            integer("MAXLAGS", "How many earlier steps to take in.").between(0, 100).or_else("0"),
        },
    .example = R"(EXECUTE FUNCTION TD_DICKEY_FULLER(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(ALGORITHM(DRIFTNTREND), MAXLAGS(7))))",
    .bind = bind_dickey_fuller,
});

}  // namespace
}  // namespace scidb::uaf
