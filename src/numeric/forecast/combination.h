// The members of a combined forecast, their weights, and their mixture.
#pragma once

#include <cstddef>
#include <vector>

#include "numeric/forecast/arima.h"
#include "numeric/forecast/automatic.h"

namespace scidb::numeric {

using Forecasts = std::vector<Forecast>;

// Under Method::Auto each of them has a weight of 1.
inline constexpr double members_beside_arima = 5;

// For Auto, Arima, Ets, Theta or Mstl. A model that cannot be fitted is absent.
Forecasts fit_members(Values values, Method method, size_t period, size_t horizon, double arima_weight = 1);
void add_arima(Values values, const ArimaSearch& search, size_t horizon, double weight, Forecasts& forecasts);

// Seasonal factors can explode after a spike. No sound forecast moves by the history's whole range at every step.
bool is_usable(const Forecast& forecast, Values values);
// Makes the weights add up to 1, and leaves out a member whose errors are twice another's: it has missed something
// plain, such as a steady trend. Errors from few points must be smaller still to count.
void weigh(Forecasts& forecasts);

// The weighted mean of forecasts that stop at `floor`. Its variance is the members' own plus their disagreement, and
// leans to those that fitted best as far as so many points of `evidence` allow.
Forecast mixture(const Forecasts& forecasts, double floor, size_t evidence);

}  // namespace scidb::numeric
