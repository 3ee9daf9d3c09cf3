#include "pg/unnamed_types.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <access/htup_details.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
#include <utils/typcache.h>
}

namespace scidb::pg {
namespace {

// A server call.
bool has_others_checks(Oid type) {
  check_stack_depth();
  HeapTuple row = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));
  if (!row) return false;
  const auto& form = *reinterpret_cast<Form_pg_type>(GETSTRUCT(row));
  switch (form.typtype) {
    case TYPTYPE_DOMAIN:
      return (!has_privs_of_role(form.typowner, GetUserId()) && DomainHasConstraints(type)) ||
             has_others_checks(form.typbasetype);
    case TYPTYPE_RANGE: return has_others_checks(get_range_subtype(type));
    case TYPTYPE_MULTIRANGE: return has_others_checks(get_multirange_range(type));
    case TYPTYPE_COMPOSITE: break;
    default: return has_others_checks(form.typelem);
  }
  TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);
  for (int place = 0; place < fields->natts; ++place) {
    if (has_others_checks(TupleDescAttr(fields, place)->atttypid)) return true;
  }
  return false;
}

}  // namespace

SqlType base_type_of(SqlType type) {
  type.oid = server([&] { return getBaseTypeAndTypmod(type.oid, &type.typmod); });
  return type;
}

void refuse_others_checks(Oid type) {
  if (!server([&] { return has_others_checks(type); })) return;
  throw error(sqlstate::insufficient_privilege, "values of type {} would run another role's checks with your rights",
              sql_type_name({type}))
      .with_hint("If you trust its owner, read the cells with a column list that names the type.");
}

}  // namespace scidb::pg
