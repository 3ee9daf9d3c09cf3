// Opening an array by its foreign table.
#pragma once

#include <memory>

#include "storage/stored_array.h"

#include "pg/postgres.h"

extern "C" {
#include <utils/snapshot.h>
}

namespace scidb::pg {

enum class Rights { OfCurrentUser, CheckedAlready };

// An array whose chunk table has a head row in this layer is an analytic result table, and takes no writes.
inline constexpr int16 result_description_layer = -1;

// Whether the current user may use the relation's schema, and has any privilege on it or on one of its columns.
bool is_known_to_user(Oid relation);
// A null snapshot means the active one.
std::shared_ptr<StoredArray> open_stored_array(Oid relation, Snapshot snapshot, Rights rights);

// Refuses a transaction that may not write, and waits while the arrays are locked.
void prepare_to_write(bool temporary);
void lock_all_arrays(bool locked);
// Runs `call` under a snapshot of its own that is as new as the isolation level allows.
void with_new_snapshot(FunctionRef<void(Snapshot)> call);
// Waits for the array's other writers, and runs `change` under such a snapshot.
void take_turn(Oid relation, Rights rights, FunctionRef<void(const std::shared_ptr<StoredArray>&, Snapshot)> change);

}  // namespace scidb::pg
