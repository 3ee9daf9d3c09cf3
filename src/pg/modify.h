// INSERT, COPY FROM, UPDATE, DELETE and TRUNCATE on a named array.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <foreign/fdwapi.h>
}

namespace scidb::pg {

void add_modify_routines(FdwRoutine* routine);
// Writes a statement's changes before its AFTER triggers run, so that they see them.
void install_modify_hook();

}  // namespace scidb::pg
