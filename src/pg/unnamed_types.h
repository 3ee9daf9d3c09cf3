// A scidb_array names the types of its attributes itself, so whoever wrote the value chose them, and not its reader.
// Making values of a type from their text runs the checks of each domain in it, with the reader's rights.
#pragma once

#include "pg/types.h"

namespace scidb::pg {

// The type that a domain is over, which has the same text and the same order. Any other type stays as it is.
SqlType base_type_of(SqlType type);
// Refuses a type that holds a domain with checks, unless its owner has the current user's rights anyway.
void refuse_others_checks(Oid type);

}  // namespace scidb::pg
