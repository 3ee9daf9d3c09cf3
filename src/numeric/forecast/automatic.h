// From an evenly spaced series to a forecast with intervals, whatever the series is like.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

enum class Method { Auto, Arima, Ets, Theta, Mstl, Croston, SeasonalNaive, Naive, Drift, Mean };

struct ForecastRequest {
  Method method = Method::Auto;
  size_t horizon = 1;
  std::vector<size_t> periods = {};           // rising; found from the series if there are none
  std::vector<size_t> expected_periods = {};  // rising; what the calendar suggests
};

struct Member {
  std::string model;
  std::vector<Estimate> estimates;
};

struct AutomaticForecast {
  std::string model;
  std::vector<Member> members = {};
  std::vector<size_t> periods = {};
  std::vector<std::string> notes = {};  // where it did something else than was asked
  Vector<double> mean = {};
  // The lower and the upper end of the 80% interval, then of the 95% one. NaN if the series is too short to tell.
  std::array<Vector<double>, 4> bounds = {};
};

// A gap is a NaN. The other values are finite, and the first and the last are among them.
AutomaticForecast forecast_automatically(Values values, const ForecastRequest& request);

}  // namespace scidb::numeric
