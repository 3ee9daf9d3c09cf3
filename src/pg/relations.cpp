#include "pg/relations.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <access/table.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// A server call.
bool may_select_all(Oid relation) { return pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK; }

}  // namespace

std::string relation_name(Oid relation) {
  const char* name = server([&] { return get_rel_name(relation); });
  if (!name) throw error(sqlstate::undefined_array, "relation {} does not exist", relation);
  return name;
}

TupleDesc descriptor_of(Oid table) {
  return server([&] {
    Relation relation = table_open(table, AccessShareLock);
    TupleDesc copy = CreateTupleDescCopy(RelationGetDescr(relation));
    table_close(relation, NoLock);
    return copy;
  });
}

bool may_use_schema_of(Oid relation) {
  return server([&] {
    const Oid schema = get_rel_namespace(relation);
    return OidIsValid(schema) && has_schema_right(schema, GetUserId(), ACL_USAGE);
  });
}

void require_schema_of(Oid relation) {
  if (may_use_schema_of(relation)) return;
  const std::string name = relation_name(relation);
  throw error(sqlstate::insufficient_privilege, "permission denied for the schema of \"{}\"", name);
}

bool may_select(Oid relation, AttrNumber column) {
  return server([&] {
    return may_select_all(relation) || pg_attribute_aclcheck(relation, column, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
  });
}

bool may_select_any_column(Oid relation) {
  return server([&] {
    return may_select_all(relation) ||
           pg_attribute_aclcheck_all(relation, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
  });
}

std::string quoted_name(const std::string& name) {
  return server([&] { return quote_identifier(name.c_str()); });
}

std::string quoted_literal(const std::string& text) {
  return server([&] { return quote_literal_cstr(text.c_str()); });
}

}  // namespace scidb::pg
