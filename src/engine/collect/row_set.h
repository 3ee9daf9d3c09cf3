// Any number of rows, and their division into buckets that each fit in memory: the base of sorting, grouping and
// joining by value.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/collect/batch_store.h"
#include "engine/mutex.h"

namespace scidb {

// Rows in an order that does not depend on which thread added them. It is filled, closed, and then read.
class RowSet {
 public:
  // Any thread may add. Rows are ordered by `sequence`, and then as they were added.
  void add(Batch batch, uint64_t sequence);
  void close();

  // Gives the rows one more column, which stays in memory.
  void append_column(Column column) { appended_.push_back(std::move(column)); }
  // From now on each batch is read through `view`, which keeps its rows.
  void set_view(std::function<Batch(Batch)> view) { view_ = std::move(view); }

  int64_t size() const { return size_; }
  size_t bytes() const { return bytes_; }
  size_t batch_count() const { return entries_.size(); }
  // The number of a batch's first row.
  int64_t start(size_t batch) const { return batch < entries_.size() ? entries_[batch].start : size_; }
  Batch batch(size_t number) const { return batch(number, 0, entries_[number].rows); }
  Batch batch(size_t number, size_t first, size_t count) const;
  // Has no columns if there are no rows.
  Batch all() const;
  void drop(size_t batch) { store_.drop(entries_[batch].stored); }

  // One row picked at random, but repeatably, from each of `count` equal stretches; `count` is from 1 to size().
  struct Sample {
    Batch rows;
    Vector<int64_t> numbers;
  };
  Sample sample(size_t count) const;

 private:
  struct Entry {
    uint64_t sequence;
    size_t stored, rows;
    int64_t start;
  };

  BatchStore store_;
  Mutex mutex_;
  Vector<Entry> entries_;
  int64_t size_ = 0;
  size_t bytes_ = 0;
  Batch appended_;
  std::function<Batch(Batch)> view_;
};

// One column of a set of rows.
struct SetColumn {
  RowSet* rows;
  size_t* column;
};
// Only PostgreSQL can compare values of a TypeId::Sql. For those, this appends to each set their ranks among the values
// of all the sets, and points `column` at the ranks.
void make_comparable(const Type& type, std::span<const SetColumn> columns);

// How many buckets it takes for each thread to work on one within the budget. It does not depend on the threads.
size_t bucket_count(int64_t rows, size_t bytes);

// The rows of a set, divided. Within a bucket they keep their order.
class Buckets {
 public:
  // Writes each row's bucket. `first` is the number of the batch's first row in the set.
  using Classify = FunctionRef<void(const Batch& batch, int64_t first, Row* buckets)>;

  // Takes the rows out of the set. `keys` are the columns that the work on a bucket compares.
  Buckets(RowSet& rows, std::span<const size_t> keys, size_t count, Classify classify);

  size_t size(size_t bucket) const;
  // The bucket must have rows.
  Batch read(size_t bucket) const { return store_.get(slices(bucket)); }
  // For a bucket that may be too large to hold.
  void for_each_batch(size_t bucket, FunctionRef<void(const Batch&)> visit) const;

 private:
  // Neighbouring batches of the set, stored as one in the order of their buckets.
  struct Block {
    size_t stored = 0;
    Vector<Row> offsets;
  };

  Block distribute(Batch batch, std::span<const size_t> keys, int64_t first, size_t count, Classify classify);
  std::vector<BatchStore::Slice> slices(size_t bucket) const;

  BatchStore store_;
  std::vector<Block> blocks_;
  size_t batch_rows_;
};

}  // namespace scidb
