#include "numeric/forecast/structural.h"

#include <algorithm>

#include "array/simd.h"
#include "numeric/forecast/minimize.h"

namespace scidb::numeric {
namespace {

// The states are the level, the slope, and the seasons from the latest back. They start unknown: by Koopman's exact
// method, the infinite part of their covariance is kept apart until enough points have been seen.
class KalmanFilter {
 public:
  explicit KalmanFilter(const StructuralForm& form)
      : form_(form),
        size_(form.state_size()),
        first_season_(1 + form.has_slope),
        state_(size_),
        gain_(size_),
        diffuse_gain_(size_),
        covariance_(size_ * size_),
        diffuse_(size_ * size_) {}

  // The standard deviations of the noise, and of the steps of the level, the slope and the season that there are.
  void start(std::span<const Lanes> deviations) {
    deviations_ = deviations;
    for (Vector<Lanes>* values : {&state_, &covariance_, &diffuse_}) std::fill(values->begin(), values->end(), Lanes());
    for (size_t i = 0; i < size_; ++i) diffuse_[i * size_ + i] = 1;
    unknown_ = size_;
    counted_ = 0;
    squares_ = 0;
    log_variances_ = {};
  }

  SCIDB_SIMD void observe(double value) {
    predicted_ = seen(state_.data());
    variance_ = project(covariance_, gain_) + deviations_[0] * deviations_[0] + 1e-20;
    const Lanes diffuse_variance = unknown_ > 0 ? project(diffuse_, diffuse_gain_) : Lanes();
    const bool is_diffuse = diffuse_variance[0] > 1e-8;
    if (std::isfinite(value)) is_diffuse ? learn_state(value, diffuse_variance) : update(value);
    if (is_diffuse) predicted_ = NAN;
    advance(state_.data(), 1);
    advance(covariance_);
    if (unknown_ > 0) advance(diffuse_);
    for (size_t i = 0; i + 1 < deviations_.size(); ++i) {
      covariance_[i * size_ + i] += deviations_[i + 1] * deviations_[i + 1];
    }
  }

  // Of the point just observed, before it was.
  double predicted() const { return predicted_[0]; }
  double variance() const { return variance_[0]; }
  Lanes objective() const { return (log_variances_.total() + squares_) / (2.0 * static_cast<double>(counted_)); }

 private:
  Lanes seen(const Lanes* states) const { return form_.period > 1 ? states[0] + states[first_season_] : states[0]; }

  Lanes project(const Vector<Lanes>& covariance, Vector<Lanes>& gain) const {
    for (size_t i = 0; i < size_; ++i) gain[i] = seen(&covariance[i * size_]);
    return seen(gain.data());
  }

  void update(double value) {
    const Lanes error = value - predicted_, precision = 1 / variance_;
    for (size_t i = 0; i < size_; ++i) {
      const Lanes share = gain_[i] * precision;
      state_[i] += share * error;
      for (size_t j = 0; j < size_; ++j) covariance_[i * size_ + j] -= share * gain_[j];
    }
    squares_ += error * error * precision;
    log_variances_.add_log_of(variance_);
    ++counted_;
  }

  void learn_state(double value, const Lanes& diffuse_variance) {
    for (Lanes& share : diffuse_gain_) share = share / diffuse_variance;
    for (size_t i = 0; i < size_; ++i) {
      const Lanes share = diffuse_gain_[i];
      state_[i] += share * (value - predicted_);
      for (size_t j = 0; j < size_; ++j) {
        covariance_[i * size_ + j] += (share * variance_ - gain_[i]) * diffuse_gain_[j] - share * gain_[j];
        diffuse_[i * size_ + j] -= share * diffuse_gain_[j] * diffuse_variance;
      }
    }
    --unknown_;
  }

  void advance(Lanes* states, size_t stride) const {
    if (form_.has_slope) states[0] += states[stride];
    if (form_.period == 1) return;
    Lanes next = -states[(size_ - 1) * stride];
    for (size_t i = size_ - 1; i > first_season_; --i) next -= states[i * stride] = states[(i - 1) * stride];
    states[first_season_ * stride] = next;
  }

  void advance(Vector<Lanes>& matrix) const {
    for (size_t row = 0; row < size_; ++row) advance(&matrix[row * size_], 1);
    for (size_t column = 0; column < size_; ++column) advance(&matrix[column], size_);
  }

  StructuralForm form_;
  size_t size_, first_season_, unknown_ = 0, counted_ = 0;
  std::span<const Lanes> deviations_;
  Vector<Lanes> state_, gain_, diffuse_gain_, covariance_, diffuse_;
  Lanes predicted_, variance_, squares_;
  LogSum log_variances_;
};

}  // namespace

std::optional<StructuralFit> fit_structural(const StructuralForm& form, Values values, size_t horizon) {
  Vector<double> scaled;
  std::copy_if(values.begin(), values.end(), std::back_inserter(scaled), [](double it) { return std::isfinite(it); });
  if (scaled.size() < form.state_size() + 2) return {};
  const double origin = scaled[0], unit = typical_change(scaled);
  scaled.resize(values.size());
  for_each_index(values.size(), [&](size_t point) { scaled[point] = (values[point] - origin) / unit; });

  KalmanFilter filter(form);
  const auto objective = [&](std::span<const Lanes> deviations) {
    filter.start(deviations);
    for (const double value : scaled) {
      checkpoint();
      filter.observe(value);
    }
    return filter.objective();
  };
  Minimum best;
  for (const double wander : {0.3, 0.03}) {
    std::vector<Variable> variables = {{0.5}, {wander}};
    if (form.has_slope) variables.push_back({wander / 5});
    if (form.period > 1) variables.push_back({wander / 2});
    Minimum found = minimize(objective, variables, {.precise = true});
    if (found.value < best.value) best = std::move(found);
  }
  if (!std::isfinite(best.value)) return {};

  const std::vector<Lanes> deviations(best.point.begin(), best.point.end());
  filter.start(deviations);
  StructuralFit fit = {Prediction(horizon), Vector<double>(values.size()), best.converged};
  for (size_t point = 0; point < values.size(); ++point) {
    checkpoint();
    filter.observe(scaled[point]);
    fit.errors[point] = std::isfinite(values[point]) ? unit * (scaled[point] - filter.predicted()) : NAN;
  }
  for (size_t step = 0; step < horizon; ++step) {
    checkpoint();
    filter.observe(NAN);
    fit.prediction.mean[step] = origin + unit * filter.predicted();
    fit.prediction.variance[step] = unit * unit * filter.variance();
  }
  return fit;
}

}  // namespace scidb::numeric
