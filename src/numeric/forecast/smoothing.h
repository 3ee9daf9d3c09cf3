// Exponential smoothing: the recursion that simple smoothing, Holt-Winters and the ETS family share.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "array/function_ref.h"
#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

enum class Trend { None, Linear, Damped };
// Winters's is multiplicative too, but divides by the level after its update and not before.
enum class SeasonKind { None, Additive, Multiplicative, Winters };

struct SmoothingForm {
  bool has_factors() const { return season >= SeasonKind::Multiplicative; }
  // ETS(M, Ad, A)[12]
  std::string name() const;

  bool relative_errors = false;
  Trend trend = Trend::None;
  SeasonKind season = SeasonKind::None;
  size_t period = 1;
};

// The factors are those of Holt and Winters, each between 0 and 1. The states are those before some point.
struct Smoothing {
  SmoothingForm form;
  double alpha = 0, beta = 0, gamma = 0, damping = 1;
  double level = 0, trend = 0;
  Vector<double> seasons = {};  // that point's first
};

struct SmoothingStep {
  double fitted;                // before the point was seen
  double level, trend, season;  // after
};

// Gives the model with the states that follow the last value.
Smoothing smooth(const Smoothing& model, Values values, FunctionRef<void(size_t, const SmoothingStep&)> visit);
Prediction predict_smoothing(const Smoothing& model, double error_variance, size_t horizon);
// Replaces each of alpha, beta and gamma that is NaN by its least-squares value.
Smoothing estimate_factors(Smoothing model, Values values);

struct EtsFit {
  Smoothing model;
  size_t estimated;  // factors and first states
  double aicc;
};

// Each form that the series allows, fitted by maximum likelihood, the best first. None for fewer than five points.
std::vector<EtsFit> fit_ets_family(Values values, size_t period);
Forecast forecast_ets(const EtsFit& fit, Values values, size_t horizon);

}  // namespace scidb::numeric
