// Real values of an even length are transformed as half as many complex ones.
#include <algorithm>

#include "array/lanes.h"
#include "numeric/fourier.h"
#include "numeric/fourier_steps.h"

namespace scidb::numeric {
namespace {

SCIDB_SIMD void unzip(const double* __restrict pairs, size_t count, double* __restrict even, double* __restrict odd) {
  for (size_t at = 0; at < count; ++at) even[at] = pairs[2 * at], odd[at] = pairs[2 * at + 1];
}

SCIDB_SIMD void zip(const double* __restrict even, const double* __restrict odd, size_t count,
                    double* __restrict pairs) {
  for (size_t at = 0; at < count; ++at) pairs[2 * at] = even[at], pairs[2 * at + 1] = odd[at];
}

// Turns the transform of (even places + i * odd places) into that of the real series, or with `sign` -1 the other way.
// `low` runs up from a bin, and `high` down from the bin that mirrors it.
SCIDB_SIMD void part_halves(Parts low, Parts high, Parts roots, ptrdiff_t count, double sign) {
#pragma GCC ivdep
  for (ptrdiff_t at = 0; at < count; ++at) {
    const double sum_x = (low.real[at] + high.real[-at]) / 2, sum_y = (low.imaginary[at] - high.imaginary[-at]) / 2,
                 rest_x = (low.real[at] - high.real[-at]) / 2, rest_y = (low.imaginary[at] + high.imaginary[-at]) / 2,
                 cosine = sign * roots.real[at], sine = roots.imaginary[at];
    const double x = sine * rest_x + cosine * rest_y, y = sine * rest_y - cosine * rest_x;
    low.real[at] = sum_x + x;
    low.imaginary[at] = y + sum_y;
    high.real[-at] = sum_x - x;
    high.imaginary[-at] = y - sum_y;
  }
}

SCIDB_SIMD void mirror(Parts low, Parts high, ptrdiff_t count) {
#pragma GCC ivdep
  for (ptrdiff_t at = 0; at < count; ++at) high.real[-at] = low.real[at], high.imaginary[-at] = 0 - low.imaginary[at];
}

void part_all_halves(Parts bins, size_t half, Parts roots, double sign) {
  in_pieces((half - 1) / 2, [&](size_t first, size_t end) {
    part_halves(bins.from(first + 1), bins.from(half - first - 1), roots.from(first + 1), end - first, sign);
  });
  if (half % 2 == 0) bins.imaginary[half / 2] = 0 - bins.imaginary[half / 2];
}

using Bins = simd::VectorOf<double>;
constexpr size_t bins_at_once = 2 * simd::lanes;

// The first point is taken from the others, so that a large mean leaves no residue. Of two points that lie as far from
// the ends, the sum meets only cosines and the difference only sines.
SCIDB_SIMD void sum_short_lines(const double* values, size_t length, size_t count, const double* roots, Parts bins) {
  const size_t half = length / 2;
  double sums[ShortFourier::longest / 2], differences[ShortFourier::longest / 2];
  for (size_t line = 0; line < count; ++line, values += length, bins = bins.from(half + 1)) {
    const double origin = values[0];
    double total = 0;
    for (size_t pair = 0; pair < half; ++pair) {
      const double early = values[1 + pair], late = values[length - 1 - pair];
      total += sums[pair] = (early - origin) + (2 * (pair + 1) == length ? 0 : late - origin);
      differences[pair] = early - late;
    }
    bins.real[0] = total + origin * static_cast<double>(length);
    bins.imaginary[0] = 0;
    const double* root = roots;
    for (size_t first = 1; first <= half; first += bins_at_once) {
      Bins real[2] = {}, imaginary[2] = {};
      for (size_t pair = 0; pair < half; ++pair, root += 2 * bins_at_once) {
        const auto roots_at = [&](size_t vector) { return simd::load_lanes<Bins>(root + vector * simd::lanes); };
        real[0] += sums[pair] * roots_at(0);
        real[1] += sums[pair] * roots_at(1);
        imaginary[0] += differences[pair] * roots_at(2);
        imaginary[1] += differences[pair] * roots_at(3);
      }
      // What is written past a line's bins is overwritten by those of the next.
      const size_t room = (count - line) * (half + 1) - first;
      const auto store = [room](double* into, Bins low, Bins high) {
        if (room < bins_at_once) {
          for (size_t bin = 0; bin < room; ++bin) into[bin] = (bin < simd::lanes ? low : high)[bin % simd::lanes];
        } else {
          simd::store_lanes(into, low);
          simd::store_lanes(into + simd::lanes, high);
        }
      };
      store(bins.real + first, real[0], real[1]);
      store(bins.imaginary + first, imaginary[0], imaginary[1]);
    }
  }
}

}  // namespace

ShortRealFourier::ShortRealFourier(size_t length) : length_(length) {
  std::vector<std::complex<double>> roots(length);
  for (size_t power = 0; power < length; ++power) roots[power] = Roots::exact(power, length);
  for (size_t first = 1; first <= length / 2; first += bins_at_once) {
    for (size_t point = 1; point <= length / 2; ++point) {
      for (size_t bin = first; bin < first + bins_at_once; ++bin) roots_.push_back(roots[bin * point % length].real());
      for (size_t bin = first; bin < first + bins_at_once; ++bin) roots_.push_back(roots[bin * point % length].imag());
    }
  }
}

void ShortRealFourier::forward(const double* values, size_t count, Parts target) const {
  sum_short_lines(values, length_, count, roots_.data(), target);
}

RealFourier::RealFourier(size_t length)
    : length_(length),
      complex_(length % 2 == 0 ? length / 2 : length, (length + 1) / 2),
      real_(doubles(length % 2 == 0 ? length / 4 + 1 : length)),
      imaginary_(doubles(length % 2 == 0 ? length / 4 + 1 : length)) {
  if (length % 2 != 0) return;
  const Roots roots(length);
  in_pieces(length / 4 + 1, [&](size_t first, size_t end) {
    for (size_t bin = first; bin < end; ++bin) {
      real_.as<double>()[bin] = roots[bin].real();
      imaginary_.as<double>()[bin] = roots[bin].imag();
    }
  });
}

void RealFourier::forward(const double* values, double* real, double* imaginary) {
  const Parts own = {real_.as<double>(), imaginary_.as<double>()};
  const size_t half = length_ / 2;
  if (length_ % 2 == 0) {
    in_pieces(half, [&](size_t first, size_t end) {
      unzip(values + 2 * first, end - first, real + first, imaginary + first);
    });
    complex_.forward({real, imaginary}, {real, imaginary});
    part_all_halves({real, imaginary}, half, own, 1);
    real[half] = real[0] - imaginary[0];
    real[0] += imaginary[0];
    imaginary[half] = 0;
  } else {
    complex_.forward_real(values, own);
    in_pieces(bins(), [&](size_t first, size_t end) {
      std::copy(own.real + first, own.real + end, real + first);
      std::copy(own.imaginary + first, own.imaginary + end, imaginary + first);
    });
  }
  imaginary[0] = 0;
}

void RealFourier::forward_whole(const double* values, double* real, double* imaginary) {
  forward(values, real, imaginary);
  const Parts bins = {real, imaginary};
  in_pieces((length_ - 1) / 2, [&](size_t first, size_t end) {
    mirror(bins.from(first + 1), bins.from(length_ - 1 - first), end - first);
  });
}

void RealFourier::inverse(double* real, double* imaginary, double* values) {
  const Parts own = {real_.as<double>(), imaginary_.as<double>()};
  const size_t half = length_ / 2;
  if (length_ % 2 == 0) {
    imaginary[0] = (real[0] - real[half]) / 2;
    real[0] = (real[0] + real[half]) / 2;
    part_all_halves({real, imaginary}, half, own, -1);
    complex_.inverse({real, imaginary}, {real, imaginary});
    in_pieces(half,
              [&](size_t first, size_t end) { zip(real + first, imaginary + first, end - first, values + 2 * first); });
    return;
  }
  // The real part less the imaginary is Hartley's transform, which is its own inverse but for the length.
  const auto to_hartley = [&](double divisor) {
    for_each_index(bins(), [&](size_t bin) {
      values[bin == 0 ? 0 : length_ - bin] = (real[bin] + imaginary[bin]) / divisor;
      values[bin] = (real[bin] - imaginary[bin]) / divisor;
    });
  };
  imaginary[0] = 0;
  to_hartley(1);
  forward(values, real, imaginary);
  to_hartley(length_);
}

}  // namespace scidb::numeric
