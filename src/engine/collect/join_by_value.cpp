#include <algorithm>
#include <numeric>

#include "engine/collect/by_value.h"
#include "engine/collect/key_table.h"

namespace scidb {
namespace {

struct Side {
  explicit Side(const JoinSide& side)
      : rows(collect_rows(side.node, side.keys + side.values, TileReader::Order::Any)),
        keys(side.keys.size()),
        width(side.keys.size() + side.values.size()),
        keeps_unmatched(side.keeps_unmatched) {
    std::iota(keys.begin(), keys.end(), 0);
  }

  // Without the columns that were only added for comparing.
  Batch shown(const Batch& batch, std::span<const Row> picked) const {
    return take(std::span(batch).first(width), picked);
  }

  std::shared_ptr<RowSet> rows;
  std::vector<size_t> keys;
  size_t width;
  bool keeps_unmatched;
};

// The rows of a batch, chained by key.
struct Chains {
  explicit Chains(const Batch& keys) {
    const Vector<Row> numbers = table.insert(keys);
    first.assign(table.size(), no_row);
    next.resize(numbers.size());
    for (size_t row = numbers.size(); row-- > 0;) {
      if (numbers[row] != no_row) next[row] = std::exchange(first[numbers[row]], row);
    }
  }

  KeyTable table;
  Vector<Row> first, next;
};

// Joins one bucket of each side. A bucket of the smaller side is nearly always one batch; where one key makes it
// larger, the other side's bucket is read once for each batch.
class BucketJoin {
 public:
  using Emit = FunctionRef<void(Batch small, Batch large)>;

  BucketJoin(const Side& small, const Side& large, Emit emit) : small_(small), large_(large), emit_(emit) {}

  void run(const Buckets& small, const Buckets& large, size_t bucket) const {
    Vector<uint8_t> large_matched(large.size(bucket));
    const auto for_each_large = [&](FunctionRef<void(const Batch&, uint8_t*)> visit) {
      uint8_t* matched = large_matched.data();
      large.for_each_batch(
          bucket, [&](const Batch& batch) { visit(batch, std::exchange(matched, matched + row_count(batch))); });
    };
    small.for_each_batch(bucket, [&](const Batch& indexed) {
      const Chains chains(pick_columns(indexed, small_.keys));
      Vector<uint8_t> small_matched(row_count(indexed));
      for_each_large(
          [&](const Batch& batch, uint8_t* matched) { pair(chains, indexed, small_matched.data(), batch, matched); });
      if (small_.keeps_unmatched) emit_(unmatched(small_, indexed, small_matched.data()), {});
    });
    if (!large_.keeps_unmatched) return;
    for_each_large([&](const Batch& batch, const uint8_t* matched) { emit_({}, unmatched(large_, batch, matched)); });
  }

 private:
  static Batch unmatched(const Side& side, const Batch& batch, const uint8_t* matched) {
    Vector<Row> rows;
    for (size_t row = 0, size = row_count(batch); row < size; ++row) {
      if (matched[row] == 0) rows.push_back(row);
    }
    return side.shown(batch, rows);
  }

  void pair(const Chains& chains, const Batch& small, uint8_t* small_matched, const Batch& large,
            uint8_t* large_matched) const {
    Vector<Row> small_rows, large_rows;
    const auto flush = [&] {
      checkpoint();
      emit_(small_.shown(small, small_rows), large_.shown(large, large_rows));
      small_rows.clear();
      large_rows.clear();
    };
    const Vector<Row> numbers = chains.table.find(pick_columns(large, large_.keys));
    for (size_t row = 0; row < numbers.size(); ++row) {
      if (numbers[row] == no_row) continue;
      for (Row partner = chains.first[numbers[row]]; partner != no_row; partner = chains.next[partner]) {
        small_matched[partner] = large_matched[row] = 1;
        small_rows.push_back(partner);
        large_rows.push_back(row);
        if (small_rows.size() == 2 * piece_rows) flush();
      }
    }
    flush();
  }

  const Side &small_, &large_;
  Emit emit_;
};

}  // namespace

void join_by_value(const JoinSide& left, const JoinSide& right, FunctionRef<void(Batch, Batch, uint64_t)> visit) {
  Side small(left), large(right);
  for (size_t key = 0; key < left.keys.size(); ++key) {
    make_comparable(left.keys[key]->type,
                    {{{small.rows.get(), &small.keys[key]}, {large.rows.get(), &large.keys[key]}}});
  }
  const bool swapped = small.rows->bytes() > large.rows->bytes();
  if (swapped) std::swap(small, large);
  const size_t count = std::max(2 * bucket_count(small.rows->size(), small.rows->bytes()) - 1,
                                bucket_count(large.rows->size(), large.rows->bytes()));
  const Buckets small_buckets = hash_buckets(*small.rows, small.keys, count);
  const Buckets large_buckets = hash_buckets(*large.rows, large.keys, count);
  parallel_for(count, [&](size_t bucket) {
    const auto emit = [&](Batch from_left, Batch from_right) {
      if (swapped) std::swap(from_left, from_right);
      if (row_count(from_left) + row_count(from_right) > 0) visit(std::move(from_left), std::move(from_right), bucket);
    };
    BucketJoin(small, large, emit).run(small_buckets, large_buckets, bucket);
  });
}

}  // namespace scidb
