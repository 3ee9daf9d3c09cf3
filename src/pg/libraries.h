// The setting scidb.libraries, which lists a database's plugins.
#pragma once

#include <string>

namespace scidb::pg {

void define_libraries_setting();
// Loads those that the setting names and this connection does not have yet. One that fails gives a warning, once, so
// that a missing file does not stop every query.
void load_listed_libraries();
// Changes the setting for the database and for this connection. Superusers only.
void set_library_listed(const std::string& name, bool listed);

}  // namespace scidb::pg
