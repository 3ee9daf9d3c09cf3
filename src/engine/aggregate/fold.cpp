#include "engine/aggregate/fold.h"

#include <cmath>
#include <limits>

#include "array/error.h"
#include "engine/aggregate/fold_kernels.h"

namespace scidb {
namespace {

using folding::make_fold;
using folding::Rule;

struct Sum : Rule<Sum, double, 1> {
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    return {a[0] + b[0]};
  }
};

struct Product : Rule<Product, double, 1> {
  static constexpr double identity = 1;
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    return {a[0] * b[0]};
  }
};

// A NaN wins, wherever it stands.
template <class T, bool greatest>
struct Extreme : Rule<Extreme<T, greatest>, T, 1> {
  using Limits = std::numeric_limits<T>;
  static constexpr T identity = Limits::has_infinity ? (greatest ? -Limits::infinity() : Limits::infinity())
                                                     : (greatest ? Limits::min() : Limits::max());
  template <class V>
  static std::array<V, 1> combine(std::array<V, 1> a, std::array<V, 1> b) {
    const V x = a[0];
    const V y = b[0];
    const V extreme = greatest ? (y < x ? x : y) : (x < y ? x : y);
    if constexpr (std::is_integral_v<T>) return {extreme};
    return {x != a[0] ? x : extreme};
  }
};

// The low and the high 32 bits are summed apart, so no order of the values overflows on the way.
template <class T>
struct IntegerSum : Rule<IntegerSum<T>, T, 2> {
  template <class V>
  static std::array<V, 2> lift(V x) {
    return {x & 0xffffffff, x >> 32};
  }
  template <class V>
  static std::array<V, 2> combine(std::array<V, 2> a, std::array<V, 2> b) {
    return {a[0] + b[0], a[1] + b[1]};
  }
  template <class V>
  static std::array<V, 2> settle(std::array<V, 2> state) {
    return {state[0] & 0xffffffff, state[1] + (state[0] >> 32)};
  }
};

// The count, an origin, and the sums of the deviations from it and of their squares. The origin is one of the values
// or their mean, so nothing large cancels, equal values give exactly 0, and merging needs no division.
struct Moments : Rule<Moments, double, 4> {
  enum { Count, Origin, First, Second };

  template <class V>
  static State<V> lift(V x) {
    return {V{} + 1, x, V{}, V{}};
  }
  template <class V>
  static State<V> prime(State<V> state, V x) {
    state[Origin] = state[Count] == 0 ? x : state[Origin];
    return state;
  }
  template <class V>
  static State<V> add(State<V> state, V x) {
    const V deviation = x - state[Origin];
    return {state[Count], state[Origin], state[First] + deviation, state[Second] + deviation * deviation};
  }
  template <class V>
  static State<V> count(State<V> state, size_t values) {
    state[Count] += static_cast<double>(static_cast<int64_t>(values));
    return state;
  }
  template <class V>
  static State<V> moved_to(State<V> state, V origin) {
    const V shift = state[Count] == 0 ? V{} : state[Origin] - origin;
    const V first = state[First] + state[Count] * shift;
    return {state[Count], origin, first, state[Second] + shift * (state[First] + first)};
  }
  template <class V>
  static State<V> combine(State<V> a, State<V> b) {
    b = moved_to(b, a[Count] == 0 ? b[Origin] : a[Origin]);
    return {a[Count] + b[Count], b[Origin], a[First] + b[First], a[Second] + b[Second]};
  }
  template <class V>
  static State<V> settle(State<V> state) {
    return moved_to(state, state[Origin] + state[First] / (state[Count] == 0 ? V{} + 1 : state[Count]));
  }
  static State<double> settle_at_times(State<double> state) {
    const auto count = static_cast<int64_t>(state[Count]);
    return count >= 16 && (count & (count - 1)) == 0 ? settle(state) : state;
  }
};

SCIDB_SIMD bool any_fewer(const double* counts, double least, size_t size) {
  int64_t any = 0;
  for (size_t i = 0; i < size; ++i) any |= counts[i] < least ? -1 : 0;
  return any != 0;
}

template <class T, class Compute>
SCIDB_SIMD void fill(T* __restrict out, size_t size, Compute compute) {
  for (size_t i = 0; i < size; ++i) out[i] = compute(i);
}

Column null_where_fewer(Column column, const double* counts, double least) {
  if (!counts || !any_fewer(counts, least, column.size)) return column;
  column.missing = Buffer::allocate(column.size);
  fill(column.missing_bytes(), column.size, [=](size_t i) { return counts[i] < least; });
  return column;
}

template <class Compute>
Column column_of(TypeId type, size_t size, const Compute& compute) {
  Column column = Column::allocate(type, size);
  fill(column.data<decltype(compute(0))>(), size, compute);
  return column;
}

Column finish_count(Planes states, const double* /*counts*/, size_t size) {
  return column_of(TypeId::UInt64, size, [=](size_t i) { return static_cast<int64_t>(states.data[i]); });
}

template <TypeId type, int least>
Column finish_as_is(Planes states, const double* counts, size_t size) {
  Column column = Column::allocate(type, size);
  std::memcpy(column.data<void>(), states.data, size * sizeof(double));
  return null_where_fewer(std::move(column), least > 0 ? counts : nullptr, least);
}

// Returns whether any count is 0.
SCIDB_SIMD bool divide(const double* sums, const double* counts, double* __restrict means, size_t size) {
  int64_t any_empty = 0;
  for (size_t i = 0; i < size; ++i) {
    means[i] = sums[i] / counts[i];
    any_empty |= counts[i] == 0 ? -1 : 0;
  }
  return any_empty != 0;
}

Column finish_mean(Planes states, const double* counts, size_t size) {
  Column means = Column::allocate(TypeId::Double, size);
  const bool any_empty = divide(states.data, counts, means.data<double>(), size);
  return null_where_fewer(std::move(means), any_empty ? counts : nullptr, 1);
}

template <bool root>
Column finish_variance(Planes states, const double* /*counts*/, size_t size) {
  const double* count = states.data + Moments::Count * states.stride;
  const double* first = states.data + Moments::First * states.stride;
  const double* second = states.data + Moments::Second * states.stride;
  const auto variance = [=](size_t i) {
    const double squares = second[i] - first[i] * (first[i] / count[i]);
    const double result = (squares < 0 ? 0 : squares) / (count[i] - 1);
    return root ? __builtin_sqrt(result) : result;
  };
  return null_where_fewer(column_of(TypeId::Double, size, variance), count, 2);
}

template <class T, TypeId type>
Column finish_integer_sum(Planes states, const double* /*counts*/, size_t size) {
  Column column = Column::allocate(type, size);
  for (size_t i = 0; i < size; ++i) {
    const auto [low, high] = folding::Kernels<IntegerSum<T>>::template load<T>(states, i);
    if (__builtin_add_overflow(static_cast<__int128>(high) << 32, low, column.data<T>() + i)) {
      throw error(sqlstate::out_of_range, "{} overflow in sum", type_name(type))
          .with_hint("Sum the values as doubles, as in sum(double(v)).");
    }
  }
  return column;
}

template <class Input>
const Fold& floating_fold(FoldKind kind) {
  static const std::array folds = {
      make_fold<Sum, Input>(finish_as_is<TypeId::Double, 0>),
      make_fold<Sum, Input>(finish_mean, true),
      make_fold<Moments, Input>(finish_variance<false>),
      make_fold<Moments, Input>(finish_variance<true>),
      make_fold<Extreme<double, false>, Input>(finish_as_is<TypeId::Double, 1>),
      make_fold<Extreme<double, true>, Input>(finish_as_is<TypeId::Double, 1>),
  };
  return folds.at(static_cast<size_t>(kind) - static_cast<size_t>(FoldKind::Sum));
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
  using Kernels = folding::Kernels<Exact>;
  constexpr size_t ahead = 32;
  constexpr int64_t far = int64_t{1} << 60;
  auto* lows = reinterpret_cast<int64_t*>(states.data);
  const auto* numbers = reinterpret_cast<const int64_t*>(values.data);
  const size_t prefetched = states.stride > folding::cached_states ? size : 0;
  for (size_t i = 0; i < size; ++i) {
    if (i + ahead < prefetched && groups[i + ahead] != no_row) __builtin_prefetch(lows + groups[i + ahead]);
    const Row group = groups[i];
    if (group == no_row || (values.skip && values.skip[i])) continue;
    // A sum that wraps around is far too.
    if (const int64_t low = lows[group] + numbers[i]; static_cast<uint64_t>(low + far) < 2 * far) [[likely]] {
      lows[group] = low;
    } else {
      Kernels::store(states, group, Exact::settle(Exact::add(Kernels::load<int64_t>(states, group), numbers[i])));
    }
  }
}

Fold integer_sum_fold() {
  Fold fold = make_fold<IntegerSum<int64_t>, int64_t>(finish_integer_sum<int64_t, TypeId::Int64>);
  fold.add_scattered = add_scattered_integers;
  return fold;
}

Fold counting_fold() {
  Fold fold = make_fold<Sum, folding::Ones>(finish_count);
  fold.add_run = [](Planes state, Values values, size_t size) {
    *state.data += static_cast<double>(count_zeros(values.skip, size));
  };
  fold.add_rows = [](Planes counts, Values values, size_t width, size_t rows, size_t stride) {
    if (values.skip) return count_rows(counts, values, width, rows, stride);
    std::for_each_n(counts.data, width, [=](double& count) { count += static_cast<double>(rows); });
  };
  return fold;
}

}  // namespace

__int128 integer_sum_at(Planes states, size_t place) {
  const auto [low, high] = folding::Kernels<IntegerSum<int64_t>>::load<int64_t>(states, place);
  return (static_cast<__int128>(high) << 32) + low;
}

void copy_states(const Fold& fold, Planes to, Planes from, size_t size) {
  for (size_t p = 0; p < fold.planes; ++p) std::copy_n(from.data + p * from.stride, size, to.data + p * to.stride);
}

const Fold& fold_of(FoldKind kind, TypeId input) {
  static const Fold count = counting_fold();
  static const Fold product = make_fold<Product, double>(finish_as_is<TypeId::Double, 1>);
  static const Fold sum = integer_sum_fold();
  static const Fold unsigned_sum =
      make_fold<IntegerSum<uint64_t>, uint64_t>(finish_integer_sum<uint64_t, TypeId::UInt64>);
  static const Fold least = make_fold<Extreme<int64_t, false>, int64_t>(finish_as_is<TypeId::Int64, 1>);
  static const Fold greatest = make_fold<Extreme<int64_t, true>, int64_t>(finish_as_is<TypeId::Int64, 1>);
  if (kind == FoldKind::Count) return count;
  if (kind == FoldKind::Product) return product;
  if (input == TypeId::Double) return floating_fold<double>(kind);
  if (input == TypeId::Float) return floating_fold<float>(kind);
  if (kind == FoldKind::Sum) return input == TypeId::UInt64 ? unsigned_sum : sum;
  return kind == FoldKind::Least ? least : greatest;
}

}  // namespace scidb
