// KISS FFT does the butterflies. It is scalar, and quadratic in a large prime factor, so two things are put on top:
//
// - A series is folded into a square, whose columns and then rows are transformed (Bailey's four steps). The library
//   is given four of those at once as one SIMD number, and each is short enough to stay in the cache.
// - A length with large prime factors becomes a convolution of an easy length (Bluestein), unless one of middle size
//   can be a side of the square. A side's greatest prime factor, if it is above 5, is summed plainly.
#include "numeric/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstring>
#include <kissfft/kissfft.hh>

#include "array/simd.h"
#include "numeric/fourier_steps.h"
#include "numeric/lines.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

using simd::lanes;

// The library's scalar. It converts from and to a double for the sake of the twiddle factors, which fill all lanes.
struct alignas(lanes * sizeof(double)) Lanes {
  using Packed = simd::VectorOf<double>;

  Lanes(double value = 0) : packed{value, value, value, value} {}
  explicit Lanes(const Packed& values) : packed(values) {}
  // A trivial copy would be made in halves, and stall the load that follows it.
  Lanes(const Lanes& other) : packed(other.packed) {}  // NOLINT(modernize-use-equals-default)
  Lanes& operator=(const Lanes& other) { return set(other.packed); }
  operator double() const { return packed[0]; }

  Lanes& set(const Packed& values) {
    packed = values;
    return *this;
  }
  Lanes& operator+=(const Lanes& other) { return set(packed + other.packed); }
  Lanes& operator-=(const Lanes& other) { return set(packed - other.packed); }
  Lanes& operator*=(const Lanes& other) { return set(packed * other.packed); }
  Lanes operator-() const { return Lanes(-packed); }
  Lanes operator+(const Lanes& other) const { return Lanes(packed + other.packed); }
  Lanes operator-(const Lanes& other) const { return Lanes(packed - other.packed); }
  Lanes operator*(const Lanes& other) const { return Lanes(packed * other.packed); }
  Lanes operator*(std::floating_point auto factor) const { return Lanes(packed * factor); }
  friend Lanes operator*(std::integral auto factor, const Lanes& value) { return value * static_cast<double>(factor); }

  Packed packed;
};

using Wide = std::complex<Lanes>;

}  // namespace
}  // namespace scidb::numeric

// It calls itself, so it cannot be inlined into a kernel of ours.
template SCIDB_SIMD void kissfft<scidb::numeric::Lanes>::transform(const cpx_t*, cpx_t*, size_t, size_t, size_t) const;

namespace scidb::numeric {

class Fourier::Method {
 public:
  virtual ~Method() = default;
  virtual void forward(ConstParts source, Parts target) = 0;
  virtual void forward_real(const double* values, Parts target) = 0;
};

namespace {

// Up to here the twiddle factors between the columns and the rows are kept, as they fit the cache.
constexpr size_t longest_tabulated = 3 << 13;
// A prime factor above 5 costs as many steps for each value as it is large. Past this sum, Bluestein's way is quicker.
constexpr size_t most_slow_steps = 48;
// A prime that is a side of its own, as 73 is in 365, is quicker than that up to here, if the lanes are full.
constexpr size_t largest_prime_side = 200, most_rows_beside_prime = 1024;

std::vector<size_t> prime_factors(size_t number) {
  std::vector<size_t> factors;
  for (size_t factor = 2; factor * factor <= number; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
  if (number > 1) factors.push_back(number);
  return factors;
}

Lanes read_lanes(const double* from, size_t width) {
  if (width == lanes) return Lanes(simd::load_lanes<Lanes::Packed>(from));
  return width == 0 ? Lanes() : Lanes(Lanes::Packed{from[0], from[width > 1], from[width - 1], 0});
}

// Reads so many neighbouring columns of each part from each of `count` rows.
SCIDB_SIMD void gather(ConstParts parts, size_t count, size_t stride, size_t real_width, size_t imaginary_width,
                       Wide* column) {
  for (size_t row = 0; row < count; ++row) {
    column[row] = {read_lanes(parts.real + row * stride, real_width),
                   read_lanes(parts.imaginary + row * stride, imaginary_width)};
  }
}

SCIDB_SIMD void scatter(const Wide* column, size_t count, size_t stride, size_t width, double* real,
                        double* imaginary) {
  for (size_t row = 0; row < count; ++row, real += stride, imaginary += stride) {
    const Lanes::Packed x = column[row].real().packed, y = column[row].imag().packed;
    if (width == lanes) {
      std::memcpy(real, &x, sizeof x);
      std::memcpy(imaginary, &y, sizeof y);
    } else {
      for (size_t lane = 0; lane < width; ++lane) real[lane] = x[lane], imaginary[lane] = y[lane];
    }
  }
}

// Applies the twiddle factors, and turns lanes that run over columns into lanes that run over rows.
SCIDB_SIMD void twiddle_and_turn(const Wide* column, const Wide* twiddles, size_t groups, size_t stride, Wide* rows) {
  for (size_t group = 0; group < groups; ++group, column += lanes, twiddles += lanes, rows += stride) {
    Lanes::Packed x[lanes], y[lanes];
#pragma GCC unroll 4
    for (size_t row = 0; row < lanes; ++row) {
      const Wide product = column[row] * twiddles[row];
      x[row] = product.real().packed;
      y[row] = product.imag().packed;
    }
    transpose(x);
    transpose(y);
#pragma GCC unroll 4
    for (size_t lane = 0; lane < lanes; ++lane) rows[lane] = {Lanes(x[lane]), Lanes(y[lane])};
  }
}

// Parts the transform of (a + i b), for real columns a and b, into the first `count` bins of each.
SCIDB_SIMD void part_columns(const Wide* both, size_t length, size_t count, Wide* a, Wide* b) {
  for (size_t bin = 0; bin < count; ++bin) {
    const Wide low = both[bin], high = both[bin == 0 ? 0 : length - bin];
    a[bin] = {(low.real() + high.real()) * 0.5, (low.imag() - high.imag()) * 0.5};
    b[bin] = {(low.imag() + high.imag()) * 0.5, (high.real() - low.real()) * 0.5};
  }
}

SCIDB_SIMD void turn_by_powers(const Wide* first, size_t count, const Roots& roots, size_t step, Wide* turned) {
  for (size_t row = 0; row < count; ++row) {
    const std::complex<double> root = roots[row * step];
    turned[row] = first[row] * Wide(root.real(), root.imag());
  }
}

constexpr size_t groups_for(size_t count) { return (count + lanes - 1) / lanes; }

// Near the square root, and if it can be, such that both sides fill their lanes.
size_t rows_for(size_t length) {
  size_t best = 1;
  double least_cost = INFINITY;
  for (size_t rows = 1; rows * rows <= length; ++rows) {
    if (length % rows != 0) continue;
    const size_t columns = length / rows;
    const double cost = groups_for(rows) * groups_for(columns) * (1 + 0.02 * columns / rows);
    if (cost < least_cost) best = rows, least_cost = cost;
  }
  return best;
}

// The plain sums, for an odd length. Values that mirror each other share their products, and so do bins.
SCIDB_SIMD void sum_plainly(const Wide* values, std::span<const std::complex<double>> roots, Wide* room, Wide* bins) {
  const size_t length = roots.size(), half = length / 2;
  bins[0] = values[0];
  for (size_t at = 1; at <= half; ++at) {
    bins[0] += room[2 * at - 1] = values[at] + values[length - at];
    room[2 * at] = values[at] - values[length - at];
  }
  for (size_t bin = 1; bin <= half; ++bin) {
    Lanes even_x = values[0].real(), even_y = values[0].imag(), odd_x, odd_y;
    for (size_t at = 1, power = bin; at <= half; ++at, power += power + bin < length ? bin : bin - length) {
      even_x += room[2 * at - 1].real() * roots[power].real();
      even_y += room[2 * at - 1].imag() * roots[power].real();
      odd_x += room[2 * at].real() * roots[power].imag();
      odd_y += room[2 * at].imag() * roots[power].imag();
    }
    bins[bin] = {even_x - odd_y, even_y + odd_x};
    bins[length - bin] = {even_x + odd_y, even_y - odd_x};
  }
}

// Cooley and Tukey's step for one prime factor. `parts` has the transforms of every so many values, one after another.
SCIDB_SIMD void join_parts(const Wide* parts, std::span<const std::complex<double>> twiddles,
                           std::span<const std::complex<double>> prime_roots, Wide* room, Wide* bins) {
  const size_t prime = prime_roots.size(), part_length = twiddles.size() / prime;
  Wide *turned = room + prime, *sums = turned + prime;
  for (size_t bin = 0; bin < part_length; ++bin) {
    for (size_t part = 0; part < prime; ++part) {
      const std::complex<double> twiddle = twiddles[part * bin];
      turned[part] = parts[part * part_length + bin] * Wide(twiddle.real(), twiddle.imag());
    }
    sum_plainly(turned, prime_roots, room, sums);
    for (size_t part = 0; part < prime; ++part) bins[part * part_length + bin] = sums[part];
  }
}

std::vector<std::complex<double>> all_roots(size_t order) {
  const Roots roots(order);
  std::vector<std::complex<double>> all(order);
  for (size_t power = 0; power < order; ++power) all[power] = roots[power];
  return all;
}

// The greatest prime factor if the library is slow on it, and else 1.
size_t slow_factor(size_t length) {
  const size_t prime = length <= 5 ? 1 : prime_factors(length).back();
  return prime <= 5 ? 1 : prime;
}

// Transforms of one length, four at a time, with room for one input and one result. It serves one thread.
struct Butterflies {
  explicit Butterflies(size_t length)
      : prime(slow_factor(length)), library(length / prime, false), input(length), result(groups_for(length) * lanes) {
    if (prime == 1) return;
    prime_roots = all_roots(prime);
    room.resize(3 * prime);
    if (prime == length) return;
    twiddles = all_roots(length);
    parts.resize(length);
    // For a further slow factor the library allocates at first use, and a kernel must not throw.
    if (slow_factor(length / prime) > 1) run(input.data());
  }
  void run(const Wide* values) {
    if (prime == 1) return library.transform(values, result.data());
    if (parts.empty()) return sum_plainly(values, prime_roots, room.data(), result.data());
    for (size_t part = 0; part < prime; ++part)
      library.transform(values + part, &parts[part * (parts.size() / prime)], 0, 1, prime);
    join_parts(parts.data(), twiddles, prime_roots, room.data(), result.data());
  }

  size_t prime;
  kissfft<Lanes> library;
  Vector<Wide> input, result, parts, room;
  std::vector<std::complex<double>> prime_roots, twiddles;
};

class FourSteps final : public Fourier::Method {
 public:
  explicit FourSteps(size_t length) : FourSteps(length, rows_for(length)) {}
  FourSteps(size_t length, size_t rows)
      : rows_(rows),
        columns_(length / rows_),
        padded_rows_(groups_for(rows_) * lanes),
        padded_columns_(groups_for(columns_) * lanes),
        tabulated_(length <= longest_tabulated),
        roots_(length),
        down_(rows_),
        across_(columns_),
        twiddles_(padded_rows_ * (tabulated_ ? groups_for(columns_) : 1)),
        turned_(Buffer::allocate(groups_for(rows_) * padded_columns_, sizeof(Wide))) {
    for (size_t row = 0; row < rows_; ++row) {
      Lanes x, y;
      for (size_t lane = 0; lane < std::min(lanes, columns_); ++lane) {
        x.packed[lane] = roots_[row * lane].real();
        y.packed[lane] = roots_[row * lane].imag();
      }
      twiddles_[row] = {x, y};
    }
    for (size_t column = lanes; tabulated_ && column < columns_; column += lanes)
      turn_by_powers(twiddles_.data(), rows_, roots_, column, &twiddles_[column / lanes * padded_rows_]);
  }

  void forward(ConstParts source, Parts target) override {
    share(down_, columns_,
          [&](Butterflies& own, size_t first, size_t end) { transform_columns(own, source, first, end); });
    share(across_, rows_, [&](Butterflies& own, size_t first, size_t end) { transform_rows(own, target, first, end); });
  }

  // Two groups of columns go as one complex group, and the lower rows are the conjugates of the upper.
  void forward_real(const double* values, Parts target) override {
    const size_t upper = rows_ / 2 + 1;
    share(down_, columns_,
          [&](Butterflies& own, size_t first, size_t end) { transform_real_columns(own, values, upper, first, end); });
    share(across_, upper, [&](Butterflies& own, size_t first, size_t end) { transform_rows(own, target, first, end); });
    const size_t length = rows_ * columns_;
    const auto mirror = [&](size_t first, size_t count) {
      for (size_t start = first * rows_; start < (first + count) * rows_; start += rows_) {
        for (size_t bin = start + upper; bin < start + rows_; ++bin) {
          target.real[bin] = target.real[length - bin];
          target.imaginary[bin] = 0 - target.imaginary[length - bin];
        }
      }
    };
    for_each_piece_in_parallel(columns_ / 2 + 1, mirror, 1 + values_per_task / rows_);
  }

 private:
  // Cuts the columns or the rows into tasks, each with a copy of the butterflies.
  void share(Butterflies& butterflies, size_t count, const auto& run) const {
    if (rows_ * columns_ <= values_per_task) return run(butterflies, 0, count);
    const auto run_task = [&](size_t first, size_t size) {
      Butterflies own = butterflies;
      run(own, first, first + size);
    };
    for_each_piece_in_parallel(count, run_task,
                               2 * lanes * (1 + values_per_task / (2 * lanes * butterflies.input.size())));
  }

  // Keeps the first `rows` bins of a group of columns. `room` is for twiddle factors that are not tabulated.
  void keep_turned(const Wide* bins, size_t rows, size_t column, Vector<Wide>& room) const {
    if (!tabulated_) {
      room.resize(padded_rows_);
      turn_by_powers(twiddles_.data(), rows, roots_, column, room.data());
    }
    twiddle_and_turn(bins, tabulated_ ? &twiddles_[column / lanes * padded_rows_] : room.data(), groups_for(rows),
                     padded_columns_, turned_.as<Wide>() + column);
  }

  size_t width_at(size_t column) const { return std::min(lanes, columns_ - std::min(column, columns_)); }

  void transform_columns(Butterflies& down, ConstParts source, size_t first, size_t end) const {
    Vector<Wide> room;
    for (size_t column = first; column < end; column += lanes) {
      gather(source.from(column), rows_, columns_, width_at(column), width_at(column), down.input.data());
      down.run(down.input.data());
      keep_turned(down.result.data(), rows_, column, room);
    }
  }

  void transform_real_columns(Butterflies& down, const double* values, size_t upper, size_t first, size_t end) const {
    const size_t padded = groups_for(upper) * lanes;
    Vector<Wide> room, halves(2 * padded);
    for (size_t column = first; column < end; column += 2 * lanes) {
      const size_t next = column + width_at(column);
      gather({values + column, values + next}, rows_, columns_, width_at(column), width_at(next), down.input.data());
      down.run(down.input.data());
      part_columns(down.result.data(), rows_, upper, halves.data(), &halves[padded]);
      keep_turned(halves.data(), upper, column, room);
      if (next < columns_) keep_turned(&halves[padded], upper, next, room);
    }
  }

  void transform_rows(Butterflies& across, Parts target, size_t first, size_t end) const {
    for (size_t row = first; row < end; row += lanes) {
      across.run(turned_.as<Wide>() + row / lanes * padded_columns_);
      scatter(across.result.data(), columns_, rows_, std::min(lanes, end - row), target.real + row,
              target.imaginary + row);
    }
  }

  size_t rows_, columns_, padded_rows_, padded_columns_;
  bool tabulated_;
  Roots roots_;
  Butterflies down_, across_;
  Vector<Wide> twiddles_;
  Buffer turned_;
};

SCIDB_SIMD void multiply(ConstParts a, ConstParts b, size_t count, Parts product) {
#pragma GCC ivdep
  for (size_t at = 0; at < count; ++at) {
    const double x = a.real[at] * b.real[at] - a.imaginary[at] * b.imaginary[at];
    product.imaginary[at] = a.real[at] * b.imaginary[at] + a.imaginary[at] * b.real[at];
    product.real[at] = x;
  }
}

// As 2 k t = k^2 + t^2 - (k - t)^2, the transform is a convolution with the chirp exp(i pi t^2 / length).
class Bluestein final : public Fourier::Method {
 public:
  Bluestein(size_t length, size_t bins)
      : length_(length),
        bins_(bins),
        padded_(fast_fourier_length(length + bins - 1)),
        steps_(padded_),
        memory_(doubles(2 * length + 4 * padded_)),
        chirp_{memory_.as<double>(), memory_.as<double>() + length},
        response_{chirp_.imaginary + length, chirp_.imaginary + length + padded_},
        work_(response_.from(2 * padded_)) {
    const Roots roots(2 * length);
    clear(response_.from(bins), padded_ + 1 - length - bins);
    in_pieces(length, [&](size_t first, size_t end) {
      size_t square = first * first % (2 * length);  // modulo the order of the roots
      for (size_t at = first; at < end; ++at) {
        const std::complex<double> root = roots[square];
        const size_t behind = at == 0 ? 0 : padded_ - at, ahead = at < bins ? at : behind;
        chirp_.real[at] = root.real();
        chirp_.imaginary[at] = root.imag();
        response_.real[ahead] = response_.real[behind] = root.real() / padded_;
        response_.imaginary[ahead] = response_.imaginary[behind] = -root.imag() / padded_;
        square += 2 * at + 1;
        if (square >= 2 * length) square -= 2 * length;
      }
    });
    steps_.forward(response_, response_);
  }

  void forward(ConstParts source, Parts target) override {
    const Parts swapped = {work_.imaginary, work_.real};
    multiply_parts(source, chirp_, length_, work_);
    clear(work_.from(length_), padded_ - length_);
    steps_.forward(work_, work_);
    multiply_parts(work_, response_, padded_, work_);
    steps_.forward(swapped, swapped);
    multiply_parts(work_, chirp_, bins_, target);
  }

  void forward_real(const double* values, Parts target) override {
    in_pieces(length_,
              [&](size_t first, size_t end) { std::fill(target.imaginary + first, target.imaginary + end, 0.0); });
    forward({values, target.imaginary}, target);
  }

 private:
  static void clear(Parts parts, size_t count) {
    in_pieces(count, [&](size_t first, size_t end) {
      std::fill(parts.real + first, parts.real + end, 0.0);
      std::fill(parts.imaginary + first, parts.imaginary + end, 0.0);
    });
  }

  size_t length_, bins_, padded_;
  FourSteps steps_;
  Buffer memory_;
  Parts chirp_, response_, work_;
};

// Lanes past the last of the `count` lines repeat it.
SCIDB_SIMD void lines_to_lanes(ConstParts source, size_t length, size_t count, Wide* values) {
  const auto read = [&](const double* from) {
    return Lanes(Lanes::Packed{from[0], from[(count > 1) * length], from[std::min<size_t>(2, count - 1) * length],
                               from[(count - 1) * length]});
  };
  for (size_t at = 0; at < length; ++at)
    values[at] = {read(source.real + at), source.imaginary ? read(source.imaginary + at) : Lanes()};
}

SCIDB_SIMD void lanes_to_lines(const Wide* bins, size_t length, size_t count, Parts target) {
  size_t done = 0;
  for (; count == lanes && done + lanes <= length; done += lanes) {
    Lanes::Packed x[lanes], y[lanes];
#pragma GCC unroll 4
    for (size_t at = 0; at < lanes; ++at) x[at] = bins[done + at].real().packed, y[at] = bins[done + at].imag().packed;
    transpose(x);
    transpose(y);
#pragma GCC unroll 4
    for (size_t line = 0; line < lanes; ++line) {
      std::memcpy(target.real + line * length + done, &x[line], sizeof x[line]);
      std::memcpy(target.imaginary + line * length + done, &y[line], sizeof y[line]);
    }
  }
  for (; done < length; ++done) {
    for (size_t line = 0; line < count; ++line) {
      target.real[line * length + done] = bins[done].real().packed[line];
      target.imaginary[line * length + done] = bins[done].imag().packed[line];
    }
  }
}

// The bins of real values are conjugates, but for rounding.
SCIDB_SIMD void make_symmetric(Wide* bins, size_t length) {
  bins[0].imag(Lanes());
  if (length % 2 == 0) bins[length / 2].imag(Lanes());
  for (size_t bin = 1; 2 * bin < length; ++bin) bins[length - bin] = {bins[bin].real(), Lanes() - bins[bin].imag()};
}

SCIDB_SIMD void scale(Parts parts, size_t count, double divisor) {
  for (size_t at = 0; at < count; ++at) parts.real[at] /= divisor, parts.imaginary[at] /= divisor;
}

}  // namespace

void multiply_parts(ConstParts a, ConstParts b, size_t count, Parts product) {
  in_pieces(count, [&](size_t first, size_t end) {
    multiply(a.from(first), b.from(first), end - first, product.from(first));
  });
}

// The factors are 2, 3 and 5. In a long length there are enough twos for both sides of the square to fill their lanes.
size_t fast_fourier_length(size_t least) {
  size_t best = std::bit_ceil(std::max<size_t>(least, 2));
  for (size_t fives = least > 1024 ? 64 : 2; fives < best; fives *= 5) {
    for (size_t length = fives; length < best; length *= 3)
      best = std::min(best, length * std::bit_ceil((least + length - 1) / length));
  }
  return best;
}

Fourier::Fourier(size_t length, size_t bins) : length_(length) {
  const std::vector<size_t> factors = prime_factors(length);
  size_t slow_steps = 0;
  for (const size_t factor : factors) slow_steps += factor > 5 ? factor : 0;
  const size_t prime = factors.empty() ? 1 : factors.back(), rows = length / prime;
  if (slow_steps <= most_slow_steps) {
    method_ = std::make_unique<FourSteps>(length);
  } else if (slow_steps - prime <= most_slow_steps / 2 && rows <= most_rows_beside_prime &&
             prime * groups_for(rows) * lanes <= largest_prime_side * rows) {
    method_ = std::make_unique<FourSteps>(length, rows);
  } else {
    method_ = std::make_unique<Bluestein>(length, bins);
  }
}

Fourier::~Fourier() = default;

void Fourier::forward(ConstParts source, Parts target) { method_->forward(source, target); }

void Fourier::forward_real(const double* values, Parts target) { method_->forward_real(values, target); }

// Swapping the parts before and after reverses a transform's direction.
void Fourier::inverse(ConstParts source, Parts target) {
  method_->forward({source.imaginary, source.real}, {target.imaginary, target.real});
  in_pieces(length_, [&](size_t first, size_t end) { scale(target.from(first), end - first, length_); });
}

struct ShortFourier::Tables : Butterflies {
  using Butterflies::Butterflies;
};

ShortFourier::ShortFourier(size_t length) : tables_(std::make_unique<Tables>(length)) {}

ShortFourier::~ShortFourier() = default;

void ShortFourier::forward(ConstParts source, size_t count, Parts target) {
  const size_t length = tables_->input.size();
  for (size_t line = 0; line < count; line += lanes) {
    const size_t lines = std::min(lanes, count - line);
    lines_to_lanes(source.from(line * length), length, lines, tables_->input.data());
    tables_->run(tables_->input.data());
    if (!source.imaginary) make_symmetric(tables_->result.data(), length);
    lanes_to_lines(tables_->result.data(), length, lines, target.from(line * length));
  }
}

}  // namespace scidb::numeric
