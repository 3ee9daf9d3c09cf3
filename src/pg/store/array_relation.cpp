#include "pg/store/array_relation.h"

#include <algorithm>

#include "pg/cluster/spreading.h"
#include "pg/datums.h"
#include "pg/declared_types.h"
#include "pg/relations.h"
#include "pg/store/definition.h"
#include "pg/store/heap_table.h"
#include "pg/store/link.h"
#include "pg/store/store.h"
#include "pg/types.h"
#include "storage/chunk_writer.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <access/relation.h>
#include <access/xact.h>
#include <catalog/pg_foreign_data_wrapper.h>
#include <storage/lmgr.h>
#include <storage/lock.h>
#include <tcop/utility.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

struct ForeignColumn {
  std::string name;
  SqlType type;
};

// What the catalog says of an array.
struct ForeignTable {
  std::string name;
  Oid chunk_table;
  bool is_temporary;
  Oid owner;
  bool has_triggers;  // or rules
  std::vector<ForeignColumn> columns = {};
};

ForeignTable describe(Oid oid) {
  Relation relation = server([&] { return relation_open(oid, AccessShareLock); });
  ForeignTable table{RelationGetRelationName(relation), server([&] { return link_target(relation); }),
                     relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP, relation->rd_rel->relowner,
                     relation->trigdesc || relation->rd_rules};
  for (int place = 0; place < RelationGetNumberOfAttributes(relation); ++place) {
    const Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), place);
    table.columns.push_back({NameStr(column->attname), {column->atttypid, column->atttypmod, column->attcollation}});
  }
  server([&] { relation_close(relation, NoLock); });
  if (!OidIsValid(table.chunk_table)) {
    throw error(sqlstate::wrong_state, "array \"{}\" has no chunk table, so its cells are missing", table.name)
        .with_hint("Drop it. Make an array with AFL's create array, or from a chunk table with scidb.attach.");
  }
  if (server([&] { return owner_of(table.chunk_table); }) != table.owner) {
    throw error(sqlstate::wrong_state, "array \"{}\" and its chunk table have different owners", table.name);
  }
  return table;
}

// Nothing if the snapshot sees no head row, or one that the columns do not match.
std::optional<Schema> matching_schema(ChunkTable& chunks, const std::optional<StoredRow>& head,
                                      const ForeignTable& table) {
  if (!head) return std::nullopt;
  Schema schema = read_schema(chunks, *head);
  const size_t dimensions = shown_dimensions(schema);
  if (table.columns.size() != dimensions + schema.attributes.size()) return std::nullopt;
  for (size_t place = 0; place < schema.attributes.size(); ++place) {
    // A column follows its type through a rename, and the name in the schema does not.
    Type& type = schema.attributes[place].type;
    const ForeignColumn& column = table.columns[dimensions + place];
    if (type.id != TypeId::Sql || !OidIsValid(column.type.oid)) continue;
    if (Type current = afl_type_of(column.type.oid, column.type.typmod); current.id == TypeId::Sql)
      type = std::move(current);
  }
  const std::vector<RowColumn> stored = row_columns(schema);
  const auto is_same = [](const RowColumn& left, const ForeignColumn& right) {
    const bool is_text = left.type.id == TypeId::String && is_held_as_text(right.type.oid, right.type.typmod);
    return left.name == right.name && (left.sql_type.oid == right.type.oid || is_text);
  };
  if (!std::equal(stored.begin(), stored.end(), table.columns.begin(), is_same)) return std::nullopt;
  for (size_t place = 0; place < schema.attributes.size(); ++place)
    declare(schema.attributes[place], table.columns[dimensions + place].type);
  return schema;
}

// The columns are always the newest, so a snapshot from before they changed needs the newest schema too.
Schema load_schema(ChunkTable& chunks, const std::optional<StoredRow>& head, const ForeignTable& table) {
  if (std::optional<Schema> schema = matching_schema(chunks, head, table)) return std::move(*schema);
  const std::shared_ptr<ChunkTable> newest = open_chunk_table(table.chunk_table, table.name, SnapshotSelf);
  const std::optional<StoredRow> newest_head = find_head(*newest);
  if (!newest_head) throw damaged(chunks, "its chunk table has lost its rows");
  std::optional<Schema> schema = matching_schema(*newest, newest_head, table);
  if (!schema) throw damaged(chunks, "its columns are not those of its stored schema");
  const auto columns_since = [](const Schema& some) {
    const std::string* version = find_property(some.properties, replaced_columns_property);
    return version ? *version : "";
  };
  if (!head || columns_since(read_schema(chunks, *head)) != columns_since(*schema)) throw concurrent_update(table.name);
  return std::move(*schema);
}

class ForeignRelation final : public ArrayRelation {
 public:
  ForeignRelation(Oid oid, const ForeignTable& table, size_t dimensions, Rights rights)
      : oid_(oid),
        name_(table.name),
        is_temporary_(table.is_temporary),
        has_triggers_(table.has_triggers),
        dimensions_(dimensions),
        is_checked_(rights == Rights::OfCurrentUser) {
    if (is_checked_) require_schema_of(oid);
  }

  bool is_temporary() const override { return is_temporary_; }

  bool allows(Right right) const override {
    if (!is_checked_) return true;
    if (right == Right::SeeVersions) return is_known_to_user(oid_);
    return server([&] {
      switch (right) {
        case Right::SeeDimensions: return may_see_dimensions();
        case Right::SeeEverything: return has(ACL_SELECT) || has_on_columns(ACL_SELECT, ACLMASK_ALL);
        case Right::Insert: return has(ACL_INSERT) || has_on_columns(ACL_INSERT, ACLMASK_ALL);
        case Right::Update: return has(ACL_UPDATE) || has_on_columns(ACL_UPDATE, ACLMASK_ALL);
        case Right::Delete: return has(ACL_DELETE);
        default: return owns_relation(oid_, user_);
      }
    });
  }

  void require(Right right) const override {
    const bool writes = right == Right::Insert || right == Right::Update || right == Right::Delete;
    // Only the owner could disable them anyway.
    if (writes && has_triggers_ && !allows(Right::Own)) {
      throw denied("ownership, since the array has a trigger or a rule").with_hint("Write with SQL, which fires them.");
    }
    if (allows(right)) return;
    switch (right) {
      case Right::Own: throw error(sqlstate::insufficient_privilege, "must be owner of array \"{}\"", name_);
      case Right::SeeVersions: throw denied("a privilege on it");
      case Right::SeeDimensions: throw denied("SELECT on it, or on its dimensions and the attributes that are read");
      case Right::SeeEverything: throw denied("SELECT on it");
      case Right::Insert: throw denied("INSERT on it");
      case Right::Update: throw denied("UPDATE on it");
      case Right::Delete: throw denied("DELETE on it");
    }
  }

  void require_attribute(size_t attribute) const override {
    const auto column = static_cast<AttrNumber>(dimensions_ + attribute + 1);
    if (!is_checked_ || server([&] { return has(ACL_SELECT) || may_see(column); })) return;
    throw denied(fmt::format("SELECT on its column \"{}\"", server([&] { return get_attname(oid_, column, false); })));
  }

  void add_columns(const Schema& schema, size_t first) override { pg::add_columns(oid_, schema, first); }
  int64_t now() const override { return statement_time(); }

 private:
  Error denied(std::string_view need) const {
    return error(sqlstate::insufficient_privilege, "permission denied for array \"{}\"", name_)
        .with_detail(fmt::format("This needs {}.", need));
  }

  // These are server calls.
  bool has(AclMode mode) const { return pg_class_aclcheck(oid_, user_, mode) == ACLCHECK_OK; }
  bool has_on_columns(AclMode mode, AclMaskHow how) const {
    return pg_attribute_aclcheck_all(oid_, user_, mode, how) == ACLCHECK_OK;
  }
  bool may_see(AttrNumber column) const {
    return pg_attribute_aclcheck(oid_, column, user_, ACL_SELECT) == ACLCHECK_OK;
  }
  bool may_see_dimensions() const {
    if (has(ACL_SELECT)) return true;
    for (size_t place = 0; place < dimensions_; ++place) {
      if (!may_see(static_cast<AttrNumber>(place + 1))) return false;
    }
    return has_on_columns(ACL_SELECT, ACLMASK_ANY);
  }

  Oid oid_;
  Oid user_ = GetUserId();
  std::string name_;
  bool is_temporary_, has_triggers_;
  size_t dimensions_;
  bool is_checked_;
};

std::shared_ptr<StoredArray> open_described(Oid relation, const ForeignTable& table, Snapshot snapshot, Rights rights) {
  std::shared_ptr<ChunkTable> chunks = open_chunk_table(table.chunk_table, table.name, snapshot);
  const std::optional<StoredRow> head = find_head(*chunks);
  Schema schema = load_schema(*chunks, head, table);
  if (head) chunks = with_placement(std::move(chunks), head->locations, table.owner);
  auto foreign = std::make_shared<ForeignRelation>(relation, table, shown_dimensions(schema), rights);
  return std::make_shared<StoredArray>(std::move(chunks), std::move(foreign), std::move(schema));
}

void refuse_result_table(const ForeignTable& table) {
  if (!find_head(*open_chunk_table(table.chunk_table, table.name, SnapshotSelf, result_description_layer))) return;
  throw error(sqlstate::wrong_object_type, "\"{}\" is an analytic result table, which is read-only", table.name)
      .with_hint("Copy its rows with CREATE TABLE AS, or make it anew with INTO OR REPLACE ART.");
}

// A writer changes the head row, once in a transaction, so that the next can tell if its snapshot is too old.
void claim_head(ChunkTable& chunks, const ForeignTable& table) {
  const std::optional<StoredRow> seen = find_head(chunks);
  if (seen && !seen->committed) return;
  const std::optional<StoredRow> newest = find_head(*open_chunk_table(table.chunk_table, table.name, SnapshotSelf));
  if (!seen || !newest || seen->id != newest->id) throw concurrent_update(table.name);
  chunks.update(*seen);
  chunks.show_changes();
}

// Writers share this lock, and lock_arrays keeps them from it. Only an advisory lock outlasts a failed transaction, and
// SQL's own functions never make one whose last field is 3.
LOCKTAG all_arrays_lock() {
  LOCKTAG tag;
  SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, ForeignDataWrapperRelationId, 0, 3);
  return tag;
}

}  // namespace

bool is_known_to_user(Oid relation) {
  if (!may_use_schema_of(relation)) return false;
  return server([&] {
    constexpr AclMode on_columns = ACL_SELECT | ACL_INSERT | ACL_UPDATE;
    return owns_relation(relation, GetUserId()) ||
           pg_class_aclmask(relation, GetUserId(), on_columns | ACL_DELETE, ACLMASK_ANY) != 0 ||
           pg_attribute_aclcheck_all(relation, GetUserId(), on_columns, ACLMASK_ANY) == ACLCHECK_OK;
  });
}

std::shared_ptr<StoredArray> open_stored_array(Oid relation, Snapshot snapshot, Rights rights) {
  if (!snapshot && !ActiveSnapshotSet())
    throw error(sqlstate::internal, "an array cannot be opened without a snapshot");
  return open_described(relation, describe(relation), snapshot ? snapshot : GetActiveSnapshot(), rights);
}

void prepare_to_write(bool temporary) {
  server([&] {
    PreventCommandIfParallelMode("a write to an array");
    PreventCommandDuringRecovery("a write to an array");
    if (temporary) return;
    PreventCommandIfReadOnly("a write to an array");
    const LOCKTAG tag = all_arrays_lock();
    LockAcquire(&tag, RowExclusiveLock, false, false);
  });
}

void lock_all_arrays(bool locked) {
  if (!server([] { return superuser(); }))
    throw error(sqlstate::insufficient_privilege, "must be superuser to lock the arrays");
  server([&] {
    const LOCKTAG tag = all_arrays_lock();
    if (locked == holds_lock(tag, ShareLock)) return;
    if (locked) {
      LockAcquire(&tag, ShareLock, true, false);
    } else {
      LockRelease(&tag, ShareLock, true);
    }
  });
}

void with_new_snapshot(FunctionRef<void(Snapshot)> call) {
  call(server([] {
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    return GetActiveSnapshot();
  }));
  server([] { PopActiveSnapshot(); });
}

void take_turn(Oid relation, Rights rights, FunctionRef<void(const std::shared_ptr<StoredArray>&, Snapshot)> change) {
  const ForeignTable table = describe(relation);
  const ForeignRelation foreign(relation, table, 0, rights);
  using Right = ArrayRelation::Right;
  if (!foreign.allows(Right::Delete) && !foreign.allows(Right::Own)) foreign.require(Right::Insert);
  refuse_result_table(table);
  prepare_to_write(table.is_temporary);
  server([&] {
    LockRelationOid(relation, RowExclusiveLock);
    LockDatabaseObject(RelationRelationId, table.chunk_table, 0, ExclusiveLock);
  });
  with_new_snapshot([&](Snapshot snapshot) {
    const std::shared_ptr<StoredArray> array = open_described(relation, table, snapshot, rights);
    claim_head(array->table(), table);
    change(array, snapshot);
  });
}

bool is_array(Oid relation) {
  return server([&] { return is_on_our_wrapper(relation); });
}

std::shared_ptr<NamedArray> open_array(Oid relation, Snapshot snapshot) {
  return open_stored_array(relation, snapshot, Rights::CheckedAlready);
}

std::unique_ptr<CellEdits> edit_array(Oid relation, Snapshot snapshot) {
  refuse_result_table(describe(relation));
  return make_edits(open_stored_array(relation, snapshot, Rights::CheckedAlready),
                    [relation](FunctionRef<void(StoredArray&)> change) {
                      take_turn(relation, Rights::CheckedAlready,
                                [&](const std::shared_ptr<StoredArray>& array, Snapshot) { change(*array); });
                    });
}

}  // namespace scidb::pg
