// Tracks over the earth.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "array/calendar.h"
#include "array/encoding.h"
#include "array/text.h"
#include "formats/geometry.h"
#include "numeric/sums.h"
#include "uaf/function.h"

namespace scidb::uaf {
namespace {

// The mean radius of the WGS 84 ellipsoid.
constexpr double earth_kilometres = 6371.0088, kilometres_per_mile = 1.609344;
constexpr double microseconds_per_minute = 60.0 * microseconds_per_second;

// In radians. This form is accurate both for points that are near and for those that are opposite.
double angle_between(const formats::Geometry& places, size_t from, size_t to) {
  constexpr double degree = std::numbers::pi / 180;
  const double start = places.y[from] * degree, end = places.y[to] * degree,
               turn = (places.x[to] - places.x[from]) * degree;
  return std::atan2(std::hypot(std::cos(end) * std::sin(turn),
                               std::cos(start) * std::sin(end) - std::sin(start) * std::cos(end) * std::cos(turn)),
                    std::sin(start) * std::sin(end) + std::cos(start) * std::cos(end) * std::cos(turn));
}

std::string stop_name(const Series& series, size_t stop) {
  return fmt::format("{} = {}", series.input->axis.name, to_literal(series.axis.at(stop)));
}

formats::Geometry places_of(const Series& series) {
  const Column& column = series.columns[2];
  formats::Geometry places;
  for (size_t stop = 0; stop < series.size; ++stop) {
    if (column.is_missing(stop)) throw failure("its place is null at {}", stop_name(series, stop));
    const std::string_view text = column.data<std::string_view>()[stop];
    if (!places.add(text) || places.x.size() != stop + 1 || places.parts.back().kind != plot::Shapes::Kind::Point)
      throw failure("its place at {} is not a point: {}", stop_name(series, stop), quote_text(utf8_prefix(text, 60)));
    if (std::abs(places.y[stop]) > 90)
      throw failure("its latitude at {} is {}, but a point is (longitude, latitude)", stop_name(series, stop),
                    places.y[stop]);
  }
  return places;
}

std::string path_text(const formats::Geometry& places) {
  std::string text = places.x.size() == 1 ? "POINT (" : "LINESTRING (";
  numeric::for_each_index(places.x.size(), [&](size_t stop) {
    text += fmt::format("{}{} {}", stop == 0 ? "" : ", ", places.x[stop], places.y[stop]);
  });
  return text + ")";
}

struct Timing {
  double run_minutes = 0, trip_minutes = 0, least_speed = null_real, greatest_speed = null_real;
};

// A leg runs from one stop's departure to the next one's arrival.
Timing timing_of(const Series& series, numeric::Values legs) {
  const Vector<double> arrivals = numbers_of(series.columns[0]), departures = numbers_of(series.columns[1]);
  Timing timing;
  numeric::for_each_index(legs.size(), [&](size_t leg) {
    const double minutes = (arrivals[leg + 1] - departures[leg]) / microseconds_per_minute;
    if (!std::isfinite(minutes)) throw failure("a time is missing on the leg from {}", stop_name(series, leg));
    if (minutes < 0) throw failure("it arrives at {} before it leaves the stop before", stop_name(series, leg + 1));
    if (departures[leg] < arrivals[leg]) throw failure("it leaves {} before it arrives there", stop_name(series, leg));
    timing.run_minutes += minutes;
    timing.trip_minutes = (arrivals[leg + 1] - departures[0]) / microseconds_per_minute;
    if (minutes == 0) return;
    timing.least_speed = std::fmin(timing.least_speed, 60 * legs[leg] / minutes);
    timing.greatest_speed = std::fmax(timing.greatest_speed, 60 * legs[leg] / minutes);
  });
  return timing;
}

Kernel bind_tracking(Call& call) {
  const std::vector<Field>& fields = call.input().fields;
  if (fields.size() < 3 || !is_time(fields[0].type.id) || !is_time(fields[1].type.id) ||
      (fields[2].type.id != TypeId::String && fields[2].type.id != TypeId::Sql))
    throw error(sqlstate::type_mismatch,
                "the fields must start with an arrival time, a departure time and a point or its WKT");
  const Arguments& arguments = call.arguments();
  const bool wants_all = !arguments.flag("DISTANCE") && !arguments.flag("SPEED") && !arguments.flag("TIME_SPENT");
  const bool distance = wants_all || arguments.flag("DISTANCE"), speed = wants_all || arguments.flag("SPEED"),
             time = wants_all || arguments.flag("TIME_SPENT");
  const double radius = earth_kilometres / (arguments.flag("METRIC") ? 1 : kilometres_per_mile);
  Layer& layer = call.layer();
  if (distance) layer.add("TRACK_DISTANCE"), layer.add("TRACK_PATH", TypeId::String);
  if (speed) layer.add("MIN_SPEED"), layer.add("AVG_SPEED"), layer.add("MAX_SPEED");
  if (time) layer.add("RUN_TIME"), layer.add("TRIP_TIME");
  return [=](Instance& instance) {
    const Series& series = instance.input();
    const formats::Geometry places = places_of(series);
    Vector<double> legs(series.size - 1);
    double total = 0;
    numeric::for_each_index(legs.size(),
                            [&](size_t leg) { total += legs[leg] = radius * angle_between(places, leg, leg + 1); });
    const Timing timing = speed || time ? timing_of(series, legs) : Timing();
    const double mean_speed = timing.run_minutes > 0 ? 60 * total / timing.run_minutes : null_real;
    const Rows row = instance.add_rows(primary, 1);
    if (distance) row.set(0, 0, {total, path_text(places)});
    if (speed) row.set(0, 2 * distance, {timing.least_speed, mean_speed, timing.greatest_speed});
    if (time) row.set(0, 2 * distance + 3 * speed, {timing.run_minutes, timing.trip_minutes});
  };
}

const Registration tracking({
    .name = "TD_TRACKINGOP",
    .id = 805,
    .family = Family::Utilities,
    .summary =
        "Sums up a journey from its stops. A leg runs from one departure to the next arrival, along a great circle "
        "of a sphere whose radius is 6371.0088 km. A place is a `point` or the text `POINT (x y)`, where x is "
        "the longitude and y the latitude, in degrees. Without any of the first three flags, it gives all.",
    .results = "One row. DISTANCE gives `track_distance` and `track_path`, which is WKT. SPEED gives `min_speed`, "
               "`avg_speed` (the distance over the run time) and `max_speed`, each for an hour. TIME_SPENT gives, in "
               "minutes, `run_time` on the legs and `trip_time` from the first departure to the last arrival.",
    .inputs = {{.description = "The arrival, the departure and the place of each stop. The first arrival and the last "
                               "departure may be null.",
                .contents = MultivarAnytype,
                .nulls = OnFlaw::Accept}},
    .parameters = {flag("DISTANCE", "Gives the distance and the path."), flag("SPEED", "Gives the speeds."),
                   flag("TIME_SPENT", "Gives the times."), flag("METRIC", "Kilometres with 1, and miles with 0.")},
    .example = R"(EXECUTE FUNCTION TD_TRACKINGOP(
  SERIES_SPEC(TABLE_NAME(trips), SERIES_ID(vehicle), ROW_AXIS(SEQUENCE(stop)),
    PAYLOAD(FIELDS(arrived, departed, place), CONTENT(MULTIVAR_ANYTYPE))),
  FUNC_PARAMS(SPEED(1), TIME_SPENT(1), METRIC(1))))",
    .bind = bind_tracking,
});

}  // namespace
}  // namespace scidb::uaf
