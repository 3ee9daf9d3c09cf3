// Sorting rows that fit in memory, in AFL's order: missing, NaN, then the rest.
#pragma once

#include <span>

#include "engine/collect/batch_store.h"

namespace scidb {

struct SortKey {
  size_t column;
  bool descending = false;
};

void sort_words(uint64_t* words, size_t size);

// A uint64 for each value that never falls as the values rise. It is 0 for a missing value. Present numbers are equal
// when their codes are; for text the code only covers the first bytes.
Column order_codes(const Column& column, bool descending = false);

// Lists the rows whose order codes are from `low` to `low + width`, and counts those, the ones below and the NaNs.
// No value may be missing.
struct BetweenCounts {
  size_t below = 0, inside = 0, nans = 0;
};
BetweenCounts rows_between(const Column& column, uint64_t low, uint64_t width, Row* rows);

// The stable permutation that sorts the rows.
Vector<Row> sorted_order(const Batch& batch, std::span<const SortKey> keys);
Batch sort_batch(Batch batch, std::span<const SortKey> keys);

// How many of the leading keys each row shares with the one before it; 0 for the first row. At most 255 keys.
Column shared_keys(const Batch& batch, std::span<const SortKey> keys);

}  // namespace scidb
