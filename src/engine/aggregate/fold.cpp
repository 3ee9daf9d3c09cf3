#include "engine/aggregate/fold.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "array/error.h"
#include "array/simd.h"
#include "engine/aggregate/fold_kernels.h"
#include "engine/aggregate/fold_rules.h"

namespace scidb {
namespace {

using folding::Moments;

SCIDB_WIDE_SIMD bool any_fewer(const double* counts, double least, size_t size) {
  int64_t any = 0;
  for (size_t i = 0; i < size; ++i) any |= counts[i] < least ? -1 : 0;
  return any != 0;
}

template <class T, class Compute>
SCIDB_WIDE_SIMD void fill(T* __restrict out, size_t size, Compute compute) {
  for (size_t i = 0; i < size; ++i) out[i] = compute(i);
}

Column null_where_fewer(Column column, const double* counts, double least) {
  if (counts) column.missing = mark_fewer(counts, least, column.size);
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
SCIDB_WIDE_SIMD bool divide(const double* sums, const double* counts, double* means, size_t size) {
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

template <class T>
__int128 wide_sum_at(Planes states, size_t place) {
  const T* low = reinterpret_cast<const T*>(states.data) + place;
  return (static_cast<__int128>(low[states.stride]) << 32) + *low;
}

// Returns false unless both parts of every sum are so small that it cannot overflow.
template <class T>
SCIDB_WIDE_SIMD bool join_small_sums(const T* lows, const T* highs, size_t size, T* __restrict sums) {
  constexpr uint64_t bias = std::is_signed_v<T>;
  uint64_t large = 0;
  for (size_t i = 0; i < size; ++i) {
    const auto low = static_cast<uint64_t>(lows[i]), high = static_cast<uint64_t>(highs[i]);
    large |= (low + (bias << 61)) >> 62 | (high + (bias << 29)) >> 30;
    sums[i] = static_cast<T>(low + (high << 32));
  }
  return large == 0;
}

template <class T, TypeId type>
Column finish_integer_sum(Planes states, const double* /*counts*/, size_t size) {
  Column column = Column::allocate(type, size);
  const auto* lows = reinterpret_cast<const T*>(states.data);
  if (join_small_sums(lows, lows + states.stride, size, column.data<T>())) return column;
  for (size_t i = 0; i < size; ++i) {
    if (__builtin_add_overflow(wide_sum_at<T>(states, i), 0, column.data<T>() + i)) {
      throw error(sqlstate::out_of_range, "{} overflow in sum", type_name(type))
          .with_hint("Sum the values as doubles, as in sum(double(v)).");
    }
  }
  return column;
}

Fold::Finish finish_of(FoldKind kind, TypeId input) {
  switch (kind) {
    case FoldKind::Count: return finish_count;
    case FoldKind::Mean: return finish_mean;
    case FoldKind::Variance: return finish_variance<false>;
    case FoldKind::Deviation: return finish_variance<true>;
    case FoldKind::Sum:
      if (input == TypeId::Int64) return finish_integer_sum<int64_t, TypeId::Int64>;
      if (input == TypeId::UInt64) return finish_integer_sum<uint64_t, TypeId::UInt64>;
      return finish_as_is<TypeId::Double, 0>;
    default: return input == TypeId::Int64 ? finish_as_is<TypeId::Int64, 1> : finish_as_is<TypeId::Double, 1>;
  }
}

Fold make_fold(FoldKind kind, TypeId input) {
  Fold fold = simd::has_eight_lanes() ? folding::kernels_of<8>(kind, input) : folding::kernels_of<4>(kind, input);
  fold.finish = finish_of(kind, input);
  fold.needs_counts = kind == FoldKind::Mean;
  if (kind == FoldKind::Mean) {
    fold.finish_in_place = [](double* sums, const double* counts, size_t size) { divide(sums, counts, sums, size); };
  } else if (kind != FoldKind::Count && fold.planes == 1 && input != TypeId::Int64) {
    fold.finish_in_place = [](double*, const double*, size_t) {};
  }
  return fold;
}

}  // namespace

__int128 integer_sum_at(Planes states, size_t place) { return wide_sum_at<int64_t>(states, place); }

Buffer mark_fewer(const double* counts, double least, size_t size) {
  if (!any_fewer(counts, least, size)) return {};
  Buffer marks = Buffer::allocate(size);
  fill(marks.as<uint8_t>(), size, [=](size_t i) { return counts[i] < least; });
  return marks;
}

void copy_states(const Fold& fold, Planes to, Planes from, size_t size) {
  for (size_t p = 0; p < fold.planes; ++p) std::copy_n(from.data + p * from.stride, size, to.data + p * to.stride);
}

const Fold& fold_of(FoldKind kind, TypeId input) {
  static constexpr std::array inputs = {TypeId::Double, TypeId::Float, TypeId::Int64, TypeId::UInt64};
  static const auto folds = [] {
    std::array<Fold, (static_cast<size_t>(FoldKind::Product) + 1) * inputs.size()> all;
    for (size_t i = 0; i < all.size(); ++i)
      all[i] = make_fold(static_cast<FoldKind>(i / inputs.size()), inputs[i % inputs.size()]);
    return all;
  }();
  return folds[static_cast<size_t>(kind) * inputs.size() + (std::ranges::find(inputs, input) - inputs.begin())];
}

}  // namespace scidb
