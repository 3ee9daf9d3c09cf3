// Analytic result tables. One is a dataframe whose chunk table has more layers: docs/stored-arrays.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "storage/catalog.h"
#include "uaf/series.h"
#include "uaf/syntax.h"

#include "pg/store/definition.h"

namespace scidb::pg {

// Null if the relation is not one. It needs no right, as the columns of a table need none.
std::shared_ptr<const uaf::Art> load_art(Oid relation);
// The rows of a layer, for a user who has SELECT on the whole table.
NodePtr scan_layer(Oid relation, int64_t layer);
// Refuses a name that cannot be used before `compute` runs, which gives a node for each layer.
void store_art(const ArrayName& name, const uaf::Target& target, const uaf::Art& art,
               FunctionRef<std::vector<NodePtr>()> compute);

}  // namespace scidb::pg
