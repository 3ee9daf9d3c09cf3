#include "distribution/histogram.h"

#include <algorithm>
#include <numeric>

#include "distribution/condition.h"
#include "distribution/terms.h"
#include "engine/runtime.h"

namespace scidb::distribution {
namespace {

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

}  // namespace scidb::distribution
