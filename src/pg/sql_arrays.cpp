#include "pg/sql_arrays.h"

#include <algorithm>
#include <cstring>

#include "pg/datums.h"

extern "C" {
#include <catalog/pg_type.h>
#include <parser/parse_coerce.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// The type whose column has the same bytes as an array of `element` with no nulls, or Void.
TypeId type_of_same_layout(Oid element) {
  switch (element) {
    case FLOAT8OID: return TypeId::Double;
    case FLOAT4OID: return TypeId::Float;
    case INT8OID: return TypeId::Int64;
    case INT4OID: return TypeId::Int32;
    case INT2OID: return TypeId::Int16;
    default: return TypeId::Void;
  }
}

Datum copy_to_array(const Column& column, Oid element, std::span<const int> lengths) {
  const size_t header = ARR_OVERHEAD_NONULLS(lengths.size()), bytes = column.size * width_of(column.type);
  if (header + bytes > MaxAllocSize) throw error(sqlstate::limit_exceeded, "a PostgreSQL array holds at most 1 GB");
  auto* array = static_cast<ArrayType*>(server([&] { return palloc(header + bytes); }));
  std::memset(array, 0, header);
  SET_VARSIZE(array, header + bytes);
  array->ndim = static_cast<int>(lengths.size());
  array->elemtype = element;
  std::ranges::copy(lengths, ARR_DIMS(array));
  std::fill_n(ARR_LBOUND(array), lengths.size(), 1);
  std::memcpy(ARR_DATA_PTR(array), column.data<char>(), bytes);
  return PointerGetDatum(array);
}

void cast_elements(Oid from, Oid to, std::span<Datum> values, const bool* nulls) {
  if (from == to) return;
  Oid function = InvalidOid;
  if (server([&] { return find_coercion_pathway(to, from, COERCION_EXPLICIT, &function); }) != COERCION_PATH_FUNC) {
    throw cannot_cast_array(from, to);
  }
  server([&] {
    FmgrInfo cast;
    fmgr_info(function, &cast);
    for (size_t place = 0; place < values.size(); ++place) {
      CHECK_FOR_INTERRUPTS();
      if (!nulls[place]) values[place] = FunctionCall1(&cast, values[place]);
    }
  });
}

}  // namespace

SqlArray unpack_array(Datum array) {
  return server([&] {
    ArrayType* source = DatumGetArrayTypeP(array);
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(ARR_ELEMTYPE(source), &length, &by_value, &alignment);
    Datum* values = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    deconstruct_array(source, ARR_ELEMTYPE(source), length, by_value, alignment, &values, &nulls, &count);
    return SqlArray{ARR_ELEMTYPE(source), std::span(values, count), nulls,
                    std::span(ARR_DIMS(source), ARR_NDIM(source))};
  });
}

Datum pack_array(const SqlArray& array) {
  std::vector<int> lengths(array.lengths.begin(), array.lengths.end()), starts(lengths.size(), 1);
  return PointerGetDatum(server([&] {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(array.type, &length, &by_value, &alignment);
    return construct_md_array(array.values.data(), array.nulls, static_cast<int>(lengths.size()), lengths.data(),
                              starts.data(), array.type, length, by_value, alignment);
  }));
}

ArrayColumn unpack_column(Datum array) {
  ArrayType* source = server([&] { return DatumGetArrayTypeP(array); });
  const std::span<const int> lengths(ARR_DIMS(source), ARR_NDIM(source));
  Oid shown = server([&] { return getBaseType(ARR_ELEMTYPE(source)); });
  if (const TypeId type = type_of_same_layout(shown); type != TypeId::Void && !ARR_HASNULL(source)) {
    const size_t count = server([&] { return ArrayGetNItems(ARR_NDIM(source), ARR_DIMS(source)); });
    return {type, {type, count, Buffer(nullptr, ARR_DATA_PTR(source))}, lengths};
  }
  const SqlArray elements = unpack_array(PointerGetDatum(source));
  if (shown == NUMERICOID) {
    shown = FLOAT8OID;
    cast_elements(NUMERICOID, shown, elements.values, elements.nulls);
  }
  const Type type = shown == VARCHAROID ? Type(TypeId::String) : afl_type_of(shown);
  return {type, from_datums(type.id, shown, elements.values, elements.nulls), lengths};
}

Datum pack_column(const Column& column, const SqlType& shown, Oid element, std::span<const int> lengths) {
  if (column.size > 0 && column.type != TypeId::Void && column.type == type_of_same_layout(element) &&
      !column.has_missing()) {
    return copy_to_array(column, element, lengths);
  }
  Vector<Datum> values(column.size);
  const Buffer nulls = Buffer::allocate(column.size, sizeof(bool));
  to_datums(column, shown, values.data(), nulls.as<bool>());
  cast_elements(shown.oid, element, values, nulls.as<bool>());
  return pack_array({element, values, nulls.as<bool>(), lengths});
}

Error cannot_cast_array(Oid from, Oid to) {
  return error(SqlState{"42846"}, "cannot cast an array of {} to an array of {}", sql_type_name({from}),
               sql_type_name({to}));
}

}  // namespace scidb::pg
