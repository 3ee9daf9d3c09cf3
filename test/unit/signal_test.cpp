// Seeded properties of the signal kernels: agreement with the defining sums, and round trips.
#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>
#include <random>

#include "numeric/convolution.h"
#include "numeric/moving.h"
#include "numeric/wavelets.h"

namespace scidb::numeric {
namespace {

using Doubles = std::vector<double>;

class Signal : public testing::Test {
 protected:
  size_t up_to(size_t most) { return 1 + random_() % most; }

  Doubles noise(size_t size) {
    Doubles values(size);
    for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random_);
    return values;
  }

  Box random_box(size_t rank, size_t longest) {
    Box box;
    while (box.size() < rank) {
      const Coordinate low = static_cast<Coordinate>(up_to(9)) - 5;
      box.push_back({low, low + static_cast<Coordinate>(up_to(box.size() + 1 == rank ? longest : 6)) - 1});
    }
    return box;
  }

 private:
  std::mt19937_64 random_{10};
};

// NaN if any difference is.
double distance(const Doubles& left, const Doubles& right) {
  double squares = 0;
  for (size_t at = 0; at < left.size(); ++at) squares += (left[at] - right[at]) * (left[at] - right[at]);
  return std::sqrt(squares);
}

std::complex<double> defining_sum(const Doubles& real, const Doubles& imaginary, size_t bin) {
  std::complex<double> sum;
  for (size_t at = 0; at < real.size(); ++at)
    sum += std::complex(real[at], imaginary[at]) *
           std::polar(1.0, -2 * std::numbers::pi * (bin * at % real.size()) / real.size());
  return sum;
}

TEST_F(Signal, FourierTransformsAreTheirSumsAndAreUndone) {
  std::vector<size_t> lengths = {365, 366, 4095, 8760, 27 * 1125, 243 * 625, 199 * 1024};
  for (size_t trial = 1; trial <= 220; ++trial)
    lengths.push_back(trial <= 210 ? trial : up_to(trial < 219 ? 80'000 : 300'000));
  for (const size_t length : lengths) {
    const size_t bin = up_to(length) - 1;
    const Doubles real = noise(length), imaginary = noise(length);
    Doubles x(length), y(length), restored(length);
    Fourier fourier(length);
    fourier.forward({real.data(), imaginary.data()}, {x.data(), y.data()});
    ASSERT_LT(std::abs(std::complex(x[bin], y[bin]) - defining_sum(real, imaginary, bin)), 1e-10) << length;
    fourier.inverse({x.data(), y.data()}, {x.data(), y.data()});
    ASSERT_LT(distance(x, real) + distance(y, imaginary), 1e-11) << length;

    RealFourier real_fourier(length);
    real_fourier.forward_whole(real.data(), x.data(), y.data());
    ASSERT_LT(std::abs(std::complex(x[bin], y[bin]) - defining_sum(real, Doubles(length), bin)), 1e-10) << length;
    real_fourier.inverse(x.data(), y.data(), restored.data());
    ASSERT_LT(distance(restored, real), 1e-11) << length;
  }
}

Doubles plain_convolution(const Grid& signal, const Grid& kernel, const Box& wanted) {
  Doubles sums(static_cast<size_t>(volume(wanted)));
  Point from = low_corner(signal.box), tap = low_corner(kernel.box);
  const double* value = signal.values;
  do {
    const double* weight = kernel.values;
    do {
      size_t place = 0;
      bool is_wanted = true;
      for (size_t axis = 0; axis < wanted.size(); ++axis) {
        is_wanted &= wanted[axis].contains(from[axis] + tap[axis]);
        place = place * wanted[axis].length() + (from[axis] + tap[axis] - wanted[axis].low);
      }
      if (is_wanted) sums[place] += *value * *weight;
    } while (++weight, next_point(tap, kernel.box));
    tap = low_corner(kernel.box);
  } while (++value, next_point(from, signal.box));
  return sums;
}

TEST_F(Signal, ShortLinesSideBySideAreTheirSums) {
  for (size_t length = 1; length <= ShortFourier::longest; ++length) {
    for (const bool is_real : {false, true}) {
      const size_t count = up_to(9), size = count * length;
      const Doubles real = noise(size), imaginary = is_real ? Doubles(size) : noise(size);
      Doubles x(size), y(size);
      ShortFourier(length).forward({real.data(), is_real ? nullptr : imaginary.data()}, count, {x.data(), y.data()});
      for (size_t at = 0; at < size; ++at) {
        const auto line_of = [&](const Doubles& all) {
          const double* first = &all[at - at % length];
          return Doubles(first, first + length);
        };
        const std::complex<double> sum = defining_sum(line_of(real), line_of(imaginary), at % length);
        ASSERT_LT(std::abs(std::complex(x[at], y[at]) - sum), 1e-12) << length;
      }
    }
  }
}

TEST_F(Signal, MovingAveragesAreThePlainMeans) {
  for (size_t trial = 0; trial < 200; ++trial) {
    const size_t width = up_to(24), count = up_to(trial % 10 == 0 ? 9000 : 40);
    const Doubles values = noise(count + width - 1);
    Doubles means(count), expected(count);
    for (size_t at = 0; at < count; ++at)
      expected[at] = std::accumulate(&values[at], values.data() + at + width, 0.0) / static_cast<double>(width);
    moving_average(ValueRuns::of(values), width, Runs<double>::of(means));
    ASSERT_LT(distance(means, expected), 1e-12) << width << " " << count;
  }
}

TEST_F(Signal, BothWaysToConvolveGiveThePlainSums) {
  for (size_t trial = 0; trial < 90; ++trial) {
    const size_t rank = 1 + trial % 3;
    const Box signal_box = random_box(rank, 90), kernel_box = random_box(rank, 24), wanted = random_box(rank, 120);
    const Doubles signal = noise(volume(signal_box)), kernel = noise(volume(kernel_box));
    const Doubles expected = plain_convolution({signal.data(), signal_box}, {kernel.data(), kernel_box}, wanted);
    for (const ConvolutionMethod method : {ConvolutionMethod::Summation, ConvolutionMethod::Fourier}) {
      Doubles found(expected.size(), NAN);
      Convolver({kernel.data(), kernel_box}, method).convolve({signal.data(), signal_box}, wanted, found.data());
      ASSERT_LT(distance(found, expected), 1e-11) << trial;
    }
  }
}

std::vector<std::string> every_wavelet() {
  std::vector<std::string> names = {"haar", "dmey"};
  for (int order = 1; order <= 38; ++order) {
    names.push_back("db" + std::to_string(order));
    if (order <= 17) names.push_back("coif" + std::to_string(order));
    if (order >= 2 && order <= 20) names.push_back("sym" + std::to_string(order));
  }
  for (const char* pair :
       {"1.1", "1.3", "1.5", "2.2", "2.4", "2.6", "2.8", "3.1", "3.3", "3.5", "3.7", "3.9", "4.4", "5.5", "6.8"}) {
    for (const std::string family : {"bior", "rbio"}) names.push_back(family + pair);
  }
  return names;
}

TEST_F(Signal, EveryWaveletIsUndoneInEveryMode) {
  for (const std::string& name : every_wavelet()) {
    const Wavelet wavelet = find_wavelet(name).value();
    for (int mode = 0; mode <= static_cast<int>(Extension::Antireflect); ++mode) {
      const auto extension = static_cast<Extension>(mode);
      for (const Lines lines : {Lines{2, up_to(9), 1}, Lines{1, up_to(6000), 1}, Lines{2, up_to(150), up_to(20)}}) {
        const Lines bands = {lines.outer, band_length(lines.length, wavelet.analysis.low.size(), extension),
                             lines.inner};
        const Doubles values = noise(lines.size());
        Doubles low(bands.size()), high(bands.size()), restored(lines.size(), NAN);
        analyse(wavelet.analysis, extension, lines, values.data(), low.data(), high.data());
        synthesise(wavelet.synthesis, extension, bands, low.data(), high.data(), lines.length, restored.data());
        ASSERT_LT(distance(restored, values), 1e-11) << name << ", mode " << mode << ", length " << lines.length;
      }
    }
  }
}

}  // namespace
}  // namespace scidb::numeric
