// A count is a uint64 that SQL shows as bigint. It is told from others by the name that CF has for one.
#pragma once

#include <algorithm>

#include "array/schema.h"

namespace scidb {

inline Properties::value_type count_property() { return {"standard_name", "number_of_observations"}; }

inline bool is_count(const Attribute& attribute) {
  const Properties& own = attribute.properties;
  return attribute.type.id == TypeId::UInt64 && std::find(own.begin(), own.end(), count_property()) != own.end();
}

}  // namespace scidb
