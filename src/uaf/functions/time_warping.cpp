// The distance between two series that may be stretched in time.
#include "numeric/time_warping.h"

#include <algorithm>
#include <array>

#include "uaf/function.h"

namespace scidb::uaf {
namespace {

using numeric::Values;

Kernel bind_time_warping(Call& call) {
  const size_t width = call.input(0).fields.size(), radius = call.arguments().count("RADIUS"),
               shown = call.arguments().count("WARPPATH");
  if (call.input(1).fields.size() != width) {
    throw error(sqlstate::invalid_parameter, "the first input has {} fields and the second {}", width,
                call.input(1).fields.size());
  }
  const auto distance = static_cast<numeric::PointDistance>(call.arguments().choice("DISTANCE"));
  const bool shows_places = shown & 1, shows_axes = shown & 2;
  Layer& layer = call.layer();
  layer.add("WARPDISTANCE");
  if (shows_places) layer.columns.insert(layer.columns.end(), {{"WARPX", TypeId::Int64}, {"WARPY", TypeId::Int64}});
  if (shows_axes) {
    layer.columns.insert(layer.columns.end(),
                         {{"WARPX_I", call.input(0).axis.type}, {"WARPY_I", call.input(1).axis.type}});
  }

  return [=](Instance& instance) {
    std::array<std::vector<Values>, 2> fields;
    for (size_t place = 0; place < 2 * width; ++place) {
      fields[place / width].push_back(instance.input(place / width).field(place % width));
    }
    const numeric::Warp warp = numeric::warp(fields[0], fields[1], distance, radius);
    const Rows rows = instance.add_rows(primary, shown == 0 ? 1 : warp.path.size());
    rows.fill(0, warp.distance);
    for (size_t side = 0; shown > 0 && side < 2; ++side) {
      Vector<Row> places;
      for (const numeric::Warp::Pair& pair : warp.path) places.push_back(side == 0 ? pair.left : pair.right);
      if (shows_places) std::copy(places.begin(), places.end(), rows.integers(1 + side).begin());
      if (shows_axes) rows.copy((shows_places ? 3 : 1) + side, take(instance.input(side).axis, places));
    }
  };
}

const Registration time_warping({
    .name = "TD_DTW",
    .id = 707,
    .family = Family::Forecasting,
    .summary =
        "The distance between two series when each may be stretched in time: the least sum of the distances between "
        "paired points. FastDTW finds it at half the resolution and refines that path within RADIUS points, so the "
        "result may be a little too high. It is exact where a series has at most RADIUS + 2 points.",
    .results = "`warpdistance`. With WARPPATH, a row for each pair: its places from 0 as `warpx` and `warpy` (1 or 3), "
               "and its axis values as `warpx_i` and `warpy_i` (2 or 3).",
    .inputs = {{.description = "A series."}, {.description = "The series to compare it with, of as many fields."}},
    .parameters = {integer("RADIUS", "How far from the coarser path to search.").or_else("10").between(0, 1000),
                   choice("DISTANCE", {"EUCLIDEAN", "MANHATTAN", "BINARY"},
                          "Between two points. BINARY is 0 if they are equal, else 1.")
                       .or_else("EUCLIDEAN"),
                   integer("WARPPATH", "What to show of the path.").or_else("0").between(0, 3)},
    .example = R"(EXECUTE FUNCTION TD_DTW(
  SERIES_SPEC(TABLE_NAME(signal), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(v), CONTENT(REAL))),
  SERIES_SPEC(TABLE_NAME(signal), SERIES_ID(id), ROW_AXIS(SEQUENCE(n)), PAYLOAD(FIELDS(w), CONTENT(REAL))),
  FUNC_PARAMS(WARPPATH(1)), INPUT_FMT(INPUT_MODE(MATCH))))",
    .bind = bind_time_warping,
});

}  // namespace
}  // namespace scidb::uaf
