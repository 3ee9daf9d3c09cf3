// Lays panels out, and draws what surrounds their marks.
#include "plot/figure.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "array/calendar.h"
#include "engine/runtime.h"
#include "plot/marks.h"

namespace scidb::plot {
namespace {

constexpr double margin_share = 0.05, text_points = 10, title_growth = 1.2;
// In heights of text.
constexpr double tick_length = 0.35, gap = 0.4, line_height = 1.35, bar_width = 1.2, widest_tick = 11;
constexpr size_t most_legend_entries = 24;

// Apart by enough to divide by.
Limits opened(Limits limits, double unit) {
  const double size = std::max(std::abs(limits.low), std::abs(limits.high));
  if (limits.high / 2 - limits.low / 2 > std::max(size * DBL_EPSILON, 1e-300)) return limits;
  const double reach = unit > 0 ? std::max(unit, 4 * size * DBL_EPSILON) : size > 1e-290 ? margin_share * size : 1;
  return {std::max(limits.low - reach, -DBL_MAX), std::min(limits.high + reach, DBL_MAX)};
}

Limits limits_of(const Scale& scale, const Extent& extent) {
  const double unit = counts_time(scale.quantity) ? microseconds_per_day : scale.quantity == Quantity::Whole;
  if (scale.limits) return opened(*scale.limits, unit);
  if (extent.empty()) return {0, std::max(unit, 1.0)};
  const double margin = margin_share * extent.high - margin_share * extent.low;
  return opened({extent.low == extent.floor ? extent.low : std::max(extent.low - margin, -DBL_MAX),
                 extent.high == extent.ceiling ? extent.high : std::min(extent.high + margin, DBL_MAX)},
                unit);
}

std::vector<Tick> ticks_of(const Scale& scale, Limits limits, int count) {
  const auto about = [&](int wanted) {
    return scale.ticks ? scale.ticks(wanted)
                       : round_ticks(limits.low, limits.high, wanted, scale.quantity, scale.format);
  };
  std::vector<Tick> ticks = about(count);
  // One tick gives no sense of scale.
  for (int more = count + 1; ticks.size() < 2 && more < 6; ++more) ticks = about(more);
  for (Tick& tick : ticks) tick.share = scale.flipped ? 1 - tick.share : tick.share;
  return ticks;
}

// Shrinks a heading somewhat before it cuts it short.
void write_heading(Canvas& canvas, std::string_view text, Position at, TextStyle style) {
  const double width = canvas.width_of(text, {style.size});
  if (width > style.room) style.size *= std::max(0.65, 0.95 * style.room / width);
  canvas.write(text, at, style);
}

// The middle of the pixel that a line falls in, which keeps it sharp.
double snapped(double pixel) { return std::floor(pixel) + 0.5; }

class PanelPainter {
 public:
  PanelPainter(Canvas& canvas, const Panel& panel, const Rectangle& cell, double point)
      : canvas_(canvas), panel_(panel), cell_(cell), point_(point), text_(text_points * point) {
    Extents extents;
    for (const Mark& mark : panel.marks) extents.add(mark);
    x_ = limits_of(panel.x, extents.x);
    y_ = limits_of(panel.y, extents.y);
    has_bar_ = panel.colouring.has_bar && !extents.colour.empty();
    colours_ = opened(panel.colouring.limits.value_or(
                          extents.colour.empty() ? Limits{0, 1} : Limits{extents.colour.low, extents.colour.high}),
                      0);
    place_area();
  }

  // Gives up room, so that the sides of neighbouring panels are in line.
  void align_with(const PanelPainter& other) {
    if (panel_.cells.column == other.panel_.cells.column) {
      const double left = std::min(std::max(area_.left, other.area_.left), area_.left + std::floor(area_.width / 4));
      area_.width -= left - area_.left;
      area_.left = left;
    }
  }

  void draw() {
    if (panel_.keeps_shapes && !panel_.x.limits && !panel_.y.limits) equalize_units();
    const Frame frame = {
        canvas_,
        area_,
        panel_.x.flipped ? Projection(x_, area_.right(), area_.left) : Projection(x_, area_.left, area_.right()),
        panel_.y.flipped ? Projection(y_, area_.top, area_.bottom()) : Projection(y_, area_.bottom(), area_.top),
        point_,
        panel_.colouring.map,
        colours_};
    const std::vector<Tick> across = bottom_ticks(), up = side_ticks(panel_.y, y_);
    canvas_.clipped(area_, [&] {
      if (panel_.background) shade(area_, *panel_.background);
      draw_rules(frame, across, up);
      for (const Mark& mark : panel_.marks) draw_mark(frame, mark);
      if (panel_.legend) draw_legend(frame);
    });
    outline(area_);
    draw_bottom_ticks(across);
    draw_side_ticks(up, area_.left, -1);
    if (has_bar_) draw_colour_bar();
    draw_headings();
  }

 private:
  TextStyle tick_style(double anchor) const {
    return {.size = text_, .anchor = anchor, .room = std::min(widest_tick * text_, cell_.width / 3)};
  }
  double room_for(const std::string& heading) const { return heading.empty() ? 0 : (line_height + gap) * text_; }
  double column_of(const Tick& tick) const { return snapped(area_.left + tick.share * (area_.width - 0.01)); }
  double row_of(const Tick& tick) const { return snapped(area_.top + (1 - tick.share) * (area_.height - 0.01)); }
  static std::string whole_text(const Tick& tick) {
    return tick.context.empty() ? tick.text : tick.context + " " + tick.text;
  }

  std::vector<Tick> side_ticks(const Scale& scale, Limits limits) const {
    return ticks_of(scale, limits, std::clamp(static_cast<int>(area_.height / (2.4 * text_)), 2, 10));
  }

  double room_beside(const std::vector<Tick>& ticks) {
    double widest = 0;
    for (const Tick& tick : ticks) widest = std::max(widest, canvas_.width_of(whole_text(tick), tick_style(0)));
    return widest + (tick_length + gap) * text_;
  }

  double width_of(const Tick& tick) {
    return std::max(canvas_.width_of(tick.text, tick_style(0.5)), canvas_.width_of(tick.context, tick_style(0.5)));
  }

  // As many as have room for their text.
  std::vector<Tick> bottom_ticks() {
    for (int count = std::clamp(static_cast<int>(area_.width / (3 * text_)), 2, 14);; --count) {
      std::vector<Tick> ticks = ticks_of(panel_.x, x_, count);
      const auto crowded = std::adjacent_find(ticks.begin(), ticks.end(), [&](const Tick& a, const Tick& b) {
        return std::abs(a.share - b.share) * area_.width < (width_of(a) + width_of(b)) / 2 + 1.2 * text_;
      });
      if (crowded == ticks.end() || count <= 2) return ticks;
    }
  }

  void place_area() {
    const auto inset = [&](double left, double top, double right, double bottom) {
      area_ = {std::round(cell_.left + left), std::round(cell_.top + top),
               std::max(2.0, std::round(cell_.width - left - right)),
               std::max(2.0, std::round(cell_.height - top - bottom))};
    };
    const bool has_dates_below =
        panel_.x.quantity >= Quantity::Time && !panel_.x.format && x_.high - x_.low < 7.0 * microseconds_per_day;
    const double top = text_ + title_growth * room_for(panel_.title),
                 bottom =
                     (tick_length + 2 * gap + line_height * (1 + has_dates_below)) * text_ + room_for(panel_.x.label);
    inset(0, top, 0, bottom);
    const double left = 2 * gap * text_ + room_for(panel_.y.label) + room_beside(side_ticks(panel_.y, y_)) +
                        (panel_.keeps_shapes ? text_ : 0);
    const double right = has_bar_ ? (1 + bar_width + 2 * gap) * text_ + room_beside(side_ticks({}, colours_)) +
                                        room_for(panel_.colouring.label)
                                  : 1.5 * text_;
    inset(left, top, right, bottom);
  }

  void equalize_units() {
    const double unit = std::max((x_.high - x_.low) / area_.width, (y_.high - y_.low) / area_.height);
    const auto around = [&](Limits limits, double pixels) -> Limits {
      const double middle = limits.low / 2 + limits.high / 2, reach = unit * pixels / 2;
      return std::isfinite(std::abs(middle) + reach) ? Limits{middle - reach, middle + reach} : limits;
    };
    x_ = around(x_, area_.width);
    y_ = around(y_, area_.height);
  }

  Pen thin_pen(Colour colour = ink) const { return {colour, std::max(1.0, std::round(0.8 * point_))}; }

  void shade(const Rectangle& area, Colour colour) {
    Path path;
    path.add_rectangle(area);
    canvas_.fill(path, colour);
  }

  void outline(const Rectangle& area, Colour colour = ink) {
    Path path;
    path.add_rectangle(area.widened(0.5));
    path.line_to(path.steps[1].to);
    canvas_.stroke(path, thin_pen(colour));
  }

  void draw_rules(const Frame& frame, const std::vector<Tick>& across, const std::vector<Tick>& up) {
    if (panel_.grid && panel_.grid->dash != Dash::None) {
      Path path;
      for (const Tick& tick : across) path.add_line({column_of(tick), area_.top}, {column_of(tick), area_.bottom()});
      for (const Tick& tick : up) path.add_line({area_.left, row_of(tick)}, {area_.right(), row_of(tick)});
      canvas_.stroke(path, pen_of(*panel_.grid, point_));
    }
    if (panel_.has_zero_line && y_.low < 0 && y_.high > 0) {
      Path path;
      path.add_line({area_.left, snapped(frame.y(0))}, {area_.right(), snapped(frame.y(0))});
      canvas_.stroke(path, thin_pen());
    }
  }

  // A tick whose text would run into the last is left bare.
  void draw_bottom_ticks(const std::vector<Tick>& ticks) {
    Path path;
    const double end = area_.bottom() + tick_length * text_;
    double last = -INFINITY, last_width = 0;
    for (const Tick& tick : ticks) {
      path.add_line({column_of(tick), area_.bottom()}, {column_of(tick), end});
      const double width = width_of(tick);
      const double x = std::max(cell_.left + width / 2, std::min(column_of(tick), cell_.right() - width / 2 - 2));
      if (std::abs(x - last) < (width + last_width) / 2 + gap * text_) continue;
      canvas_.write(tick.text, {x, end + (gap + 0.5) * text_}, tick_style(0.5));
      canvas_.write(tick.context, {x, end + (gap + 0.5 + line_height) * text_}, tick_style(0.5));
      last = x, last_width = width;
    }
    canvas_.stroke(path, thin_pen());
  }

  void draw_side_ticks(const std::vector<Tick>& ticks, double side, double outwards) {
    Path path;
    for (const Tick& tick : ticks) {
      path.add_line({side, row_of(tick)}, {side + outwards * tick_length * text_, row_of(tick)});
      canvas_.write(whole_text(tick), {side + outwards * (tick_length + gap) * text_, row_of(tick)},
                    tick_style(outwards < 0));
    }
    canvas_.stroke(path, thin_pen());
  }

  void draw_colour_bar() {
    const Rectangle bar = {std::round(area_.right() + text_), area_.top, std::ceil(bar_width * text_), area_.height};
    Picture picture(bar.height, bar.width, 4);
    std::fill(picture.bytes.begin(), picture.bytes.end(), 255);
    for (size_t row = 0; row < picture.height; ++row) {
      for (size_t column = 0; column < picture.width; ++column)
        panel_.colouring.map.at(1 - (row + 0.5) / bar.height).write(picture.pixel(row, column));
    }
    canvas_.paste(picture, {bar.left, bar.top});
    outline(bar);
    draw_side_ticks(side_ticks({}, colours_), bar.right(), 1);
    write_upwards(panel_.colouring.label, cell_.right() - (gap + line_height / 2) * text_);
  }

  void write_upwards(std::string_view text, double x) {
    write_heading(canvas_, text, {x, area_.top + area_.height / 2},
                  {.size = text_, .upwards = true, .room = area_.height + 2 * text_});
  }

  void draw_headings() {
    const double middle = area_.left + area_.width / 2,
                 room = 2 * std::min(middle - cell_.left, cell_.right() - middle);
    write_heading(canvas_, panel_.title, {middle, area_.top - 1.1 * text_},
                  {.size = title_growth * text_, .room = room});
    write_heading(canvas_, panel_.x.label, {middle, cell_.bottom() - (gap + line_height / 2) * text_},
                  {.size = text_, .room = room});
    write_upwards(panel_.y.label, cell_.left + (2 * gap + line_height / 2) * text_);
  }

  Rectangle legend_box(LegendPlace place, double width, double height) const {
    // Shares of the free room to the left and above, for each place after Best.
    static constexpr Position shares[] = {{1, 0},   {0, 0},   {0, 1},   {1, 1},   {1, 0.5},
                                          {0, 0.5}, {1, 0.5}, {0.5, 1}, {0.5, 0}, {0.5, 0.5}};
    const Position share = shares[static_cast<size_t>(place) - 1];
    const Rectangle inner = area_.widened(-0.6 * text_);
    return {std::round(inner.left + share.x * (inner.width - width)),
            std::round(inner.top + share.y * (inner.height - height)), std::round(width), std::round(height)};
  }

  // The first that hides least.
  LegendPlace best_place(const Frame& frame, double width, double height) const {
    std::vector<Position> covered;
    for (const Mark& mark : panel_.marks) {
      checkpoint();
      add_footprint(frame, mark, covered);
    }
    LegendPlace best = LegendPlace::UpperRight;
    ptrdiff_t least = PTRDIFF_MAX;
    for (int number = 1; number <= static_cast<int>(LegendPlace::Centre); ++number) {
      const Rectangle box = legend_box(static_cast<LegendPlace>(number), width, height).widened(gap * text_);
      const ptrdiff_t hidden =
          std::count_if(covered.begin(), covered.end(), [&](Position at) { return box.contains(at); });
      if (hidden < least) best = static_cast<LegendPlace>(number), least = hidden;
    }
    return best;
  }

  void draw_legend(const Frame& frame) {
    std::vector<const Mark*> entries;
    for (const Mark& mark : panel_.marks) {
      if (!name_of(mark).empty()) entries.push_back(&mark);
    }
    const double size = 0.9 * text_, line = line_height * size, padding = gap * size, sample = 2 * size;
    const size_t lines =
        std::min({entries.size(), most_legend_entries, static_cast<size_t>(0.8 * area_.height / line)});
    if (lines == 0) return;
    const size_t listed = lines - (lines < entries.size());
    const auto text_of = [&](size_t entry) {
      return entry < listed ? std::string(name_of(*entries[entry]))
                            : fmt::format("and {} more", entries.size() - listed);
    };
    const TextStyle style = {.size = size, .anchor = 0, .room = 0.6 * area_.width};
    double widest = 0;
    for (size_t entry = 0; entry < lines; ++entry) widest = std::max(widest, canvas_.width_of(text_of(entry), style));
    const double width = sample + widest + 4 * padding, height = lines * line + 2 * padding;
    const Rectangle box = legend_box(
        panel_.legend == LegendPlace::Best ? best_place(frame, width, height) : *panel_.legend, width, height);
    shade(box, {1, 1, 1, 0.85});
    outline(box, {0.8, 0.8, 0.8});
    for (size_t entry = 0; entry < lines; ++entry) {
      const double y = box.top + padding + (entry + 0.5) * line;
      if (entry < listed)
        draw_sample(frame, panel_.marks, entries[entry] - panel_.marks.data(),
                    {box.left + padding, y - 0.35 * size, sample, 0.7 * size});
      canvas_.write(text_of(entry), {box.left + sample + 2.5 * padding, y}, style);
    }
  }

  Canvas& canvas_;
  const Panel& panel_;
  Rectangle cell_, area_ = {};
  double point_, text_;
  Limits x_ = {}, y_ = {}, colours_ = {};
  bool has_bar_ = false;
};

}  // namespace

std::string draw(const Figure& figure, ImageFormat format) {
  const std::unique_ptr<Canvas> canvas = Canvas::make(figure.width, figure.height, format);
  const double full_point = figure.dots_per_inch / 72;
  const double heading = std::min(1.3 * text_points * full_point, figure.height / 16.0);
  const double top = figure.title.empty() ? 0 : 1.7 * heading;
  write_heading(*canvas, figure.title, {figure.width / 2.0, 1.1 * heading},
                {.size = heading, .room = figure.width - heading});
  const double width = 1.0 * figure.width / figure.columns, height = (figure.height - top) / figure.rows;
  std::vector<PanelPainter> painters;
  for (const Panel& panel : figure.panels) {
    const Cells& cells = panel.cells;
    const Rectangle cell = {cells.column * width, top + cells.row * height, cells.columns * width, cells.rows * height};
    // Text shrinks before it crowds a small panel out.
    const double point = std::min({full_point, cell.width / (26 * text_points), cell.height / (16 * text_points)});
    painters.emplace_back(*canvas, panel, cell, point);
  }
  for (PanelPainter& painter : painters) {
    for (const PanelPainter& other : painters) painter.align_with(other);
  }
  for (PanelPainter& painter : painters) painter.draw();
  return canvas->finish();
}

}  // namespace scidb::plot
