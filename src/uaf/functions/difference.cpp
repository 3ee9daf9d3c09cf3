// Differencing, and undoing it.
#include <algorithm>
#include <functional>
#include <numeric>

#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

using numeric::Runs;
using numeric::ValueRuns;

// Of a null and a NaN, the CPU would keep either.
double minus(double later, double earlier) { return is_null(later) || is_null(earlier) ? null_real : later - earlier; }

// Some passes at one lag, and then some at lag 1. Each pass leaves the values that it has nothing to subtract from at
// the front: the starts.
class Differencing {
 public:
  static std::vector<Parameter> parameters() {
    return {
        integer("LAG", "How far back the subtracted point lies.").required().between(0, 1e9),
        integer("DIFFERENCES", "How many times to difference at that lag.").required().between(0, 1e9),
        integer("SEASONAL_MULTIPLIER", "How many more times to difference at lag 1.").required().between(0, 1e9),
    };
  }

  explicit Differencing(const Arguments& arguments)
      : lag_(arguments.count("LAG")),
        lagged_passes_(lag_ == 0 ? 0 : arguments.count("DIFFERENCES")),
        passes_(lagged_passes_ + arguments.count("SEASONAL_MULTIPLIER")) {}

  size_t starts() const { return starts_before(passes_); }

  // Writes only what the passes leave after the starts.
  void write(ValueRuns values, Runs<double> into) const {
    if (passes_ == 0) return numeric::copy_runs(values, into);
    Vector<double> room;
    if (passes_ > 1) {
      const Runs<double> earlier = copy_of(values, room);
      for (size_t pass = 0; pass + 1 < passes_; ++pass) apply_pass(earlier, pass);
      values = earlier;
    }
    const ValueRuns later = values.last(into.length), before = values.last(into.length + lag_of(passes_ - 1));
    numeric::for_each_place_reading(
        later, [=](size_t run, size_t row) { into[run][row] = minus(later[run][row], before[run][row]); });
  }

  // For each run and pass, the last values of its input that lie among the leading ones: what `undo` goes on from.
  Vector<double> history_of(ValueRuns leading) const {
    Vector<double> room, history(leading.count * starts());
    const Runs<double> values = copy_of(leading, room);
    for (size_t pass = 0; pass < passes_; ++pass) {
      numeric::copy_runs(values.last(lag_of(pass)), of_pass(Runs<double>::of(history, values.count), pass));
      apply_pass(values, pass);
    }
    return history;
  }

  // Takes the differences in any stretches, in their order.
  void undo(ValueRuns differences, std::span<double> history, Runs<double> into) const {
    if (passes_ == 0) return numeric::copy_runs(differences, into);
    for (size_t pass = passes_; pass-- > 0; differences = into) {
      const size_t lag = lag_of(pass), near = std::min(lag, into.length);
      const Runs<double> last = of_pass(Runs<double>::of(history, into.count), pass);
      numeric::for_each_place(into.part(0, near),
                              [=](size_t run, size_t row) { into[run][row] = differences[run][row] + last[run][row]; });
      numeric::for_each_piece(into.length - near, [=](size_t offset, size_t count) {
        for (size_t run = 0; run < into.count; ++run)
          add_lagged(&differences[run][near + offset], lag, into[run].subspan(near + offset, count));
      });
      for (size_t run = 0; near < lag && run < into.count; ++run)
        std::shift_left(last[run].begin(), last[run].end(), static_cast<ptrdiff_t>(near));
      numeric::copy_runs(into.last(near), last.last(near));
    }
  }

 private:
  static Runs<double> copy_of(ValueRuns values, Vector<double>& room) {
    room.resize(values.count * values.length);
    numeric::copy_runs(values, Runs<double>::of(room, values.count));
    return Runs<double>::of(room, values.count);
  }

  static void add_lagged(const double* from, size_t lag, std::span<double> into) {
    if (lag == 1) return void(std::inclusive_scan(from, from + into.size(), into.data(), std::plus(), into.data()[-1]));
    for (double& value : into) value = *from++ + *(&value - lag);
  }

  void apply_pass(Runs<double> runs, size_t pass) const {
    const size_t lag = lag_of(pass), last = runs.length - 1;
    numeric::for_each_piece(runs.length - starts_before(pass + 1), [=](size_t first, size_t count) {
      for (size_t run = 0; run < runs.count; ++run) {
        const std::span<double> values = runs[run];
        for (size_t back = first; back < first + count; ++back)
          values[last - back] = minus(values[last - back], values[last - back - lag]);
      }
    });
  }

  Runs<double> of_pass(Runs<double> history, size_t pass) const {
    return history.part(starts_before(pass), lag_of(pass));
  }
  size_t lag_of(size_t pass) const { return pass < lagged_passes_ ? lag_ : 1; }
  size_t starts_before(size_t pass) const {
    const size_t lagged = std::min(pass, lagged_passes_);
    return lagged * lag_ + pass - lagged;
  }

  size_t lag_, lagged_passes_, passes_;
};

Kernel bind_diff(Call& call) {
  const Differencing differencing(call.arguments());
  call.layer().add_each("OUT_", call.input().fields);
  call.set_reading(Reading::InStretches);

  return [=](Instance& instance) {
    const Series& series = instance.input();
    const size_t lost = differencing.starts();
    if (series.size <= lost) throw failure("it has {} points, and differencing takes away {}", series.size, lost);
    instance.join_adjacent();
    instance.for_each_stretch(series.size - lost, lost, [&](size_t first, size_t count) {
      const Rows rows = instance.add_unset_rows(primary, count);
      for (size_t field = 0; field < series.columns.size(); ++field)
        differencing.write(series.runs(field, first, count + lost), rows.runs(field));
    });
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
    .parameters = Differencing::parameters(),
    .example = R"(EXECUTE FUNCTION TD_DIFF(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(LAG(7), DIFFERENCES(1), SEASONAL_MULTIPLIER(0))))",
    .bind = bind_diff,
});

Column extended_back(const Column& axis, size_t count) {
  return concatenate(std::array{numeric::precede_axis(axis, count), axis});
}

Column cut_or_continued(const Column& axis, size_t size) {
  return size <= axis.size ? axis.slice(0, size) : concatenate(std::array{axis, continue_axis(axis, size - axis.size)});
}

void check_source_of_starts(const Call& call, size_t starts) {
  const size_t fields = call.input().fields.size(), listed = call.arguments().reals("INITIAL_VALUES").size();
  if (call.input_count() == 1) {
    if (listed % fields == 0 && listed / fields == starts) return;
    throw error(sqlstate::invalid_parameter, "INITIAL_VALUES must hold the first {} of each field, and holds {} in all",
                starts == 1 ? "value" : fmt::format("{} values", starts), listed)
        .with_hint("Or give the original series as a second input.");
  }
  if (listed > 0) throw error(sqlstate::invalid_parameter, "INITIAL_VALUES and a second input exclude each other");
  if (call.input(1).fields.size() != fields)
    throw error(sqlstate::invalid_parameter, "the two inputs must have the same number of FIELDS");
}

Kernel bind_undiff(Call& call) {
  const Differencing differencing(call.arguments());
  const size_t starts = differencing.starts();
  check_source_of_starts(call, starts);
  const std::vector<double> listed = call.arguments().reals("INITIAL_VALUES");
  const bool has_original = call.input_count() > 1, flows = call.flow_through();
  call.layer().add_each("OUT_", call.input().fields);
  if (flows) call.layer().row_type = call.input(has_original ? 1 : 0).axis.type.id;
  if (!flows) call.set_reading(Reading::InStretches);

  return [=](Instance& instance) {
    const Series &differences = instance.input(0), *original = has_original ? &instance.input(1) : nullptr;
    if (original && original->size < starts)
      throw failure("the original series has {} points, and its first {} are needed", original->size, starts);
    const size_t joined = instance.join_adjacent({.rows = starts + differences.size, .only_finite = has_original});
    std::vector<Vector<double>> histories;
    instance.for_each_stretch(differences.size, starts, [&](size_t first, size_t count) {
      const size_t lead = first == 0 ? starts : 0;
      const Rows rows = instance.add_unset_rows(primary, lead + count);
      if (flows)
        rows.set_axis(original ? cut_or_continued(original->axis, rows.size())
                               : extended_back(differences.axis, starts));
      for (size_t field = 0; field < differences.columns.size(); ++field) {
        if (first == 0) {
          const ValueRuns leading = original ? original->runs(field, 0, starts)
                                             : ValueRuns{listed.data() + field * starts, starts, joined, 0};
          if (!numeric::all_finite(leading[0]))
            throw failure("the first {} values of the original series are not all finite", starts);
          numeric::copy_runs(leading, rows.runs(field).part(0, starts));
          histories.push_back(differencing.history_of(leading));
        }
        differencing.undo(differences.runs(field, first, count), histories[field], rows.runs(field).last(count));
      }
    });
  };
}

std::vector<Parameter> undiff_parameters() {
  std::vector<Parameter> parameters = Differencing::parameters();
  parameters.push_back(real("INITIAL_VALUES",
                            "In place of a second input: the first LAG * DIFFERENCES + "
                            "SEASONAL_MULTIPLIER values of the original, one field after another.")
                           .list());
  return parameters;
}

const Registration undiff({
    .name = "TD_UNDIFF",
    .id = 304,
    .family = Family::Modelling,
    .summary = "Undoes TD_DIFF with the same parameters, given the leading values that it dropped.",
    .results = "`out_<field>` for each field, starting with those values. FLOW_THROUGH takes the original's axis, "
               "continued if need be, or without an original extends the input's axis backwards.",
    .inputs = {{.description = "The differences."},
               {.description = "The original series, or its first points.", .nulls = OnFlaw::Accept, .optional = true}},
    .parameters = undiff_parameters(),
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_UNDIFF(
  SERIES_SPEC(TABLE_NAME(taps), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  FUNC_PARAMS(LAG(1), DIFFERENCES(1), SEASONAL_MULTIPLIER(0), INITIAL_VALUES(10))))",
    .bind = bind_undiff,
});

}  // namespace
}  // namespace scidb::uaf
