#include "numeric/windows.h"

#include <cmath>
#include <numbers>

#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

using std::numbers::pi;

double cosine_sum(Values coefficients, double angle) {
  double sum = 0;
  for (size_t k = 0; k < coefficients.size(); ++k) sum += coefficients[k] * std::cos(k * angle);
  return sum;
}

// The modified Bessel function I0.
double bessel(double x) {
  double sum = 1, term = 1;
  for (double k = 1; term > 1e-17 * sum; ++k) sum += term *= x * x / (4 * k * k);
  return sum;
}

std::vector<double> taylor_coefficients(const Window& window) {
  const double sidelobes = window.sidelobes, level = std::acosh(std::pow(10, window.shape / 20)) / pi;
  const auto zero_squared = [&](double n) { return level * level + (n - 0.5) * (n - 0.5); };
  const double stretch = sidelobes * sidelobes / zero_squared(sidelobes);
  std::vector<double> coefficients = {1};
  for (double m = 1; m < sidelobes; ++m) {
    double coefficient = coefficients.size() % 2 == 1 ? 1 : -1;
    for (double n = 1; n < sidelobes; ++n)
      coefficient *= (1 - m * m / (stretch * zero_squared(n))) / (n == m ? 1 : 1 - m * m / (n * n));
    coefficients.push_back(coefficient);
  }
  const double peak = window.normalized ? cosine_sum(coefficients, 0) : 1;
  for (double& coefficient : coefficients) coefficient /= peak;
  return coefficients;
}

// Empty for a window that is no sum of cosines.
std::vector<double> cosine_coefficients(const Window& window) {
  switch (window.kind) {
    case WindowKind::Boxcar: return {1};
    case WindowKind::Hann: return {0.5, 0.5};
    case WindowKind::Hamming: return {0.54, 0.46};
    case WindowKind::GeneralHamming: return {window.shape, 1 - window.shape};
    case WindowKind::Blackman: return {0.42, 0.5, 0.08};
    case WindowKind::BlackmanHarris: return {0.35875, 0.48829, 0.14128, 0.01168};
    case WindowKind::Nuttall: return {0.3635819, 0.4891775, 0.1365995, 0.0106411};
    case WindowKind::FlatTop: return {0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368};
    case WindowKind::Taylor: return taylor_coefficients(window);
    default: return window.coefficients;
  }
}

double weight_at(const Window& window, Values cosines, size_t place, size_t size) {
  const double middle = (size - 1) / 2.0, distance = std::abs(place - middle);
  // Both are 0 in the middle. The first is 1 at the last point, and the second half a point further out.
  const double x = distance / middle, inset = 2 * distance / size;
  switch (window.kind) {
    case WindowKind::BartlettHann: return 0.62 - 0.24 * x + 0.38 * std::cos(pi * x);
    case WindowKind::Bartlett: return 1 - x;
    case WindowKind::Bohman: return x == 1 ? 0 : (1 - x) * std::cos(pi * x) + std::sin(pi * x) / pi;
    case WindowKind::Cosine: return std::cos(pi / 2 * inset);
    case WindowKind::Parzen: return inset <= 0.5 ? 1 - 6 * inset * inset * (1 - inset) : 2 * std::pow(1 - inset, 3);
    case WindowKind::Triangle: return 1 - 2 * distance / (size + size % 2);
    case WindowKind::Exponential: return std::exp(-std::abs(place - window.centre.value_or(middle)) / window.width);
    case WindowKind::Gaussian:
    case WindowKind::GeneralGaussian: return std::exp(-0.5 * std::pow(distance / window.width, 2 * window.shape));
    case WindowKind::Kaiser: return bessel(window.shape * std::sqrt(1 - x * x)) / bessel(window.shape);
    case WindowKind::Taylor: return cosine_sum(cosines, pi * inset);
    case WindowKind::Tukey: return x <= 1 - window.shape ? 1 : (1 - std::cos(pi * (1 - x) / window.shape)) / 2;
    case WindowKind::Welch: return 1 - x * x;
    default: return cosine_sum(cosines, pi * x);
  }
}

}  // namespace

Vector<double> Window::weights(size_t size, bool symmetric) const {
  Vector<double> values(size, 1);
  if (size < 2) return values;
  const std::vector<double> cosines = cosine_coefficients(*this);
  for_each_index(size, [&](size_t place) { values[place] = weight_at(*this, cosines, place, size + !symmetric); });
  return values;
}

}  // namespace scidb::numeric
