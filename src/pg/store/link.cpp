#include "pg/store/link.h"

#include <cstring>

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <access/relation.h>
#include <access/table.h>
#include <access/xact.h>
#include <catalog/dependency.h>
#include <catalog/indexing.h>
#include <catalog/pg_constraint.h>
#include <catalog/pg_depend.h>
#include <catalog/pg_foreign_server.h>
#include <catalog/pg_foreign_table.h>
#include <catalog/pg_type.h>
#include <foreign/foreign.h>
#include <mb/pg_wchar.h>
#include <nodes/primnodes.h>
#include <utils/acl.h>
#include <utils/array.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/syscache.h>
}

namespace scidb::pg {
namespace {

using Node = ::Node;

bool is_our_server(Oid server) {
  HeapTuple tuple = SearchSysCache1(FOREIGNSERVEROID, ObjectIdGetDatum(server));
  if (!tuple) return false;
  const Oid wrapper = reinterpret_cast<Form_pg_foreign_server>(GETSTRUCT(tuple))->srvfdw;
  ReleaseSysCache(tuple);
  return wrapper == get_foreign_data_wrapper_oid("scidb", true);
}

Oid server_in(HeapTuple foreign_table) {
  return reinterpret_cast<Form_pg_foreign_table>(GETSTRUCT(foreign_table))->ftserver;
}

// The relation whose link that constraint is, or an invalid OID.
Oid linked_by(Oid constraint) {
  HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
  if (!tuple) return InvalidOid;
  const auto* form = reinterpret_cast<Form_pg_constraint>(GETSTRUCT(tuple));
  const Oid relation = std::strcmp(NameStr(form->conname), link_constraint) == 0 ? form->conrelid : InvalidOid;
  ReleaseSysCache(tuple);
  return relation;
}

// Null for the default, which is the owner's rights alone.
Acl* copy_acl(HeapTuple relation) {
  bool is_null = false;
  const Datum acl = SysCacheGetAttr(RELOID, relation, Anum_pg_class_relacl, &is_null);
  return is_null ? nullptr : DatumGetAclPCopy(acl);
}

Acl* readers_of(Oid array, Oid owner) {
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(array));
  if (!tuple) return nullptr;
  const Acl* granted = copy_acl(tuple);
  ReleaseSysCache(tuple);
  Acl* readers = nullptr;
  for (int place = 0; granted && place < ACL_NUM(granted); ++place) {
    const AclItem& item = ACL_DAT(granted)[place];
    if (item.ai_grantee == owner || (ACLITEM_GET_PRIVS(item) & ACL_SELECT) == 0) continue;
    const AclItem reader{item.ai_grantee, owner, ACL_SELECT};
    readers =
        aclupdate(readers ? readers : acldefault(OBJECT_TABLE, owner), &reader, ACL_MODECHG_ADD, owner, DROP_RESTRICT);
  }
  return readers;
}

}  // namespace

bool is_on_our_wrapper(Oid relation) {
  HeapTuple tuple = SearchSysCache1(FOREIGNTABLEREL, ObjectIdGetDatum(relation));
  if (!tuple) return false;
  const Oid server = server_in(tuple);
  ReleaseSysCache(tuple);
  return is_our_server(server);
}

List* all_arrays() {
  List* arrays = NIL;
  Relation tables = table_open(ForeignTableRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(tables, InvalidOid, false, nullptr, 0, nullptr);
  while (HeapTuple tuple = systable_getnext(scan)) {
    if (!is_our_server(server_in(tuple))) continue;
    arrays = lappend_oid(arrays, reinterpret_cast<Form_pg_foreign_table>(GETSTRUCT(tuple))->ftrelid);
  }
  systable_endscan(scan);
  table_close(tables, AccessShareLock);
  return arrays;
}

Oid owner_of(Oid relation) {
  HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
  if (!tuple) return InvalidOid;
  const Oid owner = reinterpret_cast<Form_pg_class>(GETSTRUCT(tuple))->relowner;
  ReleaseSysCache(tuple);
  return owner;
}

Oid link_target(Relation relation) {
  const TupleConstr* constraints = RelationGetDescr(relation)->constr;
  for (int place = 0; constraints && place < constraints->num_check; ++place) {
    const ConstrCheck& check = constraints->check[place];
    if (std::strcmp(check.ccname, link_constraint) != 0) continue;
    const auto* test = static_cast<NullTest*>(stringToNode(check.ccbin));
    if (!IsA(test, NullTest) || !IsA(test->arg, Const)) break;
    const auto* target = reinterpret_cast<Const*>(test->arg);
    if (target->consttype == REGCLASSOID && !target->constisnull) return DatumGetObjectId(target->constvalue);
  }
  return InvalidOid;
}

Oid chunk_table_of(Oid array) {
  Relation relation = is_on_our_wrapper(array) ? try_relation_open(array, AccessShareLock) : nullptr;
  if (!relation) return InvalidOid;
  const Oid target = link_target(relation);
  const bool is_own = owner_of(target) == relation->rd_rel->relowner && get_rel_relkind(target) == RELKIND_RELATION;
  relation_close(relation, AccessShareLock);
  return is_own ? target : InvalidOid;
}

Oid array_of(Oid chunk_table, Oid other_than) {
  ScanKeyData keys[2];
  ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(RelationRelationId));
  ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(chunk_table));
  Relation dependencies = table_open(DependRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(dependencies, DependReferenceIndexId, true, nullptr, 2, keys);
  Oid array = InvalidOid;
  while (HeapTuple tuple = systable_getnext(scan)) {
    const auto* dependency = reinterpret_cast<Form_pg_depend>(GETSTRUCT(tuple));
    const Oid relation = dependency->classid == ConstraintRelationId ? linked_by(dependency->objid) : InvalidOid;
    if (relation != other_than && is_on_our_wrapper(relation) && owner_of(relation) == owner_of(chunk_table))
      array = relation;
  }
  systable_endscan(scan);
  table_close(dependencies, AccessShareLock);
  return array;
}

char* choose_chunk_table_name(const char* array, Oid schema, Oid other_schema) {
  for (int attempt = 1;; ++attempt) {
    const char* suffix = attempt == 1 ? chunk_table_suffix : psprintf("%s%d", chunk_table_suffix, attempt);
    const int room = NAMEDATALEN - 1 - static_cast<int>(std::strlen(suffix));
    char* name =
        psprintf("%s%s", pnstrdup(array, pg_mbcliplen(array, static_cast<int>(std::strlen(array)), room)), suffix);
    if (!OidIsValid(get_relname_relid(name, schema)) && !OidIsValid(get_relname_relid(name, other_schema))) return name;
  }
}

// GRANT itself could not do this: whoever granted on the array may have no right to grant on the chunk table.
void copy_grants(Oid array) {
  const Oid chunk_table = chunk_table_of(array), owner = owner_of(array);
  HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(chunk_table));
  if (!tuple) return;
  Acl* const before = copy_acl(tuple);
  Acl* const after = readers_of(array, owner);
  if (aclequal(before, after)) return;

  Relation classes = table_open(RelationRelationId, RowExclusiveLock);
  int column = Anum_pg_class_relacl;
  Datum value = PointerGetDatum(after);
  bool is_null = after == nullptr;
  tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(classes), 1, &column, &value, &is_null);
  CatalogTupleUpdate(classes, &tuple->t_self, tuple);
  table_close(classes, RowExclusiveLock);

  Oid *old_roles = nullptr, *new_roles = nullptr;
  const int old_count = aclmembers(before, &old_roles), new_count = aclmembers(after, &new_roles);
  updateAclDependencies(RelationRelationId, chunk_table, 0, owner, old_count, old_roles, new_count, new_roles);
  CommandCounterIncrement();
}

}  // namespace scidb::pg
