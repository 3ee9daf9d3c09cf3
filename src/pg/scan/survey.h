// What lowering must know of the server's expressions, and its changes to them. These are server calls.
#pragma once

#include <optional>

#include "pg/scan/trees.h"

extern "C" {
#include <access/transam.h>
#include <catalog/pg_type.h>
}

namespace scidb::pg {

inline bool is_built_in(Oid object) { return object < FirstGenbkiObjectId; }
inline bool is_integer_type(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }
inline bool is_float_type(Oid type) { return type == FLOAT4OID || type == FLOAT8OID; }
inline bool is_number_type(Oid type) { return is_integer_type(type) || is_float_type(type); }
inline bool is_text_type(Oid type) { return type == TEXTOID || type == VARCHAROID; }

// What an expression reads.
struct Survey {
  const Bitmapset* relations;
  Var* column = nullptr;
  bool reads_several = false;
  bool is_opaque = false;     // it has a part that only means something in its place in the plan
  bool has_subquery = false;  // of an IN, which reads no column itself
  int nodes = 0;
  bool has_only_plain_inputs = true;  // no call of a function is left that reads no column
};

Survey survey_of(const Expr* expression, const Bitmapset* relations);

// Whether it runs anything that is not built in, a domain's check included.
bool calls_added_function(const Expr* expression);
// Whether it can fail otherwise than by overflow, as a division can, so that another condition may be there to guard
// it.
bool may_need_guard(const void* expression);
// The argument of a built-in cast of a number or a boolean. Null for anything else.
Expr* uncast(Expr* expression);
// Of a number that is not null.
double double_of(const Const* number);
// Nothing unless it is a constant, and lies within an int.
std::optional<int> small_integer_of(const void* expression);
Expr* constant_of(Oid type, Oid collation, Datum value, bool is_null);

// The executor hands the column's value to the result as it does a value to a domain's check.
Expr* with_column_as_value(Expr* expression, Var* column);
// For a branch of CASE x WHEN 1, which has a stand-in for x.
Expr* with_tested_value(Expr* test, Expr* tested);

}  // namespace scidb::pg
