// The kernels that are compiled for two widths of vector. The other tests run whichever this CPU takes.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "array/simd.h"
#include "engine/aggregate/fold_kernels.h"
#include "engine/expression/fused_steps.h"
#include "engine/expression/vector_math.h"
#include "numeric/tap_kernel.h"
#include "support/test_engine.h"

namespace scidb::testing {
namespace {

using Bits = std::vector<uint64_t>;

std::vector<double> noise(Random& random, size_t size, double low = -100, double high = 100) {
  std::vector<double> values(size);
  for (double& value : values) value = low + (high - low) * random.fraction();
  return values;
}

Bits bits_of(std::span<const double> values) {
  Bits bits;
  for (const double value : values) bits.push_back(std::bit_cast<uint64_t>(value));
  return bits;
}

class BothWidths : public ::testing::Test {
  void SetUp() override {
    if (!simd::has_eight_lanes()) GTEST_SKIP() << "this CPU has no AVX-512";
  }
};

// The states after each way of adding values and of combining states.
Bits folded(const Fold& fold, Values values, size_t width, size_t rows) {
  const FoldStates states(fold, 3 * width + 1), lifted(fold, width * rows);
  const Planes down = states.planes(), lines = down + width, blocks = lines + width, total = blocks + width;
  fold.clear(down, 3 * width + 1);
  fold.add_run(total, values, width * rows);
  fold.add_rows(down, values, width, rows, width);
  fold.lift(lifted.planes(), values, width * rows);
  fold.combine_all(lines, {{down, lifted.planes(), lifted.planes() + (rows - 1) * width}}, width);
  fold.extend(down, down, lines, lines, lifted.planes(), width);
  fold.merge_blocks(blocks, lifted.planes(), width * rows, rows, 0);
  fold.add_blocks(blocks, values, width * rows - rows / 2, rows, rows / 2);
  Bits bits;
  for (size_t plane = 0; plane < fold.planes; ++plane) {
    const Bits more = bits_of({down.data + plane * down.stride, 3 * width + 1});
    bits.insert(bits.end(), more.begin(), more.end());
  }
  return bits;
}

TEST_F(BothWidths, FoldToTheSameBits) {
  using enum FoldKind;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const FoldKind kind = random.one_of({Count, Sum, Variance, Least, Greatest, WatchedSum, LeastNumber, Product});
    const bool takes_integers = kind == Sum || kind == Least || kind == Greatest;
    const TypeId type = takes_integers     ? random.one_of({TypeId::Double, TypeId::Float, TypeId::Int64})
                        : kind == Variance ? random.one_of({TypeId::Double, TypeId::Float})
                                           : TypeId::Double;
    const auto width = static_cast<size_t>(random.between(1, 150)), rows = static_cast<size_t>(random.between(1, 70));
    const std::vector<double> numbers = noise(random, width * rows, 0.5, kind == Product ? 1.5 : 1e6);
    const Column column = Column::allocate(type, numbers.size());
    with_storage_type(type, [&]<class T>(T) {
      if constexpr (std::is_arithmetic_v<T>) std::copy(numbers.begin(), numbers.end(), column.data<T>());
    });
    const Buffer skip = random.chance(0.5) ? Buffer::allocate(column.size) : Buffer();
    for (size_t row = 0; skip && row < column.size; ++row) skip.as<uint8_t>()[row] = random.chance(0.3);
    EXPECT_EQ(folded(folding::kernels_of<8>(kind, type), {column, skip}, width, rows),
              folded(folding::kernels_of<4>(kind, type), {column, skip}, width, rows))
        << "seed " << seed;
  }
}

template <size_t lanes>
void check_short_windows() {
  Random random(lanes);
  for (const FoldKind kind : {FoldKind::Sum, FoldKind::Least, FoldKind::Greatest}) {
    const Fold fold = folding::kernels_of<lanes>(kind, TypeId::Double);
    const auto combine = [=](double a, double b) {
      if (kind == FoldKind::Sum || std::isnan(a + b)) return a + b;
      return kind == FoldKind::Least ? std::min(a, b) : std::max(a, b);
    };
    ASSERT_EQ(fold.short_windows.size(), 15U);
    for (size_t width = 2; width <= 16; ++width) {
      for (size_t size = 8; size < 60; size += random.between(1, 5)) {
        // Whole numbers add up alike in any order.
        std::vector<double> values(size + width - 1), got(size), expected;
        for (double& value : values) value = random.chance(0.02) ? NAN : static_cast<double>(random.between(1, 999));
        for (auto first = values.begin(); expected.size() < size; ++first)
          expected.push_back(std::accumulate(first + 1, first + static_cast<ptrdiff_t>(width), *first, combine));
        const double* divisors = kind == FoldKind::Sum && size % 2 == 0 ? values.data() : nullptr;
        for (size_t i = 0; divisors && i < size; ++i) expected[i] /= divisors[i];
        fold.short_windows[width - 2](got.data(), values.data(), size, reinterpret_cast<const char*>(values.data()),
                                      divisors);
        EXPECT_EQ(bits_of(got), bits_of(expected)) << "width " << width << ", size " << size;
      }
    }
  }
}

template <size_t lanes>
void check_fused_arithmetic() {
  using enum fused::Operation;
  Random random(lanes);
  for (size_t size = 1; size < 400; size += 13) {
    std::vector<double> a = noise(random, size), b = noise(random, size), got(size), expected(size);
    const std::vector<float> narrow(b.begin(), b.end());
    constexpr size_t width = sizeof(double);
    const std::vector<fused::Instruction> program = {{Widen, narrow.data(), sizeof(float), true},
                                                     {Multiply, a.data(), width, true},
                                                     {SubtractFrom, b.data(), width, true},
                                                     {Abs, a.data(), width, false},
                                                     {Root, a.data(), width, false},
                                                     {DivideInto, a.data(), width, false},
                                                     {Store, got.data(), width, false}};
    fused::run<lanes>(program, size);
    for (size_t i = 0; i < size; ++i) expected[i] = a[i] / std::sqrt(std::abs(b[i] - narrow[i] * a[i]));
    EXPECT_EQ(bits_of(got), bits_of(expected));
  }
}

template <size_t lanes>
void check_taps() {
  Random random(lanes);
  for (int trial = 0; trial < 100; ++trial) {
    const std::vector<double> source = noise(random, 500);
    std::vector<numeric::Tap> taps;
    // Taps that are 4 apart make chains.
    for (int64_t offset = 0, left = random.between(1, 20); left > 0; --left) {
      offset = random.chance(0.8) ? offset + 4 : random.between(0, 100);
      taps.push_back({static_cast<size_t>(offset), random.fraction()});
    }
    std::vector<double> got(random.between(1, 300)), expected(got.size());
    numeric::sum_taps_on<lanes>(taps, source.data(), got.size(), got.data());
    for (const numeric::Tap& tap : taps) {
      for (size_t i = 0; i < expected.size(); ++i) expected[i] += tap.weight * source[i + tap.offset];
    }
    EXPECT_EQ(bits_of(got), bits_of(expected));
  }
}

std::vector<double> computed(const VectorKernel& function, const std::vector<double>& a, const std::vector<double>& b) {
  std::vector<double> results(a.size());
  const std::array<const void*, 2> arguments = {a.data(), b.data()};
  function.kernel({a.size(), arguments.data(), nullptr, nullptr, results.data(), nullptr, nullptr, nullptr});
  return results;
}

template <size_t lanes>
void check_transcendentals() {
  const std::map<std::string_view, long double (*)(long double)> of_one = {
      {"sin", sinl}, {"cos", cosl}, {"tan", tanl},     {"asin", asinl},   {"acos", acosl},  {"atan", atanl},
      {"exp", expl}, {"log", logl}, {"expm1", expm1l}, {"log1p", log1pl}, {"log10", log10l}};
  Random random(lanes);
  for (const VectorKernel& function : vector_kernels<lanes>()) {
    const bool is_arc = function.name == "asin" || function.name == "acos";
    const std::vector<double> a = noise(random, 1003, 0, is_arc ? 1 : 50), b = noise(random, a.size(), -9, 9);
    const std::vector<double> got = computed(function, a, b);
    for (size_t i = 0; i < a.size(); ++i) {
      const long double exact = function.name == "pow"     ? powl(a[i], b[i])
                                : function.name == "atan2" ? atan2l(a[i], b[i])
                                                           : of_one.at(function.name)(a[i]);
      ASSERT_DOUBLE_EQ(got[i], static_cast<double>(exact)) << function.name << " of " << a[i] << ", " << b[i];
    }
    using Numbers = std::vector<double>;
    if (function.name == "log10") {
      EXPECT_EQ(computed(function, {1, 10, 1000, 1e15, 1e22, 0.001}, {}), (Numbers{0, 1, 3, 15, 22, -3}));
    } else if (function.name == "pow") {
      EXPECT_EQ(computed(function, {10, 3, 81, -7, 0.1, 2, 0}, {22, 33, 0.5, 3, 1, -1074, 0}),
                (Numbers{1e22, 5559060566555523, 9, -343, 0.1, 0x1p-1074, 1}));
    } else if (function.name == "atan2") {
      EXPECT_EQ(computed(function, {3, 0, -2}, {3, -1, 0}), (Numbers{M_PI_4, M_PI, -M_PI_2}));
    }
  }
}

TEST(FourLanes, GiveThePlainResults) {
  check_fused_arithmetic<4>();
  check_short_windows<4>();
  check_taps<4>();
  if (simd::has_avx2()) check_transcendentals<4>();
}

TEST_F(BothWidths, GiveThePlainResults) {
  check_fused_arithmetic<8>();
  check_short_windows<8>();
  check_taps<8>();
  check_transcendentals<8>();
}

}  // namespace
}  // namespace scidb::testing
