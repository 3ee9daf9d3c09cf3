// Running something under other values of the server's settings.
#pragma once

#include <vector>

#include "pg/guard.h"

extern "C" {
#include <utils/guc.h>
}

namespace scidb::pg {

struct Setting {
  const char *name, *value;
};

// After a failure, the abort restores the settings.
inline void with_settings(const std::vector<Setting>& settings, FunctionRef<void()> work) {
  const int level = server([&] {
    const int outer = NewGUCNestLevel();
    for (const Setting& setting : settings) {
      set_config_option(setting.name, setting.value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    }
    return outer;
  });
  work();
  server([&] { AtEOXact_GUC(true, level); });
}

}  // namespace scidb::pg
