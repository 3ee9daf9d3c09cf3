// Histograms as bars of text, and as pictures.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "array/calendar.h"
#include "distribution/histogram.h"
#include "distribution/terms.h"
#include "engine/runtime.h"
#include "plot/figure.h"
#include "plot/quantity.h"

namespace scidb::distribution {
namespace {

constexpr int widest_bar = 1000, smallest_picture = 100, largest_picture = 4096;

double height_of(const Histogram& histogram, size_t bin) {
  const Counts& counts = histogram.counts;
  return counts.weights.empty() ? static_cast<double>(counts.rows[bin]) : counts.weights[bin];
}

// Where the bins of one axis lie in a picture.
struct Layout {
  plot::Scale scale;
  size_t first_bin = 0;
  Vector<double> edges = {};
};

Layout lay_out_by_name(const BinAxis& axis) {
  Layout layout{{.label = axis.plan.column, .limits = plot::Limits{0, std::max<double>(1, axis.size())}}};
  layout.edges.resize(axis.size() + 1);
  std::iota(layout.edges.begin(), layout.edges.end(), 0);
  layout.scale.ticks = [&axis](int count) {
    std::vector<plot::Tick> ticks;
    for (size_t bin = 0; bin < axis.size(); bin += (axis.size() - 1) / std::max(2 * count, 1) + 1) {
      ticks.push_back({(static_cast<double>(bin) + 0.5) / static_cast<double>(axis.size()), axis.label(bin)});
    }
    return ticks;
  };
  return layout;
}

// An open bin that `needs` gets the mean width of the others, and any other is left out.
Layout lay_out(const BinAxis& axis, FunctionRef<bool(size_t bin)> needs) {
  Vector<double> edges;
  std::copy_if(axis.bounds.begin(), axis.bounds.end(), std::back_inserter(edges),
               [](double bound) { return std::abs(bound) < 1e300; });
  if (axis.plan.by_value || axis.size() == 0 || !axis.lower(0) || edges.size() < axis.bounds.size()) {
    return lay_out_by_name(axis);
  }
  Layout layout{{.label = axis.plan.column}, axis.is_closed ? 0U : 1U};
  const double width = edges.size() > 1 ? (edges.back() - edges.front()) / static_cast<double>(edges.size() - 1) : 1;
  if (!axis.is_closed && (edges.size() == 1 || needs(axis.size() - 1))) edges.push_back(edges.back() + width);
  if (!axis.is_closed && needs(0)) {
    edges.insert(edges.begin(), edges.front() - width);
    layout.first_bin = 0;
  }
  layout.scale.quantity = plot::quantity_of(axis.type);
  if (is_time(axis.type)) {
    for (double& edge : edges) edge *= microseconds_per_second;
  }
  layout.edges = std::move(edges);
  return layout;
}

// Bins of equal weight show their shape only as a density.
double spread_of(const BinAxis& axis, size_t bin) {
  const double width = axis.upper(bin).value_or(1) - axis.lower(bin).value_or(0);
  return axis.has_equal_weights && std::isnormal(width) ? width : 1;
}

}  // namespace

std::pair<size_t, size_t> bins_to_show(const Histogram& histogram) {
  const Vector<int64_t>& rows = histogram.counts.rows;
  if (rows.empty() || histogram.axes[0].first_bin() > 0) return {0, rows.size()};
  return {rows.front() == 0 ? 1 : 0, rows.size() - (rows.back() == 0 ? 1 : 0)};
}

std::vector<std::string> text_bars(const Histogram& histogram, int width, bool in_unicode) {
  if (width < 1 || width > widest_bar) {
    throw error(sqlstate::invalid_parameter, "the width of a bar must be from 1 to {}, not {}", widest_bar, width);
  }
  constexpr std::string_view blocks[] = {"▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  const int parts_of_a_letter = in_unicode ? std::size(blocks) : 1;
  const size_t bins = histogram.counts.rows.size();
  const Reservation room(bins * (sizeof(std::string) + blocks[0].size() * width));
  double tallest = 0;
  for (size_t bin = 0; bin < bins; ++bin) {
    if (std::isfinite(height_of(histogram, bin))) tallest = std::max(tallest, height_of(histogram, bin));
  }
  std::vector<std::string> bars(bins);
  for (size_t bin = 0; bin < bins; ++bin) {
    checkpoint();
    if (!(height_of(histogram, bin) > 0)) continue;
    const double share = std::min(height_of(histogram, bin) / tallest, 1.0);
    // A bin that holds anything gets a sliver.
    for (long left = std::max(1L, std::lround(share * width * parts_of_a_letter)); left > 0;
         left -= parts_of_a_letter) {
      bars[bin] += in_unicode ? blocks[std::min<long>(left, parts_of_a_letter) - 1] : "#";
    }
  }
  return bars;
}

std::string draw_histogram(const Histogram& histogram, const PictureOptions& options) {
  for (const int side : {options.width, options.height}) {
    if (side >= smallest_picture && side <= largest_picture) continue;
    throw error(sqlstate::invalid_parameter, "a side of a picture must be from {} to {} pixels, not {}",
                smallest_picture, largest_picture, side);
  }
  const bool is_joint = histogram.axes.size() == 2;
  const BinAxis &x_axis = histogram.axes.front(), &y_axis = histogram.axes.back();
  const size_t lines = is_joint ? y_axis.size() : 1;
  const auto holds_rows = [&](size_t first, size_t count, size_t step) {
    while (count > 0 && histogram.counts.rows[first + (count - 1) * step] == 0) --count;
    return count > 0;
  };
  const Layout x = lay_out(x_axis, [&](size_t bin) { return holds_rows(bin * lines, lines, 1); });
  const Layout y = is_joint ? lay_out(y_axis, [&](size_t bin) { return holds_rows(bin, x_axis.size(), lines); })
                            : Layout{{}, 0, {0, 1}};
  Vector<double> heights;
  for (size_t across = x.first_bin; across + 1 < x.first_bin + x.edges.size(); ++across) {
    for (size_t up = y.first_bin; up + 1 < y.first_bin + y.edges.size(); ++up) {
      checkpoint();
      const double spread = spread_of(x_axis, across) * (is_joint ? spread_of(y_axis, up) : 1);
      heights.push_back(height_of(histogram, across * lines + up) / spread);
    }
  }
  std::string measure = options.weight.empty() ? "rows" : "sum of " + options.weight;
  if (x_axis.has_equal_weights || y_axis.has_equal_weights) measure += " per unit";
  plot::Panel panel{.x = x.scale, .y = is_joint ? y.scale : plot::Scale{.label = measure}};
  if (is_joint) panel.colouring.label = measure;
  if (!heights.empty()) {
    panel.marks.push_back(is_joint ? plot::Mark(plot::Mesh{x.edges, y.edges, heights}) : plot::Bars{x.edges, heights});
  }
  return plot::draw({.title = options.title, .panels = {panel}, .width = options.width, .height = options.height},
                    options.format);
}

}  // namespace scidb::distribution
