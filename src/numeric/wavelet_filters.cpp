// After chapters 6 and 8 of Daubechies' Ten Lectures on Wavelets. A filter is a polynomial in z, and y is
// sin^2(w/2) = (2 - z - 1/z) / 4. The long filters are so ill-conditioned that they need quadruple precision.
#include "numeric/wavelet_filters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <string>

#include "engine/mutex.h"
#include "engine/runtime.h"

namespace scidb::numeric {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif
using Taps = std::vector<Quad>;
using Matrix = std::vector<Taps>;

Quad magnitude(Quad value) { return value < 0 ? -value : value; }

Quad square_root(Quad value) {
  Quad root = std::sqrt(static_cast<double>(value));
  for (int step = 0; step < 2 && root > 0; ++step) root = (root + value / root) / 2;
  return root;
}

struct Complex {
  Complex operator+(Complex other) const { return {x + other.x, y + other.y}; }
  Complex operator-(Complex other) const { return {x - other.x, y - other.y}; }
  Complex operator*(Complex other) const { return {x * other.x - y * other.y, x * other.y + y * other.x}; }
  Complex operator/(Complex other) const { return *this * Complex{other.x / other.norm(), -other.y / other.norm()}; }
  Quad norm() const { return x * x + y * y; }
  bool is_real() const { return magnitude(y) < 1e-12; }

  Quad x, y = 0;
};

Complex square_root(Complex value) {
  const Quad larger = square_root((square_root(value.norm()) + magnitude(value.x)) / 2);
  return value.x >= 0 ? Complex{larger, value.y / (2 * larger)} : Complex{value.y / (2 * larger), larger};
}

Taps times(const Taps& left, const Taps& right) {
  Taps product(left.size() + right.size() - 1);
  for (size_t i = 0; i < left.size(); ++i) {
    for (size_t j = 0; j < right.size(); ++j) product[i + j] += left[i] * right[j];
  }
  return product;
}

Taps power(const Taps& base, size_t exponent) {
  Taps result = {1};
  while (exponent-- > 0) result = times(result, base);
  return result;
}

// So many zeros at z = -1.
Taps smoothing(size_t zeros) { return power({0.5, 0.5}, zeros); }
Taps sine_squared() { return {-0.25, 0.5, -0.25}; }

// The coefficients of P, for which (1 - y)^order P(y) + y^order P(1 - y) = 1.
Taps daubechies_polynomial(size_t order) {
  Taps coefficients = {1};
  for (size_t k = 1; k < order; ++k) coefficients.push_back(coefficients.back() * (order - 1 + k) / k);
  return coefficients;
}

// The symmetric filter that is this polynomial in y.
Taps filter_of(const Taps& polynomial) {
  Taps taps = {polynomial.back()};
  for (size_t k = polynomial.size() - 1; k-- > 0;) {
    taps = times(taps, sine_squared());
    taps[taps.size() / 2] += polynomial[k];
  }
  return taps;
}

// One of each conjugate pair of the roots of P, from left to right, by Aberth's method.
std::vector<Complex> daubechies_roots(size_t order) {
  const Taps polynomial = daubechies_polynomial(order);
  std::vector<Complex> roots;
  for (size_t place = 0; place + 1 < order; ++place) {
    const double angle = 2 * std::numbers::pi * (place + 0.6) / (order - 1);
    roots.push_back({0.3 * std::cos(angle), 0.3 * std::sin(angle)});
  }
  for (Quad largest_step = 1; largest_step > 1e-40;) {
    checkpoint();
    largest_step = 0;
    for (Complex& root : roots) {
      Complex value = {0}, slope = {0}, repulsion = {0};
      for (size_t k = order; k-- > 0;) slope = slope * root + value, value = value * root + Complex{polynomial[k]};
      for (const Complex& other : roots)
        repulsion = &other == &root ? repulsion : repulsion + Complex{1} / (root - other);
      const Complex step = value / (slope - value * repulsion);
      root = root - step;
      largest_step = std::max(largest_step, step.norm());
    }
  }
  std::erase_if(roots, [](Complex root) { return root.y < 0 && !root.is_real(); });
  std::sort(roots.begin(), roots.end(), [](Complex a, Complex b) { return a.x < b.x; });
  return roots;
}

// The real polynomial of least degree with this root, the constant term first.
Taps factor_with(Complex root) { return root.is_real() ? Taps{-root.x, 1} : Taps{root.norm(), -2 * root.x, 1}; }

// Each root of P gives a zero inside the unit circle and one outside, and an orthogonal filter takes either.
// Daubechies' own take all from inside; `sides` has an `o` for each root that goes the other way.
Taps spectral_factor(size_t order, std::string_view sides) {
  Taps taps = smoothing(order);
  size_t place = 0;
  for (const Complex root : daubechies_roots(order)) {
    const Complex middle = Complex{1} - root - root, zero = middle + square_root(middle * middle - Complex{1});
    const bool outside = place < sides.size() && sides[place] == 'o';
    Taps factor = factor_with(zero);
    if ((zero.norm() > 1) == outside) std::reverse(factor.begin(), factor.end());
    taps = times(taps, factor);
    ++place;
  }
  return taps;
}

// The choices of sym2 and on, whose phase is nearly linear. Which of two mirror images is meant is a convention.
constexpr std::string_view symlet_sides[] = {
    "i",      "i",      "io",      "oi",      "oio",      "oii",      "ioio",      "iooi",      "oioio",     "iooii",
    "oioioi", "iioooi", "iiooioi", "iioooii", "oiiooioi", "ioooiiio", "oiooiioio", "iioioooii", "oioiiooioi"};

// Each row is an equation, with its right side last.
Taps solve(Matrix rows) {
  const size_t size = rows.size();
  for (size_t column = 0; column < size; ++column) {
    std::swap(rows[column], *std::max_element(rows.begin() + column, rows.end(), [&](const Taps& a, const Taps& b) {
                return magnitude(a[column]) < magnitude(b[column]);
              }));
    for (size_t row = column + 1; row < size; ++row) {
      const Quad factor = rows[row][column] / rows[column][column];
      for (size_t other = column; other <= size; ++other) rows[row][other] -= factor * rows[column][other];
    }
  }
  Taps solution(size);
  for (size_t row = size; row-- > 0;) {
    Quad rest = rows[row][size];
    for (size_t column = row + 1; column < size; ++column) rest -= rows[row][column] * solution[column];
    solution[row] = rest / rows[row][row];
  }
  return solution;
}

// The sum of fixed[i] * sliding[i + shift].
Quad correlation(const Taps& fixed, const Taps& sliding, ptrdiff_t shift) {
  Quad sum = 0;
  for (ptrdiff_t at = std::max<ptrdiff_t>(0, -shift); at < std::min(std::ssize(fixed), std::ssize(sliding) - shift);
       ++at)
    sum += fixed[at] * sliding[at + shift];
  return sum;
}

// (1 - y)^order (P(y) + y^order f(z)) has the vanishing moments whatever f is. Newton's method, from f = 0, finds the
// 2 * order terms of f that make it orthogonal to its shifts.
Taps coiflet(size_t order) {
  constexpr int newton_steps = 10;
  const ptrdiff_t terms = 2 * order;
  Taps taps = times(smoothing(terms), filter_of(daubechies_polynomial(order)));
  taps.insert(taps.begin(), 0);
  taps.resize(3 * terms);
  const Taps term = times(smoothing(terms), power(sine_squared(), order));
  for (int step = 0; step < newton_steps; ++step) {
    checkpoint();
    // Indexed by shift + 3 * terms.
    Taps slopes;
    for (ptrdiff_t shift = -3 * terms; shift < 4 * terms; ++shift) slopes.push_back(correlation(term, taps, shift));
    Matrix equations;
    for (ptrdiff_t shift = terms; shift < 3 * terms; shift += 2) {
      Taps& equation = equations.emplace_back();
      for (ptrdiff_t n = 0; n < terms; ++n)
        equation.push_back(slopes[3 * terms + n + shift] + slopes[3 * terms + n - shift]);
      equation.push_back(-correlation(taps, taps, shift));
    }
    const Taps change = times(term, solve(std::move(equations)));
    for (size_t at = 0; at < taps.size(); ++at) taps[at] += change[at];
  }
  return taps;
}

// The Fourier coefficients of Meyer's response, which never end.
Taps meyer_taps(size_t count) {
  constexpr int samples = 1024;
  Taps taps(count);
  for (int sample = 0; sample < samples; ++sample) {
    const double frequency = std::numbers::pi * (sample + 0.5) / samples;
    const double x = std::clamp(3 * frequency / std::numbers::pi - 1, 0.0, 1.0);
    const double response = std::cos(std::numbers::pi / 2 * std::pow(x, 4) * (35 - x * (84 - x * (70 - 20 * x))));
    for (size_t at = 0; at < count; ++at)
      taps[at] += response * std::cos(frequency * (at + 1.0 - count / 2.0)) / samples;
  }
  return taps;
}

// Cut short, Meyer's filter is no longer orthogonal, and a transform could not be undone. So it takes the least
// changes that make it so again, with its zero at z = -1.
Taps discrete_meyer() {
  constexpr size_t count = 62, most_steps = 100;
  Taps taps = meyer_taps(count);
  for (size_t step = 0; step < most_steps; ++step) {
    checkpoint();
    Matrix slopes(1);
    for (size_t at = 0; at < count; ++at) slopes[0].push_back(at % 2 == 0 ? 1 : -1);
    Taps errors = {correlation(slopes[0], taps, 0)};
    for (size_t shift = 2; shift < count; shift += 2) {
      Taps& slope = slopes.emplace_back(count);
      for (size_t at = shift; at < count; ++at) slope[at] += taps[at - shift], slope[at - shift] += taps[at];
      errors.push_back(correlation(taps, taps, shift));
    }
    const Quad error = correlation(errors, errors, 0);
    if (error < 1e-34) break;
    Matrix equations(slopes.size());
    for (size_t row = 0; row < slopes.size(); ++row) {
      for (const Taps& other : slopes) equations[row].push_back(correlation(slopes[row], other, 0));
      equations[row].push_back(errors[row]);
    }
    const Taps weights = solve(std::move(equations));
    for (size_t row = 0; row < slopes.size(); ++row) {
      for (size_t at = 0; at < count; ++at) taps[at] -= weights[row] * slopes[row][at];
    }
  }
  return taps;
}

// Scaled to add up to the root of 2, after some zeros, and filled up with more.
std::vector<double> placed(const Taps& taps, size_t first, size_t length) {
  const Quad scale = square_root(2) / correlation(taps, Taps(taps.size(), 1), 0);
  std::vector<double> result(length);
  for (size_t at = 0; at < taps.size(); ++at) result[first + at] = static_cast<double>(scale * taps[at]);
  return result;
}

std::vector<double> reversed(const std::vector<double>& taps) { return {taps.rbegin(), taps.rend()}; }

// Each high-pass filter is the other side's low-pass filter with alternating signs.
Wavelet from_low_passes(const std::vector<double>& analysis, const std::vector<double>& synthesis) {
  Wavelet wavelet = {{analysis, synthesis}, {synthesis, analysis}};
  for (size_t at = 0; at < analysis.size(); ++at) (at % 2 == 0 ? wavelet.analysis : wavelet.synthesis).high[at] *= -1;
  return wavelet;
}

Wavelet orthogonal(const Taps& taps) {
  const std::vector<double> synthesis = placed(taps, 0, taps.size());
  return from_low_passes(reversed(synthesis), synthesis);
}

// Cohen, Daubechies and Feauveau's pairs share out the zeros at z = -1 and the roots of P. In a spline pair, the
// analysis filter has all the roots; `sides` has an `s` for each that the synthesis filter takes.
struct Biorthogonal {
  std::string_view name;
  size_t synthesis_zeros, analysis_zeros;
  std::string_view sides = {};
};

constexpr Biorthogonal biorthogonal_pairs[] = {
    {"1.1", 1, 1}, {"1.3", 1, 3}, {"1.5", 1, 5},       {"2.2", 2, 2},       {"2.4", 2, 4},
    {"2.6", 2, 6}, {"2.8", 2, 8}, {"3.1", 3, 1},       {"3.3", 3, 3},       {"3.5", 3, 5},
    {"3.7", 3, 7}, {"3.9", 3, 9}, {"4.4", 4, 4, "sa"}, {"5.5", 6, 4, "sa"}, {"6.8", 6, 8, "asa"}};

Wavelet biorthogonal(const Biorthogonal& pair, bool is_reverse) {
  Taps analysis = smoothing(pair.analysis_zeros), synthesis = smoothing(pair.synthesis_zeros);
  size_t place = 0;
  for (const Complex root : daubechies_roots((pair.analysis_zeros + pair.synthesis_zeros) / 2)) {
    Taps& taker = place < pair.sides.size() && pair.sides[place] == 's' ? synthesis : analysis;
    taker = times(taker, filter_of(factor_with(root)));
    ++place;
  }
  const size_t length = (std::max(analysis.size(), synthesis.size()) + 1) / 2 * 2;
  const std::vector<double> first = placed(analysis, (length - analysis.size() + 1) / 2, length),
                            second = placed(synthesis, (length - synthesis.size()) / 2, length);
  return is_reverse ? from_low_passes(reversed(second), reversed(first)) : from_low_passes(first, second);
}

// The number after the family's name, or 0 if it is another family or the number is out of range.
size_t order_in(std::string_view name, std::string_view family, size_t most) {
  for (size_t order = 1; order <= most && name.starts_with(family); ++order) {
    if (name.substr(family.size()) == std::to_string(order)) return order;
  }
  return 0;
}

std::optional<Wavelet> compute_wavelet(std::string_view name) {
  if (name == "haar") name = "db1";
  if (name == "dmey") return orthogonal(discrete_meyer());
  if (const size_t order = order_in(name, "db", 38)) return orthogonal(spectral_factor(order, {}));
  if (const size_t order = order_in(name, "coif", 17)) return orthogonal(coiflet(order));
  if (const size_t order = order_in(name, "sym", std::size(symlet_sides) + 1); order > 1)
    return orthogonal(spectral_factor(order, symlet_sides[order - 2]));
  if (!name.starts_with("bior") && !name.starts_with("rbio")) return std::nullopt;
  for (const Biorthogonal& pair : biorthogonal_pairs) {
    if (name.substr(4) == pair.name) return biorthogonal(pair, name[0] == 'r');
  }
  return std::nullopt;
}

}  // namespace

// A long filter takes a tenth of a second, and a statement is bound more than once, so a process computes each once.
std::optional<Wavelet> find_wavelet(std::string_view name) {
  static Mutex mutex;
  static std::map<std::string, Wavelet, std::less<>> known;
  if (const std::lock_guard lock(mutex); known.contains(name)) return known.find(name)->second;
  std::optional<Wavelet> wavelet = compute_wavelet(name);
  const std::lock_guard lock(mutex);
  if (wavelet) known.emplace(name, *wavelet);
  return wavelet;
}

}  // namespace scidb::numeric
