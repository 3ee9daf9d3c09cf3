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

// For _PG_init. Defines the settings of the cache and of spreading.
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
  // Those that a plan still reads.
  virtual std::vector<std::shared_ptr<NamedArray>> arrays_in_use() const = 0;
};

std::unique_ptr<RelationCatalog> make_catalog(Snapshot snapshot = nullptr);

// Returns the schema in which the array would be made. Of two that make the same name at once, the second waits here
// and then finds the first one's array.
Oid reserve_array_name(const ArrayName& name, bool temporary);
// Makes an array that has no version yet, and returns its foreign table.
Oid create_array(Oid schema_oid, const std::string& name, const Schema& declared);

// A schema has this property, with a new value each time, once its array has been given other columns.
inline constexpr const char* replaced_columns_property = "columns_since_version";

// Whether the relation is a foreign table on our wrapper.
bool is_array(Oid relation);

// These two check no rights, because the executor has, perhaps as a view's owner. The foreign table's columns are
// those of column_names(schema()), in order, and none is a dropped one.
std::shared_ptr<NamedArray> open_array(Oid relation, Snapshot snapshot = nullptr);
// For INSERT, COPY FROM, UPDATE and DELETE. The snapshot is the one that the statement scans with.
std::unique_ptr<CellEdits> edit_array(Oid relation, Snapshot snapshot = nullptr);

}  // namespace scidb::pg
