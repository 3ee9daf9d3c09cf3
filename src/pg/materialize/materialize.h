#pragma once

#include <memory>
#include <string>

#include "materialize/options.h"
#include "pg/store/array_relation.h"

namespace scidb::pg {

// All of scidb.materialize. Returns the table.
Oid materialize(const std::string& source, materializing::Options options);

// Refuses any other relation.
std::shared_ptr<StoredArray> open_materialized(Oid relation, Rights rights);
// The attributes that stay with a materialized table, with its columns under the names that they have now.
materializing::Options options_of(NamedArray& table);
// Refuses a result that was made from the array, if it has more values than the array's `maxdown` allows.
void check_download_limit(NamedArray& array, Node& result);

}  // namespace scidb::pg
