#pragma once

#include "materialize/plan.h"
#include "materialize/stored_segments.h"

namespace scidb::materializing {

// The stored segments that new keys belong to, in the form of Occupancy::Owners.
Vector<int32_t> find_owners(const Plan& plan, const StoredSegments& stored, const RowSet& new_keys);

}  // namespace scidb::materializing
