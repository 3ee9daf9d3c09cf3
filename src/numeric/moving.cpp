#include "numeric/moving.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "array/lanes.h"
#include "array/memory.h"
#include "array/read_ahead.h"
#include "engine/aggregate/slide.h"

namespace scidb::numeric {
namespace {

// A window's values in two heaps, whose tops are its two middle values. Each value has a slot, by which it is replaced.
class MedianWindow {
 public:
  // It starts full of zeros.
  explicit MedianWindow(size_t width) : lower_size_((width + 1) / 2), entries_(width), places_(width) {
    for_each_index(width, [&](size_t slot) { put(slot, {0, slot}); });
  }

  void replace(size_t slot, double value) {
    const Heap lower{0, lower_size_}, upper{lower_size_, entries_.size() - lower_size_};
    const bool is_lower = places_[slot] < lower_size_;
    const Heap own = is_lower ? lower : upper, other = is_lower ? upper : lower;
    const Entry entry{is_lower ? -value : value, slot};
    if (other.size == 0 || -entry.key <= entries_[other.first].key)
      return settle(own, places_[slot] - own.first, entry);
    // The value belongs in the other half, whose top comes over in exchange.
    const Entry top = entries_[other.first];
    settle(own, places_[slot] - own.first, {-top.key, top.slot});
    settle(other, 0, {-entry.key, slot});
  }

  double median() const {
    const double below = 0 - entries_[0].key;
    if (entries_.size() % 2 == 1) return below;
    return below / 2 + entries_[lower_size_].key / 2;
  }

 private:
  // The lower half holds its values negated, so both heaps keep their least key on top.
  struct Entry {
    double key;
    size_t slot;
  };
  struct Heap {
    size_t first, size;
  };

  void put(size_t place, Entry entry) {
    entries_[place] = entry;
    places_[entry.slot] = place;
  }

  void settle(Heap heap, size_t hole, Entry entry) {
    const Entry* nodes = &entries_[heap.first];
    for (; hole > 0 && entry.key < nodes[(hole - 1) / 2].key; hole = (hole - 1) / 2)
      put(heap.first + hole, nodes[(hole - 1) / 2]);
    for (size_t child = 2 * hole + 1; child < heap.size; child = 2 * hole + 1) {
      child += child + 1 < heap.size && nodes[child + 1].key < nodes[child].key;
      if (nodes[child].key >= entry.key) break;
      put(heap.first + hole, nodes[child]);
      hole = child;
    }
    put(heap.first + hole, entry);
  }

  size_t lower_size_;
  Vector<Entry> entries_;
  Vector<size_t> places_;  // of each slot's entry
};

// Up to this width, adding up each window anew takes no longer than the division that follows.
constexpr size_t widest_summed = 16;

// Several vectors at once, since each sum waits for the one before it.
template <size_t lanes, size_t... vector>
void average_group(const double* values, size_t width, double* into, std::index_sequence<vector...>) {
  using V = simd::VectorOf<double, lanes>;
  V sums[] = {simd::load_lanes<V>(values + vector * lanes)...};
  for (size_t tap = 1; tap < width; ++tap) ((sums[vector] += simd::load_lanes<V>(values + tap + vector * lanes)), ...);
  (simd::store_lanes(into + vector * lanes, sums[vector] / static_cast<double>(width)), ...);
}

template <size_t lanes, size_t vectors>
SCIDB_SIMD void average_plainly(ValueRuns values, size_t width, Runs<double> into) {
  constexpr size_t group = lanes * vectors;
  for (size_t run = 0; run < into.count; ++run) {
    // The last group may overlap the one before it.
    for (size_t first = 0; first < into.length; first += group) {
      const size_t at = std::min(first, into.length - group);
      read_ahead(&values[run][at], page_bytes, group * sizeof(double));
      average_group<lanes>(&values[run][at], width, &into[run][at], std::make_index_sequence<vectors>());
    }
  }
}

}  // namespace

void moving_weighted_sum(Values values, Values weights, std::span<double> into) {
  for_each_piece(into.size(), [&](size_t first, size_t count) {
    std::fill_n(&into[first], count, 0.0);
    add_sliding_dots(weights, &values[first], into.subspan(first, count));
  });
}

void moving_average(ValueRuns values, size_t width, Runs<double> into) {
  if (width <= widest_summed) {
    return for_each_piece(into.length, [&](size_t first, size_t count) {
      const ValueRuns from = values.part(first, count + width - 1);
      const Runs<double> means = into.part(first, count);
      if (count >= 16) return average_plainly<4, 4>(from, width, means);
      count >= 4 ? average_plainly<4, 1>(from, width, means) : average_plainly<1, 1>(from, width, means);
    });
  }
  for (size_t run = 0; run < into.count; ++run) {
    const Stage points({const_cast<double*>(values[run].data()), 0});
    const Stage sums = slide(fold_of(FoldKind::Sum), points, {values.length, into.length, width, 0}, 1);
    for_each_index_in_lanes(into.length, [=, sum = sums.planes.data, means = into[run]](size_t row) {
      means[row] = sum[row] / static_cast<double>(width);
    });
  }
}

Vector<double> moving_average(Values values, size_t width) {
  Vector<double> means(values.size() - width + 1);
  moving_average(ValueRuns::of(values), width, Runs<double>::of(means));
  return means;
}

void moving_median(Values values, size_t width, std::span<double> into) {
  MedianWindow window(width);
  size_t slot = 0, spoiled_until = 0;
  for_each_index(into.size() + width - 1, [&](size_t point) {
    if (std::isnan(values[point])) {
      spoiled_until = point + width;
    } else {
      window.replace(slot, values[point]);
    }
    if (++slot == width) slot = 0;
    if (point + 1 < width) return;
    into[point + 1 - width] = point < spoiled_until ? std::numeric_limits<double>::quiet_NaN() : window.median();
  });
}

void smooth_levels(ValueRuns values, double alpha, std::span<double> levels, Runs<double> before) {
  for_each_piece(values.length, [&](size_t first, size_t count) {
    // Copies stay in registers.
    const double weight = alpha;
    for (size_t run = 0; run < levels.size(); ++run) {
      double reached = levels[run];
      double* written = &before[run][first];
      for (const double value : values[run].subspan(first, count)) {
        *written++ = reached;
        // A step from a huge level would lose the value.
        reached = weight == 1 ? value : reached + weight * (value - reached);
      }
      levels[run] = reached;
    }
  });
}

std::vector<double> henderson_weights(size_t length) {
  const double reach = static_cast<double>(length - 1) / 2, span = reach + 2;
  std::vector<double> weights(length);
  for (size_t place = 0; place < length; ++place) {
    const double square = std::pow(static_cast<double>(place) - reach, 2);
    weights[place] = ((span - 1) * (span - 1) - square) * (span * span - square) * ((span + 1) * (span + 1) - square) *
                     (3 * span * span - 16 - 11 * square);
  }
  return weights;
}

}  // namespace scidb::numeric
