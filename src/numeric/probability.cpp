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
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <complex>
#include <numbers>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

bool is_freedom(double freedom) { return freedom > 0 && std::isfinite(freedom); }
bool is_probability(double probability) { return probability >= 0 && probability <= 1; }

// The next three are about sum(weight * z^2) / sum(z^2), for independent standard normal z and rising weights.

// Imhof's integral. On a logarithmic scale the trapezoid rule converges quickly. Each weight gives a factor that turns
// by less than a right angle, so the product's root changes its sign just where the product crosses the negative axis.
double ratio_cdf(Values weights, double value) {
  constexpr double step = 0.125, lowest = -20, highest = 40, negligible_size = 1e17;
  double integral = 0;
  for (int node = 0; lowest + node * step < highest; ++node) {
    checkpoint();
    const double frequency = std::exp(lowest + node * step);
    double real = 1, imaginary = 0, sign = 1;
    for (const double weight : weights) {
      const double term = (weight - value) * frequency, turned = imaginary + term * real;
      if (std::signbit(turned) != std::signbit(imaginary) && real < 0) sign = -sign;
      real -= term * imaginary;
      imaginary = turned;
    }
    const double size = std::hypot(real, imaginary);
    if (size > negligible_size) break;
    integral += sign * std::sqrt(std::complex(real, imaginary)).imag() / size;
  }
  return 0.5 - integral * step / std::numbers::pi;
}

// Cornish and Fisher's expansion. The ratio is independent of its denominator, which gives its moments exactly.
// The weights may be an even sample of all `count`.
double expanded_ratio_quantile(Values weights, double count, double probability) {
  const double centre = mean(weights), each = count / static_cast<double>(weights.size());
  double squares = 0, cubes = 0, fourths = 0;
  for (const double weight : weights) {
    const double deviation = weight - centre, square = each * deviation * deviation;
    squares += square;
    cubes += square * deviation;
    fourths += square * deviation * deviation;
  }
  const double moment_2 = count * (count + 2), moment_3 = moment_2 * (count + 4), moment_4 = moment_3 * (count + 6);
  const double variance = 2 * squares / moment_2, skewness = 8 * cubes / moment_3 / std::pow(variance, 1.5);
  const double excess = (48 * fourths + 12 * squares * squares) / moment_4 / (variance * variance) - 3;
  const double z = normal_quantile(probability);
  return centre + std::sqrt(variance) * (z + skewness * (z * z - 1) / 6 + excess * z * (z * z - 3) / 24 -
                                         skewness * skewness * z * (2 * z * z - 5) / 36);
}

double ratio_quantile(Values weights, size_t count, double probability) {
  constexpr size_t most_to_integrate = 120;  // from here on the expansion is within 1e-4 at the usual levels
  if (count > most_to_integrate) return expanded_ratio_quantile(weights, static_cast<double>(count), probability);
  if (weights.front() == weights.back()) return weights.front();
  boost::uintmax_t most_steps = 50;
  const auto [low, high] = boost::math::tools::toms748_solve(
      [&](double value) { return ratio_cdf(weights, value) - probability; }, weights.front(), weights.back(),
      -probability, 1 - probability, [](double from, double to) { return to - from < 1e-7; }, most_steps);
  return (low + high) / 2;
}

}  // namespace

double normal_cdf(double value) { return std::erfc(-value / std::numbers::sqrt2) / 2; }

double normal_quantile(double probability) {
  if (!is_probability(probability)) return NAN;
  return 0 - std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability);
}

double normal_two_sided_tail(double value) { return 2 * normal_cdf(-std::abs(value)); }

double student_t_two_sided_tail(double value, double freedom) { return f_upper_tail(value * value, 1, freedom); }

double student_t_two_sided_critical(double tail, double freedom) { return std::sqrt(f_critical(tail, 1, freedom)); }

double chi_square_upper_tail(double value, double freedom) {
  if (std::isnan(value) || !is_freedom(freedom)) return NAN;
  if (value <= 0) return 1;
  return std::isinf(value) ? 0 : boost::math::gamma_q(freedom / 2, value / 2);
}

double chi_square_critical(double tail, double freedom) {
  if (!is_probability(tail) || !is_freedom(freedom)) return NAN;
  return 2 * boost::math::gamma_q_inv(freedom / 2, tail);
}

double f_upper_tail(double value, double numerator_freedom, double denominator_freedom) {
  if (std::isnan(value) || !is_freedom(numerator_freedom) || !is_freedom(denominator_freedom)) return NAN;
  if (value <= 0) return 1;
  const double scaled = value * numerator_freedom, total = scaled + denominator_freedom;
  // The smaller of the two shares is the one that is known precisely.
  return scaled > denominator_freedom
             ? boost::math::ibeta(denominator_freedom / 2, numerator_freedom / 2, denominator_freedom / total)
             : boost::math::ibetac(numerator_freedom / 2, denominator_freedom / 2, scaled / total);
}

double f_critical(double tail, double numerator_freedom, double denominator_freedom) {
  if (!is_probability(tail) || !is_freedom(numerator_freedom) || !is_freedom(denominator_freedom)) return NAN;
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

// Each bound is such a ratio, weighted by the least or the greatest eigenvalues of the sum of squared differences.
DurbinWatsonBounds durbin_watson_bounds(size_t samples, size_t regressors, bool has_constant, double tail) {
  const size_t first = has_constant ? 1 : 0;
  if (samples <= regressors + first || !is_probability(tail)) return {NAN, NAN};
  // They lie on a cosine, so the midpoints of this many equal runs give a bound to within 1e-7.
  constexpr size_t most_weights = 4096;
  const size_t freedom = samples - regressors - first;
  Vector<double> weights(std::min(freedom, most_weights));
  const double run = static_cast<double>(freedom) / static_cast<double>(weights.size());
  const auto bound_from = [&](size_t least) {
    for (size_t number = 0; number < weights.size(); ++number) {
      const double place = static_cast<double>(least) + static_cast<double>(number) * run + (run - 1) / 2;
      weights[number] = 2 - 2 * std::cos(std::numbers::pi * place / static_cast<double>(samples));
    }
    return ratio_quantile(weights, freedom, tail);
  };
  return {bound_from(first), bound_from(samples - freedom)};
}

}  // namespace scidb::numeric
