// Small windows are sorted side by side, each in a lane. A large one slides, as a set of its values' ranks.
#include "engine/nodes/median_windows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "array/simd.h"
#include "array/tile_ops.h"
#include "engine/aggregate/accumulators.h"
#include "engine/collect/ordering.h"
#include "engine/runtime.h"

namespace scidb {
namespace {

constexpr double largest_sorted_window = 64;

Vector<size_t> rows_of(const Box& part, const WindowLayout& layout) {
  Vector<size_t> rows;
  Point at = low_corner(part);
  do {
    if (rows.size() % piece_rows == 0) checkpoint();
    rows.push_back(offset_at(at, layout.strides));
  } while (next_point(at, part));
  return rows;
}

struct alignas(64) WindowLanes : std::array<double, 32> {};
using Comparisons = Vector<std::pair<uint8_t, uint8_t>>;

// Batcher's merge exchange.
Comparisons sorting_network(size_t size) {
  Comparisons network;
  const size_t top = std::bit_ceil(size) / 2;
  for (size_t bit = top; bit > 0; bit /= 2) {
    for (size_t span = top, side = 0, distance = bit; distance > 0; distance = span - bit, span /= 2, side = bit) {
      for (size_t place = 0; place + distance < size; ++place) {
        if ((place & bit) == side) network.emplace_back(place, place + distance);
      }
    }
  }
  return network;
}

// `weights` has 1 for a value, 0 for a gap, and NaN for a NaN. Both are read from each offset on.
SCIDB_WIDE_SIMD void sort_windows(const double* values, const double* weights, std::span<const size_t> offsets,
                                  const Comparisons& network, WindowLanes* sorted, WindowLanes& counts) {
  WindowLanes sums{};
  for (size_t place = 0; place < offsets.size(); ++place) {
    std::copy_n(values + offsets[place], sums.size(), sorted[place].begin());
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += weights[offsets[place] + lane];
  }
  counts = sums;
  for (const auto& [first, second] : network) {
    double *lower = sorted[first].data(), *upper = sorted[second].data();
#pragma omp simd
    for (size_t lane = 0; lane < sums.size(); ++lane) {
      const double a = lower[lane], b = upper[lane];
      lower[lane] = b < a ? b : a;
      upper[lane] = b > a ? b : a;
    }
  }
}

// A gap counts as infinity, so it sorts last.
void sort_each_window(const Column& column, const WindowLayout& layout, const Column& medians) {
  WindowLanes counts;
  Vector<double> values(column.size + counts.size(), INFINITY), weights(values.size(), 0);
  for (size_t row = 0; row < column.size; ++row) {
    if (column.is_missing(row)) continue;
    values[row] = column.data<double>()[row];
    weights[row] = std::isnan(values[row]) ? NAN : 1;
  }
  const Vector<size_t> offsets = rows_of(layout.window, layout);
  const Comparisons network = sorting_network(offsets.size());
  Vector<WindowLanes> sorted(offsets.size());
  for (size_t first = 0, end = column.size - offsets.back(); first < end; first += counts.size()) {
    checkpoint();
    sort_windows(&values[first], &weights[first], offsets, network, sorted.data(), counts);
    for (size_t lane = 0; lane < std::min(counts.size(), end - first); ++lane) {
      const size_t count = counts[lane] > 0 ? static_cast<size_t>(counts[lane]) : 0;
      medians.data<double>()[first + lane] =
          count == 0 ? NAN : midpoint_of(sorted[(count - 1) / 2][lane], sorted[count / 2][lane]);
      medians.missing_bytes()[first + lane] = counts[lane] == 0;
    }
  }
}

// Some rows of a column, as a bit for each rank. The gaps rank first, and then the NaNs.
class RankedRows {
 public:
  explicit RankedRows(const Column& column)
      : values_(column.data<double>()),
        order_(sorted_order({column}, std::array{SortKey{0}})),
        ranks_(column.size),
        bits_(column.size / 64 + 1) {
    for (size_t rank = 0; rank < order_.size(); ++rank) ranks_[order_[rank]] = static_cast<Row>(rank);
    const auto count_first = [&](auto test) { return std::ranges::partition_point(order_, test) - order_.begin(); };
    first_nan_ = count_first([&](Row row) { return column.is_missing(row); });
    first_number_ = count_first([&](Row row) { return column.is_missing(row) || std::isnan(values_[row]); });
  }

  // Adds the rows at these offsets, or with a `change` of -1 removes them.
  void toggle(size_t first, std::span<const size_t> offsets, int64_t change) {
    int64_t gaps = 0, no_numbers = 0, below = 0;
    for (const size_t offset : offsets) {
      const Row rank = ranks_[first + offset];
      bits_[rank / 64] ^= uint64_t{1} << rank % 64;
      gaps += rank < first_nan_;
      no_numbers += rank < first_number_;
      below += rank / 64 < word_;
    }
    gaps_ += change * gaps;
    nans_ += change * (no_numbers - gaps);
    below_ += change * below;
    size_ += change * std::ssize(offsets);
  }

  void write_median(const Column& medians, size_t row) {
    const int64_t count = size_ - gaps_;
    medians.missing_bytes()[row] = count == 0;
    double& median = medians.data<double>()[row];
    median = count == 0 || nans_ > 0 ? NAN : value_at(gaps_ + count / 2);
    if (count % 2 == 0 && !std::isnan(median)) median = midpoint_of(value_at(gaps_ + count / 2 - 1), median);
  }

 private:
  // It is near the one that was asked for last.
  double value_at(int64_t place) {
    while (below_ > place) below_ -= std::popcount(bits_[--word_]);
    while (below_ + std::popcount(bits_[word_]) <= place) below_ += std::popcount(bits_[word_++]);
    uint64_t bits = bits_[word_];
    for (int64_t passed = below_; passed < place; ++passed) bits &= bits - 1;
    return values_[order_[word_ * 64 + std::countr_zero(bits)]];
  }

  const double* values_;
  Vector<Row> order_, ranks_;
  Vector<uint64_t> bits_;
  Row first_nan_ = 0, first_number_ = 0;
  size_t word_ = 0;
  int64_t below_ = 0;  // the rows in the words before `word_`
  int64_t size_ = 0, gaps_ = 0, nans_ = 0;
};

// `rows` holds all of the first window but its last slab, which lies `lead` rows on, and is left so for the next.
SCIDB_SIMD void slide_ranks(RankedRows& rows, std::span<const size_t> slab, size_t first, size_t count, size_t stride,
                            size_t lead, const Column& medians) {
  for (size_t row = first; count-- > 0; row += stride) {
    rows.toggle(row + lead, slab, 1);
    rows.write_median(medians, row);
    rows.toggle(row, slab, -1);
  }
}

// Along its longest side, so that the fewest rows come and go.
void slide_each_window(const Column& column, const WindowLayout& layout, const Column& medians) {
  const size_t axis = std::ranges::max_element(layout.window, {}, &Range::high) - layout.window.begin();
  const auto flattened = [&](Box box) {
    box[axis] = {0, 0};
    return rows_of(box, layout);
  };
  const Vector<size_t> slab = flattened(layout.window);
  const size_t stride = layout.strides[axis], lead = layout.window[axis].high * stride;
  const size_t length = layout.starts[axis].length(), steps_at_once = 1 + piece_rows / slab.size();
  RankedRows rows(column);
  const auto toggle_lead = [&](size_t first, int64_t change) {
    for (size_t row = first; row < first + lead; row += stride) {
      checkpoint();
      rows.toggle(row, slab, change);
    }
  };
  for (const size_t line : flattened(layout.starts)) {
    toggle_lead(line, 1);
    for (size_t step = 0; step < length; step += steps_at_once) {
      checkpoint();
      slide_ranks(rows, slab, line + step * stride, std::min(steps_at_once, length - step), stride, lead, medians);
    }
    toggle_lead(line + length * stride, -1);
  }
}

}  // namespace

Column median_windows(const Column& values, const WindowLayout& layout) {
  Column medians = Column::allocate(TypeId::Double, values.size);
  medians.missing = Buffer::allocate(values.size);
  (volume(layout.window) <= largest_sorted_window ? sort_each_window : slide_each_window)(values, layout, medians);
  return medians;
}

}  // namespace scidb
