#include "numeric/taps.h"

#include "array/simd.h"
#include "numeric/sums.h"
#include "numeric/tap_kernel.h"

namespace scidb::numeric {

void sum_taps(std::span<const Tap> taps, const double* source, std::span<double> sums) {
  constexpr size_t block = 64, products_between_checkpoints = 1 << 22;
  const auto sum = [&](size_t first, size_t count) {
    const auto kernel = count >= block && simd::has_eight_lanes() ? sum_taps_on<8> : sum_taps_on<4>;
    kernel(taps, source + first, count, &sums[first]);
  };
  for_each_piece(sums.size(), sum, block * (1 + products_between_checkpoints / (block * (taps.size() + 1))));
}

}  // namespace scidb::numeric
