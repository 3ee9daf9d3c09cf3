// All that differs between PostgreSQL 15 and 18. These are server calls: use them inside `server(...)`.
#pragma once

#include "pg/lists.h"
#include "pg/postgres.h"

extern "C" {
#include <access/genam.h>
#include <catalog/pg_class.h>
#include <catalog/pg_namespace.h>
#include <catalog/pg_proc.h>
#include <catalog/pg_type.h>
#include <commands/explain.h>
#include <nodes/makefuncs.h>
#include <nodes/nodeFuncs.h>
#include <nodes/parsenodes.h>
#include <optimizer/pathnode.h>
#include <optimizer/paths.h>
#include <parser/parse_type.h>
#include <pgstat.h>
#include <storage/lock.h>
#include <utils/acl.h>
#include <utils/rel.h>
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

// Of the first segment of its main file, from the data directory.
inline const char* relation_path(Relation relation) {
#if PG_VERSION_NUM >= 180000
  return pstrdup(relpathbackend(relation->rd_locator, relation->rd_backend, MAIN_FORKNUM).str);
#elif PG_VERSION_NUM >= 160000
  return relpathbackend(relation->rd_locator, relation->rd_backend, MAIN_FORKNUM);
#else
  return relpathbackend(relation->rd_node, relation->rd_backend, MAIN_FORKNUM);
#endif
}

inline bool holds_lock(const LOCKTAG& tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, mode, false);
#else
  return LockHeldByMe(&tag, mode);
#endif
}

inline bool may_execute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

// Places count from 1.
inline const PgBackendStatus& backend_status(int place) {
#if PG_VERSION_NUM >= 160000
  return pgstat_get_local_beentry_by_index(place)->backendStatus;
#else
  return pgstat_fetch_stat_local_beentry(place)->backendStatus;
#endif
}

// A callback for expression_tree_walker and its kin, which before 16 declare no parameters for it.
template <class Result, class Context>
auto tree_callback(Result (*callback)(::Node*, Context*)) {
  const auto untyped = reinterpret_cast<void (*)()>(callback);
#if PG_VERSION_NUM >= 160000
  return reinterpret_cast<Result (*)(::Node*, void*)>(untyped);
#else
  return reinterpret_cast<Result (*)()>(untyped);
#endif
}

// The tests of a call's result at which its window may stop. Before 17 they are those of all the window's calls.
inline List* run_conditions([[maybe_unused]] const WindowClause* window, [[maybe_unused]] WindowFunc* call) {
#if PG_VERSION_NUM >= 170000
  List* tests = NIL;
  for (int place = 0; place < list_length(call->runCondition); ++place) {
    const auto* test = static_cast<const WindowFuncRunCondition*>(list_nth(call->runCondition, place));
    Expr *left = test->wfunc_left ? &call->xpr : test->arg, *right = test->wfunc_left ? test->arg : &call->xpr;
    tests = lappend(tests, make_opclause(test->opno, BOOLOID, false, left, right, InvalidOid, test->inputcollid));
  }
  return tests;
#else
  return window->runCondition;
#endif
}

// From 18 on, PostgreSQL refuses to print a window function that no WindowAgg computes. Once the plan is made only the
// type of a tuple's entry counts, so it becomes a plain call, for as long as the plan lasts.
inline void make_windows_printable([[maybe_unused]] const Plan* plan) {
#if PG_VERSION_NUM >= 180000
  const List* tuple = plan->type == T_CustomScan ? reinterpret_cast<const CustomScan*>(plan)->custom_scan_tlist
                                                 : reinterpret_cast<const ForeignScan*>(plan)->fdw_scan_tlist;
  for (TargetEntry* entry : Each<TargetEntry*>(tuple)) {
    if (entry->expr->type != T_WindowFunc) continue;
    const auto* call = reinterpret_cast<const WindowFunc*>(entry->expr);
    MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(entry));
    entry->expr = &makeFuncExpr(call->winfnoid, call->wintype, call->args, call->wincollid, call->inputcollid,
                                COERCE_EXPLICIT_CALL)
                       ->xpr;
    MemoryContextSwitchTo(outer);
  }
#endif
}

// The order that a column has, if the query has a use for it.
inline List* existing_pathkey(PlannerInfo* root, Var* column, Oid less, Relids relations) {
#if PG_VERSION_NUM >= 160000
  return build_expression_pathkey(root, &column->xpr, less, relations, false);
#else
  return build_expression_pathkey(root, &column->xpr, nullptr, less, relations, false);
#endif
}

}  // namespace scidb::pg
