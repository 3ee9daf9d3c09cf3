// Where an array's cells lie, and changing that.
#pragma once

#include <memory>
#include <optional>

#include "cluster/placement.h"
#include "storage/stored_array.h"

#include "pg/postgres.h"

namespace scidb::pg {

// For _PG_init. Defines scidb.servers and scidb.copies.
void init_cluster();

// The chunk table as its array is to use it. `placement` is what the head row says.
std::shared_ptr<ChunkTable> with_placement(std::shared_ptr<ChunkTable> table, const std::vector<std::string>& placement,
                                           Oid owner);
// Nothing for an array that lies on this server.
std::optional<cluster::Placement> placement_of(const StoredArray& array);

// Makes the placement the array's, and moves the cells that it has. Without one they come to this server. It waits for
// the other writers, checks the current user's rights, and returns the bytes that it copied.
uint64_t place_array(Oid relation, const std::optional<cluster::Placement>& placement);
// For a new array: as scidb.servers and scidb.copies say.
void place_by_default(Oid relation);

}  // namespace scidb::pg
