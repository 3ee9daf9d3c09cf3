// Laying new rows out among those that a table has.
#pragma once

#include "materialize/revision.h"

namespace scidb::materializing {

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

}  // namespace scidb::materializing
