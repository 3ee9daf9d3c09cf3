// Keeps an array and its chunk table together under DDL. Most of the work is done before the command, while the link
// can still be followed; if the command then fails, the work is rolled back with it. A relation whose partner is
// missing, as during a restore, is left alone.
#include "pg/lists.h"
#include "pg/results.h"
#include "pg/store/array_relation.h"
#include "pg/store/definition.h"
#include "pg/store/link.h"
#include "pg/store/store.h"
#include "pg/types.h"

#include "pg/guard.h"

extern "C" {
#include <access/relation.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/namespace.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_foreign_server.h>
#include <commands/defrem.h>
#include <commands/tablecmds.h>
#include <storage/lmgr.h>
#include <utils/acl.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
}

namespace scidb::pg {
namespace {

// Everything down to rename_field is a server call.

Oid find(const RangeVar* name) { return name ? RangeVarGetRelid(name, NoLock, true) : InvalidOid; }

// Takes the lock that the command is about to take. Gives an invalid OID if that is not an array.
Oid lock_array(const RangeVar* name) {
  if (!is_on_our_wrapper(find(name))) return InvalidOid;
  const Oid relation =
      RangeVarGetRelidExtended(name, AccessExclusiveLock, RVR_MISSING_OK, RangeVarCallbackOwnsRelation, nullptr);
  return is_on_our_wrapper(relation) ? relation : InvalidOid;
}

void refuse_for_array(Oid array, const char* action, const char* hint) {
  ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("cannot %s array \"%s\"", action, get_rel_name(array)),
          errhint("%s", hint));
}

void refuse_if_chunk_table(Oid relation, const char* action) {
  const Oid array = get_rel_relkind(relation) == RELKIND_RELATION ? array_of(relation) : InvalidOid;
  if (!OidIsValid(array)) return;
  ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("cannot %s \"%s\", which holds the cells of array \"%s\"", action, get_rel_name(relation),
                 get_rel_name(array)),
          errhint("Change the array. Its chunk table follows."));
}

void refuse_inheritance(Oid relation) {
  if (!is_on_our_wrapper(relation)) return;
  refuse_for_array(relation, "use inheritance or partitioning with", "Combine arrays and tables in a view.");
}

ObjectAddress relation_address(Oid relation) { return {RelationRelationId, relation, 0}; }

void before_drop(const DropStmt& drop) {
  if (drop.removeType != OBJECT_FOREIGN_TABLE) return;
  for (List* name : Each<List*>(drop.objects)) {
    const Oid array = lock_array(makeRangeVarFromNameList(name));
    const ObjectAddress parent = relation_address(array), chunks = relation_address(chunk_table_of(array));
    if (OidIsValid(chunks.objectId)) recordDependencyOn(&chunks, &parent, DEPENDENCY_AUTO);
  }
}

// Names the chunk table and its key after the array, so that the names are free in `new_schema` too.
void rename_chunk_table(Oid chunk_table, const char* array_name, Oid new_schema) {
  const Oid schema = get_rel_namespace(chunk_table);
  const char* name = choose_chunk_table_name(array_name, schema, new_schema);
  RenameRelationInternal(chunk_table, name, true, false);
  CommandCounterIncrement();
  Relation table = relation_open(chunk_table, AccessExclusiveLock);
  list_free(RelationGetIndexList(table));
  const Oid key = table->rd_pkindex;
  relation_close(table, NoLock);
  if (!OidIsValid(key)) return;
  RenameRelationInternal(key, ChooseRelationName(name, nullptr, "pkey", new_schema, true), true, true);
  CommandCounterIncrement();
}

void before_move(const AlterObjectSchemaStmt& move) {
  refuse_if_chunk_table(find(move.relation), "move");
  const Oid array = lock_array(move.relation), chunk_table = chunk_table_of(array);
  if (!OidIsValid(chunk_table)) return;
  const Oid from = get_rel_namespace(chunk_table), to = LookupCreationNamespace(move.newschema);
  if (from == to) return;
  CheckSetNamespace(from, to);
  if (OidIsValid(get_relname_relid(get_rel_name(chunk_table), to)))
    rename_chunk_table(chunk_table, get_rel_name(array), to);
  Relation table = relation_open(chunk_table, AccessExclusiveLock);
  AlterTableNamespaceInternal(table, from, to, new_object_addresses());
  relation_close(table, NoLock);
}

void before_alter_array(const RangeVar* name, Oid array, const AlterTableCmd& command) {
  switch (command.subtype) {
    case AT_ChangeOwner:
      if (const Oid chunk_table = chunk_table_of(lock_array(name)); OidIsValid(chunk_table)) {
        ATExecChangeOwner(chunk_table, get_rolespec_oid(command.newowner, false), false, AccessExclusiveLock);
      }
      break;
    case AT_AddColumn:
      if (!is_changing_columns()) refuse_for_array(array, "add a column to", "Use AFL's add_attributes.");
      break;
    case AT_DropColumn:
    case AT_AlterColumnType:
      if (is_changing_columns()) break;
      [[fallthrough]];
    case AT_SetNotNull:
    case AT_DropNotNull:
    case AT_AddIdentity:
      refuse_for_array(array, "drop or redefine a column of",
                       "Store a new array, with AFL's project, cast or substitute.");
      break;
    case AT_AddConstraint:
    case AT_DropConstraint:
      refuse_for_array(array, "change the constraints of",
                       "Its one constraint links it to its cells, and no other would be enforced.");
      break;
    case AT_AddInherit: refuse_inheritance(array); break;
    default: break;
  }
}

void before_alter_other(Oid relation, const AlterTableCmd& command) {
  switch (command.subtype) {
    case AT_ChangeOwner:
      if (get_rolespec_oid(command.newowner, false) != owner_of(relation))
        refuse_if_chunk_table(relation, "change the owner of");
      break;
    case AT_AddColumn:
    case AT_DropColumn:
    case AT_AlterColumnType: refuse_if_chunk_table(relation, "change the columns of"); break;
    case AT_AddInherit: refuse_inheritance(find(reinterpret_cast<RangeVar*>(command.def))); break;
    case AT_AttachPartition: refuse_inheritance(find(reinterpret_cast<PartitionCmd*>(command.def)->name)); break;
    default: break;
  }
}

void before_alter(const AlterTableStmt& alter) {
  const Oid relation = find(alter.relation);
  if (!OidIsValid(relation)) return;
  for (const AlterTableCmd* command : Each<const AlterTableCmd*>(alter.cmds)) {
    if (is_on_our_wrapper(relation)) {
      before_alter_array(alter.relation, relation, *command);
    } else {
      before_alter_other(relation, *command);
    }
  }
}

void before_create(const CreateStmt& create) {
  for (const RangeVar* parent : Each<const RangeVar*>(create.inhRelations)) refuse_inheritance(find(parent));
}

void after_create(const CreateStmt& create) {
  const Oid relation = get_relname_relid(create.relation->relname, RangeVarGetCreationNamespace(create.relation));
  const ObjectAddress link{ConstraintRelationId, get_relation_constraint_oid(relation, link_constraint, true), 0};
  if (!OidIsValid(link.objectId)) return;
  if (!is_on_our_wrapper(relation)) {
    // LIKE ... INCLUDING ALL copied it.
    if (owner_of(relation) == GetUserId()) performDeletion(&link, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
  } else if (const Oid first = array_of(chunk_table_of(relation), relation); OidIsValid(first)) {
    refuse_for_array(first, "share the chunk table of", "Copy an array with AFL's store.");
  } else {
    copy_grants(relation);
  }
}

// The arrays whose own grants, or whose chunk tables', the command may change.
List* arrays_in(const GrantStmt& grant) {
  if (grant.objtype != OBJECT_TABLE) return NIL;
  if (grant.targtype != ACL_TARGET_OBJECT) return all_arrays();
  List* arrays = NIL;
  for (const RangeVar* name : Each<const RangeVar*>(grant.objects)) {
    const Oid relation = find(name);
    const Oid array = !OidIsValid(relation) || is_on_our_wrapper(relation) ? relation : array_of(relation);
    if (OidIsValid(array)) arrays = lappend_oid(arrays, array);
  }
  return arrays;
}

void before_grant(const GrantStmt& grant) {
  if (arrays_in(grant) == NIL) return;
  // A parallel restore grants on an array and on its chunk table at once, and both would change one catalog row.
  LockDatabaseObject(ForeignServerRelationId, InvalidOid, 0, ExclusiveLock);
  if (!grant.is_grant || grant.targtype != ACL_TARGET_OBJECT) return;
  for (const AccessPriv* right : Each<const AccessPriv*>(grant.privileges)) {
    if (right->cols == NIL) continue;
    for (const RangeVar* name : Each<const RangeVar*>(grant.objects))
      refuse_if_chunk_table(find(name), "grant on columns of");
  }
}

void copy_grants_of(const List* arrays) {
  for (int place = 0; place < list_length(arrays); ++place) copy_grants(list_nth_oid(arrays, place));
}

// Returns the array whose column is being renamed, if that is what the command does.
Oid before_rename(const RenameStmt& rename) {
  if (rename.renameType == OBJECT_COLUMN) refuse_if_chunk_table(find(rename.relation), "change the columns of");
  const Oid array = lock_array(rename.relation), chunk_table = chunk_table_of(array);
  if (!OidIsValid(chunk_table)) return InvalidOid;
  if (rename.renameType == OBJECT_COLUMN) return array;
  if (rename.renameType == OBJECT_TABCONSTRAINT) {
    refuse_for_array(array, "rename the constraint of", "That constraint links it to its cells.");
  } else if (rename.subname == nullptr) {
    rename_chunk_table(chunk_table, rename.newname, get_rel_namespace(chunk_table));
  }
  return InvalidOid;
}

void rename_field(Oid array, const char* from, const char* to) {
  take_turn(array, Rights::OfCurrentUser, [&](const std::shared_ptr<StoredArray>& stored, Snapshot) {
    Schema schema = stored->schema();
    const std::vector<RowColumn> columns = row_columns(schema);
    const size_t dimensions = shown_dimensions(schema);
    for (size_t place = 0; place < columns.size(); ++place) {
      if (columns[place].name != from) continue;
      (place < dimensions ? schema.dimensions[place].name : schema.attributes[place - dimensions].name) = to;
    }
    write_schema(stored->table(), schema);
  });
}

template <class Statement>
const Statement& as(const ::Node& command) {
  return reinterpret_cast<const Statement&>(command);
}

void before(const ::Node& command) {
  Oid renamed = InvalidOid;
  server([&] {
    switch (command.type) {
      case T_DropStmt: before_drop(as<DropStmt>(command)); break;
      case T_AlterObjectSchemaStmt: before_move(as<AlterObjectSchemaStmt>(command)); break;
      case T_AlterTableStmt: before_alter(as<AlterTableStmt>(command)); break;
      case T_CreateStmt:
      case T_CreateForeignTableStmt: before_create(as<CreateStmt>(command)); break;
      case T_GrantStmt: before_grant(as<GrantStmt>(command)); break;
      case T_RenameStmt: renamed = before_rename(as<RenameStmt>(command)); break;
      default: break;
    }
  });
  if (OidIsValid(renamed)) rename_field(renamed, as<RenameStmt>(command).subname, as<RenameStmt>(command).newname);
}

void after(const ::Node& command) {
  server([&] {
    if (command.type == T_GrantStmt) copy_grants_of(arrays_in(as<GrantStmt>(command)));
    // It also revokes what the role had granted to others.
    if (command.type == T_DropOwnedStmt) copy_grants_of(all_arrays());
    if (command.type == T_CreateStmt || command.type == T_CreateForeignTableStmt) after_create(as<CreateStmt>(command));
  });
}

}  // namespace

SCIDB_FUNCTION(scidb_before_ddl) {
  before(event_command(fcinfo));
  PG_RETURN_NULL();
}

SCIDB_FUNCTION(scidb_after_ddl) {
  after(event_command(fcinfo));
  PG_RETURN_NULL();
}

}  // namespace scidb::pg
