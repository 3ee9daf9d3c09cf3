#include "numeric/forecast/smoothing.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "array/simd.h"
#include "numeric/forecast/minimize.h"
#include "numeric/forecast/seasons.h"

namespace scidb::numeric {
namespace {

// A Smoothing in each lane.
struct Smoother {
  explicit Smoother(const SmoothingForm& form)
      : form(form), seasons(form.season == SeasonKind::None ? 1 : form.period) {}

  void start(const Smoothing& model) {
    alpha = model.alpha;
    beta = model.beta;
    gamma = model.gamma;
    damping = model.damping;
    level = model.level;
    trend = model.trend;
    std::copy(model.seasons.begin(), model.seasons.end(), seasons.begin());
    phase = 0;
    squares = 0;
    log_scales = {};
  }

  Smoothing first_lane() const {
    Smoothing model = {form, alpha[0], beta[0], gamma[0], damping[0], level[0], trend[0]};
    if (form.season == SeasonKind::None) return model;
    for (size_t ahead = 0; ahead < form.period; ++ahead) {
      model.seasons.push_back(seasons[(phase + ahead) % form.period][0]);
    }
    return model;
  }

  template <SeasonKind kind>
  void run_as(Values values, SmoothingStep* steps) {
    const Lanes level_gain = alpha, trend_gain = alpha * beta, season_gain = (1 - alpha) * gamma, kept = damping;
    Lanes now = level, slope = trend, sum = squares;
    LogSum scales = log_scales;
    for (const double value : values) {
      Lanes& season = seasons[phase];
      phase = phase + 1 == seasons.size() ? 0 : phase + 1;
      slope *= kept;
      const Lanes base = now + slope;
      constexpr bool has_factors = kind >= SeasonKind::Multiplicative;
      const Lanes expected = has_factors ? base * season : kind == SeasonKind::Additive ? base + season : base;
      const Lanes error = value - expected, surprise = has_factors ? value / season - base : error;
      now = base + level_gain * surprise;
      slope += trend_gain * surprise;
      if (kind == SeasonKind::Additive) season += season_gain * error;
      if (has_factors) season += season_gain * error / (kind == SeasonKind::Winters ? now : base);
      const Lanes scaled = form.relative_errors ? error / expected : error;
      sum += scaled * scaled;
      if (form.relative_errors) scales.add_log_of(expected);
      if (steps) *steps++ = {expected[0], now[0], slope[0], season[0]};
    }
    level = now;
    trend = slope;
    squares = sum;
    log_scales = scales;
  }

  // With only a level, an error follows from the last but one in two operations, where run_as waits for ten.
  void run_level(Values values) {
    const Lanes kept = 1 - alpha, kept_twice = kept * kept;
    Lanes error = values[0] - level, sum = squares + error * error;
    size_t point = 1;
    for (; point + 1 < values.size(); point += 2) {
      const double first = values[point] - values[point - 1], second = values[point + 1] - values[point];
      const Lanes between = first + kept * error;
      error = (second + kept * first) + kept_twice * error;
      sum += between * between + error * error;
    }
    if (point < values.size()) {
      error = (values[point] - values[point - 1]) + kept * error;
      sum += error * error;
    }
    level = values.back() - kept * error;
    squares = sum;
  }

  // `steps`, if given, gets the first lane at each point.
  SCIDB_SIMD void run_piece(Values values, SmoothingStep* steps = nullptr) {
    const bool is_level = form.season == SeasonKind::None && form.trend == Trend::None && !form.relative_errors;
    if (is_level && !steps) return run_level(values);
    switch (form.season) {
      case SeasonKind::None: return run_as<SeasonKind::None>(values, steps);
      case SeasonKind::Additive: return run_as<SeasonKind::Additive>(values, steps);
      case SeasonKind::Multiplicative: return run_as<SeasonKind::Multiplicative>(values, steps);
      case SeasonKind::Winters: return run_as<SeasonKind::Winters>(values, steps);
    }
  }

  // See log_likelihood_of. `unit` is about the size of an error.
  Lanes objective(Values values, double unit) {
    for_each_piece(values.size(), [&](size_t first, size_t count) { run_piece(values.subspan(first, count)); });
    if (!form.relative_errors) return log_deviation(squares / (unit * unit), values.size());
    const Lanes mean_scale = (log_scales.total() / static_cast<double>(values.size())).map([&](double logarithm) {
      return std::exp(logarithm) / unit;
    });
    return log_deviation(squares * mean_scale * mean_scale, values.size());
  }

  SmoothingForm form;
  Lanes alpha, beta, gamma, damping, level, trend;
  Vector<Lanes> seasons;
  size_t phase = 0;
  Lanes squares;
  LogSum log_scales;
};

// The seasons of a classical decomposition, and a line through the first adjusted points.
Smoothing rough_start(const SmoothingForm& form, Values values) {
  Smoothing model = {.form = form};
  Vector<double> opening(values.begin(),
                         values.begin() + std::min(values.size(), std::max<size_t>(10, 2 * form.period)));
  if (form.season != SeasonKind::None) {
    model.seasons = seasonal_indices(values, form.period, form.has_factors());
    for (size_t point = 0; point < opening.size(); ++point) {
      const double season = model.seasons[point % form.period];
      opening[point] = form.has_factors() ? opening[point] / season : opening[point] - season;
    }
  }
  const Line line(opening);
  const bool has_slope = form.trend != Trend::None && !(form.relative_errors && line.intercept <= 0);
  model.level = has_slope ? line.at(-1) : mean(opening);
  model.trend = has_slope ? line.slope : 0;
  return model;
}

// The variables are the factors, then how far each first state lies from its rough value.
class EtsEstimation {
 public:
  EtsEstimation(const SmoothingForm& form, Values values, double unit)
      : values_(values), unit_(unit), rough_(rough_start(form, values)), smoother_(form) {
    constexpr double least = 1e-4, most = 1 - least;
    variables_.push_back({0.3, least, most});
    if (form.trend != Trend::None) variables_.push_back({0.1, least, most});
    if (form.season != SeasonKind::None) variables_.push_back({0.05, least, most});
    if (form.trend == Trend::Damped) variables_.push_back({0.96, 0.8, 0.98});
    variables_.resize(variables_.size() + (form.trend != Trend::None) + smoother_.seasons.size(), {0});
    season_unit_ = form.has_factors() ? unit / mean(values) : unit;
  }

  std::optional<EtsFit> fit() {
    const size_t estimated = variables_.size(), points = values_.size();
    if (points <= estimated + 2) return {};
    const auto objective = [&](std::span<const Lanes> point) {
      load(point);
      return smoother_.objective(values_, unit_);
    };
    const Minimum best = minimize(objective, variables_);
    if (!std::isfinite(best.value)) return {};
    load(std::vector<Lanes>(best.point.begin(), best.point.end()));
    const double log_likelihood = log_likelihood_of(best.value, points, unit_);
    return EtsFit{smoother_.first_lane(), estimated,
                  information(Criterion::Aicc, log_likelihood, estimated + 1, points)};
  }

 private:
  void load(std::span<const Lanes> point) {
    const SmoothingForm& form = rough_.form;
    const Lanes* next = point.data();
    smoother_.start(rough_);
    smoother_.alpha = *next++;
    if (form.trend != Trend::None) smoother_.beta = *next++;
    if (form.season != SeasonKind::None) smoother_.gamma = *next++;
    if (form.trend == Trend::Damped) smoother_.damping = *next++;
    smoother_.level += unit_ * *next++;
    if (form.trend != Trend::None) smoother_.trend += 0.2 * unit_ * *next++;
    // The last season makes up for the others, so that their sum stays.
    for (size_t phase = 0; phase + 1 < smoother_.seasons.size(); ++phase) {
      const Lanes shift = season_unit_ * *next++;
      smoother_.seasons[phase] += shift;
      smoother_.seasons.back() -= shift;
    }
  }

  Values values_;
  double unit_, season_unit_;
  Smoothing rough_;
  Smoother smoother_;
  std::vector<Variable> variables_;
};

}  // namespace

std::string SmoothingForm::name() const {
  static constexpr std::array trends = {"N", "A", "Ad"};
  static constexpr std::array seasons = {"N", "A", "M", "M"};
  const std::string text = fmt::format("ETS({}, {}, {})", relative_errors ? "M" : "A",
                                       trends[static_cast<size_t>(trend)], seasons[static_cast<size_t>(season)]);
  return season == SeasonKind::None ? text : fmt::format("{}[{}]", text, period);
}

Smoothing smooth(const Smoothing& model, Values values, FunctionRef<void(size_t, const SmoothingStep&)> visit) {
  Smoother smoother(model.form);
  smoother.start(model);
  std::array<SmoothingStep, 256> steps;
  const auto smooth_piece = [&](size_t first, size_t count) {
    smoother.run_piece(values.subspan(first, count), steps.data());
    for (size_t i = 0; i < count; ++i) visit(first + i, steps[i]);
  };
  for_each_piece(values.size(), smooth_piece, steps.size());
  return smoother.first_lane();
}

// The variance is exact without seasonal factors. With them, it leaves out the products of two errors.
Prediction predict_smoothing(const Smoothing& model, double error_variance, size_t horizon) {
  const SmoothingForm& form = model.form;
  Prediction prediction(horizon);
  Vector<double> noise(horizon), squared_responses(horizon);  // the responses run backwards from the end
  double damped = 1, reach = 0;
  for (size_t step = 0; step < horizon; ++step) {
    reach += damped *= model.damping;
    const double season = model.seasons.empty() ? 0 : model.seasons[step % form.period];
    const double factor = form.has_factors() ? season : 1;
    const double adjusted = model.level + reach * model.trend + (form.has_factors() ? 0 : season);
    const double inherited = dot(Values(squared_responses).last(step), noise);
    noise[step] = error_variance * (form.relative_errors ? adjusted * adjusted + inherited : 1 / (factor * factor));
    prediction.mean[step] = adjusted * factor;
    prediction.variance[step] = (noise[step] + inherited) * factor * factor;
    const double seasonal = (step + 1) % form.period == 0 ? (1 - model.alpha) * model.gamma : 0;
    const double response = model.alpha * (1 + model.beta * reach) + seasonal;
    squared_responses[horizon - 1 - step] = response * response;
  }
  return prediction;
}

Smoothing estimate_factors(Smoothing model, Values values) {
  Smoother smoother(model.form);
  std::vector<std::pair<double*, Lanes*>> unknown = {
      {&model.alpha, &smoother.alpha}, {&model.beta, &smoother.beta}, {&model.gamma, &smoother.gamma}};
  std::erase_if(unknown, [](const auto& factor) { return !std::isnan(*factor.first); });
  if (unknown.empty()) return model;
  const double unit = typical_change(values);
  const auto objective = [&](std::span<const Lanes> point) {
    smoother.start(model);
    for (size_t i = 0; i < unknown.size(); ++i) *unknown[i].second = point[i];
    return smoother.objective(values, unit);
  };
  if (unknown.size() == 1) {
    *unknown[0].first = minimize_on_grid(objective, {0.3, 0, 1});
    return model;
  }
  Minimum best;
  for (const double start : {0.3, 0.05, 0.8}) {
    const std::vector<Variable> variables(unknown.size(), {start, 0, 1});
    Minimum found = minimize(objective, variables, {.precise = true});
    if (best.point.empty() || found.value < best.value) best = std::move(found);
  }
  for (size_t i = 0; i < unknown.size(); ++i) *unknown[i].first = best.point[i];
  return model;
}

std::vector<EtsFit> fit_ets_family(Values values, size_t period) {
  std::vector<EtsFit> fits;
  const bool positive = all_positive(values), seasonal = period > 1 && values.size() >= 2 * period;
  const double unit = typical_change(values);
  for (const SeasonKind season : {SeasonKind::None, SeasonKind::Additive, SeasonKind::Multiplicative}) {
    for (const Trend trend : {Trend::None, Trend::Linear, Trend::Damped}) {
      for (const bool relative : {false, true}) {
        const SmoothingForm form = {relative, trend, season, season == SeasonKind::None ? 1 : period};
        // Seasonal factors with absolute errors are numerically unstable.
        if ((relative ? !positive : form.has_factors()) || (season != SeasonKind::None && !seasonal)) continue;
        std::optional<EtsFit> fit = EtsEstimation(form, values, unit).fit();
        if (!fit) continue;
        const auto worse =
            std::find_if(fits.begin(), fits.end(), [&](const EtsFit& it) { return it.aicc > fit->aicc; });
        fits.insert(worse, std::move(*fit));
      }
    }
  }
  return fits;
}

Forecast forecast_ets(const EtsFit& fit, Values values, size_t horizon) {
  const SmoothingForm& form = fit.model.form;
  double squares = 0, relative_squares = 0;
  const Smoothing last = smooth(fit.model, values, [&](size_t point, const SmoothingStep& step) {
    const double error = values[point] - step.fitted;
    squares += error * error;
    relative_squares += error * error / (step.fitted * step.fitted);
  });
  const auto freedom = static_cast<double>(values.size() - fit.estimated);
  const double variance = (form.relative_errors ? relative_squares : squares) / freedom;

  std::vector<Estimate> estimates = {{"ALPHA", last.alpha}};
  if (form.trend != Trend::None) estimates.push_back({"BETA", last.beta});
  if (form.season != SeasonKind::None) estimates.push_back({"GAMMA", last.gamma});
  if (form.trend == Trend::Damped) estimates.push_back({"PHI", last.damping});
  estimates.push_back({"LEVEL", last.level});
  if (form.trend != Trend::None) estimates.push_back({"TREND", last.trend});
  for (size_t i = 0; i < last.seasons.size(); ++i) {
    estimates.push_back({fmt::format("SEASON{}", i + 1), last.seasons[i]});
  }
  estimates.push_back({"VARIANCE", variance});
  estimates.push_back({"AICC", fit.aicc});
  return {form.name(), std::move(estimates), predict_smoothing(last, variance, horizon), squares / freedom, freedom};
}

}  // namespace scidb::numeric
