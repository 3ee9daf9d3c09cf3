// What the planner knows of PostgreSQL's collations, text types and time functions. These are server calls.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <nodes/primnodes.h>
}

namespace scidb::pg {

// Whether texts are equal only if their bytes are, and whether they also order as their bytes do.
bool compares_bytes(Oid collation);
bool orders_bytes(Oid collation);
// Whether the engine's equality of the expression's values is PostgreSQL's.
bool groups_by_bits(const Expr* expression);

// Whether it is a constant for LIKE that can be matched by searching for the bytes between its % signs.
bool is_simple_pattern(const Expr* pattern);
// A char constant, padded as the values of a char(n) column are. Null if they are no such things, or it is too long.
Expr* padded_like(const Expr* constant, const Expr* column);

// For a function of one timestamp that only looks at its day, hour or minute, the seconds in that. Else 0.
int time_step_of(const Expr* expression);

}  // namespace scidb::pg
