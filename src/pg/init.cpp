#include "pg/host.h"
#include "pg/libraries.h"
#include "pg/materialize/target.h"
#include "pg/scan/planning.h"
#include "pg/scan/statistics.h"
#include "pg/settings.h"
#include "pg/store/store.h"
#include "pg/typed_columns.h"

#include "pg/guard.h"

extern "C" {
#include <utils/guc.h>

PG_MODULE_MAGIC;
}

namespace scidb::pg {

// May run in the postmaster, so it starts no thread and reads no catalog.
extern "C" PGDLLEXPORT void _PG_init() {
  entry_point([] {
    define_settings();
    define_libraries_setting();
    define_tier_settings();
    install_host();
    install_typed_columns();
    install_call_scans();
    install_dimension_statistics();
    init_store();
  });
  MarkGUCPrefixReserved("scidb");
}

}  // namespace scidb::pg
