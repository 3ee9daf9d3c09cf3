// Aggregates whose state is a few numbers that combine associatively. One set of SIMD kernels for each serves
// aggregate, regrid and window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "array/column.h"
#include "engine/aggregate/frames.h"

namespace scidb {

// States side by side: part p of state i is the 8 bytes at data[p * stride + i].
struct Planes {
  Planes operator+(size_t states) const { return {data + states, stride}; }

  double* data;
  size_t stride;
};

// Input values, and a byte for each that is not zero if it is to be left out. Either may be null.
struct Values {
  Values(const Column& column, const Buffer& skip)
      : data(column.data<char>()), width(column ? width_of(column.type) : 0), skip(skip.as<uint8_t>()) {}
  template <class T>
  Values(const T* numbers, const uint8_t* skip)
      : data(reinterpret_cast<const char*>(numbers)), width(sizeof(T)), skip(skip) {}
  Values operator+(size_t rows) const {
    Values later = *this;
    later.data += rows * width;
    if (skip) later.skip += rows;
    return later;
  }

  const char* data;
  size_t width;
  const uint8_t* skip;
};

class Fold {
 public:
  size_t planes;
  bool state_is_value;  // lifting unmasked values would only copy them

  void (*clear)(Planes states, size_t size);
  // One state for each value.
  void (*lift)(Planes states, Values values, size_t size);
  // `out` may be `a`.
  void (*combine)(Planes out, Planes a, Planes b, size_t size);
  // The same for any number of parts, in one pass.
  void (*combine_all)(Planes out, std::span<const Planes> parts, size_t size);
  // `next` is combined onto `prefix`, into `extended`, and that onto `suffix`, into `out`.
  void (*extend)(Planes out, Planes suffix, Planes extended, Planes prefix, Planes next, size_t size);
  // For each width from 2 on, the windows that start at each of `size` states, at least 8. Only some folds have them.
  // They help `lift` to read ahead of the values that it last took. Sums are divided by any `divisors`.
  std::span<void (*const)(double* out, const double* states, size_t size, const char* lifted, const double* divisors)>
      short_windows = {};
  // Running states within blocks of `block` states that lie `step` apart, from each block's end and from its start.
  // The step is a multiple of 4, and divides the size.
  void (*scan_blocks)(Planes suffixes, Planes prefixes, Planes states, size_t size, size_t block, size_t step);
  // Running states along the middle of [outer][length][inner], continuing from the [outer][inner] states `before`.
  // `out` may be `states`.
  void (*scan)(Planes out, Planes states, Planes before, size_t outer, size_t length, size_t inner);
  // A state for each frame. `states` are overwritten.
  void (*combine_frames)(Planes out, Planes states, Frames frames);

  // All values into one state.
  void (*add_run)(Planes state, Values values, size_t size);
  // Each `block` neighbours into one state, for blocks too short to be worth add_run. The first lacks `phase` values.
  void (*add_blocks)(Planes states, Values values, size_t size, size_t block, size_t phase);
  // Rows of `width` values, `stride` apart, each into the same `width` states.
  void (*add_rows)(Planes states, Values values, size_t width, size_t rows, size_t stride);
  void (*add_scattered)(Planes states, Values values, const Row* groups, size_t size);
  // As add_blocks, of states.
  void (*merge_blocks)(Planes states, Planes others, size_t size, size_t block, size_t phase);
  void (*merge_scattered)(Planes states, Planes others, const Row* groups, size_t size);

  // `counts` tells how many values each state has seen. Unless it `needs_counts`, null means at least one each.
  using Finish = Column (*)(Planes states, const double* counts, size_t size);
  Finish finish = nullptr;
  bool needs_counts = false;
  // The same where each state has seen a value. Null unless a state then becomes a double where it lies.
  void (*finish_in_place)(double* states, const double* counts, size_t size) = nullptr;

  Fold finished_by(Finish other) const {
    Fold fold = *this;
    fold.finish = other;
    fold.needs_counts = true;
    fold.finish_in_place = nullptr;
    return fold;
  }
};

// Room for states, not cleared, and for a vector more.
class FoldStates {
 public:
  FoldStates() = default;
  FoldStates(const Fold& fold, size_t size)
      : stride_((size + 15) & ~size_t{7}), buffer_(Buffer::allocate(stride_ * fold.planes, sizeof(double))) {}

  Planes planes() const { return {buffer_.as<double>(), stride_}; }
  const Buffer& buffer() const { return buffer_; }
  explicit operator bool() const { return static_cast<bool>(buffer_); }

 private:
  size_t stride_ = 0;
  Buffer buffer_;
};

// A byte for each count, 1 if it is below `least`. Null if none is.
Buffer mark_fewer(const double* counts, double least, size_t size);
void copy_states(const Fold& fold, Planes to, Planes from, size_t size);

// The results of an aggregate that has a fold, in its type.
struct Aggregate;
Column finish_fold(const Aggregate& aggregate, Planes states, const double* counts, size_t size);

enum class FoldKind { Count, Sum, Mean, Variance, Deviation, Least, Greatest, WatchedSum, LeastNumber, Product };

// Sums take Double, Float, Int64 and UInt64; Least and Greatest the first three; the last three kinds only Double; the
// others Double and Float. A count reads no values. The results have the input's type for integers and are else
// doubles.
const Fold& fold_of(FoldKind kind, TypeId input = TypeId::Double);
// A state of the sum of Int64, which may be too large for one.
__int128 integer_sum_at(Planes states, size_t place);

}  // namespace scidb
