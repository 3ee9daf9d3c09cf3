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

// For the array's one writer, who must own it. Makes the placement the array's; without one its cells are to lie on
// this server. Then `write` may change it, and what is still elsewhere after that is moved. Returns the bytes that
// moved.
uint64_t place_array(Oid relation, const std::shared_ptr<StoredArray>& array,
                     const std::optional<cluster::Placement>& placement,
                     FunctionRef<void(const std::shared_ptr<StoredArray>&)> write);
// The same without a placement, once it is this writer's turn.
uint64_t gather_array(Oid relation);
size_t default_copies();
// For a new array: as scidb.servers and scidb.copies say.
void place_by_default(Oid relation);

}  // namespace scidb::pg
