// The SQL type scidb_array.
#pragma once

#include "array/memory.h"

#include "pg/postgres.h"

namespace scidb::pg {

bool is_array_type(Oid type);
// The stored form of a value, borrowed from it or from the current context.
Bytes array_bytes(Datum value);
Datum array_datum(const Bytes& bytes);

enum class Integers { Kept, Widened };
// One of PostgreSQL's arrays as `v` over i0, i1, ... from 0. Decimals become doubles.
Bytes make_value_of_sql_array(Datum array, Integers integers);

}  // namespace scidb::pg
