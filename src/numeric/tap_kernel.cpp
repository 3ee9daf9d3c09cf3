// Compiled once for each width of vector.
#include "numeric/tap_kernel.h"

#include <algorithm>

#include "array/lanes.h"
#include "array/simd.h"

namespace scidb::numeric {
namespace {

constexpr size_t lanes = SCIDB_LANES;
// Taps come in one order on every CPU, in chains whose links are this far apart.
constexpr size_t link = simd::lanes;

// Lanes at any address.
struct [[gnu::packed]] Group {
  Group& operator+=(const Group& other) { return values += other.values, *this; }
  friend Group operator*(double factor, const Group& group) { return {factor * group.values}; }

  simd::VectorOf<double, lanes> values;
};

constexpr size_t groups = 8;
constexpr ptrdiff_t most_chained = 4;

// The taps of a chain meet the same groups of values, which are therefore loaded once.
template <size_t chained>
[[gnu::always_inline]] inline void add_chain(const Tap* taps, const double* source, Group (&sums)[groups]) {
  constexpr size_t links = lanes / link;
#pragma GCC unroll 32
  for (size_t at = 0; at < (groups - 1) * links + chained; ++at) {
    if (at % links >= chained) continue;
    const Group loaded = {reinterpret_cast<const Group*>(source + taps[0].offset + at * link)->values};
#pragma GCC unroll 4
    for (size_t tap = 0; tap < chained; ++tap) {
      if (at >= tap && (at - tap) % links == 0 && (at - tap) / links < groups)
        sums[(at - tap) / links] += taps[tap].weight * loaded;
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
      while (chained < most_chained && chained < end - tap && tap[chained].offset == tap->offset + chained * link)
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
  const bool has_chains = taps.size() > 2 && taps[2].offset == taps[0].offset + 2 * link;
  for (size_t next = 0; next < count; next += step) {
    const size_t at = std::min(next, count - step);
    if (step == groups * lanes && has_chains) sum_groups<true>(taps, source + at, sums + at);
    if (step == groups * lanes && !has_chains) sum_groups<false>(taps, source + at, sums + at);
    if (step == lanes) sum_one<Group>(taps, source + at, sums + at);
    if (step == 1) sum_one<double>(taps, source + at, sums + at);
  }
}

}  // namespace

template <>
void sum_taps_on<lanes>(std::span<const Tap> taps, const double* source, size_t count, double* sums) {
  sum_piece(taps, source, count, sums);
}

}  // namespace scidb::numeric
