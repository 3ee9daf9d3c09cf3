// Checking what `keys`, `segby_advise` and their kin say of the rows.
#pragma once

#include <optional>
#include <string>

#include "materialize/arrangement.h"
#include "materialize/stored_segments.h"

namespace scidb::materializing {

// A key that two of the rows have, as `(store, day) = (7, '2024-01-01')`.
std::optional<std::string> find_repeat(const Plan& plan, Rows rows, const AttributeList& columns);

// Whether a row comes before the last one that stays in its segment, by these columns.
bool breaks_order(const Plan& plan, const StoredSegments& stored, const Segment& segment, const Batch& row,
                  const AttributeList& columns);

// Throws for a claim that is false of the arranged rows, together with the stored ones that stay, if there are any.
// The `unsorted` segments promise no order.
void verify_claims(const Plan& plan, const Arrangement& arrangement, const StoredSegments* stored,
                   std::span<const int64_t> unsorted);

}  // namespace scidb::materializing
