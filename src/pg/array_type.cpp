#include <algorithm>

#include "afl/array_text.h"
#include "engine/array_value.h"
#include "engine/expression/functions.h"
#include "engine/nodes/nodes.h"
#include "engine/read.h"
#include "pg/array_type.h"
#include "pg/datums.h"
#include "pg/environment.h"
#include "pg/sql_arrays.h"
#include "pg/symbols.h"
#include "pg/unnamed_types.h"
#include "storage/fragments.h"

extern "C" {
#include <access/transam.h>
#include <libpq/pqformat.h>
#include <utils/array.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// With the varlena's header these put the stored form on a multiple of 8, where numbers are read in place.
constexpr std::string_view padding{"\0\0\0\0", 4};

// The declared positions; on an unbounded dimension, those up to its last cell.
Box box_to_fill(const Schema& schema, std::span<const Tile> tiles) {
  Box occupied;
  for (const Tile& tile : tiles) extend(occupied, tile.box);
  Box box = schema.box();
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (box[axis].high == max_coordinate) box[axis].high = occupied.empty() ? box[axis].low - 1 : occupied[axis].high;
    if (box[axis].low == min_coordinate) box[axis].low = occupied.empty() ? box[axis].high + 1 : occupied[axis].low;
  }
  return box;
}

void check_fits_sql_array(const Schema& schema, const Box& box) {
  if (schema.attributes.size() != 1) {
    throw error(sqlstate::type_mismatch, "cannot cast an array with {} attributes", schema.attributes.size())
        .with_hint("Pick one with scidb.project.");
  }
  if (schema.rank() > MAXDIM || volume(box) > static_cast<double>(MaxArraySize)) {
    throw error(sqlstate::limit_exceeded, "a PostgreSQL array has at most {} dimensions and {} elements", MAXDIM,
                MaxArraySize);
  }
}

// A cast from a type that is not PostgreSQL's own would run a function of whoever wrote the value.
SqlType type_to_cast_from(const Schema& schema, Oid element) {
  const SqlType type = base_type_of(row_columns(schema).back().sql_type);
  if (type.oid >= FirstNormalObjectId) throw cannot_cast_array(type.oid, element);
  return type;
}

// Empty cells become nulls.
Datum make_sql_array(Node& node, Oid element) {
  std::vector<Tile> tiles = read_regions(node, node.open(Request::everything(node.schema())));
  for (Tile& tile : tiles) tile = tighten(std::move(tile));
  std::erase_if(tiles, [](const Tile& tile) { return tile.size == 0; });
  const Box box = box_to_fill(node.schema(), tiles);
  check_fits_sql_array(node.schema(), box);
  if (is_empty(box)) return PointerGetDatum(server([&] { return construct_empty_array(element); }));

  std::vector<int> lengths(box.size());
  std::ranges::transform(box, lengths.begin(), [](Range range) { return static_cast<int>(range.length()); });
  const auto count = static_cast<size_t>(volume(box));
  if (tiles.empty()) return pack_column(Column::repeat(Value::null(), count), {element}, element, lengths);

  const Tile dense = assemble_dense(std::exchange(tiles, {}), box);
  Column column = dense.columns.front();
  column.missing = either(column.missing, dense.absent, count);
  return pack_column(column, type_to_cast_from(node.schema(), element), element, lengths);
}

}  // namespace

bool is_array_type(Oid type) {
  return server([&] {
    Oid input = InvalidOid, parameter = InvalidOid;
    getTypeInputInfo(type, &input, &parameter);
    return c_symbol_of(input) == "scidb_array_in";
  });
}

Bytes array_bytes(Datum value) {
  const std::string_view stored = varlena_view(value);
  if (!stored.starts_with(padding)) throw error(sqlstate::corrupt_data, "a scidb_array value is corrupt");
  return borrow_bytes(stored.substr(padding.size()));
}

Datum array_datum(const Bytes& bytes) {
  VarlenaBuilder builder;
  builder.append(padding);
  builder.append(bytes.view());
  return builder.finish_bytes();
}

Bytes make_value_of_sql_array(Datum array, Integers integers) {
  ArrayColumn elements = unpack_column(array);
  if (integers == Integers::Widened && (elements.type.id == TypeId::Int16 || elements.type.id == TypeId::Int32)) {
    elements.type = TypeId::Int64;
    elements.column = cast_column(elements.column, TypeId::Int64);
  }
  Schema schema;
  schema.attributes.push_back({"v", elements.type, static_cast<bool>(elements.column.missing)});
  for (const int length : elements.lengths)
    schema.dimensions.push_back({"i" + std::to_string(schema.rank()), {0, length - 1}});
  std::vector<Tile> tiles;
  if (schema.dimensions.empty()) {
    schema.dimensions.push_back({"i0"});
  } else {
    tiles.push_back(Tile::dense(schema.box(), {elements.column}));
  }
  return make_array_value(*make_tiles(std::move(schema), std::move(tiles)));
}

SCIDB_FUNCTION(scidb_array_in) {
  ServerEnvironment environment;
  return array_datum(afl::parse_array_text(PG_GETARG_CSTRING(0), environment));
}

SCIDB_FUNCTION(scidb_array_out) {
  VarlenaBuilder builder;
  afl::write_array_text(array_bytes(PG_GETARG_DATUM(0)), [&](std::string_view piece) { builder.append(piece); });
  const Datum printed = builder.finish_text();
  return CStringGetDatum(server([&] { return TextDatumGetCString(printed); }));
}

SCIDB_FUNCTION(scidb_array_recv) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const int size = message->len - message->cursor;
  const char* received = server([&] { return pq_getmsgbytes(message, size); });
  const Datum value = array_datum(borrow_bytes({received, static_cast<size_t>(size)}));
  try {
    check_array_value(array_bytes(value));
  } catch (Error& failure) {
    // The fault is in what the client sent, and not in the database.
    if (failure.state == sqlstate::corrupt_data) failure.state = sqlstate::invalid_binary;
    throw;
  }
  return value;
}

SCIDB_FUNCTION(scidb_array_send) { return make_varlena(array_bytes(PG_GETARG_DATUM(0)).view()); }

SCIDB_FUNCTION(scidb_array_from_sql) {
  return array_datum(make_value_of_sql_array(PG_GETARG_DATUM(0), Integers::Kept));
}

SCIDB_FUNCTION(scidb_array_to_sql) {
  const Oid element = server([&] { return get_element_type(get_func_rettype(fcinfo->flinfo->fn_oid)); });
  return make_sql_array(*scan_array_value(array_bytes(PG_GETARG_DATUM(0))), element);
}

}  // namespace scidb::pg
