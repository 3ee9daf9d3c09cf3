#pragma once

#include "pg/types.h"

namespace scidb::pg {

// Gives the engine the server's threads setting, interrupts, temporary files and type system.
void install_host();
// In seconds east, at a time in microseconds since 1970. Any thread may ask.
int32_t session_utc_offset(int64_t microseconds);
// Int64 ranks that order and compare as the values do in SQL, under the type's collation. Missing values stay missing.
Column rank_values(const SqlType& type, const Column& values);

}  // namespace scidb::pg
