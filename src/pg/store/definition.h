// The DDL behind an array. It runs as the current user, so the server checks the rights.
#pragma once

#include <string>

#include "array/schema.h"
#include "pg/relations.h"
#include "storage/catalog.h"

#include "pg/postgres.h"

extern "C" {
#include <nodes/primnodes.h>
}

namespace scidb::pg {

// As a command spells it.
std::string qualified_name(Oid relation);

// Refuses a name that SQL would cut short.
RangeVar* range_var_of(const ArrayName& name);
// The schema in which an array of that name would be made. Checks the right to make one there.
Oid creation_schema(const ArrayName& name, bool temporary);

// Makes the foreign table and its chunk table, which has no rows yet. Returns the foreign table.
Oid create_relations(Oid schema_oid, const std::string& name, const Schema& schema);
// The same for a chunk table that exists.
Oid create_foreign_table(Oid schema_oid, const std::string& name, const Schema& schema, Oid chunk_table);
// Adds a column for each attribute from `first` on.
void add_columns(Oid array, const Schema& schema, size_t first);
// Runs ALTER FOREIGN TABLE. The caller sees to it that the stored schema follows.
void change_columns(Oid array, const std::string& actions);
// True while one of those runs, which is the one time that an array's columns may change.
bool is_changing_columns();
void drop_array(Oid array);
void rename_array(Oid array, const ArrayName& new_name);

}  // namespace scidb::pg
