#pragma once

#include <string_view>

#include "pg/postgres.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_language.h>
#include <catalog/pg_proc.h>
#include <utils/builtins.h>
#include <utils/syscache.h>
}

namespace scidb::pg {

// The C symbol behind a function, or nothing: our objects are known by that, whatever their names and schemas are.
// Only a superuser can declare a function in C. A server call.
inline std::string_view c_symbol_of(Oid function) {
  HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (!HeapTupleIsValid(row)) return {};
  const char* symbol = "";
  if (reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->prolang == ClanguageId) {
    bool is_null = false;
    symbol = TextDatumGetCString(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &is_null));
  }
  ReleaseSysCache(row);
  return symbol;
}

}  // namespace scidb::pg
