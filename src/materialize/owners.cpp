#include "materialize/owners.h"

#include <algorithm>

namespace scidb::materializing {
namespace {

// Sorts the new keys among the stored ones.
class OwnerSearch {
 public:
  OwnerSearch(const Plan& plan, const StoredSegments& stored)
      : plan_(plan), stored_(stored), keys_(plan.keys(plan.key)) {}

  Vector<int32_t> find(const RowSet& new_keys) const {
    if (Rows ends = plan_.is_key_sorted ? disjoint_ranges() : nullptr) return search(std::move(ends), new_keys, true);
    const std::vector<ValueBounds> bounds = bounds_of(new_keys, plan_.fields, plan_.key);
    if (!is_in_key_order()) {
      // A key that goes on is likely to be in its segment's last chunk.
      std::vector<Range> last_chunks;
      for (const StoredSegments::Extent& extent : stored_.extents()) {
        if (!extent.chunks.empty()) last_chunks.push_back(extent.chunks.back());
      }
      Vector<int32_t> owners = search(stored_keys(last_chunks, bounds), new_keys, false);
      if (std::all_of(owners.begin(), owners.end(), [](int32_t owner) { return owner >= 0; })) return owners;
    }
    return search(stored_keys({Range()}, bounds), new_keys, false);
  }

 private:
  static constexpr int32_t new_key = -1;

  bool is_in_key_order() const { return plan_.order.empty() || plan_.is_key_sorted; }

  // `keys` has stored keys with their segments: the two ends of each segment, if the search is by range.
  Vector<int32_t> search(Rows keys, const RowSet& new_keys, bool is_by_range) const {
    for_each_batch(new_keys, [&](const Batch& batch, int64_t first) {
      keys->add(tagged(batch, new_key), max_coordinate + first);
    });
    keys->close();
    keys = sort_by(std::move(keys), keys_);
    const Marks starts = mark_runs(*keys, keys_);

    Vector<int32_t> owners;
    size_t settled = 0;
    int32_t previous = new_key, gap = -1;
    read_rows(*keys, 0, keys->size(), [&](const Batch& batch, int64_t first) {
      for (size_t row = 0; row < row_count(batch); ++row) {
        const auto segment = static_cast<int32_t>(batch.back().data<int64_t>()[row]);
        if (segment == new_key) {
          const bool is_stored = !starts.has(first + static_cast<int64_t>(row));
          owners.push_back(is_stored ? previous : gap);
          continue;
        }
        if (is_by_range && segment == previous)
          std::fill(owners.begin() + static_cast<ptrdiff_t>(settled), owners.end(), segment);
        settled = owners.size();
        previous = segment;
        gap -= is_by_range;
      }
    });
    return owners;
  }

  static Batch tagged(Batch keys, int64_t segment) {
    keys.push_back(Column::repeat(Value::integer(segment), row_count(keys)));
    return keys;
  }

  // Both ends of each segment, or null if two segments overlap.
  Rows disjoint_ranges() const {
    std::vector<Batch> ranges;
    for (int64_t segment = 0; segment < std::ssize(stored_.extents()); ++segment) {
      if (stored_.extents()[segment].rows > 0)
        ranges.push_back(tagged(stored_.key_range(segment, plan_.fields, plan_.key), segment));
    }
    Rows rows = std::make_shared<RowSet>();
    if (ranges.empty()) return rows;
    const Batch ends = concatenate(ranges);
    const Vector<Row> order = order_by(ends, keys_);
    for (size_t place = 0; place < order.size(); place += 2) {
      if (order[place] / 2 != order[place + 1] / 2) return nullptr;
    }
    rows->add(ends, 0);
    return rows;
  }

  Rows stored_keys(const std::vector<Range>& ranges, const std::vector<ValueBounds>& bounds) const {
    Rows rows = std::make_shared<RowSet>();
    for (const Range positions : ranges) {
      stored_.read(positions, plan_.key, bounds, [&](Batch batch, Coordinate first) {
        batch.pop_back();
        rows->add(tagged(distinct_keys(batch), segment_of(first)), first);
      });
    }
    return rows;
  }

  Batch distinct_keys(const Batch& keys) const {
    if (is_in_key_order()) return without_repeats(keys);
    Keys by_bits;
    for (const size_t column : plan_.key) by_bits.push_back({column});
    return without_repeats(take(keys, order_by(keys, by_bits)));
  }

  const Plan& plan_;
  const StoredSegments& stored_;
  Keys keys_;
};

}  // namespace

Vector<int32_t> find_owners(const Plan& plan, const StoredSegments& stored, const RowSet& new_keys) {
  return OwnerSearch(plan, stored).find(new_keys);
}

}  // namespace scidb::materializing
