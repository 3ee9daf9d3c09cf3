// Probability distributions. An argument outside a function's domain gives NaN, not an error.
#pragma once

#include <cstddef>

namespace scidb::numeric {

double normal_cdf(double value);
double normal_quantile(double probability);
// The chance of a value further from zero than this one.
double normal_two_sided_tail(double value);

// A critical value is the one that is exceeded with probability `tail`.
double student_t_two_sided_tail(double value, double freedom);
double student_t_two_sided_critical(double tail, double freedom);

double chi_square_upper_tail(double value, double freedom);
double chi_square_critical(double tail, double freedom);

double f_upper_tail(double value, double numerator_freedom, double denominator_freedom);
double f_critical(double tail, double numerator_freedom, double denominator_freedom);

// Of the limiting distribution of sqrt(n) times the Kolmogorov-Smirnov distance.
double kolmogorov_upper_tail(double value);

// Whatever the regressors are, the value that Durbin and Watson's statistic falls below with probability `tail` lies
// between these. Without a constant, the lower one is Farebrother's. There must be more samples than terms.
struct DurbinWatsonBounds {
  double lower, upper;
};
DurbinWatsonBounds durbin_watson_bounds(size_t samples, size_t regressors, bool has_constant, double tail);

}  // namespace scidb::numeric
