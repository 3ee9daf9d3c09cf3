#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "pg/scan/built_ins.h"
#include "pg/scan/kernels.h"
#include "pg/scan/trees.h"

#include "pg/compat.h"

extern "C" {
#include <access/htup_details.h>
#include <catalog/pg_collation.h>
#include <catalog/pg_database.h>
#include <mb/pg_wchar.h>
#include <miscadmin.h>
#include <utils/builtins.h>
#include <utils/datetime.h>
#include <utils/fmgroids.h>
#include <utils/lsyscache.h>
#include <utils/syscache.h>
}

namespace scidb::pg {
namespace {

// Null unless it is a constant that is not null.
const char* constant_text(const void* expression) {
  if (!IsA(expression, Const)) return nullptr;
  const auto* constant = static_cast<const Const*>(expression);
  if (constant->constisnull || computing_type(constant->consttype) != TypeId::String) return nullptr;
  return TextDatumGetCString(constant->constvalue);
}

bool is_locale_of_bytes(std::string_view name) {
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 35)
  // From this release on, it is the order of code points.
  if ((name == "C.UTF-8" || name == "C.utf8") && GetDatabaseEncoding() == PG_UTF8) return true;
#endif
  return name == "C" || name == "POSIX";
}

bool has_fixed_length(const Expr* column) {
  return IsA(column, Var) && exprTypmod(as_node(column)) >= static_cast<int32>(VARHDRSZ);
}

int seconds_in_unit(const char* name) {
  int unit = 0;
  char* lower = pstrdup(name);
  std::transform(lower, lower + strlen(lower), lower, pg_ascii_tolower);
  if (DecodeUnits(0, lower, &unit) != UNITS && DecodeSpecial(0, lower, &unit) != UNITS) return 0;
  constexpr int of_days[] = {DTK_DAY,     DTK_WEEK,       DTK_MONTH, DTK_QUARTER, DTK_YEAR,    DTK_DECADE,
                             DTK_CENTURY, DTK_MILLENNIUM, DTK_DOW,   DTK_ISODOW,  DTK_ISOYEAR, DTK_DOY};
  if (std::find(std::begin(of_days), std::end(of_days), unit) != std::end(of_days)) return SECS_PER_DAY;
  return unit == DTK_HOUR ? SECS_PER_HOUR : unit == DTK_MINUTE ? SECS_PER_MINUTE : 0;
}

}  // namespace

bool compares_bytes(Oid collation) { return !OidIsValid(collation) || get_collation_isdeterministic(collation); }

bool orders_bytes(Oid collation) {
  if (!OidIsValid(collation)) return false;
  const bool is_default = collation == DEFAULT_COLLATION_OID;
  const int cache = is_default ? DATABASEOID : COLLOID;
  HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
  if (!HeapTupleIsValid(tuple)) return false;
  const char provider = is_default ? reinterpret_cast<Form_pg_database>(GETSTRUCT(tuple))->datlocprovider
                                   : reinterpret_cast<Form_pg_collation>(GETSTRUCT(tuple))->collprovider;
  bool is_null = false;
  const Datum name =
      SysCacheGetAttr(cache, tuple, is_default ? Anum_pg_database_datcollate : Anum_pg_collation_collcollate, &is_null);
  constexpr char built_in_provider = 'b';
  const bool result = provider == built_in_provider ||
                      (provider == COLLPROVIDER_LIBC && !is_null && is_locale_of_bytes(TextDatumGetCString(name)));
  ReleaseSysCache(tuple);
  return result;
}

bool groups_by_bits(const Expr* expression) {
  const Oid type = type_of(expression);
  if (!compares_bytes(exprCollation(as_node(expression)))) return false;
  if (type == BPCHAROID) return has_fixed_length(expression);
  return type == UUIDOID || type == BYTEAOID || computing_type(type) != TypeId::Void ||
         (IsA(expression, Var) && type_is_enum(type));
}

bool is_simple_pattern(const Expr* pattern) {
  const char* text = constant_text(pattern);
  const bool bytes_tell_characters = GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1;
  return text && bytes_tell_characters && !strpbrk(text, "_\\");
}

Expr* padded_like(const Expr* constant, const Expr* column) {
  if (!has_fixed_length(column) || !constant_text(constant)) return nullptr;
  auto* padded = static_cast<Const*>(copyObjectImpl(constant));
  const int32 typmod = exprTypmod(as_node(column));
  if (DatumGetInt32(DirectFunctionCall1(bpcharlen, padded->constvalue)) > typmod - static_cast<int32>(VARHDRSZ))
    return nullptr;
  padded->constvalue = DirectFunctionCall3(bpchar, padded->constvalue, Int32GetDatum(typmod), BoolGetDatum(true));
  return &padded->xpr;
}

int time_step_of(const Expr* expression) {
  if (!IsA(expression, FuncExpr)) return 0;
  const auto* call = reinterpret_cast<const FuncExpr*>(expression);
  if (call->args == NIL || !IsA(llast(call->args), Var)) return 0;
  switch (call->funcid) {
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ: return SECS_PER_DAY;
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ: {
      const char* unit = constant_text(linitial(call->args));
      return unit ? seconds_in_unit(unit) : 0;
    }
    default: return 0;
  }
}

}  // namespace scidb::pg
