// Rows on their way into segments, and the steps that put them there.
#pragma once

#include <span>
#include <vector>

#include "materialize/plan.h"

namespace scidb::materializing {

struct Segment {
  int64_t number;
  int64_t rows;
  int64_t offset = 0;  // the positions before it are taken by rows that stay as they are stored
};

// Each segment's rows follow those of the one before.
struct Arrangement {
  std::vector<Scope> scopes() const;

  Rows rows;
  std::vector<Segment> segments;
};

// Which segment each of some rows belongs to, as stretches of neighbours.
class Assignment {
 public:
  Assignment() = default;
  explicit Assignment(std::span<const Segment> segments);

  void add(int64_t segment, int64_t rows);
  // As int64 values.
  Column numbers(int64_t first, size_t count) const;
  bool rises() const;
  // Those that have rows, by their numbers.
  std::vector<Segment> segments() const;

 private:
  struct Stretch {
    int64_t segment, end;
  };
  Vector<Stretch> stretches_;
};

// What the table that gets the rows has already.
struct Occupancy {
  // For each distinct key of the rows, in order: the segment that must take it or else a negative number, which differs
  // between two keys that must not share a new segment.
  using Owners = std::function<Vector<int32_t>(const RowSet& distinct_keys)>;

  int64_t segment_count = 0;
  Owners find_owners = {};
};

// The segments by size, by key or by expression, each in the plan's physical order. New ones are numbered after those
// that there are. `source` has the segments that the rows come from.
Arrangement arrange(const Plan& plan, Rows rows, const Assignment& source, const Occupancy& occupancy);
// Sorts inside each segment.
void sort_segments(Arrangement& arrangement, const Keys& keys);
// Halves the segments that are too large, which must have no offset. All pieces keep their segment's number.
void split_segments(const Plan& plan, Arrangement& arrangement);
// With `is_numbered`, the last column decides between rows that tie, and else their order does.
void remove_duplicates(const Plan& plan, Arrangement& arrangement, bool is_numbered);
void apply_selection(const Plan& plan, Arrangement& arrangement);
// The marked rows, with the given columns and place holders for the other fields.
Rows marked_rows(const RowSet& rows, const Marks& marks, const AttributeList& columns, size_t width);

}  // namespace scidb::materializing
