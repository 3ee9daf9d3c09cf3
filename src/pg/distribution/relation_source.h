#pragma once

#include <memory>

#include "distribution/source.h"
#include "storage/stored_array.h"

#include "pg/postgres.h"

namespace scidb::pg {

// An array, a table or a view under the active snapshot, with the current user's rights on the columns that are read.
struct RelationSource {
  explicit RelationSource(Oid relation);
  bool may_read(const distribution::Field& field) const;

  Oid relation;
  std::shared_ptr<StoredArray> array;  // null for what is not in our store
  distribution::Source source;
};

}  // namespace scidb::pg
