// A chunk table in the server's heap. It is reached through the access methods and never through SQL, so nothing that
// its owner attaches to it can run, whoever reads or writes the array.
#pragma once

#include <memory>
#include <string>

#include "storage/chunk_table.h"

#include "pg/postgres.h"

extern "C" {
#include <utils/snapshot.h>
}

namespace scidb::pg {

// What follows the table's name in CREATE TABLE, and in the ALTER TABLE after it.
std::string chunk_table_definition();
std::string chunk_table_storage();

// A writer's snapshot must be its own copy. An array is layer 0, and an analytic result table has more.
std::shared_ptr<ChunkTable> open_chunk_table(Oid table, std::string array_name, Snapshot snapshot, int16 layer = 0);

}  // namespace scidb::pg
