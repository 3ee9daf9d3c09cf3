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

struct AppendMode {
  bool to_last_segment = false;
  bool in_place = false;  // no stored row is moved
  // The stored rows have been through the plan's dedup and selection already.
  bool is_filtered_alike = true;
};
Revision lay_out_append(const Plan& plan, Rows rows, const Assignment& source, const StoredSegments& stored,
                        AppendMode mode);
// Whether other writers have left the table so that an append must lay all of it out again.
bool needs_new_layout(const Plan& plan, const StoredSegments& stored);

// Makes it the next version of an array whose other writers are waiting.
void write_revision(StoredArray& array, Revision revision);

}  // namespace scidb::materializing
