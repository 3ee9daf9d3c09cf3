// Standardizing a series season by season, and undoing it.
#include <algorithm>
#include <array>
#include <cmath>

#include "array/calendar.h"
#include "array/read_ahead.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "numeric/axis/wall_clock.h"
#include "numeric/sums.h"
#include "uaf/function.h"
#include "uaf/functions/fit_columns.h"

namespace scidb::uaf {
namespace {

using numeric::for_each_index;
using numeric::steps_after;
using numeric::Values;

constexpr double most_seasons = 1e6;
constexpr std::string_view metadata_layer = "ARTMETADATA";
// Scores that are numbered from 0 have lost their places on the axis, so this hidden layer keeps each one's season.
constexpr std::string_view seasons_layer = "ARTSEASONS";

// The length of a cycle: a duration on a time axis, else a width.
struct Cycle {
  Duration duration = {};
  double width = 0;
};

// Finds the season of a point from its place on the axis alone, so that all series and both directions agree.
class Seasons {
 public:
  struct Place {
    int64_t cycle;
    size_t season;  // from 0
  };

  Seasons(const Interval& interval, Cycle cycle) : interval_(interval), cycle_(cycle) {
    const Duration step = interval.duration;
    double seasons = cycle.width / interval.width;
    if (step.months != 0) {
      seasons = static_cast<double>(cycle.duration.months) / static_cast<double>(step.months);
    } else if (step.microseconds != 0) {
      seasons = longest_microseconds(cycle.duration) / static_cast<double>(step.microseconds);
    }
    if (seasons < 1 - rounding || seasons > most_seasons) {
      throw error(sqlstate::invalid_parameter, "SEASON_CYCLE must last from 1 to {} times INTERVAL", most_seasons)
          .with_hint(step.months != 0 ? "An INTERVAL of calendar months needs a cycle of calendar months or years."
                                      : "");
    }
    count_ = static_cast<size_t>(std::ceil(seasons - rounding));
  }

  size_t count() const { return count_; }

  Vector<Place> places(const Series& series, size_t start, size_t size) const {
    Vector<Place> found(size);
    if (is_time(series.axis.type)) {
      const Vector<int64_t> times = numeric::wall_clock_of(series.axis_part(start, size));
      const int64_t usual_origin = cycle_.duration.months != 0 ? 0 : numeric::first_monday;
      const int64_t origin = interval_.zero.is_null() ? usual_origin : microseconds_of(interval_.zero);
      for_each_index(size, [&](size_t point) { found[point] = place_of_time(origin, times[point]); });
    } else {
      numeric::for_each_piece(size, [&](size_t first, size_t count) {
        const Column axis = series.axis_part(start + first, count);
        if (!place_large_integers(axis, &found[first])) place_numbers(numbers_of(axis), number_origin(), &found[first]);
      });
    }
    return found;
  }

  // After how many points the seasons repeat, if that is soon and no rounding can disturb it.
  std::optional<size_t> period(const Series& series) const {
    const auto is_exact = [](double number) { return number == std::floor(number) && std::abs(number) < 0x1p48; };
    if (!series.counted_from || !is_exact(static_cast<double>(*series.counted_from)) || !is_exact(number_origin()) ||
        !is_exact(interval_.width) || cycle_.width > stretch_points)
      return std::nullopt;
    return static_cast<size_t>(cycle_.width);
  }

 private:
  static constexpr double rounding = 1e-9;

  double number_origin() const {
    return interval_.zero.is_null() ? 0 : cast_value(interval_.zero, TypeId::Double).as<double>();
  }

  static double longest_microseconds(Duration duration) {
    constexpr int64_t longest_days[] = {0, 31, 62, 92, 123, 153, 184, 215, 245, 276, 306, 337};
    const int64_t years = duration.months / 12;
    const int64_t days = years * 365 + (years + 3) / 4 + longest_days[duration.months % 12];
    return static_cast<double>(days) * microseconds_per_day + static_cast<double>(duration.microseconds);
  }

  Place place_of_time(int64_t origin, int64_t time) const {
    const int64_t cycle = steps_after(origin, cycle_.duration, time);
    return within_count(cycle,
                        steps_after(numeric::add_duration(origin, cycle_.duration, cycle), interval_.duration, time));
  }

  // Doubles would put such a point, as a time in nanoseconds is, in a neighbour's season. Returns whether they are
  // such.
  bool place_large_integers(const Column& axis, Place* places) const {
    const std::optional<int64_t> origin = interval_.zero.is_null() ? 0 : whole_number(interval_.zero),
                                 step = whole_number(Value::real(interval_.width)),
                                 width = whole_number(Value::real(cycle_.width));
    if (axis.type != TypeId::Int64 || !origin || !step || !width) return false;
    const std::span<const int64_t> values(axis.data<int64_t>(), axis.size);
    const auto is_small = [](int64_t value) { return std::abs(static_cast<double>(value)) < 1 / rounding; };
    if (std::ranges::all_of(std::array{values.front(), values.back(), *origin, *step}, is_small)) return false;
    for (int64_t offset = 0; const int64_t value : values) {
      if (__builtin_sub_overflow(value, *origin, &offset)) throw too_far();
      const int64_t cycle = floor_divide(offset, *width);
      *places++ = within_count(cycle, (offset - cycle * *width) / *step);
    }
    return true;
  }

  static Failure too_far() { return failure("its axis lies too far from the zero of INTERVAL"); }

  void place_numbers(Values numbers, double origin, Place* places) const {
    const double step = interval_.width, width = cycle_.width, last = static_cast<double>(count_ - 1);
    const auto offset_of = [=](double number) { return number - origin + rounding * step; };
    // The axis is sorted, so its ends are the furthest.
    for (const double end : {numbers.front(), numbers.back()}) {
      if (!(std::abs(std::floor(offset_of(end) / width)) < 0x1p52)) throw too_far();
    }
    numeric::visit_in_lanes(0, numbers.size(), [=](size_t point) {
      const double offset = offset_of(numbers[point]), cycle = std::floor(offset / width);
      const double season = (offset - cycle * width) / step;
      places[point].cycle = static_cast<int64_t>(cycle);
      places[point].season = static_cast<int64_t>(season < 0 ? 0 : season > last ? last : season);
    });
  }

  Place within_count(int64_t cycle, int64_t season) const {
    return {cycle, std::min<size_t>(std::max<int64_t>(season, 0), count_ - 1)};
  }

  Interval interval_;
  Cycle cycle_;
  size_t count_;
};

Parameter cycle_parameter(std::string_view description) {
  Parameter unit = choice("CYCLES", {}, "The unit. A SEQUENCE axis needs none, as its own is taken.");
  for (const TimeUnit& known : time_units) unit.choices.push_back(known.name);
  return record("SEASON_CYCLE", {unit, integer("DURATION", "How many units one cycle lasts.").required().at_least(1)},
                description);
}

Cycle repeated(Duration unit, double width, int64_t times) {
  Cycle cycle{.width = width * static_cast<double>(times)};
  constexpr int64_t most_months = 1'000'000;
  if (__builtin_mul_overflow(unit.months, times, &cycle.duration.months) || cycle.duration.months > most_months ||
      __builtin_mul_overflow(unit.microseconds, times, &cycle.duration.microseconds))
    throw error(sqlstate::invalid_parameter, "the DURATION of SEASON_CYCLE is too long");
  return cycle;
}

Cycle given_cycle(const Call& call) {
  const Arguments& cycle = call.arguments().record("SEASON_CYCLE");
  if (!is_time(call.input().axis.type.id)) return repeated({}, 1, cycle.integer("DURATION"));
  if (!cycle.has("CYCLES")) throw error(sqlstate::invalid_parameter, "on a TIMECODE axis, SEASON_CYCLE needs CYCLES");
  return repeated(time_units[cycle.choice("CYCLES")].length, 0, cycle.integer("DURATION"));
}

const Interval& required_interval(const Input& input) {
  if (input.interval) return *input.interval;
  throw error(sqlstate::invalid_parameter, "the series needs an INTERVAL, which is the length of one season")
      .with_hint("Add INTERVAL(DAYS(1)) or the like to its SERIES_SPEC.");
}

using Places = std::span<const Seasons::Place>;

// The places of a series, for several passes over its stretches. Those of times are slow to find, and so are all kept.
class Placing {
 public:
  Placing(const Seasons& seasons, const Series& series)
      : seasons_(seasons), series_(series), period_(seasons.period(series).value_or(SIZE_MAX)) {
    const size_t reach = is_time(series.axis.type) ? series.size : stretch_points + (period_ == SIZE_MAX ? 0 : period_);
    held_ = seasons.places(series, 0, std::min(reach, series.size));
    first_cycle_ = held_[0].cycle;
  }

  Places part(size_t first, size_t count) {
    first %= period_;
    if (first < start_ || first + count > start_ + held_.size())
      held_ = seasons_.places(series_, start_ = first, count);
    return Places(held_).subspan(first - start_, count);
  }
  // Added to the cycles of the part that starts there, it numbers them from 1.
  int64_t cycle_shift(size_t first) const { return static_cast<int64_t>(first / period_) - first_cycle_ + 1; }

 private:
  const Seasons& seasons_;
  const Series& series_;
  size_t period_, start_ = 0;
  Vector<Seasons::Place> held_;
  int64_t first_cycle_;
};

// Of each season's finite values, in each joined series. Two passes keep a large mean from swamping a small deviation.
// Returns whether each of them can have a score.
bool measure_seasons(const Series& series, size_t field, Placing& placing, std::span<double> means,
                     std::span<double> deviations) {
  struct Sums {
    double count = 0, centre = 0, offsets = 0, squares = 0;
  };
  Vector<Sums> seasons(means.size());
  const auto for_each_value = [&, sums = numeric::Runs<Sums>::of(seasons, series.joined)](const auto visit) {
    const auto visit_stretch = [&](size_t first, size_t count) {
      const numeric::ValueRuns values = series.runs(field, first, count);
      const Places places = placing.part(first, count);
      for (size_t run = 0; run < values.count; ++run) {
        Sums* const own = sums[run].data();
        const Seasons::Place* place = places.data();
        for (const double& value : values[run]) {
          read_ahead(&value, page_bytes);
          if (std::isfinite(value)) visit(own[place->season], value);
          ++place;
        }
      }
    };
    numeric::for_each_piece(series.size, visit_stretch, stretch_points);
  };
  for_each_value([](Sums& sums, double value) {
    if (sums.count++ == 0) sums.centre = value;
    sums.offsets += value - sums.centre;
  });
  numeric::for_each_index_in_lanes(seasons.size(), [=, all = seasons.data()](size_t season) {
    Sums& sums = all[season];
    means[season] = sums.centre = or_null(sums.centre + sums.offsets / sums.count);
  });
  for_each_value([](Sums& sums, double value) { sums.squares += (value - sums.centre) * (value - sums.centre); });
  numeric::for_each_index_in_lanes(seasons.size(), [=, all = seasons.data()](size_t season) {
    const double deviation = std::sqrt(all[season].squares / (all[season].count - 1));
    deviations[season] = all[season].count > 1 ? deviation : null_real;
  });
  return std::ranges::find(seasons, 1.0, &Sums::count) == seasons.end();
}

void standardize(numeric::ValueRuns values, Places places, Values means, Values deviations,
                 numeric::Runs<double> scores) {
  const auto score = [=, seasons = means.size() / values.count](size_t run, size_t point) {
    const size_t season = run * seasons + places[point].season;
    const double value = values[run][point], deviation = deviations[season],
                 ratio = (value - means[season]) / deviation;
    scores[run][point] = !std::isfinite(value) ? null_real : deviation == 0 ? 0 : or_null(ratio);
  };
  numeric::for_each_place_reading(values, score);
}

void write_numbers(const Rows& rows, size_t column, const auto& number_of_point) {
  const auto numbers = numeric::Runs<int64_t>::of(rows.integers(column), rows.joined());
  numeric::for_each_place(numbers, [=](size_t run, size_t point) { numbers[run][point] = number_of_point(point); });
}

struct Normalization {
  void operator()(Instance& instance) const {
    Placing placing(seasons, instance.input());
    do {
      instance.join_adjacent({.rows = seasons.count()});
      normalize(instance, placing);
    } while (instance.next_adjacent());
  }

  void normalize(Instance& instance, Placing& placing) const {
    const Series& series = instance.input();
    const size_t fields = series.columns.size();
    // The columns of the metadata, whose own rows leave with the first stretch.
    Vector<double> room(2 * fields * series.joined * seasons.count());
    const auto measures = numeric::Runs<double>::of(room, 2 * fields);
    bool is_complete = true;
    for (size_t field = 0; field < fields; ++field)
      is_complete &= measure_seasons(series, field, placing, measures[2 * field], measures[2 * field + 1]);
    if (instance.wants(metadata)) {
      const Rows rows = instance.add_rows(metadata, seasons.count());
      rows.number_from(1);
      for (size_t column = 0; column < 2 * fields; ++column)
        std::ranges::copy(measures[column], rows.reals(column).begin());
    }
    instance.for_each_stretch(series.size, 0, [&](size_t first, size_t count) {
      const Places places = placing.part(first, count);
      const Rows rows = instance.add_unset_rows(primary, count);
      rows.follow(series, first);
      for (size_t field = 0; field < fields; ++field) {
        standardize(series.runs(field, first, count), places, measures[2 * field], measures[2 * field + 1],
                    rows.runs(field));
      }
      const auto season = [=](size_t point) { return static_cast<int64_t>(places[point].season + 1); };
      const auto cycle = [=, shift = placing.cycle_shift(first)](size_t point) { return places[point].cycle + shift; };
      if (instance.wants(kept_seasons)) write_numbers(instance.add_rows(kept_seasons, count), 0, season);
      if (season_column) write_numbers(rows, *season_column, season);
      if (cycle_column) write_numbers(rows, *cycle_column, cycle);
    });
    if (!is_complete) instance.warn("a season with only one value has no deviation, and gave null");
  }

  Seasons seasons;
  std::optional<size_t> season_column = {}, cycle_column = {};
  LayerId metadata = no_layer, kept_seasons = no_layer;
};

Kernel bind_normalize(Call& call) {
  call.set_reading(is_time(call.input().axis.type.id) ? Reading::WithoutAxis : Reading::InStretches);
  const Cycle cycle = given_cycle(call);
  Normalization kernel{Seasons(required_interval(call.input()), cycle)};
  call.set_property("cycle_months", std::to_string(cycle.duration.months));
  call.set_property("cycle_microseconds", std::to_string(cycle.duration.microseconds));
  const size_t extras = call.arguments().count("SEASON_INFO");
  Layer& layer = call.layer();
  layer.follows_input = true;
  layer.add_each("", call.input().fields);
  if ((extras & 1) != 0) kernel.season_column = layer.add("SEASON_NO", TypeId::Int64);
  if ((extras & 2) != 0) kernel.cycle_column = layer.add("CYCLE_NO", TypeId::Int64);
  Layer statistics{.name = std::string(metadata_layer)};
  for (const Field& field : call.input().fields) {
    statistics.add("MEAN_" + field.name);
    statistics.add("SD_" + field.name);
  }
  kernel.metadata = call.add_layer(statistics);
  if (!call.flow_through()) {
    kernel.kept_seasons =
        call.add_layer({.name = std::string(seasons_layer), .columns = {{"SEASON_NO", TypeId::Int64}}, .hidden = true});
  }
  return kernel;
}

const Registration seasonal_normalize({
    .name = "TD_SEASONALNORMALIZE",
    .id = 306,
    .family = Family::Modelling,
    .summary =
        "Replaces each value by its distance from its season's mean, in that season's sample standard deviations. "
        "A season is one INTERVAL of a cycle. Cycles start at INTERVAL's zero, or without one in January 1970, on "
        "a Monday if they are not calendar months, or at 0.",
    .results = "`<field>` for each field, and `season_no` and `cycle_no`, both from 1. A constant season gives 0. "
               "ARTMETADATA, with the season as `row_i`: `mean_<field>` and `sd_<field>`.",
    .inputs = {{.description = "A series with an INTERVAL.", .nulls = OnFlaw::Accept, .duplicates = OnFlaw::Accept}},
    .parameters =
        {
            cycle_parameter("The length of one cycle.").required(),
            integer("SEASON_INFO", "1 adds `season_no`, 2 adds `cycle_no`, and 3 both.").between(0, 3).or_else("0"),
        },
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION TD_SEASONALNORMALIZE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL)),
    INTERVAL(DAYS(1))),
  FUNC_PARAMS(SEASON_CYCLE(CYCLES(WEEKS), DURATION(1)), SEASON_INFO(3))))",
    .bind = bind_normalize,
});

bool keeps_seasons(const Input& input) {
  const Layer* layer = input.art ? input.art->find_layer(seasons_layer) : nullptr;
  return layer && layer->columns.size() == 1 && layer->columns[0].type.id == TypeId::Int64;
}

// As given, or as the ART of the statistics remembers it.
std::optional<Cycle> known_cycle(Call& call) {
  if (call.arguments().has("SEASON_CYCLE")) return given_cycle(call);
  const auto remembered = [&](std::string_view key) -> int64_t {
    const std::string* text = call.input(1).art ? find_property(call.input(1).art->properties, key) : nullptr;
    return text ? std::max<int64_t>(std::strtoll(text->c_str(), nullptr, 10), 0) : 0;
  };
  const Duration duration{remembered("cycle_months"), remembered("cycle_microseconds")};
  const bool had_dates = (duration.months == 0) != (duration.microseconds == 0);
  const Input& scores = call.input(0);
  if (is_time(scores.axis.type.id)) return had_dates ? std::optional(repeated(duration, 0, 1)) : std::nullopt;
  if (scores.interval->zero.is_null() && (had_dates || (scores.art && keeps_seasons(call.input(1)))))
    call.warn("the series has lost its axis, so index 0 is taken to be season 1; FLOW_THROUGH keeps an axis");
  return std::nullopt;
}

// The season of each point of the scores, and how many seasons there are.
struct FoundSeasons {
  Vector<Seasons::Place> places;
  size_t count;
};

FoundSeasons kept_seasons_of(const Series& scores, const Series& kept, size_t count) {
  FoundSeasons found{Vector<Seasons::Place>(scores.size), count};
  for_each_index(scores.size, [&](size_t point) {
    const auto row = static_cast<size_t>(scores.axis.data<int64_t>()[point]);
    if (row >= kept.size) throw failure("its ART has no season for row {}", row);
    found.places[point].season = kept.columns[0].data<int64_t>()[row] - 1;
    found.count = std::max(found.count, found.places[point].season + 1);
  });
  return found;
}

std::function<FoundSeasons(const Instance&)> bind_seasons(Call& call) {
  const Input& scores = call.input(0);
  if (keeps_seasons(scores) && scores.axis.type.id == TypeId::Int64 && to_lower(scores.axis.name) == "row_i") {
    return [kept = call.read_layer(0, seasons_layer)](const Instance& instance) {
      return kept_seasons_of(instance.input(0), instance.input(kept), instance.input(1).size);
    };
  }
  const Interval interval = required_interval(scores);
  std::optional<Seasons> known;
  if (const std::optional<Cycle> cycle = known_cycle(call)) known.emplace(interval, *cycle);
  return [=](const Instance& instance) {
    const auto rows = static_cast<int64_t>(instance.input(1).size);
    const Seasons seasons = known ? *known : Seasons(interval, repeated(interval.duration, interval.width, rows));
    return FoundSeasons{seasons.places(instance.input(0), 0, instance.input(0).size), seasons.count()};
  };
}

// For each field of the series, the pair of statistics that restores it, if any.
std::vector<std::optional<size_t>> pairs_of_fields(const Call& call) {
  const size_t fields = call.input(0).fields.size(), statistics = call.input(1).fields.size();
  std::vector<int64_t> chosen = call.arguments().integers("FIELDS");
  for (size_t field = 1; !call.arguments().has("FIELDS") && field <= fields; ++field)
    chosen.push_back(static_cast<int64_t>(field));
  if (statistics != 2 * fields && statistics != 2 * chosen.size()) {
    throw error(sqlstate::invalid_parameter,
                "the second input must have {} FIELDS, a mean and a deviation for each to restore", 2 * chosen.size());
  }
  std::vector<std::optional<size_t>> pairs(fields);
  for (size_t place = 0; place < chosen.size(); ++place) {
    const auto field = static_cast<size_t>(chosen[place] - 1);
    if (field >= fields)
      throw error(sqlstate::invalid_parameter, "FIELDS must be from 1 to {}, not {}", fields, field + 1);
    pairs[field] = statistics == 2 * fields ? field : place;
  }
  return pairs;
}

// Statistics that are numbered by season may leave some out. Any others are taken in order.
size_t row_of_season(const Series& statistics, size_t season, size_t seasons) {
  if (statistics.size == seasons && season < seasons) return season;
  if (statistics.axis.type == TypeId::Int64) {
    const std::span numbers(statistics.axis.data<int64_t>(), statistics.size);
    const auto found = std::lower_bound(numbers.begin(), numbers.end(), static_cast<int64_t>(season + 1));
    if (found != numbers.end() && *found == static_cast<int64_t>(season + 1)) return found - numbers.begin();
  }
  throw failure("the second input has no row for season {} of {}", season + 1, seasons);
}

Kernel bind_unnormalize(Call& call) {
  if (call.input(1).by_name) {
    const bool has_statistics = call.input(1).art->find_layer(metadata_layer) != nullptr;
    call.choose_payload(1, has_statistics ? metadata_layer : primary_layer);
  }
  const auto find_seasons = bind_seasons(call);
  const std::vector<std::optional<size_t>> pairs = pairs_of_fields(call);
  call.layer().add_each("", call.input().fields);
  call.layer().follows_input = true;

  return [=](Instance& instance) {
    const Series &series = instance.input(0), &statistics = instance.input(1);
    const FoundSeasons seasons = find_seasons(instance);
    const Rows rows = instance.add_rows(primary, series.size);
    rows.follow(series);
    for (size_t field = 0; field < pairs.size(); ++field) {
      rows.copy(field, series.columns[field]);
      if (!pairs[field]) continue;
      const Values means = statistics.field(2 * *pairs[field]), deviations = statistics.field(2 * *pairs[field] + 1);
      const std::span<double> values = rows.reals(field);
      for_each_index(series.size, [&](size_t point) {
        const size_t row = row_of_season(statistics, seasons.places[point].season, seasons.count);
        values[point] = or_null(values[point] * deviations[row] + means[row]);
      });
    }
  };
}

const Registration unnormalize({
    .name = "TD_UNNORMALIZE",
    .id = 307,
    .family = Family::Modelling,
    .summary =
        "Undoes TD_SEASONALNORMALIZE: z * deviation + mean. A point's season comes from its place on the axis, so "
        "the series may be a part of the normalized one, or a forecast of it.",
    .results = "`<field>` for each field.",
    .inputs = {{.description = "The scores, with the INTERVAL that they were made with. An ART of TD_SEASONALNORMALIZE "
                               "whose rows are numbered needs none, as it remembers their seasons.",
                .nulls = OnFlaw::Accept,
                .duplicates = OnFlaw::Accept},
               {.description = "A row for each season, with a mean and a deviation for each field: the ARTMETADATA "
                               "layer, or a table like it.",
                .takes = Takes::Series | Takes::Art,
                .contents = MultivarReal,
                .nulls = OnFlaw::Accept}},
    .parameters =
        {
            integer("FIELDS", "The places of the fields to restore, from 1. The others are copied. By default, all.")
                .at_least(1)
                .list(),
            cycle_parameter("By default the cycle that the ART was made with, or an INTERVAL for each row of a table."),
        },
    .indexing = Indexing::Either,
    .example = R"(EXECUTE FUNCTION INTO VOLATILE ART(scores) TD_SEASONALNORMALIZE(
  SERIES_SPEC(TABLE_NAME(sales), SERIES_ID(store), ROW_AXIS(TIMECODE(day)), PAYLOAD(FIELDS(units), CONTENT(REAL)),
    INTERVAL(DAYS(1))),
  FUNC_PARAMS(SEASON_CYCLE(CYCLES(WEEKS), DURATION(1))), OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH)));
EXECUTE FUNCTION TD_UNNORMALIZE(
  SERIES_SPEC(TABLE_NAME(scores), SERIES_ID(store), ROW_AXIS(TIMECODE(row_i)), PAYLOAD(FIELDS(units), CONTENT(REAL)),
    INTERVAL(DAYS(1))),
  ART_SPEC(TABLE_NAME(scores), LAYER(ARTMETADATA)),
  INPUT_FMT(INPUT_MODE(MATCH)), OUTPUT_FMT(INDEX_STYLE(FLOW_THROUGH))))",
    .bind = bind_unnormalize,
});

}  // namespace
}  // namespace scidb::uaf
