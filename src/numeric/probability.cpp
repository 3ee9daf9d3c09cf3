// The only file that instantiates Boost.Math, which is slow to compile.
#define BOOST_DISABLE_ASSERTS  // they would end the process
#define BOOST_MATH_NO_LONG_DOUBLE_MATH_FUNCTIONS
#define BOOST_MATH_PROMOTE_DOUBLE_POLICY false
#define BOOST_MATH_DOMAIN_ERROR_POLICY ignore_error
#define BOOST_MATH_POLE_ERROR_POLICY ignore_error
#define BOOST_MATH_OVERFLOW_ERROR_POLICY ignore_error
#define BOOST_MATH_EVALUATION_ERROR_POLICY ignore_error
#define BOOST_MATH_ROUNDING_ERROR_POLICY ignore_error

#include "numeric/probability.h"

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>
#include <limits>
#include <numbers>

namespace scidb::numeric {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

bool is_freedom(double freedom) { return freedom > 0 && std::isfinite(freedom); }
bool is_probability(double probability) { return probability >= 0 && probability <= 1; }

}  // namespace

double normal_cdf(double value) { return std::erfc(-value / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) {
  if (!is_probability(probability)) return not_a_number;
  return 0 - std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability);
}

double normal_two_sided_tail(double value) { return 2 * normal_cdf(-std::abs(value)); }

double student_t_two_sided_tail(double value, double freedom) { return f_upper_tail(value * value, 1, freedom); }

double student_t_two_sided_critical(double tail, double freedom) { return std::sqrt(f_critical(tail, 1, freedom)); }

double chi_square_upper_tail(double value, double freedom) {
  if (std::isnan(value) || !is_freedom(freedom)) return not_a_number;
  if (value <= 0) return 1;
  return std::isinf(value) ? 0 : boost::math::gamma_q(freedom / 2, value / 2);
}

double chi_square_critical(double tail, double freedom) {
  if (!is_probability(tail) || !is_freedom(freedom)) return not_a_number;
  return 2 * boost::math::gamma_q_inv(freedom / 2, tail);
}

double f_upper_tail(double value, double numerator_freedom, double denominator_freedom) {
  if (std::isnan(value) || !is_freedom(numerator_freedom) || !is_freedom(denominator_freedom)) return not_a_number;
  if (value <= 0) return 1;
  const double scaled = value * numerator_freedom, total = scaled + denominator_freedom;
  // The smaller of the two shares is the one that is known precisely.
  return scaled > denominator_freedom
             ? boost::math::ibeta(denominator_freedom / 2, numerator_freedom / 2, denominator_freedom / total)
             : boost::math::ibetac(numerator_freedom / 2, denominator_freedom / 2, scaled / total);
}

double f_critical(double tail, double numerator_freedom, double denominator_freedom) {
  if (!is_probability(tail) || !is_freedom(numerator_freedom) || !is_freedom(denominator_freedom)) return not_a_number;
  double rest = 0;
  const double share = boost::math::ibetac_inv(numerator_freedom / 2, denominator_freedom / 2, tail, &rest);
  return denominator_freedom * share / (numerator_freedom * rest);
}

// Two series for one function, each of which needs few terms on its side of 1.
double kolmogorov_upper_tail(double value) {
  constexpr int terms = 6;
  if (value <= 0) return 1;
  double total = 0;
  if (value < 1) {
    for (int k = 1; k <= terms; ++k) total += std::exp(-std::pow((2 * k - 1) * std::numbers::pi / value, 2) / 8);
    return 1 - std::sqrt(2 * std::numbers::pi) * total / value;
  }
  for (int k = terms; k >= 1; --k) total = std::exp(-2 * k * k * value * value) - total;
  return 2 * total;
}

}  // namespace scidb::numeric
