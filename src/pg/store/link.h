// Which relations are arrays, and which chunk table belongs to which. The link is a regclass constant in a CHECK
// constraint of the foreign table, because that follows a rename and survives a dump. These are server calls: use them
// inside `server(...)`.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <nodes/pg_list.h>
#include <utils/relcache.h>
}

namespace scidb::pg {

inline constexpr const char* link_constraint = "scidb_chunks";
inline constexpr const char* chunk_table_suffix = "$chunks";

bool is_on_our_wrapper(Oid relation);
// The OIDs of this database's arrays.
List* all_arrays();
// Invalid if the relation does not exist.
Oid owner_of(Oid relation);
// What the relation's link names, or an invalid OID. Anybody can write a link to anything.
Oid link_target(Relation relation);
// These follow a link only between two relations of one owner, and otherwise give an invalid OID.
Oid chunk_table_of(Oid array);
Oid array_of(Oid chunk_table, Oid other_than = InvalidOid);
// The array's name and the suffix, shortened and numbered until it is free in both schemas.
char* choose_chunk_table_name(const char* array, Oid schema, Oid other_schema = InvalidOid);

// Gives the chunk table the array's table-wide SELECT grants, which pg_dump needs, and no others.
void copy_grants(Oid array);

}  // namespace scidb::pg
