// Many values are reduced to one in a narrow type, and the wide fold gets only that.
#include "engine/aggregate/narrow_folds.h"

#include <algorithm>
#include <array>
#include <limits>

#include "array/simd.h"

namespace scidb {
namespace {

// The sum of this many values fits a Partial.
constexpr size_t most_reduced = 32768;
constexpr size_t line_size = 1024;

template <class T>
struct Total {
  using Partial = std::conditional_t<sizeof(T) <= 2, int32_t, int64_t>;
  static constexpr T identity = 0;
  static Partial add(Partial sum, T value) { return sum + value; }
};

// A group without values is told by its count, so the identity may be a value too.
template <class T, bool greatest>
struct Furthest {
  using Partial = T;
  static constexpr T identity = greatest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  static T add(T best, T value) { return greatest ? std::max(best, value) : std::min(best, value); }
};

template <class Rule, class T>
T unless_skipped(T value, uint8_t skip) {
  return skip != 0 ? Rule::identity : value;
}

template <class Rule, class T>
SCIDB_WIDE_SIMD typename Rule::Partial reduce_run(const T* values, const uint8_t* skip, size_t size) {
  typename Rule::Partial result = Rule::identity;
  if (skip) {
    for (size_t i = 0; i < size; ++i) result = Rule::add(result, unless_skipped<Rule>(values[i], skip[i]));
  } else {
    for (size_t i = 0; i < size; ++i) result = Rule::add(result, values[i]);
  }
  return result;
}

template <class Rule, class T>
SCIDB_WIDE_SIMD void reduce_rows(const T* values, const uint8_t* skip, size_t width, size_t rows, size_t stride,
                                 typename Rule::Partial* __restrict line) {
  std::fill_n(line, width, Rule::identity);
  for (size_t row = 0, at = 0; row < rows; ++row, at += stride) {
    if (skip) {
      for (size_t i = 0; i < width; ++i)
        line[i] = Rule::add(line[i], unless_skipped<Rule>(values[at + i], skip[at + i]));
    } else {
      for (size_t i = 0; i < width; ++i) line[i] = Rule::add(line[i], values[at + i]);
    }
  }
}

template <class T, class Wide>
SCIDB_WIDE_SIMD void widen(const T* values, size_t size, Wide* __restrict out) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number
  for (size_t i = 0; i < size; ++i) out[i] = values[i];
}

template <class T, FoldKind kind, TypeId wide_type>
class NarrowFold {
 public:
  static const Fold& get() {
    static const Fold narrow = [] {
      Fold fold = wide_fold();
      fold.state_is_value = false;
      fold.lift = lift;
      fold.add_run = add_run;
      fold.add_blocks = add_blocks;
      fold.add_rows = add_rows;
      fold.add_scattered = add_scattered;
      return fold;
    }();
    return narrow;
  }

 private:
  static constexpr bool is_extreme = kind == FoldKind::Least || kind == FoldKind::Greatest;
  using Rule = std::conditional_t<is_extreme, Furthest<T, kind == FoldKind::Greatest>, Total<T>>;
  using Wide = std::conditional_t<wide_type == TypeId::Double, double, int64_t>;

  static const Fold& wide_fold() {
    static const Fold& fold = fold_of(kind, wide_type);
    return fold;
  }
  static const T* numbers(const Values& values) { return reinterpret_cast<const T*>(values.data); }

  // Calls `visit(first, values, count)` with wide copies of the numbers, a line at a time.
  template <class Narrow, class Visit>
  static void widened(const Narrow* narrow, const uint8_t* skip, size_t size, const Visit& visit) {
    std::array<Wide, line_size> line;
    for (size_t first = 0; first < size; first += line_size) {
      const size_t count = std::min(line_size, size - first);
      widen(narrow + first, count, line.data());
      visit(first, Values(line.data(), skip ? skip + first : nullptr), count);
    }
  }

  static void lift(Planes states, Values values, size_t size) {
    widened(numbers(values), values.skip, size,
            [&](size_t first, Values wide, size_t count) { wide_fold().lift(states + first, wide, count); });
  }

  static void add_scattered(Planes states, Values values, const Row* groups, size_t size) {
    widened(numbers(values), values.skip, size, [&](size_t first, Values wide, size_t count) {
      wide_fold().add_scattered(states, wide, groups + first, count);
    });
  }

  static void add_run(Planes state, Values values, size_t size) {
    for (size_t first = 0; first < size; first += most_reduced) {
      const Values part = values + first;
      const Wide result = reduce_run<Rule>(numbers(part), part.skip, std::min(most_reduced, size - first));
      wide_fold().add_run(state, Values(&result, nullptr), 1);
    }
  }

  static void add_blocks(Planes states, Values values, size_t size, size_t block, size_t phase) {
    widened(numbers(values), values.skip, size, [&](size_t first, Values wide, size_t count) {
      wide_fold().add_blocks(states + (phase + first) / block, wide, count, block, (phase + first) % block);
    });
  }

  static void add_rows(Planes states, Values values, size_t width, size_t rows, size_t stride) {
    std::array<typename Rule::Partial, line_size> line;
    for (size_t row = 0; row < rows; row += most_reduced) {
      for (size_t first = 0; first < width; first += line_size) {
        const Values part = values + (row * stride + first);
        const size_t count = std::min(line_size, width - first);
        reduce_rows<Rule>(numbers(part), part.skip, count, std::min(most_reduced, rows - row), stride, line.data());
        widened(line.data(), nullptr, count,
                [&](size_t, Values wide, size_t) { wide_fold().add_rows(states + first, wide, count, 1, count); });
      }
    }
  }
};

template <class T>
const Fold* narrow_fold_of(FoldKind kind, TypeId input) {
  using enum FoldKind;
  switch (kind) {
    case Sum:
      return is_unsigned(input) ? &NarrowFold<T, Sum, TypeId::UInt64>::get()
                                : &NarrowFold<T, Sum, TypeId::Int64>::get();
    case Mean: return &NarrowFold<T, Mean, TypeId::Double>::get();
    case Least: return &NarrowFold<T, Least, TypeId::Double>::get();
    case Greatest: return &NarrowFold<T, Greatest, TypeId::Double>::get();
    default: return nullptr;
  }
}

}  // namespace

const Fold* narrow_fold(FoldKind kind, TypeId input) {
  if (!is_integer(input) && input != TypeId::Bool) return nullptr;
  return with_storage_type(input, [&]<class T>(T) -> const Fold* {
    if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(int64_t)) return narrow_fold_of<T>(kind, input);
    return nullptr;
  });
}

}  // namespace scidb
