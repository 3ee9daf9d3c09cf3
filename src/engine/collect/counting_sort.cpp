#include "engine/collect/counting_sort.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>

#include "array/tile_ops.h"

namespace scidb {
namespace {

constexpr int64_t counted_part_rows = 65536;

// For each value after `flip`, in rising order, the count of rows up to it. Empty if a value is missing.
template <class Bits>
Vector<int64_t> cumulative_counts(const RowSet& rows, size_t column, Bits flip) {
  std::vector<Vector<int64_t>> tallies(std::min<size_t>(host().thread_count(), rows.batch_count()));
  std::atomic<bool> any_missing = false;
  parallel_for(tallies.size(), [&](size_t task) {
    tallies[task].resize(size_t{1} << 8 * sizeof(Bits));
    int64_t* counts = tallies[task].data();
    for (size_t batch = task; batch < rows.batch_count() && !any_missing; batch += tallies.size()) {
      checkpoint();
      const Column values = rows.batch(batch)[column];
      if (values.has_missing()) any_missing = true;
      for (const Bits bits : std::span(values.data<Bits>(), values.size)) ++counts[bits ^ flip];
    }
  });
  if (any_missing) return {};
  Vector<int64_t> ends = std::move(tallies[0]);
  for (const Vector<int64_t>& more : std::span(tallies).subspan(1))
    std::transform(ends.begin(), ends.end(), more.begin(), ends.begin(), std::plus());
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  return ends;
}

template <class Bits>
bool count_and_repeat(const RowSet& rows, SortKey key, const Batch& first, FunctionRef<void(int64_t, Batch)> visit,
                      Range wanted) {
  const TypeId type = first[key.column].type;
  const auto flip = static_cast<Bits>((is_signed(type) ? 1 << (8 * sizeof(Bits) - 1) : 0) ^ (key.descending ? -1 : 0));
  const Vector<int64_t> ends = cumulative_counts(rows, key.column, flip);
  if (ends.empty()) return false;
  parallel_for((rows.size() - 1) / counted_part_rows + 1, [&](size_t number) {
    const int64_t start = static_cast<int64_t>(number) * counted_part_rows;
    const int64_t end = std::min(rows.size(), start + counted_part_rows);
    if (intersect(wanted, Range{start, end - 1}).empty()) return;
    Batch part(first.size());
    part[key.column] = Column::allocate(type, end - start);
    auto* out = part[key.column].data<Bits>();
    size_t value = std::upper_bound(ends.begin(), ends.end(), start) - ends.begin();
    for (int64_t row = start; row < end; row = ends[value++])
      out = std::fill_n(out, std::min(ends[value], end) - row, static_cast<Bits>(value ^ flip));
    visit(start, std::move(part));
  });
  return true;
}

}  // namespace

bool sort_by_counting(const RowSet& rows, SortKey key, FunctionRef<void(int64_t, Batch)> visit, Range wanted) {
  constexpr size_t memory_for_each_thread = size_t{4} << 20;
  if (rows.size() < counted_part_rows || memory_limit() / host().thread_count() < memory_for_each_thread) return false;
  const Batch first = rows.batch(0, 0, 1);
  const size_t width = width_of(first[key.column].type);
  if (width > 2 || std::count_if(first.begin(), first.end(), [](const Column& column) { return bool(column); }) != 1)
    return false;
  return (width == 1 ? count_and_repeat<uint8_t> : count_and_repeat<uint16_t>)(rows, key, first, visit, wanted);
}

}  // namespace scidb
