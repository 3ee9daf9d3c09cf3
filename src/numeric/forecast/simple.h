// The methods that have little or nothing to estimate.
#pragma once

#include <cstddef>

#include "numeric/forecast/forecast.h"

namespace scidb::numeric {

// Repeats the last cycle; with a period of 1, the last value.
Forecast forecast_naive(Values values, size_t period, size_t horizon);
Forecast forecast_mean(Values values, size_t horizon);
// The line through the first value and the last, of two or more.
Forecast forecast_drift(Values values, size_t horizon);

// No value is negative, and from the first demand on they come 1.32 steps apart or more (Syntetos and Boylan's cut).
bool is_intermittent(Values values);
// Croston's method as he gave it.
Forecast forecast_croston(Values values, size_t horizon);
// Croston's with Syntetos and Boylan's correction of its bias or, where demand seems to have ceased, the method of
// Teunter, Syntetos and Babai, whose forecast decays. There must be a demand.
Forecast forecast_intermittent(Values values, size_t horizon);

}  // namespace scidb::numeric
