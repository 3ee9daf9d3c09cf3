// What the catalog says of a relation of any kind, and of the current user's rights on it.
#pragma once

#include <string>

#include "pg/postgres.h"

extern "C" {
#include <access/tupdesc.h>
}

namespace scidb::pg {

// Throws if there is no such relation.
std::string relation_name(Oid relation);
// Locks the table. The copy is in the current context.
TupleDesc descriptor_of(Oid table);

// Looking up a name checks USAGE on its schema, but a regclass can be written as a number.
bool may_use_schema_of(Oid relation);
void require_schema_of(Oid relation);
// By a grant on the table or on the column.
bool may_select(Oid relation, AttrNumber column);
bool may_select_any_column(Oid relation);

// As SQL spells them.
std::string quoted_name(const std::string& name);
std::string quoted_literal(const std::string& text);

}  // namespace scidb::pg
