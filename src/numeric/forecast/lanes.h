// A model's recursion is serial in time, so SIMD goes across parameters: each lane filters the same series under
// another trial value, and a gradient or a line search costs about one pass.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

namespace scidb::numeric {

// Two vectors, so that one's latency hides the other's.
struct alignas(32) Lanes {
  using Half = double __attribute__((vector_size(32)));
  static constexpr size_t count = 8;

  Lanes() : low{}, high{} {}
  // GCC would build a vector literal for the baseline, a lane at a time, before it clones the kernel.
  Lanes(double value) : low(std::bit_cast<Half>(std::array{value, value, value, value})), high(low) {}
  Lanes(Half low, Half high) : low(low), high(high) {}
  Lanes(const Lanes& other) : low(other.low), high(other.high) {}
  Lanes& operator=(const Lanes& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    low = other.low;
    high = other.high;
    return *this;
  }

  double operator[](size_t lane) const { return lane < 4 ? low[lane] : high[lane - 4]; }
  void set(size_t lane, double value) { (lane < 4 ? low : high)[lane % 4] = value; }

  friend Lanes operator+(const Lanes& a, const Lanes& b) { return {a.low + b.low, a.high + b.high}; }
  friend Lanes operator-(const Lanes& a, const Lanes& b) { return {a.low - b.low, a.high - b.high}; }
  friend Lanes operator*(const Lanes& a, const Lanes& b) { return {a.low * b.low, a.high * b.high}; }
  friend Lanes operator/(const Lanes& a, const Lanes& b) { return {a.low / b.low, a.high / b.high}; }
  Lanes operator-() const { return {-low, -high}; }
  Lanes& operator+=(const Lanes& other) { return *this = *this + other; }
  Lanes& operator-=(const Lanes& other) { return *this = *this - other; }
  Lanes& operator*=(const Lanes& other) { return *this = *this * other; }

  template <class Function>
  Lanes map(const Function& function) const {
    Lanes result;
    for (size_t lane = 0; lane < 4; ++lane) {
      result.low[lane] = function(low[lane]);
      result.high[lane] = function(high[lane]);
    }
    return result;
  }

  Half low, high;
};

// A sum of logarithms, kept as a product whose exponent is moved aside so that it cannot overflow.
class LogSum {
 public:
  void add_log_of(const Lanes& factor) {
    product_ *= factor;
    move_exponent(product_.low, low_exponent_, signs_low_);
    move_exponent(product_.high, high_exponent_, signs_high_);
  }

  // NaN where a factor was negative.
  Lanes total() const {
    Lanes result;
    for (size_t lane = 0; lane < Lanes::count; ++lane) {
      const auto exponent = static_cast<double>((lane < 4 ? low_exponent_ : high_exponent_)[lane % 4]);
      const bool negative = (lane < 4 ? signs_low_ : signs_high_)[lane % 4] < 0;
      result.set(lane, negative ? NAN : std::log(product_[lane]) + exponent * std::numbers::ln2);
    }
    return result;
  }

 private:
  using Signed = int64_t __attribute__((vector_size(32)));
  using Bits = uint64_t __attribute__((vector_size(32)));
  static constexpr uint64_t fraction_bits = 52, exponent_bias = 1023;

  static void move_exponent(Lanes::Half& product, Signed& exponent, Signed& signs) {
    const auto bits = (Bits)product;
    signs |= (Signed)bits;
    exponent += (Signed)((bits >> fraction_bits) - exponent_bias);
    product = (Lanes::Half)((bits & ((uint64_t{1} << fraction_bits) - 1)) | exponent_bias << fraction_bits);
  }

  Lanes product_ = 1;
  Signed low_exponent_ = {}, high_exponent_ = {}, signs_low_ = {}, signs_high_ = {};
};

// The log of the root of a mean square. An exact fit gets a floor, as the series are scaled to about 1.
inline Lanes log_deviation(const Lanes& squares, size_t count) {
  return (squares / static_cast<double>(count) + 1e-24).map([](double value) { return std::log(value) / 2; });
}

// From the objective that all models minimize: the negative log likelihood of a point, without its constant and with
// the variance concentrated out, of a series that was divided by `scale`.
inline double log_likelihood_of(double objective, size_t count, double scale) {
  return -static_cast<double>(count) * (objective + std::log(scale) + (1 + std::log(2 * std::numbers::pi)) / 2);
}

}  // namespace scidb::numeric
