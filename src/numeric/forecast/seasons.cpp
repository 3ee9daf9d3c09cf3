#include "numeric/forecast/seasons.h"

#include <algorithm>

#include "numeric/autocorrelation.h"
#include "numeric/moving.h"
#include "numeric/probability.h"

namespace scidb::numeric {
namespace {

double cube(double value) { return value * value * value; }

// A constant or a line through the `window` values nearest to a place, which may lie just outside them.
double loess_at(Values values, size_t window, bool linear, ptrdiff_t place) {
  const auto size = static_cast<ptrdiff_t>(values.size()), width = std::min(size, static_cast<ptrdiff_t>(window));
  const ptrdiff_t first = std::clamp<ptrdiff_t>(place - width / 2, 0, size - width);
  const ptrdiff_t radius =
      std::max(place - first, first + width - 1 - place) + (static_cast<ptrdiff_t>(window) - width) / 2;
  const double per_step = 1 / static_cast<double>(radius);
  double weights = 0, moment = 0, second_moment = 0, sum = 0, weighted_sum = 0;
  for (ptrdiff_t point = first; point < first + width; ++point) {
    const double offset = static_cast<double>(point - place) * per_step, weight = cube(1 - cube(std::abs(offset)));
    weights += weight;
    moment += weight * offset;
    second_moment += weight * offset * offset;
    sum += weight * values[point];
    weighted_sum += weight * offset * values[point];
  }
  const double spread = weights * second_moment - moment * moment;
  return linear && spread > 1e-9 ? (second_moment * sum - moment * weighted_sum) / spread : sum / weights;
}

// Local lines at every tenth of the window, joined up.
Vector<double> loess(Values values, size_t window) {
  Vector<double> smooth(values.size());
  smooth[0] = loess_at(values, window, true, 0);
  for (size_t left = 0; left + 1 < values.size();) {
    checkpoint();
    const size_t right = std::min(left + (window + 9) / 10, values.size() - 1);
    const double rise = loess_at(values, window, true, static_cast<ptrdiff_t>(right)) - smooth[left];
    for (size_t point = left + 1; point <= right; ++point) {
      smooth[point] = smooth[left] + rise * static_cast<double>(point - left) / static_cast<double>(right - left);
    }
    left = right;
  }
  return smooth;
}

// Smooths the values of each phase by themselves. The result has one more cycle at each end.
Vector<double> smooth_phases(Values values, size_t period, size_t window) {
  Vector<double> smooth(values.size() + 2 * period), same_phase;
  for (size_t phase = 0; phase < period; ++phase) {
    same_phase.clear();
    for (size_t point = phase; point < values.size(); point += period) same_phase.push_back(values[point]);
    for_each_index(same_phase.size() + 2, [&](size_t cycle) {
      smooth[cycle * period + phase] = loess_at(same_phase, window, false, static_cast<ptrdiff_t>(cycle) - 1);
    });
  }
  return smooth;
}

Vector<double> minus(Values left, Values right) {
  Vector<double> result(left.begin(), left.end());
  add_multiple(result, -1, right.first(left.size()));
  return result;
}

struct Decomposition {
  Vector<double> season, trend;
};

// `window` counts cycles, and is odd. The other windows are those that Cleveland recommends.
Decomposition stl(Values values, size_t period, size_t window) {
  const double trend_span = 1.5 * static_cast<double>(period) / (1 - 1.5 / static_cast<double>(window));
  Decomposition parts = {{}, Vector<double>(values.size())};
  for (int round = 0; round < 2; ++round) {
    const Vector<double> cycles = smooth_phases(minus(values, parts.trend), period, window);
    const Vector<double> drift = moving_average(moving_average(moving_average(cycles, period), period), 3);
    parts.season = minus(Values(cycles).subspan(period, values.size()), loess(drift, period | 1));
    parts.trend = loess(minus(values, parts.season), static_cast<size_t>(std::ceil(trend_span)) | 1);
  }
  return parts;
}

// How freely the seasons follow the data.
struct Flexibility {
  // In cycles, for the period at that place among the rising ones: Bandara, Hyndman and Bergmeir's 11, 15 and so on.
  size_t window(size_t place) const { return (11 + 4 * place) * stiffness; }
  // Across neighbouring phases, of which a long period has too many to estimate each alone.
  size_t blur(size_t period) const { return blurs && period >= least_blurred_period ? period / 8 | 1 : 1; }

  static constexpr size_t least_blurred_period = 40;
  size_t stiffness = 1;  // odd
  bool blurs = false;
};

// The weight of the middle point in a window of loess.
double own_weight(size_t window) { return std::min(1.0, 1 / (0.58 * static_cast<double>(window))); }

// The line is taken out first, as STL's first round would let some of a steep trend into the seasons.
Seasonality sum_of_seasons(Values values, std::span<const size_t> periods, Flexibility flexibility, size_t horizon) {
  Vector<double> rest = Line(values).removed_from(values);
  std::vector<Vector<double>> seasons(periods.size(), Vector<double>(values.size()));
  for (size_t round = 0; round < std::min<size_t>(2, periods.size()); ++round) {
    for (size_t i = 0; i < periods.size(); ++i) {
      add_multiple(rest, 1, seasons[i]);
      seasons[i] = stl(rest, periods[i], flexibility.window(i)).season;
      if (flexibility.blur(periods[i]) > 1) seasons[i] = loess(seasons[i], flexibility.blur(periods[i]));
      add_multiple(rest, -1, seasons[i]);
    }
  }
  Seasonality sum = {.parts = Vector<double>(values.size() + horizon)};
  for (size_t i = 0; i < periods.size(); ++i) {
    while (seasons[i].size() < sum.parts.size()) seasons[i].push_back(seasons[i][seasons[i].size() - periods[i]]);
    add_multiple(sum.parts, 1, seasons[i]);
    const double of_cycle = std::max(own_weight(flexibility.window(i)),
                                     static_cast<double>(periods[i]) / static_cast<double>(values.size()));
    sum.noise_share += (1 - sum.noise_share) * of_cycle * own_weight(flexibility.blur(periods[i]));
  }
  return sum;
}

// What is left after the best prediction from a line and the last few values.
double short_memory_variance(Values values) {
  const size_t size = values.size();
  const Vector<double> rest = Line(values).removed_from(values);
  const Vector<double> covariances =
      autocovariance(rest, std::clamp<size_t>(std::min(size / 20, 3 + size / 100), 1, 20));
  if (!(covariances[0] > 0)) return 0;
  const Vector<double> partials = partial_autocorrelation(covariances);
  double variance = covariances[0];
  for (size_t lag = 1; lag < partials.size(); ++lag) variance *= 1 - partials[lag] * partials[lag];
  return variance;
}

// By generalized cross-validation.
double expected_error(Values values, const Seasonality& seasonality) {
  return short_memory_variance(seasonality.removed_from(values)) / std::pow(1 - seasonality.noise_share, 2);
}

Seasonality best_sum_of_seasons(Values values, std::span<const size_t> periods, size_t horizon) {
  Flexibility chosen;
  Seasonality best = sum_of_seasons(values, periods, chosen, horizon);
  const auto prefers = [&](Flexibility flexibility) {
    Seasonality other = sum_of_seasons(values, periods, flexibility, horizon);
    if (!(expected_error(values, other) < expected_error(values, best))) return false;
    best = std::move(other);
    chosen = flexibility;
    return true;
  };
  if (periods.back() >= Flexibility::least_blurred_period) prefers({.blurs = true});
  for (const size_t stiffness : {3, 9}) {
    if (!prefers({stiffness, chosen.blurs})) break;
  }
  return best;
}

Vector<double> without_period(Values values, size_t period, size_t blur = 1) {
  Vector<double> indices = seasonal_indices(values, period, false), rest(values.size());
  if (blur > 1) indices = loess(indices, blur);
  for (size_t point = 0; point < rest.size(); ++point) rest[point] = values[point] - indices[point % period];
  return rest;
}

// How much better a series is predicted with a mean for each phase than without.
struct Evidence {
  Evidence(Values values, double plain_variance, size_t period, size_t blur = 1) {
    const double floor = std::pow(1e-12 * magnitude(values), 2);
    const double ratio =
        (plain_variance + floor) / (short_memory_variance(without_period(values, period, blur)) + floor);
    const auto points = static_cast<double>(values.size());
    const double added = static_cast<double>(period - 1) * own_weight(blur),
                 freedom = std::max(1.0, points - added - 5);
    chance = ratio > 1 ? f_upper_tail((ratio - 1) * freedom / added, added, freedom) : 1;
    merit = points * std::log(ratio) - added * std::log(points);
  }

  double chance, merit;  // of an F test, and by Schwarz's criterion
};

// The lags of the highest peaks of the autocorrelation.
void add_peaks(Values values, std::vector<size_t>& lags) {
  constexpr size_t longest_period = 1500, most_peaks = 4;
  const size_t last = std::min(values.size() / 2, longest_period);
  const Vector<double> correlations = autocorrelation(values, last + 1);
  std::vector<size_t> peaks;
  for (size_t lag = 2; lag <= last; ++lag) {
    const double height = correlations[lag];
    if (height > 0 && height > correlations[lag - 1] && height >= correlations[lag + 1]) peaks.push_back(lag);
  }
  for (size_t taken = 0; taken < most_peaks && !peaks.empty(); ++taken) {
    const auto highest = std::max_element(peaks.begin(), peaks.end(),
                                          [&](size_t a, size_t b) { return correlations[a] < correlations[b]; });
    lags.push_back(*highest);
    peaks.erase(highest);
  }
}

// Noise can favour a multiple of the period, and moves a broad peak a little.
std::vector<size_t> candidate_periods(Values values) {
  std::vector<size_t> peaks, periods;
  add_peaks(Line(values).removed_from(values), peaks);
  add_peaks(differenced(values, 1), peaks);
  for (const size_t peak : peaks) {
    const size_t slack = std::min<size_t>(peak / 10, 3);
    for (size_t period = peak - slack; period <= peak + slack; ++period) periods.push_back(period);
    for (size_t times = 2; times <= 6 && 2 * times <= peak; ++times) periods.push_back((peak + times / 2) / times);
  }
  return periods;
}

// 0 if there is none. A search finds some peak in any noise, so it needs strong evidence, and stronger still for a
// period that has nothing to do with those `known`.
size_t best_period(Values values, std::span<const size_t> known) {
  std::vector<size_t> periods = candidate_periods(values);
  std::sort(periods.begin(), periods.end());
  periods.erase(std::unique(periods.begin(), periods.end()), periods.end());
  const double plain_variance = short_memory_variance(values);
  size_t best = 0;
  double best_merit = -HUGE_VAL;
  for (const size_t period : periods) {
    const auto covers = [&](size_t other) {
      return other % period == 0 || (period > other - other / 10 && period < other + other / 10);
    };
    if (period < 2 || 2 * period > values.size() || std::any_of(known.begin(), known.end(), covers)) continue;
    const Evidence evidence(values, plain_variance, period);
    const bool is_related = known.empty() || period % known[0] == 0;
    if (evidence.chance > (is_related ? 1e-4 : 1e-9) || evidence.merit <= best_merit) continue;
    best = period;
    best_merit = evidence.merit;
  }
  return best;
}

// The likeliest of the calendar's usual periods among the higher multiples of `known`, or 0. They are so few that they
// need less evidence than a search does.
size_t customary_period(Values values, size_t known) {
  const double plain_variance = short_memory_variance(values);
  size_t best = 0;
  double least_chance = 0.005;
  for (const size_t period : {4, 7, 12, 24, 52}) {
    if (period == known || period % known != 0 || 2 * period > values.size()) continue;
    const double chance = Evidence(values, plain_variance, period).chance;
    if (chance >= least_chance) continue;
    best = period;
    least_chance = chance;
  }
  return best;
}

}  // namespace

Vector<double> seasonal_indices(Values values, size_t period, bool as_factors) {
  Vector<double> trend = moving_average(values, period), indices(period), counts(period);
  if (period % 2 == 0) trend = moving_average(trend, 2);
  for (size_t i = 0; i < trend.size(); ++i) {
    const size_t point = i + period / 2;
    indices[point % period] += as_factors ? values[point] / trend[i] : values[point] - trend[i];
    ++counts[point % period];
  }
  for (size_t phase = 0; phase < period; ++phase) indices[phase] /= counts[phase];
  const double centre = mean(indices);
  for (double& index : indices) index = as_factors ? index / centre : index - centre;
  return indices;
}

Vector<double> Seasonality::removed_from(Values values) const {
  if (!as_factors) return minus(values, parts);
  Vector<double> adjusted(values.size());
  for (size_t point = 0; point < values.size(); ++point) adjusted[point] = values[point] / parts[point];
  return adjusted;
}

void Seasonality::restore(Prediction& prediction, size_t points) const {
  for (size_t step = 0; step < prediction.mean.size(); ++step) {
    prediction.mean[step] = restored(prediction.mean[step], points + step);
    if (as_factors) prediction.variance[step] *= parts[points + step] * parts[points + step];
  }
}

Seasonality classical_seasonality(Values values, size_t period, size_t horizon) {
  Seasonality seasonality = {.as_factors = all_positive(values), .parts = Vector<double>(values.size() + horizon)};
  const Vector<double> indices = seasonal_indices(values, period, seasonality.as_factors);
  for (size_t point = 0; point < seasonality.parts.size(); ++point) seasonality.parts[point] = indices[point % period];
  return seasonality;
}

Seasonality loess_seasonality(Values values, std::span<const size_t> periods, size_t horizon) {
  Seasonality additive = best_sum_of_seasons(values, periods, horizon);
  if (!all_positive(values)) return additive;
  Vector<double> logarithms(values.size());
  std::transform(values.begin(), values.end(), logarithms.begin(), [](double value) { return std::log(value); });
  Seasonality factors = best_sum_of_seasons(logarithms, periods, horizon);
  // The geometric mean makes the two likelihoods comparable.
  const double relative = expected_error(logarithms, factors) * std::exp(2 * mean(logarithms));
  if (relative >= expected_error(values, additive)) return additive;
  factors.as_factors = true;
  for (double& part : factors.parts) part = std::exp(part);
  return factors;
}

double seasonal_strength(Values values, size_t period) {
  const Decomposition parts = stl(values, period, Flexibility().window(0));
  const Vector<double> detrended = minus(values, parts.trend), remainder = minus(detrended, parts.season);
  return std::max(0.0, 1 - sum_of_squares(remainder, mean(remainder)) / sum_of_squares(detrended, mean(detrended)));
}

bool has_period(Values values, size_t period) {
  const double plain_variance = short_memory_variance(values);
  const size_t blur = Flexibility{.blurs = true}.blur(period);
  return Evidence(values, plain_variance, period).chance <= 0.01 ||
         (blur > 1 && Evidence(values, plain_variance, period, blur).chance <= 0.001);
}

std::vector<size_t> find_periods(Values values, std::span<const size_t> expected) {
  constexpr size_t least_points = 8, most_periods = 2;
  std::vector<size_t> periods;
  if (values.size() < least_points) return periods;
  Vector<double> rest(values.begin(), values.end());
  const auto take = [&](size_t period) {
    periods.push_back(period);
    rest = without_period(rest, period);
  };
  for (const size_t period : expected) {
    if (2 * period <= values.size() && has_period(rest, period)) take(period);
  }
  while (periods.size() < most_periods) {
    const size_t period = best_period(rest, periods);
    if (period == 0) break;
    take(period);
  }
  while (expected.empty() && periods.size() < most_periods) {
    const size_t period = customary_period(rest, periods.empty() ? 1 : periods[0]);
    if (period == 0) break;
    take(period);
  }
  std::sort(periods.begin(), periods.end());
  return periods;
}

}  // namespace scidb::numeric
