#include "distribution/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "array/calendar.h"
#include "distribution/condition.h"
#include "distribution/terms.h"
#include "engine/runtime.h"
#include "plot/figure.h"

namespace scidb::distribution {
namespace {

constexpr int widest_bar = 1000, smallest_picture = 100, largest_picture = 4096;

// Takes the bins that are shown, and the count of NaNs, from all that were counted.
void keep_shown(const Counts& all, Histogram& histogram) {
  const size_t rank = histogram.axes.size();
  Box counted;
  for (const BinAxis& axis : histogram.axes) {
    counted.push_back({0, static_cast<Coordinate>(axis.plan.bin_count(axis.type)) - 1});
  }
  Point bins(rank);
  for (size_t place = 0; place < all.rows.size(); ++place, next_point(bins, counted)) {
    checkpoint();
    bool is_nan = false, is_shown = true;
    size_t shown = 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      const BinAxis& own = histogram.axes[axis];
      const size_t bin = bins[axis] - own.first_bin();
      is_nan |= has_real_keys(own.type) && bins[axis] == (own.plan.by_value ? 0 : counted[axis].high);
      is_shown &= bin < own.size();
      shown = shown * own.size() + bin;
    }
    if (is_nan) histogram.nans += all.rows[place];
    if (is_nan || !is_shown) continue;
    histogram.counts.rows[shown] = all.rows[place];
    if (!all.weights.empty()) histogram.counts.weights[shown] = all.weights[place];
  }
}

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
  if (is_integer(axis.type)) layout.scale.quantity = plot::Quantity::Whole;
  if (is_time(axis.type)) {
    layout.scale.quantity = axis.type == TypeId::Date ? plot::Quantity::Date : plot::Quantity::Time;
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

Histogram make_histogram(const Source& source, const Question& question) {
  const ExpressionPtr condition = parse_condition(question.condition, source);
  std::vector<ExpressionPtr> needed;
  for (const Binning& binning : question.axes) needed.push_back(source.read(binning.column));
  if (!question.weight.empty()) needed.push_back(real_of({source.read(question.weight), {}, question.weight}, source));
  if (std::any_of(question.axes.begin(), question.axes.end(), reads_values)) hold_rows(source, condition, needed);

  Histogram histogram;
  CountPlan plan{question.condition, {}, question.weight};
  double bins = 1;
  for (const Binning& binning : question.axes) {
    const BinAxis& axis = histogram.axes.emplace_back(choose_bins(binning, source, condition, question.axes.size()));
    plan.axes.push_back(axis.plan);
    bins *= static_cast<double>(axis.size());
  }
  if (bins > most_bins) {
    throw error(sqlstate::limit_exceeded, "{:.0f} bins in all are past the limit of {}", bins, most_bins);
  }
  histogram.counts.rows.resize(static_cast<size_t>(bins));
  if (!question.weight.empty()) histogram.counts.weights.resize(histogram.counts.rows.size());
  if (std::optional<Vector<int64_t>>& known = histogram.axes[0].counts;
      known && question.axes.size() == 1 && question.weight.empty()) {
    keep_shown({std::move(*known), {}}, histogram);
  } else if (bins > 0) {
    keep_shown(count_in_bins(source, plan), histogram);
  }
  return histogram;
}

std::vector<Step> cumulative_steps(const Histogram& histogram, size_t most) {
  const Vector<int64_t>& rows = histogram.counts.rows;
  if (rows.empty()) return {};
  Vector<int64_t> below(rows.size() + 1);
  std::partial_sum(rows.begin(), rows.end(), below.begin() + 1);
  // The first open bin starts at no bound. Text has none above its greatest value, and gets a step without one.
  const BinAxis& axis = histogram.axes[0];
  const size_t first = 1 - axis.first_bin(), all = rows.size() + (axis.lower(0) ? 0 : 1) - first;
  const size_t kept = std::min(all, most);
  std::vector<Step> steps;
  for (size_t step = 0; step < kept; ++step) {
    const size_t bin = first + step * (all - 1) / std::max<size_t>(kept - 1, 1);
    steps.push_back({bin, below[bin]});
  }
  return steps;
}

Statistics column_statistics(const Source& source, const ExpressionPtr& value) {
  if (source.stored && value->kind == Expression::Kind::Attribute) {
    Statistics known = source.stored->statistics(value->place);
    if (!has_keys(value->type.id)) known.min = known.max = {};
    if (!has_keys(value->type.id) || !known.min.is_null() || known.values == known.nans) return known;
  }
  return scan_statistics({source, nullptr, {value}}, false);
}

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
