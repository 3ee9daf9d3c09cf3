#include "plot/marks.h"

#include <algorithm>
#include <numbers>

#include "engine/runtime.h"
#include "plot/tracer.h"

namespace scidb::plot {
namespace {

constexpr size_t values_between_checkpoints = 1 << 16;
constexpr double band_opacity = 0.2, area_opacity = 0.55;
// Cairo's coordinates end at eight million.
constexpr double farthest_pixel = 1e6;
// Past this many, markers that nearly cover each other are drawn once.
constexpr size_t most_exact_markers = 10'000;
constexpr size_t footprint_samples = 300;

void for_each_place(size_t count, const auto& visit) {
  for (size_t first = 0; first < count; first += values_between_checkpoints) {
    checkpoint();
    for (size_t place = first; place < std::min(count, first + values_between_checkpoints); ++place) visit(place);
  }
}

double held(double pixel) { return std::clamp(pixel, -farthest_pixel, farthest_pixel); }

void draw_line(const Frame& frame, const Pen& pen, size_t count, const auto& position_of, bool upright = false) {
  if (pen.dash == Dash::None || pen.width <= 0) return;
  Tracer tracer(frame.area, pen, upright);
  for_each_place(count, [&](size_t place) { tracer.add(position_of(place)); });
  tracer.draw(frame.canvas);
}

struct MarkerShape {
  char symbol;
  int corners;
  double turn;                   // of the first corner from the top, in degrees anticlockwise
  double radius = 1, waist = 1;  // the waist is the radius of every second corner
  double narrowing = 1;
};

// A waist of zero leaves only spokes.
constexpr MarkerShape marker_shapes[] = {{'.', 16, 0, 0.5},
                                         {',', 4, 45, 0.1},
                                         {'o', 24, 0},
                                         {'v', 3, 180, 1.2},
                                         {'^', 3, 0, 1.2},
                                         {'<', 3, 90, 1.2},
                                         {'>', 3, 270, 1.2},
                                         {'1', 6, 180, 1, 0},
                                         {'2', 6, 0, 1, 0},
                                         {'3', 6, 90, 1, 0},
                                         {'4', 6, 270, 1, 0},
                                         {'8', 8, 22.5},
                                         {'s', 4, 45, 1.35},
                                         {'p', 5, 0},
                                         {'P', 8, 0, 1.2, 0.4},
                                         {'*', 10, 0, 1.1, 0.38},
                                         {'h', 6, 0},
                                         {'H', 6, 30},
                                         {'+', 8, 0, 1, 0},
                                         {'x', 8, 45, 1.35, 0},
                                         {'X', 8, 45, 1.4, 0.4},
                                         {'D', 4, 0, 1.35},
                                         {'d', 4, 0, 1.35, 1, 0.6},
                                         {'|', 4, 0, 1, 0},
                                         {'_', 4, 90, 1, 0}};

Stamp stamp_of(const Style& style, double point) {
  const MarkerShape& shape = *std::find_if(std::begin(marker_shapes), std::end(marker_shapes),
                                           [&](const MarkerShape& known) { return known.symbol == style.marker; });
  Stamp stamp = {{}, shape.waist > 0, {style.colour, point}};
  for (int corner = 0; corner <= shape.corners; ++corner) {
    const double angle = (shape.turn + 360.0 * corner / shape.corners) * std::numbers::pi / 180;
    const double radius = style.marker_size * point / 2 * shape.radius * (corner % 2 == 0 ? 1 : shape.waist);
    stamp.outline.line_to({-radius * std::sin(angle) * shape.narrowing, -radius * std::cos(angle)});
  }
  return stamp;
}

void draw_markers(const Frame& frame, const Style& style, size_t count, const auto& position_of) {
  if (style.marker == no_marker || style.marker_size <= 0) return;
  const double size = style.marker_size * frame.point;
  const Rectangle bounds = frame.area.widened(size);
  const bool is_crowded = count > most_exact_markers;
  const double cell = std::max(1.0, size / (style.marker == '.' ? 6 : style.marker == ',' ? size : 3));
  const auto columns = static_cast<size_t>(bounds.width / cell) + 2;
  Vector<uint8_t> taken(is_crowded ? columns * static_cast<size_t>(bounds.height / cell + 2) : 0);
  Vector<Position> places;
  for_each_place(count, [&](size_t place) {
    const Position at = position_of(place);
    if (!bounds.contains(at)) return;
    const auto row = static_cast<size_t>((at.y - bounds.top) / cell),
               column = static_cast<size_t>((at.x - bounds.left) / cell);
    if (!is_crowded || !std::exchange(taken[row * columns + column], 1)) places.push_back(at);
  });
  if (!places.empty()) frame.canvas.stamp(stamp_of(style, frame.point), places);
}

void draw_mark(const Frame& frame, const Curve& curve) {
  const size_t count = curve.x.size();
  const auto position_of = [&](size_t place) { return frame.at(curve.x[place], curve.y[place]); };
  draw_line(frame, pen_of(curve.style, frame.point), count, position_of);
  draw_markers(frame, curve.style, count, position_of);
  if (curve.style.marker != no_marker || curve.style.dash == Dash::None) return;
  // A value between two gaps has no line to show it.
  const auto is_gap = [&](size_t place) { return place >= count || !std::isfinite(curve.y[place]); };
  const Style dot = {.colour = curve.style.colour, .marker = 'o', .marker_size = 1.5 * curve.style.line_width};
  draw_markers(frame, dot, count, [&](size_t place) {
    return is_gap(place + 1) && is_gap(place - 1) ? position_of(place) : Position{NAN, NAN};
  });
}

Limits sides_of(const Bars& bars, size_t bar) {
  if (bars.x.size() > bars.heights.size()) return {bars.x[bar], bars.x[bar + 1]};
  return {bars.x[bar] + bars.offset, bars.x[bar] + bars.offset + bars.width};
}

// On whole pixels, so that edges are sharp. Bars that start at the same pixel become one.
void draw_mark(const Frame& frame, const Bars& bars) {
  const Rectangle bounds = frame.area.widened(2);
  const bool touch = bars.x.size() > bars.heights.size(), are_stems = !touch && bars.width == 0;
  const auto column_of = [&](double x) {
    return std::rint(std::clamp(frame.x(x), bounds.left, bounds.right()) - (are_stems ? 0.5 : 0));
  };
  const auto row_of = [&](double y) { return std::rint(std::clamp(frame.y(y), bounds.top, bounds.bottom())); };
  const double least_width = are_stems ? 1 + 2 * std::floor(frame.point / 2) : 1;
  double left = NAN, right = 0, low = 0, high = 0;
  const auto flush = [&] {
    if (std::isnan(left) || low == high) return;
    const double width = right - left - (touch && right - left > 5), top = std::min(row_of(low), row_of(high));
    Path path;
    path.add_rectangle({left - std::floor((least_width - std::min(width, least_width)) / 2), top,
                        std::max(width, least_width), std::max(1.0, std::abs(row_of(high) - row_of(low)))});
    frame.canvas.fill(path, bars.colour);
  };
  for_each_place(bars.heights.size(), [&](size_t bar) {
    const Limits sides = sides_of(bars, bar);
    if (!std::isfinite(bars.heights[bar]) || std::isnan(sides.low) || std::isnan(sides.high)) return;
    const double one = column_of(sides.low), other = column_of(sides.high);
    if (std::min(one, other) != left) {
      flush();
      left = right = std::min(one, other), low = high = 0;
    }
    right = std::max({right, one, other});
    low = std::min(low, bars.heights[bar]), high = std::max(high, bars.heights[bar]);
  });
  flush();
}

struct Slice {
  double along, low, high;
};

// Fills between the ends of slices, of which those in one column of pixels are merged.
void draw_ribbon(const Frame& frame, Colour colour, size_t count, const auto& slice_of, bool upright) {
  Vector<Slice> run;
  const auto flush = [&] {
    Path path;
    const auto add = [&](double along, double across) {
      path.line_to(upright ? Position{held(across), held(along)} : Position{held(along), held(across)});
    };
    for (const Slice& slice : run) add(slice.along, slice.low);
    for (auto slice = run.rbegin(); slice != run.rend(); ++slice) add(slice->along, slice->high);
    if (run.size() > 1) frame.canvas.fill(path, colour);
    run.clear();
  };
  const Rectangle bounds = frame.area.widened(1);
  const auto column_of = [&](double along) {
    return std::floor(upright ? std::clamp(along, bounds.top, bounds.bottom())
                              : std::clamp(along, bounds.left, bounds.right()));
  };
  for_each_place(count, [&](size_t place) {
    Slice slice = slice_of(place);
    if (!std::isfinite(slice.along + slice.low + slice.high)) {
      if (!run.empty()) flush();
      return;
    }
    if (slice.low > slice.high) std::swap(slice.low, slice.high);
    // The first slice of each column stays apart, so that the slope into it is kept.
    if (run.size() < 2 || column_of(run[run.size() - 2].along) != column_of(slice.along)) return run.push_back(slice);
    const bool is_seen = column_of(slice.along) == std::floor(slice.along);
    if (is_seen) slice = {slice.along, std::min(slice.low, run.back().low), std::max(slice.high, run.back().high)};
    run.back() = slice;
  });
  flush();
}

void draw_mark(const Frame& frame, const Band& band) {
  const auto slice_of = [&](size_t place) {
    return Slice{frame.x(band.x[place]), frame.y(band.low[place]), frame.y(band.high[place])};
  };
  draw_ribbon(frame, band.colour.faded(band_opacity), band.x.size(), slice_of, false);
}

struct CellRun {
  size_t first, end;
};

// For each pixel, the cells whose middles it holds, or else the cell that holds its middle.
std::vector<CellRun> cells_under(Numbers edges, const Projection& projection, double first_pixel, size_t pixels) {
  const auto middles_below = [&](double value) -> size_t {
    return std::partition_point(edges.begin(), edges.end() - 1,
                                [&](const double& edge) { return edge / 2 + (&edge)[1] / 2 < value; }) -
           edges.begin();
  };
  std::vector<CellRun> runs;
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    const size_t one = middles_below(projection.value_at(first_pixel + pixel)),
                 other = middles_below(projection.value_at(first_pixel + pixel + 1));
    const size_t after =
        std::upper_bound(edges.begin(), edges.end(), projection.value_at(first_pixel + pixel + 0.5)) - edges.begin();
    const CellRun around_middle = after > 0 && after < edges.size() ? CellRun{after - 1, after} : CellRun{0, 0};
    runs.push_back(one == other ? around_middle : CellRun{std::min(one, other), std::max(one, other)});
  }
  return runs;
}

Colour colour_of(const Frame& frame, double value) {
  return frame.colours.at(share_of(value, frame.colour_limits.low, frame.colour_limits.high));
}

void draw_mark(const Frame& frame, const Mesh& mesh) {
  if (mesh.values.empty()) return;
  Picture picture(frame.area.height, frame.area.width, 4);
  const std::vector<CellRun> across = cells_under(mesh.x_edges, frame.x, frame.area.left, picture.width),
                             down = cells_under(mesh.y_edges, frame.y, frame.area.top, picture.height);
  const size_t x_stride = mesh.by_rows ? 1 : mesh.y_edges.size() - 1,
               y_stride = mesh.by_rows ? mesh.x_edges.size() - 1 : 1;
  for (size_t row = 0; row < picture.height; ++row) {
    for (size_t column = 0; column < picture.width; ++column) {
      checkpoint();
      double sum = 0, count = 0;
      const double share = 1.0 / ((across[column].end - across[column].first) * (down[row].end - down[row].first));
      for (size_t x = across[column].first; x < across[column].end; ++x) {
        for (size_t y = down[row].first; y < down[row].end; ++y) {
          const double value = mesh.values[x * x_stride + y * y_stride];
          if (std::isfinite(value)) sum += share * value, count += share;
        }
      }
      if (count == 0) continue;
      colour_of(frame, sum / count).write(picture.pixel(row, column));
      picture.pixel(row, column)[3] = 255;
    }
  }
  frame.canvas.paste(picture, {frame.area.left, frame.area.top});
}

double spacing_of(const Wiggles& wiggles) {
  return wiggles.x.size() < 2 ? 1 : (wiggles.x.back() - wiggles.x.front()) / (wiggles.x.size() - 1);
}

// Traces that would run together are thinned out, and swing that much wider.
void draw_mark(const Frame& frame, const Wiggles& wiggles) {
  Extent values;
  values.add(wiggles.values);
  const double largest = std::max(std::abs(values.low), std::abs(values.high));
  const double spacing = spacing_of(wiggles), gap = std::abs(frame.x(spacing) - frame.x(0));
  const auto step = static_cast<size_t>(std::clamp(std::ceil(4 * frame.point / gap), 1.0, 1.0 + wiggles.x.size()));
  const double gain = largest > 0 ? wiggles.scale * spacing * step / largest : 0;
  for (size_t trace = 0; trace < wiggles.x.size(); trace += std::max<size_t>(step, 1)) {
    const Numbers swings = wiggles.values.subspan(trace * wiggles.y.size(), wiggles.y.size());
    const double rest = wiggles.x[trace];
    // Between samples comes the place where the trace crosses its rest, if it does.
    const auto slice_of = [&](size_t half) {
      const size_t at = half / 2;
      const bool crosses = half % 2 == 1 && (swings[at] > 0) != (swings[at + 1] > 0);
      const double y = crosses ? std::lerp(wiggles.y[at], wiggles.y[at + 1], swings[at] / (swings[at] - swings[at + 1]))
                               : wiggles.y[at];
      return Slice{frame.y(y), frame.x(rest), frame.x(rest + (crosses ? 0 : gain * std::max(swings[at], 0.0)))};
    };
    if (wiggles.filled && !swings.empty())
      draw_ribbon(frame, wiggles.style.colour, 2 * swings.size() - 1, slice_of, true);
    const auto position_of = [&](size_t at) { return frame.at(rest + gain * swings[at], wiggles.y[at]); };
    draw_line(frame, pen_of(wiggles.style, frame.point), swings.size(), position_of, true);
  }
}

size_t start_of(const Shapes& shapes, size_t part) { return part == 0 ? 0 : shapes.parts[part - 1].end; }

// With the holes that follow it.
void fill_area(const Frame& frame, const Shapes& shapes, size_t part, Colour colour) {
  Path path;
  do {
    const size_t first = start_of(shapes, part);
    for_each_place(shapes.parts[part].end - first, [&](size_t place) {
      const Position at = frame.at(shapes.x[first + place], shapes.y[first + place]);
      if (place > 0 && std::abs(at.x - path.steps.back().to.x) + std::abs(at.y - path.steps.back().to.y) < 0.5) return;
      path.steps.push_back({{held(at.x), held(at.y)}, place == 0});
    });
  } while (++part < shapes.parts.size() && shapes.parts[part].kind == Shapes::Kind::Hole);
  frame.canvas.fill(path, colour);
}

Style with_marker(Style style) {
  if (style.marker == no_marker) style.marker = 'o';
  return style;
}

void draw_mark(const Frame& frame, const Shapes& shapes) {
  for (size_t part = 0, next = 1; part < shapes.parts.size(); part = next++) {
    const Shapes::Part& own = shapes.parts[part];
    const bool has_value = std::isfinite(own.value);
    Style style = shapes.style;
    if (has_value) style.colour = colour_of(frame, own.value);
    const size_t first = start_of(shapes, part);
    const auto position_of = [&](size_t place) { return frame.at(shapes.x[first + place], shapes.y[first + place]); };
    if (own.kind == Shapes::Kind::Point) {
      const auto is_alike = [&](const Shapes::Part& other) {
        return other.kind == own.kind && (has_value ? other.value == own.value : !std::isfinite(other.value));
      };
      while (next < shapes.parts.size() && is_alike(shapes.parts[next])) ++next;
      draw_markers(frame, with_marker(style), shapes.parts[next - 1].end - first, position_of);
      continue;
    }
    if (own.kind == Shapes::Kind::Area)
      fill_area(frame, shapes, part, style.colour.faded(has_value ? 1 : area_opacity));
    if (own.kind != Shapes::Kind::Line && has_value) style.colour = ink, style.line_width /= 3;
    draw_line(frame, pen_of(style, frame.point), own.end - first, position_of);
  }
}

void extend(Extents& extents, const Curve& curve) { extents.x.add(curve.x), extents.y.add(curve.y); }

void extend(Extents& extents, const Bars& bars) {
  for_each_place(bars.heights.size(), [&](size_t bar) {
    const Limits sides = sides_of(bars, bar);
    extents.x.add(sides.low), extents.x.add(sides.high);
  });
  extents.y.add(bars.heights);
  extents.y.add(0);
  extents.y.floor = extents.y.ceiling = 0;
}

void extend(Extents& extents, const Band& band) {
  extents.x.add(band.x), extents.y.add(band.low), extents.y.add(band.high);
}

void extend(Extents& extents, const Mesh& mesh) {
  extents.x.add(mesh.x_edges), extents.y.add(mesh.y_edges), extents.colour.add(mesh.values);
  for (Extent* extent : {&extents.x, &extents.y}) extent->floor = extent->low, extent->ceiling = extent->high;
}

void extend(Extents& extents, const Wiggles& wiggles) {
  if (wiggles.x.empty()) return;
  extents.x.add(wiggles.x.front() - spacing_of(wiggles)), extents.x.add(wiggles.x.back() + spacing_of(wiggles));
  extents.y.add(wiggles.y);
  extents.y.floor = extents.y.low, extents.y.ceiling = extents.y.high;
}

void extend(Extents& extents, const Shapes& shapes) {
  extents.x.add(shapes.x), extents.y.add(shapes.y);
  for (const Shapes::Part& part : shapes.parts) extents.colour.add(part.value);
}

}  // namespace

void Extent::add(Numbers values) {
  Extent own = *this;  // in registers
  for_each_place(values.size(), [&](size_t place) { own.add(values[place]); });
  *this = own;
}

void Extents::add(const Mark& mark) {
  std::visit([&](const auto& own) { extend(*this, own); }, mark);
}

Pen pen_of(const Style& style, double point) { return {style.colour, style.line_width * point, style.dash}; }

void draw_mark(const Frame& frame, const Mark& mark) {
  std::visit([&](const auto& own) { draw_mark(frame, own); }, mark);
}

std::string_view name_of(const Mark& mark) {
  return std::visit(
      [](const auto& own) -> std::string_view {
        if constexpr (requires { own.name; }) return own.name;
        return {};
      },
      mark);
}

void draw_sample(const Frame& frame, std::span<const Mark> marks, size_t place, const Rectangle& area) {
  const Mark& mark = marks[place];
  Path path;
  if (const auto* curve = std::get_if<Curve>(&mark)) {
    const Position middle = {area.left + area.width / 2, area.top + area.height / 2};
    path.add_line({area.left, middle.y}, {area.right(), middle.y});
    if (curve->style.dash != Dash::None) frame.canvas.stroke(path, pen_of(curve->style, frame.point));
    if (curve->style.marker != no_marker) frame.canvas.stamp(stamp_of(curve->style, frame.point), {&middle, 1});
    return;
  }
  path.add_rectangle(area);
  if (const auto* bars = std::get_if<Bars>(&mark)) frame.canvas.fill(path, bars->colour);
  // Bands that follow each other are nested, so each shows through those before it.
  for (size_t under = place + 1; under-- > 0 && std::holds_alternative<Band>(marks[under]);)
    frame.canvas.fill(path, std::get<Band>(marks[under]).colour.faded(band_opacity));
  if (const auto* shapes = std::get_if<Shapes>(&mark)) frame.canvas.fill(path, shapes->style.colour);
}

void add_footprint(const Frame& frame, const Mark& mark, std::vector<Position>& places) {
  const auto sample = [&](size_t count, const auto& position_at) {
    for (size_t step = 0; count > 0 && step <= footprint_samples; ++step) {
      const double place = (count - 1.0) * step / footprint_samples;
      const auto before = static_cast<size_t>(place);
      places.push_back(position_at(before, std::min(before + 1, count - 1), place - before));
    }
  };
  if (const auto* curve = std::get_if<Curve>(&mark)) {
    sample(curve->x.size(), [&](size_t from, size_t to, double share) {
      if (curve->style.dash == Dash::None) share = std::round(share);
      return frame.at(std::lerp(curve->x[from], curve->x[to], share), std::lerp(curve->y[from], curve->y[to], share));
    });
  } else if (const auto* bars = std::get_if<Bars>(&mark)) {
    sample(bars->heights.size() + 1, [&](size_t bar, size_t, double share) {
      bar = std::min(bar, bars->heights.size() - 1);
      if (bars->heights.empty()) return Position{NAN, NAN};
      return frame.at(std::lerp(sides_of(*bars, bar).low, sides_of(*bars, bar).high, share),
                      bars->heights[bar] * (1 - places.size() % 8 / 8.0));
    });
  } else if (const auto* band = std::get_if<Band>(&mark)) {
    sample(band->x.size(), [&](size_t at, size_t, double) {
      return frame.at(band->x[at], std::lerp(band->low[at], band->high[at], places.size() % 5 / 4.0));
    });
  } else if (const auto* shapes = std::get_if<Shapes>(&mark)) {
    sample(shapes->x.size(), [&](size_t at, size_t, double) { return frame.at(shapes->x[at], shapes->y[at]); });
  }
}

}  // namespace scidb::plot
