#include "engine/collect/range_keys.h"

#include <algorithm>

#include "engine/bins/bin_function.h"
#include "engine/bins/keys.h"
#include "engine/collect/keyed_rows.h"

namespace scidb {
namespace {

struct KeyRange {
  Key low = INT64_MIN, high = INT64_MAX;
};

// For both, there must be one.
Key next_key(Key key, TypeId type) { return has_real_keys(type) && key == infinity_key ? nan_key : key + 1; }
Key previous_key(Key key, TypeId type) { return has_real_keys(type) && key == nan_key ? infinity_key : key - 1; }

Vector<KeyRange> ranges_of(std::span<const RangeBound> bounds) {
  constexpr KeyRange nothing{INT64_MAX, INT64_MIN};
  Vector<KeyRange> ranges(bounds.front().values.size);
  for (const RangeBound& bound : bounds) {
    const TypeId type = bound.values.type;
    // Decimals that differ can share a key.
    const bool is_strict = bound.is_strict && type != TypeId::Numeric;
    for (size_t row = 0; row < ranges.size(); ++row) {
      checkpoint();
      KeyRange& range = ranges[row];
      const Key key = bound.values.is_missing(row) ? 0 : key_of(bound.values.at(row));
      if (bound.values.is_missing(row) || (is_strict && key == (bound.is_upper ? INT64_MIN : INT64_MAX))) {
        range = nothing;
      } else if (bound.is_upper) {
        range.high = std::min(range.high, is_strict ? previous_key(key, type) : key);
      } else {
        range.low = std::max(range.low, is_strict ? next_key(key, type) : key);
      }
    }
  }
  return ranges;
}

// Where each range starts, and where the values after it do.
Vector<Key> cuts_at(std::span<const KeyRange> ranges, TypeId type) {
  Vector<Key> cuts;
  for (const auto [low, high] : ranges) {
    if (low > high) continue;
    if (low > (has_real_keys(type) ? -infinity_key : INT64_MIN)) cuts.push_back(low);
    if (high < INT64_MAX) cuts.push_back(next_key(high, type));
  }
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  return cuts;
}

// The intervals that a range meets.
Range intervals_of(KeyRange range, std::span<const Key> cuts) {
  checkpoint();
  const auto number = [&](Key key) { return std::ranges::upper_bound(cuts, key) - cuts.begin(); };
  return range.low > range.high ? Range{0, -1} : Range{number(range.low), number(range.high)};
}

}  // namespace

RangeKeys key_by_ranges(ExpressionPtr value, std::span<const RangeBound> bounds, const Batch& rows) {
  const TypeId type = value->type.id;
  const Vector<KeyRange> ranges = ranges_of(bounds);
  Vector<Key> cuts = cuts_at(ranges, type);
  const auto are_listed_too_often = [&] {
    double listings = 0;
    for (const KeyRange range : ranges) listings += static_cast<double>(intervals_of(range, cuts).length());
    const double growth = listings / static_cast<double>(ranges.size());
    return growth > 1 && !KeyedRows::fit(listings, growth * static_cast<double>(byte_size(rows)));
  };
  bool is_exact = type != TypeId::Numeric;
  for (; are_listed_too_often(); is_exact = false) {
    for (size_t cut = 0; cut < cuts.size() / 2; ++cut) cuts[cut] = cuts[2 * cut + 1];
    cuts.resize(cuts.size() / 2);
  }

  ColumnBuilder keys(TypeId::Int32);
  Vector<Row> listed;
  for (size_t row = 0; row < ranges.size(); ++row) {
    const Range intervals = intervals_of(ranges[row], cuts);
    for (int64_t interval = intervals.low; interval <= intervals.high; ++interval) {
      keys.push(static_cast<int32_t>(interval));
      listed.push_back(row);
    }
  }
  if (listed.empty()) {
    keys.push_missing();
    listed.push_back(no_row);
  }
  Batch keyed = take(rows, listed);
  keyed.insert(keyed.begin(), keys.finish());
  return {bin_of(std::move(value), cuts), std::move(keyed), is_exact};
}

}  // namespace scidb
