#include "numeric/taps.h"

#include "array/lanes.h"
#include "array/simd.h"
#include "numeric/sums.h"

namespace scidb::numeric {
namespace {

constexpr double products_between_checkpoints = 1 << 22;

using simd::lanes;

// Lanes at any address.
struct [[gnu::packed]] Group {
  Group& operator+=(const Group& other) { return values += other.values, *this; }
  friend Group operator*(double factor, const Group& group) { return {factor * group.values}; }

  simd::VectorOf<double> values;
};

constexpr size_t groups = 8;
constexpr ptrdiff_t most_chained = 4;

// Taps that are a group apart meet the same groups of values, which are therefore loaded once.
template <size_t chained>
[[gnu::always_inline]] inline void add_chain(const Tap* taps, const double* source, Group (&sums)[groups]) {
  const auto* values = reinterpret_cast<const Group*>(source + taps[0].offset);
#pragma GCC unroll 16
  for (size_t at = 0; at < groups + chained - 1; ++at) {
    const Group loaded = {values[at].values};
#pragma GCC unroll 4
    for (size_t tap = 0; tap < chained; ++tap) {
      if (at >= tap && at - tap < groups) sums[at - tap] += taps[tap].weight * loaded;
    }
  }
}

template <bool seeks_chains>
[[gnu::always_inline]] inline void sum_groups(std::span<const Tap> taps, const double* source, double* into) {
  Group sums[groups] = {};
  if constexpr (!seeks_chains) {
    for (const Tap& tap : taps) add_chain<1>(&tap, source, sums);
  } else {
    for (const Tap *tap = taps.data(), *end = tap + taps.size(); tap < end;) {
      ptrdiff_t chained = 1;
      while (chained < most_chained && chained < end - tap && tap[chained].offset == tap->offset + chained * lanes)
        ++chained;
      switch (chained) {
        case 1: add_chain<1>(tap, source, sums); break;
        case 2: add_chain<2>(tap, source, sums); break;
        case 3: add_chain<3>(tap, source, sums); break;
        default: add_chain<most_chained>(tap, source, sums);
      }
      tap += chained;
    }
  }
#pragma GCC unroll 8
  for (size_t at = 0; at < groups; ++at) reinterpret_cast<Group*>(into)[at].values = sums[at].values;
}

template <class Sum>
[[gnu::always_inline]] inline void sum_one(std::span<const Tap> taps, const double* source, double* into) {
  Sum sum = {};
  for (const Tap& tap : taps) sum += tap.weight * *reinterpret_cast<const Sum*>(source + tap.offset);
  *reinterpret_cast<Sum*>(into) = sum;
}

// The last groups overlap those before them, which is quicker than to take the rest one by one.
SCIDB_SIMD void sum_piece(std::span<const Tap> taps, const double* source, size_t count, double* sums) {
  const size_t step = count >= groups * lanes ? groups * lanes : count >= lanes ? lanes : 1;
  // Short chains save less than it costs to look for them.
  const bool has_chains = taps.size() > 2 && taps[2].offset == taps[0].offset + 2 * lanes;
  for (size_t next = 0; next < count; next += step) {
    const size_t at = std::min(next, count - step);
    if (step == groups * lanes && has_chains) sum_groups<true>(taps, source + at, sums + at);
    if (step == groups * lanes && !has_chains) sum_groups<false>(taps, source + at, sums + at);
    if (step == lanes) sum_one<Group>(taps, source + at, sums + at);
    if (step == 1) sum_one<double>(taps, source + at, sums + at);
  }
}

}  // namespace

void sum_taps(std::span<const Tap> taps, const double* source, std::span<double> sums) {
  const size_t piece =
      8 * lanes * static_cast<size_t>(1 + products_between_checkpoints / (8 * lanes * (taps.size() + 1)));
  for_each_piece(
      sums.size(), [&](size_t first, size_t count) { sum_piece(taps, source + first, count, &sums[first]); }, piece);
}

}  // namespace scidb::numeric
