#include <algorithm>
#include <numeric>
#include <optional>

#include "engine/collect/by_value.h"
#include "engine/collect/key_table.h"
#include "engine/expression/evaluator.h"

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
  Batch values(const Batch& batch, std::span<const Row> picked) const {
    return take(std::span(batch).first(width).subspan(keys.size()), picked);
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

  // With a test, the large side is the left one.
  BucketJoin(const Side& small, const Side& large, const PairTest& test, Emit emit)
      : small_(small), large_(large), only_first_(test.only_first), emit_(emit) {
    if (test.test) test_.emplace(test.test);
  }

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

  Column test_pairs(const Batch& small, std::span<const Row> small_rows, const Batch& large,
                    std::span<const Row> large_rows) const {
    Batch values = large_.values(large, large_rows);
    std::ranges::move(small_.values(small, small_rows), std::back_inserter(values));
    return test_->evaluate({{}, large_rows.size(), {}, {}, std::move(values)});
  }

  void pair(const Chains& chains, const Batch& small, uint8_t* small_matched, const Batch& large,
            uint8_t* large_matched) const {
    Vector<Row> small_rows, large_rows;
    const auto flush = [&] {
      checkpoint();
      const Column truth = test_ && !large_rows.empty() ? test_pairs(small, small_rows, large, large_rows) : Column();
      size_t kept = 0;
      for (size_t place = 0; place < large_rows.size(); ++place) {
        if (truth && (truth.data<uint8_t>()[place] == 0 || truth.is_missing(place))) continue;
        if (only_first_ && large_matched[large_rows[place]] != 0) continue;
        small_matched[small_rows[kept] = small_rows[place]] = large_matched[large_rows[kept] = large_rows[place]] = 1;
        ++kept;
      }
      emit_(small_.shown(small, std::span(small_rows).first(kept)),
            large_.shown(large, std::span(large_rows).first(kept)));
      small_rows.clear();
      large_rows.clear();
    };
    Vector<Row> partners = chains.table.find(pick_columns(large, large_.keys)), left;
    for (Row row = 0; row < partners.size(); ++row) {
      if (partners[row] == no_row) continue;
      partners[row] = chains.first[partners[row]];
      left.push_back(row);
    }
    // Where a row needs only one partner, each round tries twice as many.
    for (size_t tries = only_first_ ? 1 : SIZE_MAX; !left.empty(); tries *= 2) {
      for (const Row row : left) {
        for (size_t tried = 0; tried < tries && partners[row] != no_row; ++tried) {
          small_rows.push_back(std::exchange(partners[row], chains.next[partners[row]]));
          large_rows.push_back(row);
          if (small_rows.size() == 2 * piece_rows) flush();
        }
      }
      flush();
      std::erase_if(left, [&](Row row) { return partners[row] == no_row || large_matched[row] != 0; });
    }
  }

  const Side &small_, &large_;
  std::optional<Evaluator> test_;
  bool only_first_;
  Emit emit_;
};

}  // namespace

void join_by_value(const JoinSide& left, const JoinSide& right, FunctionRef<void(Batch, Batch, uint64_t)> visit,
                   const PairTest& test) {
  Side small(left), large(right);
  for (size_t key = 0; key < left.keys.size(); ++key) {
    make_comparable(left.keys[key]->type,
                    {{{small.rows.get(), &small.keys[key]}, {large.rows.get(), &large.keys[key]}}});
  }
  const bool swapped = test.test || small.rows->bytes() > large.rows->bytes();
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
    BucketJoin(small, large, test, emit).run(small_buckets, large_buckets, bucket);
  });
}

}  // namespace scidb
