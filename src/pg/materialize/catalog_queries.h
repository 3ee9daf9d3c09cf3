// Our own SQL, which no object on the caller's search path may take over.
#pragma once

#include <string>
#include <vector>

#include "array/function_ref.h"
#include "pg/local_settings.h"
#include "pg/query_rows.h"

#include "pg/snapshots.h"

namespace scidb::pg {

// Constants that it prints also read back as they were.
inline void with_catalog_path(FunctionRef<void()> work) {
  with_settings({{"search_path", "pg_catalog, pg_temp"}, {"datestyle", "ISO"}, {"extra_float_digits", "3"}}, work);
}

// The query gives only text that is not null. It sees the catalog as it is now, whatever the isolation level.
inline std::vector<std::vector<std::string>> catalog_rows(std::string text) {
  std::vector<std::vector<std::string>> rows;
  server([] {
    CommandCounterIncrement();
    PushActiveSnapshot(GetLatestSnapshot());
  });
  with_catalog_path([&] {
    SqlQuery(std::move(text), false).read([&](const Batch& batch, size_t count) {
      for (size_t row = 0; row < count; ++row) {
        rows.emplace_back();
        for (const Column& column : batch) rows.back().push_back(column.at(row).bytes);
      }
    });
  });
  pop_snapshot();
  return rows;
}

}  // namespace scidb::pg
