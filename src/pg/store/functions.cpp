// scidb.attach, and what the view scidb.arrays shows of one array.
#include "pg/datums.h"
#include "pg/relations.h"
#include "pg/results.h"
#include "pg/store/array_relation.h"
#include "pg/store/definition.h"
#include "pg/store/heap_table.h"
#include "pg/store/link.h"
#include "pg/store/store.h"

#include "pg/compat.h"

extern "C" {
#include <storage/lmgr.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

Oid attach(Oid chunk_table, std::string name) {
  const std::string table_name = relation_name(chunk_table);
  if (!server([&] { return owns_relation(chunk_table, GetUserId()); })) {
    throw error(sqlstate::insufficient_privilege, "must be owner of table \"{}\"", table_name);
  }
  server([&] { LockRelationOid(chunk_table, ShareUpdateExclusiveLock); });
  if (const Oid array = server([&] { return array_of(chunk_table); }); OidIsValid(array)) {
    throw error(sqlstate::duplicate_array, "\"{}\" already holds the cells of array \"{}\"", table_name,
                relation_name(array));
  }
  if (name.empty()) name = table_name.substr(0, table_name.rfind(chunk_table_suffix));
  range_var_of({"", name});
  const std::shared_ptr<ChunkTable> table = open_chunk_table(chunk_table, name, GetActiveSnapshot());
  const std::optional<StoredRow> head = find_head(*table);
  if (!head) throw damaged(*table, "its chunk table has lost its rows");
  return create_foreign_table(server([&] { return get_rel_namespace(chunk_table); }), name, read_schema(*table, *head),
                              chunk_table);
}

Datum describe_array(Oid relation, FunctionCallInfo fcinfo) {
  if (!is_array(relation)) throw error(sqlstate::wrong_object_type, "\"{}\" is not an array", relation_name(relation));
  const std::shared_ptr<StoredArray> array = open_stored_array(relation, nullptr, Rights::OfCurrentUser);
  return result_row(fcinfo,
                    {make_text(schema_text(array->schema(), Dialect::Classic)), Int64GetDatum(array->newest().number),
                     Int64GetDatum(array->versions().size()), Int64GetDatum(array->cell_count())});
}

}  // namespace

SCIDB_FUNCTION(scidb_attach) { PG_RETURN_OID(attach(PG_GETARG_OID(0), std::string(varlena_view(PG_GETARG_DATUM(1))))); }

SCIDB_FUNCTION(scidb_describe_array) { return describe_array(PG_GETARG_OID(0), fcinfo); }

}  // namespace scidb::pg
