// Messages to the client. The text may be in any encoding.
#pragma once

#include <string_view>

#include "pg/guard.h"

namespace scidb::pg {

inline void notify(std::string_view message) {
  server([&] { ereport(NOTICE, errmsg_internal("%s", printable_copy(message))); });
}

inline void warn(std::string_view message) {
  server([&] { ereport(WARNING, errmsg_internal("%s", printable_copy(message))); });
}

}  // namespace scidb::pg
