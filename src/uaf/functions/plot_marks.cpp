#include <algorithm>
#include <cmath>

#include "array/calendar.h"
#include "array/encoding.h"
#include "array/text.h"
#include "engine/expression/functions.h"
#include "numeric/sums.h"
#include "uaf/functions/plot.h"

namespace scidb::uaf {
namespace {

using plot::Numbers;

// The share of the step between two points that their bars take.
constexpr double bar_share = 0.8;

// Two fields that bound an interval, as the forecasters and TD_ACF name them.
struct BandFields {
  size_t low, high;
  std::string name;
};

std::vector<BandFields> intervals_among(const std::vector<Field>& fields) {
  static constexpr std::string_view spellings[][3] = {{"lo_80", "hi_80", "80% interval"},
                                                      {"lo_95", "hi_95", "95% interval"},
                                                      {"conf_low", "conf_hi", "confidence band"}};
  std::vector<BandFields> intervals;
  for (size_t low = 0; low < fields.size(); ++low) {
    for (const auto& spelling : spellings) {
      std::string partner = to_lower(fields[low].name);
      const size_t at = partner.find(spelling[0]);
      if (at == std::string::npos) continue;
      partner.replace(at, spelling[0].size(), spelling[1]);
      for (size_t high = 0; high < fields.size(); ++high) {
        if (to_lower(fields[high].name) == partner) intervals.push_back({low, high, std::string(spelling[2])});
      }
    }
  }
  return intervals;
}

// Halfway between neighbours, and as far again past the ends.
Vector<double> edges_around(Numbers middles, double lone_width) {
  const size_t count = middles.size();
  Vector<double> edges(count + 1);
  numeric::for_each_index(count - 1, [&](size_t at) { edges[at + 1] = middles[at] / 2 + middles[at + 1] / 2; });
  edges[0] = middles[0] - (count > 1 ? edges[1] - middles[0] : lone_width / 2);
  edges[count] = middles.back() + (count > 1 ? middles.back() - edges[count - 1] : lone_width / 2);
  return edges;
}

double unit_of(const Column& axis) { return is_time(axis.type) ? microseconds_per_day : 1; }

class MarkMaker {
 public:
  MarkMaker(const Plot& plot, std::span<const Series> instances, plot::Panel& panel, PlotData& data)
      : plot_(plot), instances_(instances), fields_(instances[0].input->fields), panel_(panel), data_(data) {
    for (const plot::Mark& mark : panel.marks) colours_used_ += !std::holds_alternative<plot::Band>(mark);
  }

  void add_all() {
    for (const Series& series : instances_) {
      switch (plot_.type) {
        case PlotType::Line:
        case PlotType::Scatter: add_curves(series); break;
        case PlotType::Bar: add_bars(series); break;
        case PlotType::Correlation: add_correlations(series); break;
        case PlotType::Mesh: add_mesh(series); break;
        case PlotType::Wiggle: add_wiggles(series); break;
        case PlotType::Geometry: add_shapes(series); break;
      }
    }
  }

 private:
  struct Look {
    plot::Style style;
    std::string name;
    bool is_listed;  // in SERIES
  };

  // Of the next series, which shows one of `shown` fields of its instance.
  Look next_look(const Series& series, size_t field, size_t shown, plot::Style style = {}, bool takes_colour = true) {
    if (takes_colour) style.colour = plot::cycle_colour(colours_used_++);
    Look look = {plot_.style.over(style), fields_[field].name, false};
    if (instances_.size() > 1)
      look.name = shown == 1 ? series.name() : fmt::format("{} ({})", look.name, series.name());
    const auto own = plot_.series.find(place_++);
    if (own == plot_.series.end()) return look;
    return {own->second.over(look.style), own->second.name.value_or(look.name), true};
  }

  Numbers keep(Vector<double> numbers) { return data_.numbers.emplace_back(std::move(numbers)); }
  Numbers numbers(const Column& column) {
    if (column.type == TypeId::Double) return {column.data<double>(), column.size};
    return keep(numbers_of(is_time(column.type) || column.type == TypeId::Int64 ? column
                                                                                : cast_column(column, TypeId::Double)));
  }

  // The bounds of an interval are shaded, and are curves only where SERIES asks for them.
  void add_curves(const Series& series) {
    const Numbers x = numbers(series.axis);
    const std::vector<BandFields> intervals =
        plot_.type == PlotType::Line ? intervals_among(fields_) : std::vector<BandFields>();
    const size_t first_mark = panel_.marks.size();
    const plot::Style dots = {.dash = plot::Dash::None, .marker = 'o'};
    std::optional<plot::Colour> colour;
    for (size_t field = 0; field < fields_.size(); ++field) {
      const bool is_bound = std::any_of(intervals.begin(), intervals.end(),
                                        [&](const BandFields& own) { return own.low == field || own.high == field; });
      const Look look = next_look(series, field, fields_.size() - 2 * intervals.size(),
                                  plot_.type == PlotType::Scatter ? dots : plot::Style(), !is_bound);
      if (is_bound && !look.is_listed) continue;
      panel_.marks.emplace_back(plot::Curve{x, numbers(series.columns[field]), look.style, look.name});
      if (!is_bound) colour = look.style.colour;
    }
    if (!colour && !intervals.empty()) colour = plot::cycle_colour(colours_used_++);
    for (const BandFields& interval : intervals) {
      panel_.marks.emplace(panel_.marks.begin() + first_mark,
                           plot::Band{x, numbers(series.columns[interval.low]), numbers(series.columns[interval.high]),
                                      *colour, &series == instances_.data() ? interval.name : ""});
    }
  }

  double least_step() {
    if (least_step_ > 0) return least_step_;
    double least = INFINITY;
    for (const Series& series : instances_) {
      const Vector<double> x = numbers_of(series.axis);
      numeric::for_each_index(
          x.size() - 1, [&](size_t at) { least = x[at + 1] > x[at] ? std::min(least, x[at + 1] - x[at]) : least; });
    }
    return least_step_ = std::isfinite(least) ? least : unit_of(instances_[0].axis);
  }

  // Whether no two instances have a bar at one place, as when each is a category.
  bool are_apart() const {
    return std::adjacent_find(instances_.begin(), instances_.end(), [](const Series& a, const Series& b) {
             return compare(a.axis, a.size - 1, b.axis, 0) >= 0 && compare(b.axis, b.size - 1, a.axis, 0) >= 0;
           }) == instances_.end();
  }

  // Side by side.
  void add_bars(const Series& series) {
    const Numbers x = numbers(series.axis);
    const size_t slots = fields_.size() * (are_apart() ? 1 : instances_.size());
    const double width = bar_share * least_step() / slots;
    for (size_t field = 0; field < fields_.size(); ++field) {
      const double offset = (place_ % slots - slots / 2.0) * width;
      const Look look = next_look(series, field, fields_.size());
      panel_.marks.emplace_back(
          plot::Bars{x, numbers(series.columns[field]), look.style.colour, look.name, offset, width});
    }
  }

  // Stems, in a band that reaches as far as the second field on both sides of zero.
  void add_correlations(const Series& series) {
    const Numbers x = numbers(series.axis), values = numbers(series.columns[0]);
    const Look look = next_look(series, 0, 1, {.dash = plot::Dash::None, .marker = 'o', .marker_size = 5});
    if (fields_.size() > 1) {
      const Numbers above = numbers(series.columns[1]);
      Vector<double> below(above.size());
      std::transform(above.begin(), above.end(), below.begin(), std::negate());
      panel_.marks.emplace_back(plot::Band{x, keep(std::move(below)), above, look.style.colour,
                                           &series == instances_.data() && panel_.legend ? "confidence band" : ""});
    }
    panel_.marks.emplace_back(plot::Bars{x, values, look.style.colour});
    panel_.marks.emplace_back(plot::Curve{x, values, look.style, look.name});
  }

  // A complex cell shows its amplitude.
  Numbers cell_values(const Series& matrix) {
    if (!(matrix.input->content & complex_contents)) return numbers(matrix.columns[0]);
    Vector<double> amplitudes(matrix.size);
    numeric::for_each_index(matrix.size,
                            [&](size_t at) { amplitudes[at] = std::hypot(matrix.field(0)[at], matrix.field(1)[at]); });
    return keep(std::move(amplitudes));
  }

  void add_mesh(const Series& matrix) {
    panel_.marks.emplace_back(plot::Mesh{keep(edges_around(numbers(matrix.axis), unit_of(matrix.axis))),
                                         keep(edges_around(numbers(matrix.column_axis), unit_of(matrix.column_axis))),
                                         cell_values(matrix)});
  }

  void add_wiggles(const Series& matrix) {
    const Look look = next_look(matrix, 0, 1, {.colour = {0, 0, 0}, .line_width = 0.7}, instances_.size() > 1);
    panel_.marks.emplace_back(plot::Wiggles{numbers(matrix.axis), numbers(matrix.column_axis), cell_values(matrix),
                                            look.style, plot_.wiggle_scale, plot_.fills_wiggles});
  }

  void add_shapes(const Series& series) {
    formats::Geometry& geometry = data_.geometries.emplace_back();
    const Numbers values = fields_.size() > 1 ? numbers(series.columns[1]) : Numbers();
    for (size_t row = 0; row < series.size; ++row) {
      const std::string_view text = series.columns[0].data<std::string_view>()[row];
      if (series.columns[0].is_missing(row) || geometry.add(text, values.empty() ? NAN : values[row])) continue;
      throw error(sqlstate::invalid_text, "series ({}) has no geometry at {} = {}: {}", series.name(),
                  series.input->axis.name, to_literal(series.axis.at(row)), quote_text(utf8_prefix(text, 60)))
          .with_hint("Give well-known text, or a point, a path or a polygon. For PostGIS, use ST_AsText.");
    }
    const Look look = next_look(series, 0, 1, {.line_width = 1});
    panel_.marks.emplace_back(
        plot::Shapes{geometry.x, geometry.y, geometry.parts, look.style, values.empty() ? look.name : ""});
  }

  const Plot& plot_;
  std::span<const Series> instances_;
  const std::vector<Field>& fields_;
  plot::Panel& panel_;
  PlotData& data_;
  size_t place_ = 0, colours_used_ = 0;
  double least_step_ = 0;
};

}  // namespace

plot::Style SeriesStyle::over(plot::Style style) const {
  return {format.colour.value_or(style.colour), format.dash.value_or(style.dash), line_width.value_or(style.line_width),
          format.marker.value_or(style.marker), marker_size.value_or(style.marker_size)};
}

void Plot::add_marks(std::span<const Series> instances, plot::Panel& target, PlotData& data) const {
  if (!instances.empty()) MarkMaker(*this, instances, target, data).add_all();
}

}  // namespace scidb::uaf
