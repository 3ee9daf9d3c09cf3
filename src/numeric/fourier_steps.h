// What the transforms of complex and of real values share.
#pragma once

#include <bit>
#include <complex>
#include <numbers>
#include <vector>

#include "array/memory.h"
#include "numeric/sums.h"

namespace scidb::numeric {

// Shorter transforms are not worth waking the threads for.
inline constexpr size_t values_per_task = 1 << 17;

// Calls run(first, end) over pieces of [0, count).
void in_pieces(size_t count, const auto& run) {
  for_each_piece_in_parallel(
      count, [&](size_t first, size_t size) { run(first, first + size); }, values_per_task);
}

inline Buffer doubles(size_t count) { return Buffer::allocate(count, sizeof(double)); }

// The powers of exp(-2 pi i / order), each as the product of entries from two short tables.
class Roots {
 public:
  explicit Roots(size_t order) : shift_(std::bit_width(order) / 2) {
    for (size_t power = 0; power < size_t{1} << shift_; ++power) fine_.push_back(exact(power, order));
    for (size_t power = 0; power <= order; power += fine_.size()) coarse_.push_back(exact(power, order));
  }

  // The power is at most the order.
  std::complex<double> operator[](size_t power) const {
    const std::complex<double> a = coarse_[power >> shift_], b = fine_[power & (fine_.size() - 1)];
    return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
  }

  // Whole quarter turns are taken out first, so that they are free of rounding.
  static std::complex<double> exact(size_t power, size_t order) {
    std::complex<double> root = std::polar(1.0, -std::numbers::pi / 2 * (4 * power % order) / order);
    for (size_t quarter = 4 * power / order; quarter > 0; --quarter) root = {root.imag(), -root.real()};
    return root;
  }

 private:
  int shift_;
  std::vector<std::complex<double>> fine_, coarse_;
};

}  // namespace scidb::numeric
