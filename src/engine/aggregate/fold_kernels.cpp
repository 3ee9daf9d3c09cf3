// Compiled once for each width of vector.
#include "engine/aggregate/fold_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <type_traits>
#include <utility>

#include "array/lanes.h"
#include "array/read_ahead.h"
#include "array/simd.h"
#include "array/tile_ops.h"
#include "engine/aggregate/fold_rules.h"
#include "engine/aggregate/register_windows.h"

namespace scidb::folding {
namespace {

using simd::Unaligned, simd::VectorOf;

constexpr size_t lanes = SCIDB_LANES;
// So few states need not be asked for ahead.
constexpr size_t cached_states = 8192;

// The bits of a word that come from one of its bytes.
constexpr int64_t byte_mask(size_t byte, size_t bytes) {
  return static_cast<int64_t>(uint64_t{0xff}
                              << 8 * (std::endian::native == std::endian::little ? byte : bytes - 1 - byte));
}

// The input of a count.
struct Ones {};

template <class Rule>
struct Kernels {
  using Lane = typename Rule::Lane;
  using Vector = VectorOf<Lane, lanes>;
  using Quad = VectorOf<Lane, 4>;
  template <class V>
  using State = std::array<V, Rule::planes>;

  // Enough independent states to hide latency, and few enough for the registers.
  static constexpr size_t ways = Rule::planes > 2 && lanes == 4 ? 2 : 4;

  template <class V>
  static State<V> identity() {
    State<V> state;
    for (size_t p = 0; p < Rule::planes; ++p) state[p] = V{} + Rule::identity;
    return state;
  }
  template <class V>
  static State<V> load(Planes from, size_t i) {
    State<V> state;
#pragma GCC unroll 4
    for (size_t p = 0; p < Rule::planes; ++p)
      state[p] = reinterpret_cast<const Unaligned<V>*>(from.data + p * from.stride + i)->value;
    return state;
  }
  template <class V>
  static void store(Planes to, size_t i, const State<V>& state) {
#pragma GCC unroll 4
    for (size_t p = 0; p < Rule::planes; ++p) simd::store_lanes(to.data + p * to.stride + i, state[p]);
  }

  // Calls `visit(zero, i)` with whole vectors, and then with single lanes for the rest.
  template <class Visit>
  static void for_each_lane(size_t size, const Visit& visit) {
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + lanes <= size; i += lanes) visit(Vector{}, i);
#pragma GCC unroll 1
    for (; i < size; ++i) visit(Lane{}, i);
  }

  static void clear(Planes states, size_t size) {
    for (size_t p = 0; p < Rule::planes; ++p) {
      std::fill_n(reinterpret_cast<Lane*>(states.data + p * states.stride), size, Rule::identity);
    }
  }

  SCIDB_SIMD static void combine(Planes out, Planes a, Planes b, size_t size) {
    for_each_lane(size, [=]<class V>(V, size_t i) { store(out, i, Rule::combine(load<V>(a, i), load<V>(b, i))); });
  }

  SCIDB_SIMD static void extend(Planes out, Planes suffix, Planes extended, Planes prefix, Planes next, size_t size) {
    for_each_lane(size, [=]<class V>(V, size_t i) {
      const State<V> longer = Rule::combine(load<V>(prefix, i), load<V>(next, i));
      store(extended, i, longer);
      store(out, i, Rule::combine(load<V>(suffix, i), longer));
    });
  }

  template <class V, size_t count>
  static void combine_at(Planes out, std::span<const Planes> parts, size_t i) {
    std::array<State<V>, count> state;
#pragma GCC unroll 8
    for (size_t w = 0; w < count; ++w) state[w] = load<V>(parts[0], i + w * lanes);
    for (const Planes part : parts.subspan(1)) {
#pragma GCC unroll 8
      for (size_t w = 0; w < count; ++w) state[w] = Rule::combine(state[w], load<V>(part, i + w * lanes));
    }
#pragma GCC unroll 8
    for (size_t w = 0; w < count; ++w) store(out, i + w * lanes, state[w]);
  }

  SCIDB_SIMD static void combine_all(Planes out, std::span<const Planes> parts, size_t size) {
    constexpr size_t count = 8 / Rule::planes;
    size_t i = 0;
    for (; i + count * lanes <= size; i += count * lanes) combine_at<Vector, count>(out, parts, i);
    for (; i + lanes <= size; i += lanes) combine_at<Vector, 1>(out, parts, i);
    for (; i < size; ++i) combine_at<Lane, 1>(out, parts, i);
  }

  // The two scans share a loop, which hides the latency of each.
  SCIDB_SIMD static void scan_blocks(Planes suffixes, Planes prefixes, Planes states, size_t size, size_t block,
                                     size_t step) {
    for (size_t start = 0; start < size; start += block * step) {
      const size_t length = std::min(block * step, size - start);
      for (size_t lane = start; lane < start + step; lane += 4) {
        State<Quad> prefix = identity<Quad>();
        State<Quad> suffix = prefix;
        for (size_t up = lane, down = lane + length - step; up < start + length; up += step, down -= step) {
          store(prefixes, up, prefix = Rule::combine(prefix, load<Quad>(states, up)));
          store(suffixes, down, suffix = Rule::combine(suffix, load<Quad>(states, down)));
        }
      }
    }
  }

  // Lines that are scanned side by side hide each other's latency. They follow each other, or else take turns.
  template <size_t lines, bool take_turns = false>
  SCIDB_SIMD static void scan_lines(Planes out, Planes states, Planes before, size_t length) {
    std::array<State<Lane>, lines> running;
#pragma GCC unroll 4
    for (size_t line = 0; line < lines; ++line) running[line] = load<Lane>(before, line);
    for (size_t i = 0; i < length; ++i) {
      if (i % 2 == 0) read_ahead(states.data, (length + i) * lines * sizeof(Lane));
#pragma GCC unroll 4
      for (size_t line = 0; line < lines; ++line) {
        const size_t at = take_turns ? i * lines + line : line * length + i;
        store(out, at, running[line] = Rule::combine(running[line], load<Lane>(states, at)));
      }
    }
  }

  static void scan(Planes out, Planes states, Planes before, size_t outer, size_t length, size_t inner) {
    constexpr size_t together = Rule::planes == 1 ? 4 : 1;
    for (size_t line = 0; line < outer; ++line) {
      const Planes to = out + line * length * inner, from = states + line * length * inner;
      if (inner == 2 || inner == 3) {
        const Planes start = before + line * inner;
        inner == 2 ? scan_lines<2, true>(to, from, start, length) : scan_lines<3, true>(to, from, start, length);
      } else if (inner > 1) {
        combine(to, before + line * inner, from, inner);
        for (size_t at = inner; at < length * inner; at += inner) combine(to + at, to + (at - inner), from + at, inner);
      } else if (line + together <= outer) {
        scan_lines<together>(to, from, before + line, length);
        line += together - 1;
      } else {
        scan_lines<1>(to, from, before + line, length);
      }
    }
  }

  static void combine_frames(Planes out, Planes states, Frames frames) {
    for_each_frame(
        frames, identity<Lane>(), [=](size_t place) { return load<Lane>(states, place); },
        [=](size_t place, State<Lane> state) { store(states, place, state); },
        [](State<Lane> state, State<Lane> later) { return Rule::combine(state, later); },
        [=](size_t frame, State<Lane> state) { store(out, frame, state); });
  }

  // Of the eight lanes of two vectors, combines each that is named with the one `distance` after it.
  template <size_t distance, size_t... first>
  static State<Quad> combine_lanes(const State<Quad>& a, const State<Quad>& b) {
    State<Quad> earlier, later;
#pragma GCC unroll 4
    for (size_t p = 0; p < Rule::planes; ++p) {
      earlier[p] = __builtin_shufflevector(a[p], b[p], first...);
      later[p] = __builtin_shufflevector(a[p], b[p], (first + distance)...);
    }
    return Rule::combine(earlier, later);
  }

  // The totals of four blocks in a row. `at(V{}, i)` gives a state for each lane of V, from place i on.
  template <class At>
  static State<Quad> four_blocks(const At& at, size_t first, size_t block) {
    if (block == 2) return combine_lanes<1, 0, 2, 4, 6>(at(Quad{}, first), at(Quad{}, first + 4));
    State<Quad> totals = identity<Quad>();
    size_t i = 0;
    if (block >= 4) {
      std::array<State<Quad>, 4> sums;
#pragma GCC unroll 4
      for (size_t b = 0; b < 4; ++b) sums[b] = at(Quad{}, first + b * block);
      for (i = 4; i + 4 <= block; i += 4) {
#pragma GCC unroll 4
        for (size_t b = 0; b < 4; ++b) sums[b] = Rule::combine(sums[b], at(Quad{}, first + b * block + i));
      }
      totals = combine_lanes<1, 0, 4, 2, 6>(combine_lanes<2, 0, 1, 4, 5>(sums[0], sums[2]),
                                            combine_lanes<2, 0, 1, 4, 5>(sums[1], sums[3]));
    }
    for (; i < block; ++i) {
      State<Quad> across;
#pragma GCC unroll 4
      for (size_t p = 0; p < Rule::planes; ++p)
        across[p] = simd::make_lanes<Quad>([&](size_t b) { return at(Lane{}, first + b * block + i)[p]; });
      totals = Rule::combine(totals, across);
    }
    return totals;
  }

  template <class At>
  static void add_block(Planes state, const At& at, size_t i, size_t end) {
    State<Lane> total = load<Lane>(state, 0);
    if (i + 4 <= end) {
      State<Quad> wide = at(Quad{}, i);
      for (i += 4; i + 4 <= end; i += 4) wide = Rule::combine(wide, at(Quad{}, i));
      total = Rule::combine(total, narrow(wide));
    }
    for (; i < end; ++i) total = Rule::combine(total, at(Lane{}, i));
    store(state, 0, Rule::settle(total));
  }

  template <class At>
  static void add_each_block(Planes states, const At& at, size_t size, size_t block, size_t phase) {
    for (size_t i = 0, group = 0; i < size; phase = 0) {
      if (phase == 0 && i + 4 * block <= size) {
        store(states, group, Rule::settle(Rule::combine(load<Quad>(states, group), four_blocks(at, i, block))));
        i += 4 * block;
        group += 4;
      } else {
        const size_t end = std::min(i + block - phase, size);
        add_block(states + group++, at, std::exchange(i, end), end);
      }
    }
  }

  SCIDB_SIMD static void merge_blocks(Planes states, Planes others, size_t size, size_t block, size_t phase) {
    if (block == 1) {
      return for_each_lane(size, [=]<class V>(V, size_t i) {
        store(states, i, Rule::settle(Rule::combine(load<V>(states, i), load<V>(others, i))));
      });
    }
    const auto state_at = [=]<class V>(V, size_t i) { return load<V>(others, i); };
    add_each_block(states, state_at, size, block, phase);
  }

  static void merge_scattered(Planes states, Planes others, const Row* groups, size_t size) {
    for (size_t i = 0; i < size; ++i) {
      if (groups[i] == no_row) continue;
      store(states, groups[i], Rule::settle(Rule::combine(load<Lane>(states, groups[i]), load<Lane>(others, i))));
    }
  }

  // Combines the lower half of the lanes with the upper, until one is left.
  template <class V>
  static State<Lane> narrow(const State<V>& wide) {
    if constexpr (std::is_same_v<V, Lane>) {
      return wide;
    } else {
      State<simd::HalfOf<V>> lower, upper;
#pragma GCC unroll 4
      for (size_t p = 0; p < Rule::planes; ++p) std::tie(lower[p], upper[p]) = simd::halves(wide[p]);
      return narrow(Rule::combine(lower, upper));
    }
  }

  // The kernels that read values of type Input.
  template <class Input>
  struct Reading {
    template <class V>
    static V value(const Values& values, size_t i) {
      if constexpr (std::is_same_v<Input, Ones>) {
        return V{} + 1;
      } else {
        return simd::load_lanes<V>(reinterpret_cast<const Input*>(values.data) + i);
      }
    }
    // `changed` in the lanes whose value counts, and `unchanged` in the others.
    template <class V>
    static State<V> where_kept(const Values& values, size_t i, State<V> changed, const State<V>& unchanged) {
      if constexpr (std::is_same_v<V, Lane>) {
        return values.skip[i] == 0 ? changed : unchanged;
      } else {
        // Each lane gets all the bytes, and tests its own.
        constexpr size_t count = simd::lanes_in<V>;
        using Bits = VectorOf<int64_t, count>;
        const int64_t all =
            reinterpret_cast<const Unaligned<std::conditional_t<count == 4, uint32_t, int64_t>>*>(values.skip + i)
                ->value;
        const Bits skipped =
            (Bits{} + all) & simd::make_lanes<Bits>([](size_t lane) { return byte_mask(lane, count); });
#pragma GCC unroll 4
        for (size_t p = 0; p < Rule::planes; ++p) changed[p] = skipped == 0 ? changed[p] : unchanged[p];
        return changed;
      }
    }
    template <bool masked, class V>
    static State<V> add(const State<V>& state, const Values& values, size_t i) {
      const V x = value<V>(values, i);
      if constexpr (!masked) {
        return Rule::add(state, x);
      } else if constexpr (Rule::planes == 1) {
        // Masking the value and not the result keeps the test out of the chain of dependent steps.
        return Rule::combine(state, where_kept(values, i, Rule::lift(x), identity<V>()));
      } else {
        return where_kept(values, i, add_one(state, x), state);
      }
    }
    template <class V>
    static State<V> add_one(const State<V>& state, V x) {
      return Rule::count(Rule::add(Rule::prime(state, x), x), 1);
    }
    // Without a mask, what `add` took is counted once at the end.
    template <bool masked, class V>
    static State<V> counted(const State<V>& state, size_t values) {
      return masked ? state : Rule::count(state, values);
    }
    template <bool masked, class V>
    static State<V> add_counted(const State<V>& state, const Values& values, size_t i) {
      return counted<masked>(add<masked>(Rule::prime(state, value<V>(values, i)), values, i), 1);
    }

    SCIDB_SIMD static void lift(Planes states, Values values, size_t size) {
      const auto lifted = [=]<class V>(V, size_t i) {
        if constexpr (!std::is_same_v<Input, Ones> && !std::is_same_v<V, Lane>)
          read_ahead_in_turns(values.data, i * sizeof(Input), 0);
        return Rule::lift(value<V>(values, i));
      };
      if (values.skip) {
        for_each_lane(size, [=]<class V>(V zero, size_t i) {
          store(states, i, where_kept(values, i, lifted(zero, i), identity<V>()));
        });
      } else {
        for_each_lane(size, [=](auto zero, size_t i) { store(states, i, lifted(zero, i)); });
      }
    }

    template <bool masked>
    static State<Lane> reduce(const Values& values, size_t size) {
      // The count of partial results decides the rounding, so it is the same at each width.
      constexpr size_t ways = (masked && Rule::planes > 2 ? 8 : Rule::partial_results) / lanes;
      State<Lane> total = identity<Lane>();
      size_t i = 0;
      if (size >= ways * lanes) {
        std::array<State<Vector>, ways> states;
#pragma GCC unroll 8
        for (size_t w = 0; w < ways; ++w) states[w] = Rule::prime(identity<Vector>(), value<Vector>(values, w * lanes));
        for (; i + ways * lanes <= size; i += ways * lanes) {
          if constexpr (!std::is_same_v<Input, Ones>)
            read_ahead(values.data, i * sizeof(Input) + page_bytes, ways * lanes * sizeof(Input));
#pragma GCC unroll 8
          for (size_t w = 0; w < ways; ++w) {
            states[w] = add<masked>(states[w], values, i + w * lanes);
          }
        }
#pragma GCC unroll 8
        for (size_t w = 0; w < ways; ++w) states[w] = counted<masked>(states[w], i / (ways * lanes));
#pragma GCC unroll 8
        for (size_t half = ways / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
          for (size_t w = 0; w < half; ++w) states[w] = Rule::combine(states[w], states[w + half]);
        }
        total = narrow(states[0]);
      }
      if (size - i >= 2 * 4) {
        State<Quad> rest = identity<Quad>();
        for (; i + 4 <= size; i += 4) rest = add_counted<masked>(rest, values, i);
        total = Rule::combine(total, narrow(rest));
      }
      for (; i < size; ++i) total = add_counted<masked>(total, values, i);
      return total;
    }

    SCIDB_SIMD static void add_run(Planes state, Values values, size_t size) {
      // Short runs keep the rounding error small.
      constexpr size_t run = 4096;
      State<Lane> total = load<Lane>(state, 0);
      for (size_t first = 0; first < size; first += run) {
        const size_t count = std::min(run, size - first);
        const State<Lane> part =
            values.skip ? reduce<true>(values + first, count) : reduce<false>(values + first, count);
        total = Rule::settle(Rule::combine(total, Rule::settle(part)));
      }
      store(state, 0, total);
    }

    SCIDB_SIMD static void add_blocks(Planes states, Values values, size_t size, size_t block, size_t phase) {
      const auto lifted = [=]<class V>(V, size_t i) { return Rule::lift(value<V>(values, i)); };
      const auto kept = [=]<class V>(V zero, size_t i) {
        return where_kept(values, i, lifted(zero, i), identity<V>());
      };
      values.skip ? add_each_block(states, kept, size, block, phase)
                  : add_each_block(states, lifted, size, block, phase);
    }

    // Adds rows to `count` neighbouring vectors, or single lanes, of states.
    template <bool masked, class V, size_t count>
    static void add_down(Planes states, const Values& values, size_t i, size_t rows, size_t stride, bool settles) {
      std::array<State<V>, count> state;
#pragma GCC unroll 4
      for (size_t w = 0; w < count; ++w)
        state[w] = Rule::prime(load<V>(states, i + w * lanes), value<V>(values, i + w * lanes));
      for (size_t row = 0, at = i; row < rows; ++row, at += stride) {
#pragma GCC unroll 4
        for (size_t w = 0; w < count; ++w) state[w] = add<masked>(state[w], values, at + w * lanes);
      }
#pragma GCC unroll 4
      for (size_t w = 0; w < count; ++w) {
        state[w] = counted<masked>(state[w], rows);
        store(states, i + w * lanes, settles ? Rule::settle(state[w]) : state[w]);
      }
    }

    template <bool masked>
    static void sweep(Planes states, const Values& values, size_t width, size_t rows, size_t stride, bool settles) {
      const RowBand band{values.data, rows, width * sizeof(Input), stride * sizeof(Input)};
      size_t i = 0;
      for (; i + ways * lanes <= width; i += ways * lanes) {
        if (!std::is_same_v<Input, Ones>) band.read_ahead_of(i * sizeof(Input), ways * lanes * sizeof(Input), lanes);
        add_down<masked, Vector, ways>(states, values, i, rows, stride, settles);
      }
      for (; i + 4 <= width; i += 4) add_down<masked, Quad, 1>(states, values, i, rows, stride, settles);
      for (; i < width; ++i) add_down<masked, Lane, 1>(states, values, i, rows, stride, settles);
    }

    SCIDB_SIMD static void add_rows(Planes states, Values values, size_t width, size_t rows, size_t stride) {
      // No more rows at once than a cache set has ways, as their stride is often a power of two. Only one
      // where that reads faster, if the states stay in L1 and take no more time than the values.
      const bool goes_by_row = RowBand::follows_badly(lanes) && Rule::planes == 1 && sizeof(Input) == sizeof(Lane) &&
                               width >= 256 && width <= 1024;
      const size_t band = goes_by_row ? 1 : 8;
      for (size_t row = 0; row < rows; row += band) {
        const Values first = values + row * stride;
        const size_t count = std::min(band, rows - row);
        const bool settles = row % (8 * band) == 0 || row + band >= rows;
        values.skip ? sweep<true>(states, first, width, count, stride, settles)
                    : sweep<false>(states, first, width, count, stride, settles);
      }
    }

    static void add_scattered(Planes states, Values values, const Row* groups, size_t size) {
      constexpr size_t ahead = 32;
      const size_t prefetched = states.stride > cached_states ? size : 0;
      for (size_t i = 0; i < size; ++i) {
        if (i + ahead < prefetched && groups[i + ahead] != no_row) {
          for (size_t p = 0; p < Rule::planes; ++p)
            __builtin_prefetch(states.data + p * states.stride + groups[i + ahead]);
        }
        if (groups[i] == no_row || (values.skip && values.skip[i])) continue;
        const Lane x = value<Lane>(values, i);
        store(states, groups[i], Rule::settle_at_times(add_one(load<Lane>(states, groups[i]), x)));
      }
    }
  };
};

// The other rules are too rare, or their states too large, to be worth a kernel for each width.
template <class Rule>
decltype(Fold::short_windows) short_windows() {
  if constexpr (std::is_same_v<Rule, Sum> || std::is_same_v<Rule, Extreme<double, false>> ||
                std::is_same_v<Rule, Extreme<double, true>>) {
    static constexpr auto kernels = []<size_t... place>(std::index_sequence<place...>) {
      return std::array{&windows_in_registers<Rule, VectorOf<double, lanes>, place + 2>...};
    }
    (std::make_index_sequence<15>());
    return kernels;
  }
  return {};
}

template <class Rule, class Input>
Fold make_fold() {
  using Base = Kernels<Rule>;
  using Reading = typename Base::template Reading<Input>;
  return {.planes = Rule::planes,
          .state_is_value = Rule::planes == 1 && std::is_same_v<Input, typename Rule::Lane>,
          .clear = Base::clear,
          .lift = Reading::lift,
          .combine = Base::combine,
          .combine_all = Base::combine_all,
          .extend = Base::extend,
          .short_windows = short_windows<Rule>(),
          .scan_blocks = Base::scan_blocks,
          .scan = Base::scan,
          .combine_frames = Base::combine_frames,
          .add_run = Reading::add_run,
          .add_blocks = Reading::add_blocks,
          .add_rows = Reading::add_rows,
          .add_scattered = Reading::add_scattered,
          .merge_blocks = Base::merge_blocks,
          .merge_scattered = Base::merge_scattered};
}

// Counts in bytes, of which a vector holds eight times as many.
SCIDB_SIMD void count_rows(Planes counts, Values values, size_t width, size_t rows, size_t stride) {
  constexpr size_t most_rows = 255;
  std::array<uint8_t, 512> kept;
  for (size_t first = 0; first < width; first += kept.size()) {
    const size_t length = std::min(kept.size(), width - first);
    for (size_t row = 0; row < rows;) {
      std::fill_n(kept.begin(), length, 0);
      for (const size_t end = std::min(rows, row + most_rows); row < end; ++row) {
        const uint8_t* skip = values.skip + row * stride + first;
        for (size_t i = 0; i < length; ++i) kept[i] += skip[i] == 0;
      }
      for (size_t i = 0; i < length; ++i) counts.data[first + i] += kept[i];
    }
  }
}

// Whole values go into the low part for as long as that stays far from overflowing, which leaves the other untouched.
void add_scattered_integers(Planes states, Values values, const Row* groups, size_t size) {
  using Exact = IntegerSum<int64_t>;
  constexpr size_t ahead = 32;
  constexpr int64_t far = int64_t{1} << 60;
  auto* lows = reinterpret_cast<int64_t*>(states.data);
  const auto* numbers = reinterpret_cast<const int64_t*>(values.data);
  const size_t prefetched = states.stride > cached_states ? size : 0;
  for (size_t i = 0; i < size; ++i) {
    if (i + ahead < prefetched && groups[i + ahead] != no_row) __builtin_prefetch(lows + groups[i + ahead]);
    const Row group = groups[i];
    if (group == no_row || (values.skip && values.skip[i])) continue;
    // A sum that wraps around is far too.
    if (const int64_t low = lows[group] + numbers[i]; static_cast<uint64_t>(low + far) < 2 * far) [[likely]] {
      lows[group] = low;
    } else {
      Kernels<Exact>::store(states, group,
                            Exact::settle(Exact::add(Kernels<Exact>::load<int64_t>(states, group), numbers[i])));
    }
  }
}

Fold integer_sum_fold() {
  Fold fold = make_fold<IntegerSum<int64_t>, int64_t>();
  fold.add_scattered = add_scattered_integers;
  return fold;
}

Fold counting_fold() {
  Fold fold = make_fold<Sum, Ones>();
  fold.add_run = [](Planes state, Values values, size_t size) {
    *state.data += static_cast<double>(count_zeros(values.skip, size));
  };
  fold.add_rows = [](Planes counts, Values values, size_t width, size_t rows, size_t stride) {
    if (values.skip) return count_rows(counts, values, width, rows, stride);
    std::for_each_n(counts.data, width, [=](double& count) { count += static_cast<double>(rows); });
  };
  return fold;
}

template <class Input>
Fold floating_kernels(FoldKind kind) {
  switch (kind) {
    case FoldKind::Least: return make_fold<Extreme<double, false>, Input>();
    case FoldKind::Greatest: return make_fold<Extreme<double, true>, Input>();
    case FoldKind::Variance:
    case FoldKind::Deviation: return make_fold<Moments, Input>();
    default: return make_fold<Sum, Input>();
  }
}

}  // namespace

template <>
Fold kernels_of<lanes>(FoldKind kind, TypeId input) {
  if (kind == FoldKind::Count) return counting_fold();
  if (kind == FoldKind::Product) return make_fold<Product, double>();
  if (kind == FoldKind::WatchedSum) return make_fold<WatchedSum, double>();
  if (kind == FoldKind::LeastNumber) return make_fold<LeastNumber, double>();
  if (input == TypeId::Double) return floating_kernels<double>(kind);
  if (input == TypeId::Float) return floating_kernels<float>(kind);
  if (kind == FoldKind::Least) return make_fold<Extreme<int64_t, false>, int64_t>();
  if (kind == FoldKind::Greatest) return make_fold<Extreme<int64_t, true>, int64_t>();
  return input == TypeId::UInt64 ? make_fold<IntegerSum<uint64_t>, uint64_t>() : integer_sum_fold();
}

}  // namespace scidb::folding
