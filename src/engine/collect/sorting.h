// Sorting any number of rows: a sample divides them into buckets, which are sorted one by one.
#pragma once

#include <span>
#include <vector>

#include "array/box.h"
#include "engine/collect/ordering.h"
#include "engine/collect/row_set.h"

namespace scidb {

// Takes the rows out of a closed set and sorts them stably. `visit` gets them in parallel, a part at a time, with the
// place of the part's first row. Parts that hold none of the `wanted` places are left out.
void sort_rows(RowSet& rows, std::span<const SortKey> keys, FunctionRef<void(int64_t, Batch)> visit, Range wanted = {});

// The rows that would stand at some places, if the set were sorted by one column with no missing value, and its NaNs
// left out. `places_among(count)` gives the places, rising, and as many whatever the count. The result has no columns
// if there is no value. It may take the rows out of the set.
Batch select_ranks(RowSet& rows, size_t column, FunctionRef<Vector<int64_t>(int64_t)> places_among);

// Sorted rows, seen as runs of equal keys. A run may be longer than memory holds.
class SortedRuns {
  // Of the runs in one part, for one count of keys.
  struct Edges {
    int64_t first_start, last_end;  // which may lie in other parts
    int64_t first_number;
    size_t breaks = 0;  // how many runs start after the first row
    size_t first_break = 0, last_break = 0;
  };

 public:
  // A run's places among all the rows, and the rows of the current part that belong to it.
  struct Run {
    int64_t start, length;
    size_t first, end;
  };

  class Part {
   public:
    // Visits the runs whose rows agree on the first `key_count` keys.
    template <class Visitor>
    void for_each_run(size_t key_count, const Visitor& visit) const {
      visit_runs(key_count, 0, shared_.size, visit);
    }

    // Visits each run of `inner_keys` keys, after the run of the fewer `outer_keys` that it lies in.
    template <class Visitor>
    void for_each_inner_run(size_t outer_keys, size_t inner_keys, const Visitor& visit) const {
      for_each_run(outer_keys, [&](const Run& outer) {
        visit_runs(inner_keys, outer.first, outer.end, [&](const Run& inner) { visit(outer, inner); });
      });
    }

    // Each row's place in its run, counted from `first`, as int64.
    Column places_in_runs(size_t key_count, int64_t first) const;
    // The number of each row's run among all the runs, from 0, as int64.
    Column run_numbers(size_t key_count) const;
    size_t size() const { return shared_.size; }

    Batch rows;
    int64_t start;  // the place of the first row

   private:
    friend class SortedRuns;

    template <class Visitor>
    void visit_runs(size_t key_count, size_t first, size_t stop, const Visitor& visit) const {
      const auto* shared = shared_.data<uint8_t>();
      for (size_t end = first + 1; first < stop; first = end++) {
        while (end < stop && shared[end] >= key_count) ++end;
        const int64_t from = first == 0 ? edges_[key_count].first_start : start + static_cast<int64_t>(first);
        const int64_t to = end == shared_.size ? edges_[key_count].last_end : start + static_cast<int64_t>(end);
        visit(Run{from, to - from, first, end});
      }
    }

    std::span<const Edges> edges_;
    Column shared_;
  };

  // Takes the rows out of the set.
  SortedRuns(RowSet& rows, std::span<const SortKey> keys, bool are_sorted = false);

  size_t part_count() const { return parts_.size(); }
  Range places_of(size_t part) const;
  // The nearest, for a place outside.
  size_t part_at(int64_t place) const;
  Part part(size_t number) const;
  // Some of a part's rows, by their places among all.
  Batch rows_at(size_t part, Range places) const;
  // These give up each part once it is read: in parallel, or one after the other.
  void for_each_part(FunctionRef<void(const Part&)> visit);
  void for_each_part_in_order(FunctionRef<void(const Part&)> visit);

 private:
  struct Summary {
    int64_t start;
    size_t size, stored;
    Batch ends;                // the first row and the last
    std::vector<Edges> edges;  // for each count of keys
  };

  static std::vector<Edges> edges_within(const Column& shared, size_t key_count, int64_t start);
  void join_parts(std::span<const SortKey> keys);
  Part take_part(size_t number);

  BatchStore store_;
  std::vector<Summary> parts_;
};

}  // namespace scidb
