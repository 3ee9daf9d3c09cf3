// A series of a formula's values.
#include "numeric/sums.h"
#include "uaf/formula.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

Kernel bind_formula(Call& call) {
  const Formula formula = parse_formula(call.arguments().text("FORMULA"), call.input().fields);
  const bool echoes = call.arguments().flag("ESTIMATE_MODE");
  call.layer().add("MAGNITUDE");
  if (echoes) call.layer().add_each("", call.input().fields);
  call.layer().follows_input = true;
  call.set_reading(Reading::InStretches);
  // A stretch that is long enough to share among the threads does not stay in the cache.
  const size_t grain = formula.is_cheap() ? 0 : numeric::task_values;
  return [=](Instance& instance) {
    const Series& series = instance.input();
    // RANDOM draws by the place among the joined points, which is as distinct.
    const size_t joined = instance.join_adjacent();
    instance.for_each_stretch(series.size, grain, [&](size_t start, size_t each) {
      const size_t size = each * joined;
      const Rows rows = instance.add_unset_rows(primary, each);
      rows.follow(series, start);
      std::vector<Column> columns(series.columns.size());
      for (size_t field = 0; field < columns.size(); ++field) {
        columns[field] = series.column_part(field, start, size);
        if (echoes) rows.copy(1 + field, columns[field]);
      }
      const Variables variables{columns, instance.number(), start};
      numeric::for_each_piece_in_parallel(size, [&, out = rows.reals(0)](size_t first, size_t count) {
        formula.evaluate(variables, start + first, out.subspan(first, count));
      });
    });
  };
}

const Registration series_from_formula({
    .name = "TD_GENSERIES4FORMULA",
    .id = 205,
    .family = Family::Preparation,
    .summary = "Evaluates a [formula](formulas.md) at each point. X1 is the first field.",
    .results = "`magnitude`, and then with ESTIMATE_MODE(1) the input's fields.",
    .inputs = {{.description = "The formula's variables.", .nulls = OnFlaw::Accept, .duplicates = OnFlaw::Accept}},
    .parameters = {text("FORMULA", "`Y = expression`.").required(),
                   flag("ESTIMATE_MODE", "Whether to give the input's fields too.")},
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_GENSERIES4FORMULA(
  GENSERIES_SPEC(INSTANCE_NAMES('{"id": 1}'), DT(INTEGER), GEN_PAYLOAD(0, 30, 4)),
  FUNC_PARAMS(FORMULA('Y = ROUND(10 * SIN(RADIANS(X1)), 2)'), ESTIMATE_MODE(1))))",
    .bind = bind_formula,
});

}  // namespace
}  // namespace scidb::uaf
