// Thins a line of any number of points to what its pixels can show.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "plot/canvas.h"

namespace scidb::plot {

// Of the positions that follow each other in one column of pixels it keeps the first, the lowest, the highest and the
// last. Where they go up and down, one straight stroke looks the same and is far quicker to draw. What lies outside
// the area is cut off.
class Tracer {
 public:
  // An upright line is thinned by rows of pixels instead.
  Tracer(const Rectangle& area, const Pen& pen, bool upright)
      : bounds_(area.widened(std::ceil(pen.width) + 2)), pen_(pen), upright_(upright) {}

  void add(Position at) {
    if (!std::isfinite(at.x) || !std::isfinite(at.y)) return lift();
    const double column = std::floor(along(at));
    if (is_started_ && column != column_) flush();
    if (!std::exchange(is_started_, true)) first_ = low_ = high_ = last_ = at, column_ = column, travel_ = 0;
    if (level(at) < level(low_)) low_ = at, low_is_later_ = true;
    if (level(at) > level(high_)) high_ = at, low_is_later_ = false;
    travel_ += std::abs(level(at) - level(last_));
    last_ = at;
  }

  void draw(Canvas& canvas) {
    lift();
    canvas.stroke(line_, pen_);
    canvas.stroke(strokes_, {.colour = pen_.colour, .width = stroke_width(), .has_corners = false});
  }

 private:
  double along(Position at) const { return upright_ ? at.y : at.x; }
  double level(Position at) const { return upright_ ? at.x : at.y; }
  double stroke_width() const { return std::max(1.0, std::round(pen_.width)); }

  void lift() {
    flush();
    tip_.reset();
    is_joined_ = false;
  }

  void flush() {
    if (!std::exchange(is_started_, false)) return;
    const double height = level(high_) - level(low_);
    if (height > 3 * stroke_width() && travel_ > 1.2 * height) return add_stroke();
    for (const Position to : {first_, low_is_later_ ? high_ : low_, low_is_later_ ? low_ : high_, last_}) line_to(to);
  }

  // On whole pixels.
  void add_stroke() {
    const bool is_next = tip_ && std::abs(along(*tip_) - along(first_)) < 1;
    if (!is_next) line_to(first_);
    const double from = level(is_next ? *tip_ : first_), middle = column_ + std::fmod(stroke_width(), 2) / 2;
    const auto end = [&](double height) {
      return upright_ ? Position{std::clamp(std::round(height), bounds_.left, bounds_.right()), middle}
                      : Position{middle, std::clamp(std::round(height), bounds_.top, bounds_.bottom())};
    };
    const Position low = end(std::min(from, level(low_)) - pen_.width / 2),
                   high = end(std::max(from, level(high_)) + pen_.width / 2);
    if (bounds_.contains(low)) strokes_.add_line(low, high);
    tip_ = last_;
    is_joined_ = false;
  }

  void line_to(Position to) {
    if (tip_ && (tip_->x != to.x || tip_->y != to.y)) add_line(*tip_, to);
    tip_ = to;
  }

  // Liang and Barsky's clipping.
  void add_line(Position from, Position to) {
    double enter = 0, leave = 1;
    const auto cut = [&](double start, double end, double low, double high) {
      if (start == end) {
        if (start < low || start > high) leave = -1;
        return;
      }
      const double at_low = (low - start) / (end - start), at_high = (high - start) / (end - start);
      enter = std::max(enter, std::min(at_low, at_high));
      leave = std::min(leave, std::max(at_low, at_high));
    };
    cut(from.x, to.x, bounds_.left, bounds_.right());
    cut(from.y, to.y, bounds_.top, bounds_.bottom());
    const auto between = [&](double share) -> Position {
      return {std::clamp(std::lerp(from.x, to.x, share), bounds_.left, bounds_.right()),
              std::clamp(std::lerp(from.y, to.y, share), bounds_.top, bounds_.bottom())};
    };
    if (enter <= leave) {
      if (!is_joined_) line_.move_to(between(enter));
      line_.line_to(between(leave));
    }
    is_joined_ = enter <= leave && leave == 1;
  }

  Rectangle bounds_;
  Pen pen_;
  bool upright_, is_started_ = false, low_is_later_ = false, is_joined_ = false;
  double column_ = 0, travel_ = 0;
  Position first_ = {}, low_ = {}, high_ = {}, last_ = {};
  std::optional<Position> tip_;
  Path line_, strokes_;
};

}  // namespace scidb::plot
