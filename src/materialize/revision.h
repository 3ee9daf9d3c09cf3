// From a source's rows to the next version of a materialized table.
#pragma once

#include "materialize/arrangement.h"
#include "materialize/stored_segments.h"

namespace scidb::materializing {

// Finished rows, whose claims have been checked, and what the table will then be.
struct Revision {
  Arrangement arrangement;
  Segmentation segmentation;
  bool replaces_all = false;
  std::vector<Range> vacated = {};  // positions that lose their rows
};

// The rows have the plan's fields, and `source` has the segments that they come from.
Revision lay_out(const Plan& plan, Rows rows, const Assignment& source);

// Once rows have been sorted, only their numbers in the source can tell `dedup` which came first.
bool needs_source_numbers(const Plan& plan);
// If the plan needs them, they are a last column.
Rows with_source_numbers(const Plan& plan, Rows rows);
// The steps that run on each segment once it has all its rows. Returns the count of segments in the table.
int64_t finish_segments(const Plan& plan, Arrangement& arrangement, int64_t stored_count);

// Makes it the next version of an array whose other writers are waiting.
void write_revision(StoredArray& array, Revision revision);

}  // namespace scidb::materializing
