// INSERT, COPY FROM, UPDATE, DELETE and TRUNCATE on a named array.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <foreign/fdwapi.h>
}

namespace scidb::pg {

void add_modify_routines(FdwRoutine* routine);

}  // namespace scidb::pg
