// The way from SQL to named arrays. These are C++ calls that throw, so they belong inside entry_point().
#pragma once

#include <memory>
#include <vector>

#include "storage/catalog.h"

#include "pg/postgres.h"

extern "C" {
#include <utils/snapshot.h>
}

namespace scidb::pg {

// For _PG_init. Defines scidb.cache_size.
void init_store();

// Nothing here holds a server resource but locks, which last to the end of the transaction. So each object may be
// destroyed at any time on the backend's thread, also after an abort. A snapshot is borrowed: it must stay registered
// or active for as long as what was opened with it is read. A null one means the active snapshot at each opening.

struct ResolvedName {
  ArrayName name;  // as the statement spelt it
  Oid relation;
};

// Checks the current user's rights on tables and columns.
class RelationCatalog : public Catalog {
 public:
  // From now on the name means this foreign table, whatever that is called today: for a stored view.
  virtual void pin(const ArrayName& name, Oid relation) = 0;
  // Each array that find() has found, once, in that order. They are locked.
  virtual const std::vector<ResolvedName>& resolved() const = 0;
};

std::unique_ptr<RelationCatalog> make_catalog(Snapshot snapshot = nullptr);

// Whether the relation is a foreign table on our wrapper.
bool is_array(Oid relation);

// These two check no rights, because the executor has, perhaps as a view's owner. The foreign table's columns are
// those of column_names(schema()), in order, and none is a dropped one.
std::shared_ptr<NamedArray> open_array(Oid relation, Snapshot snapshot = nullptr);
// For INSERT, COPY FROM, UPDATE and DELETE. The snapshot is the one that the statement scans with.
std::unique_ptr<CellEdits> edit_array(Oid relation, Snapshot snapshot = nullptr);

}  // namespace scidb::pg
