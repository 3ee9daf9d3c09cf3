// All that differs between PostgreSQL 15 and 18. These are server calls: use them inside `server(...)`.
#pragma once

#include "pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_class.h>
#include <catalog/pg_namespace.h>
#include <catalog/pg_type.h>
#include <commands/explain.h>
#include <nodes/parsenodes.h>
#include <parser/parse_type.h>
#include <storage/lock.h>
#include <utils/acl.h>
#if PG_VERSION_NUM >= 180000
#include <commands/explain_format.h>
#include <commands/explain_state.h>
#endif
}

namespace scidb::pg {

// Sets an invalid OID if there is no such type.
inline void parse_type_name(const char* text, Oid* type, int32* typmod) {
#if PG_VERSION_NUM >= 160000
  TypeName* name = typeStringToTypeName(text, nullptr);
#else
  TypeName* name = typeStringToTypeName(text);
#endif
  *type = LookupTypeNameOid(nullptr, name, true);
  if (OidIsValid(*type)) typenameTypeIdAndMod(nullptr, name, type, typmod);
}

inline bool owns_relation(Oid relation, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relation, role);
#else
  return pg_class_ownercheck(relation, role);
#endif
}

inline bool has_schema_right(Oid schema, Oid role, AclMode right) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(NamespaceRelationId, schema, role, right) == ACLCHECK_OK;
#else
  return pg_namespace_aclcheck(schema, role, right) == ACLCHECK_OK;
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int key_count) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, key_count, 0);
#else
  return index_beginscan(table, index, snapshot, key_count, 0);
#endif
}

inline bool holds_lock(const LOCKTAG& tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, mode, false);
#else
  return LockHeldByMe(&tag, mode);
#endif
}

}  // namespace scidb::pg
