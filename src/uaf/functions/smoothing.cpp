// Moving averages.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "array/read_ahead.h"
#include "numeric/moving.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"

namespace scidb::uaf {
namespace {

using numeric::Runs;
using numeric::ValueRuns;

// Where a recursion has got to in one field.
struct Reached {
  long double value = 0;
  size_t count = 0;
};

// Makes one result for each place of a window of `width` points.
struct Smoother {
  std::function<void(ValueRuns values, Runs<double> into)> apply = {};
  size_t width = 1;
  bool is_cheap = false;  // so that it is better done in the cache than on several threads
  // In place of `apply`: takes the pieces of a series in their order.
  std::function<void(numeric::Values values, Reached& reached, std::span<double> into)> recur = {};
};

// The two recursions pass over a null, and leave one in its place. Their state is copied to stay in registers.
void cumulative_mean(numeric::Values values, Reached& reached, std::span<double> into) {
  auto [total, count] = reached;
  for (size_t point = 0; point < values.size(); ++point) {
    const double value = values[point];
    read_ahead(&values[point], page_bytes);
    into[point] =
        std::isnan(value) ? null_real : or_null(static_cast<double>((total += value) / static_cast<int64_t>(++count)));
  }
  reached = {total, count};
}

void exponential_mean(numeric::Values values, double weight, Reached& reached, std::span<double> into) {
  auto level = static_cast<double>(reached.value);
  size_t count = reached.count;
  for (size_t point = 0; point < values.size(); ++point) {
    const double value = values[point];
    read_ahead(&values[point], page_bytes);
    if (std::isnan(value)) {
      into[point] = null_real;
    } else {
      level = count++ > 0 ? weight * value + (1 - weight) * level : value;
      into[point] = or_null(level);
    }
  }
  reached = {level, count};
}

// An even window is centred by taking the mean of two neighbouring ones.
Smoother plain_mean(size_t window, bool is_centred) {
  const size_t second = is_centred && window % 2 == 0 ? 1 : 0;
  const auto apply = [=](ValueRuns values, Runs<double> into) {
    if (second == 0) return numeric::moving_average(values, window, into);
    Vector<double> room(into.count * (into.length + 1));
    const auto means = Runs<double>::of(room, into.count);
    numeric::moving_average(values, window, means);
    numeric::for_each_place(
        into, [=](size_t run, size_t row) { into[run][row] = means[run][row] / 2 + means[run][row + 1] / 2; });
  };
  return {.apply = apply, .width = window + second, .is_cheap = true};
}

Smoother weighted_mean(std::vector<double> weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (total == 0 || !std::equal(weights.begin(), weights.end(), weights.rbegin()))
    throw error(sqlstate::invalid_parameter, "WEIGHTS must be symmetric, and must not sum to 0");
  for (double& weight : weights) weight /= total;
  const auto apply = [=](ValueRuns values, Runs<double> into) {
    for (size_t run = 0; run < into.count; ++run) numeric::moving_weighted_sum(values[run], weights, into[run]);
  };
  return {apply, weights.size()};
}

std::vector<double> well_known_weights(const std::string& name) {
  if (name[0] == 'H') return numeric::henderson_weights(std::stoul(name.substr(1)));
  // From the first weight to the middle one.
  static const std::map<std::string_view, std::vector<double>> halves = {
      {"3MA", {1, 1}},
      {"5MA", {1, 1, 1}},
      {"3x3MA", {1, 2, 3}},
      {"3x5MA", {1, 2, 3, 3}},
      {"2x12MA", {1, 2, 2, 2, 2, 2, 2}},
      {"S15MA", {-3, -6, -5, 3, 21, 46, 67, 74}},
      {"S21MA", {-1, -3, -5, -5, -2, 6, 18, 33, 47, 57, 60}},
  };
  const std::vector<double>& half = halves.at(name);
  std::vector<double> weights = half;
  weights.insert(weights.end(), half.rbegin() + 1, half.rend());
  return weights;
}

size_t required_window(const Arguments& arguments) {
  if (!arguments.has("WINDOW")) throw error(sqlstate::invalid_parameter, "MA({}) needs WINDOW", arguments.text("MA"));
  return arguments.count("WINDOW");
}

Smoother chosen_mean(const Arguments& arguments) {
  const bool is_named = arguments.has("WELL_KNOWN"), is_listed = arguments.has("WEIGHTS");
  if (is_named && is_listed) throw error(sqlstate::invalid_parameter, "WEIGHTS and WELL_KNOWN exclude each other");
  if (!is_named && !is_listed) return plain_mean(required_window(arguments), !arguments.flag("ONE_SIDED"));
  Smoother smoother =
      weighted_mean(is_named ? well_known_weights(arguments.text("WELL_KNOWN")) : arguments.reals("WEIGHTS"));
  if (arguments.has("WINDOW") && arguments.count("WINDOW") != smoother.width) {
    throw error(sqlstate::invalid_parameter, "WINDOW must be {}, the length of {}, or be left out", smoother.width,
                is_named ? "WELL_KNOWN" : "WEIGHTS");
  }
  return smoother;
}

Smoother chosen_smoother(const Arguments& arguments) {
  const std::string kind = arguments.text("MA");
  if (kind == "MEAN") return chosen_mean(arguments);
  for (const char* name : {"WEIGHTS", "WELL_KNOWN"}) {
    if (arguments.has(name)) throw error(sqlstate::invalid_parameter, "{} is only for MA(MEAN)", name);
  }
  if (kind == "MEDIAN") {
    const size_t width = required_window(arguments);
    const auto apply = [=](ValueRuns values, Runs<double> into) {
      for (size_t run = 0; run < into.count; ++run) numeric::moving_median(values[run], width, into[run]);
    };
    return {apply, width};
  }
  if (kind == "CUMULATIVE") return {.is_cheap = true, .recur = cumulative_mean};
  if (!arguments.has("LAMBDA")) throw error(sqlstate::invalid_parameter, "MA(EXPONENTIAL) needs LAMBDA, from 0 to 1");
  const double weight = arguments.real("LAMBDA");
  return {.is_cheap = true, .recur = [=](numeric::Values values, Reached& reached, std::span<double> into) {
            exponential_mean(values, weight, reached, into);
          }};
}

// Pieces overlap by a window, which must stay a small part of them.
size_t piece_of(const Smoother& smoother) { return std::max(numeric::task_values, 8 * smoother.width); }

void smooth(const Smoother& smoother, ValueRuns values, Reached& reached, Runs<double> into) {
  if (smoother.recur) {
    for (size_t run = 0; run < into.count; ++run) {
      if (run > 0) reached = {};
      smoother.recur(values[run], reached, into[run]);
    }
    return;
  }
  const auto smooth_piece = [&](size_t first, size_t count) {
    const Runs<double> piece = into.part(first, count);
    smoother.apply(values.part(first, count + smoother.width - 1), piece);
    numeric::for_each_index_in_lanes(piece.all().size(),
                                     [all = piece.start](size_t row) { all[row] = or_null(all[row]); });
  };
  numeric::for_each_piece_in_parallel(into.length, smooth_piece, piece_of(smoother));
}

Kernel bind_smooth(Call& call) {
  const Arguments& arguments = call.arguments();
  const Smoother smoother = chosen_smoother(arguments);
  const size_t edges = smoother.width - 1, before = arguments.flag("ONE_SIDED") ? edges : edges / 2;
  const std::optional<double> pad = arguments.has("PAD") ? std::optional(arguments.real("PAD")) : std::nullopt;
  call.layer().add_each("", call.input().fields);
  call.layer().follows_input = true;
  call.set_reading(Reading::InStretches);
  const size_t grain = smoother.is_cheap ? edges : piece_of(smoother);
  return [=](Instance& instance) {
    const Series& series = instance.input();
    const size_t inner = series.size - std::min(series.size, edges);
    if (inner == 0 && !pad) throw failure("it has {} points, and the window needs {}", series.size, smoother.width);
    instance.join_adjacent();
    std::vector<Reached> reached(series.columns.size());
    instance.for_each_stretch(inner, grain, [&](size_t first, size_t count) {
      const size_t lead = pad && first == 0 ? std::min(before, series.size) : 0;
      const size_t trail = pad && first + count == inner ? series.size - inner - std::min(before, series.size) : 0;
      const Rows rows = instance.add_unset_rows(primary, lead + count + trail);
      rows.follow(series, lead > 0 ? 0 : first + before);
      for (size_t field = 0; field < series.columns.size(); ++field) {
        if (pad) rows.part(0, lead).fill(field, *pad), rows.part(lead + count, trail).fill(field, *pad);
        if (count > 0)
          smooth(smoother, series.runs(field, first, count + edges), reached[field],
                 rows.runs(field).part(lead, count));
      }
    });
  };
}

const Registration smooth_by_moving_average({
    .name = "TD_SMOOTHMA",
    .id = 308,
    .family = Family::Modelling,
    .summary =
        "Smooths a series with a running, moving or exponential mean, or a moving median. A centred mean over an "
        "even WINDOW m is the 2 x m average. Other even windows reach one point further ahead than back.",
    .results = "`<field>` for each field, without the points whose window is not whole unless PAD is given. A window "
               "that holds a null gives null. CUMULATIVE and EXPONENTIAL pass over nulls.",
    .inputs = {{.description = "The series to smooth.", .nulls = OnFlaw::Accept}},
    .parameters =
        {
            choice("MA", {"CUMULATIVE", "MEAN", "MEDIAN", "EXPONENTIAL"}, "The kind of average.").required(),
            integer("WINDOW", "For MEAN and MEDIAN: the count of points.").between(1, 1e9),
            flag("ONE_SIDED", "Whether the window ends at the point, instead of being centred on it."),
            real("PAD", "The value for points whose window is not whole."),
            real("LAMBDA", "For EXPONENTIAL: the weight of the newest point.").between(0, 1),
            real("WEIGHTS", "For MEAN: symmetric weights, which are scaled to sum to 1.").list(),
            choice("WELL_KNOWN",
                   {"3MA", "5MA", "3x3MA", "3x5MA", "2x12MA", "S15MA", "S21MA", "H5MA", "H9MA", "H13MA", "H23MA"},
                   "For MEAN: named weights. S is for Spencer's and H for Henderson's."),
        },
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_SMOOTHMA(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL))),
  FUNC_PARAMS(MA(MEAN), WINDOW(7)), OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))))",
    .bind = bind_smooth,
});

}  // namespace
}  // namespace scidb::uaf
