// Which SQL type shows each of AFL's types, and the other way round. These read the catalog.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "array/schema.h"

#include "pg/postgres.h"

extern "C" {
#include <access/tupdesc.h>
}

namespace scidb::pg {

struct SqlType {
  bool operator==(const SqlType&) const = default;

  Oid oid = InvalidOid;
  int32 typmod = -1;
  Oid collation = InvalidOid;
};

// Throws if a TypeId::Sql names a type that no longer exists.
SqlType sql_type_of(const Type& type);
// A type that AFL lacks gives a TypeId::Sql. Pseudo-types are refused.
Type afl_type_of(Oid type, int32 typmod = -1);
// A materialized table holds varchar and char(n) as strings, and its foreign table keeps their types.
bool is_held_as_text(Oid type, int32 typmod);
// By a name as SQL writes it, such as `inet` or `public.mood[]`.
std::optional<Type> find_sql_type(std::string_view name);
// As a column definition writes it.
std::string sql_type_name(const SqlType& type);

// One column of an array's rows.
struct RowColumn {
  std::string name;  // cut to the length of a SQL name
  Type type;
  SqlType sql_type;
};
// The dimensions (none for a dataframe), then the attributes.
std::vector<RowColumn> row_columns(const Schema& schema);
std::vector<SqlType> column_types(const Schema& schema);
// A server call.
TupleDesc make_descriptor(const std::vector<RowColumn>& columns);
// How many of a row's columns are dimensions.
inline size_t shown_dimensions(const Schema& schema) { return schema.dataframe ? 0 : schema.rank(); }

}  // namespace scidb::pg
