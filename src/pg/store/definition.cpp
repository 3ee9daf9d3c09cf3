#include "pg/store/definition.h"

#include <algorithm>

#include "pg/datums.h"
#include "pg/declared_types.h"
#include "pg/local_settings.h"
#include "pg/query_rows.h"
#include "pg/relations.h"
#include "pg/store/heap_table.h"
#include "pg/store/link.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_class.h>
#include <commands/comment.h>
#include <mb/pg_wchar.h>
#include <nodes/makefuncs.h>
#include <utils/builtins.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

constexpr SqlState name_too_long{"42622"};

bool changing_columns = false;

std::string qualified(Oid schema, const std::string& name) {
  return server([&] { return quote_qualified_identifier(get_namespace_name(schema), name.c_str()); });
}

Oid find_in(Oid schema, const std::string& name) {
  return server([&] { return get_relname_relid(name.c_str(), schema); });
}

std::string default_clause(const Value& value, const SqlType& type) {
  Datum datum = 0;
  bool is_null = false;
  to_datums(Column::repeat(value, 1), type, &datum, &is_null);
  if (is_null) return "";
  const char* text = nullptr;
  // The session's settings may round a number, or name a time's zone in a way that is read as another.
  with_settings({{"extra_float_digits", "3"}, {"datestyle", "ISO"}}, [&] {
    server([&] {
      Oid output = InvalidOid;
      bool is_varlena = false;
      getTypeOutputInfo(type.oid, &output, &is_varlena);
      text = OidOutputFunctionCall(output, datum);
    });
  });
  return " DEFAULT " + quoted_literal(text);
}

// For the columns from `first` on, each after `prefix`.
std::string column_definitions(const Schema& schema, size_t first, std::string_view prefix) {
  const std::vector<RowColumn> columns = declared_columns(schema);
  const size_t dimensions = shown_dimensions(schema);
  std::string text;
  for (size_t place = first; place < columns.size(); ++place) {
    const RowColumn& column = columns[place];
    text += fmt::format("{}{}{} {}", place == first ? "" : ", ", prefix, quoted_name(column.name),
                        type_clause(column.sql_type));
    const Attribute* attribute = place < dimensions ? nullptr : &schema.attributes[place - dimensions];
    if (!attribute || !attribute->nullable) text += " NOT NULL";
    if (attribute && attribute->default_value) text += default_clause(*attribute->default_value, column.sql_type);
  }
  return text;
}

void describe_columns(Oid array, const Schema& schema) {
  const size_t dimensions = shown_dimensions(schema);
  for (size_t place = 0; place < dimensions + schema.attributes.size(); ++place) {
    const std::string* description = find_property(
        place < dimensions ? schema.dimensions[place].properties : schema.attributes[place - dimensions].properties,
        "long_name");
    server([&] {
      if (!description || !pg_verifymbstr(description->c_str(), static_cast<int>(description->size()), true)) return;
      CreateComments(array, RelationRelationId, static_cast<int>(place) + 1, description->c_str());
    });
  }
}

}  // namespace

std::string qualified_name(Oid relation) {
  const std::string name = relation_name(relation);
  return qualified(server([&] { return get_rel_namespace(relation); }), name);
}

RangeVar* range_var_of(const ArrayName& name) {
  if (std::max(name.space.size(), name.name.size()) >= NAMEDATALEN) {
    throw error(name_too_long, "array name \"{}\" is longer than {} bytes", name.text(), NAMEDATALEN - 1);
  }
  return server([&] {
    return makeRangeVar(name.space.empty() ? nullptr : pstrdup(name.space.c_str()), pstrdup(name.name.c_str()), -1);
  });
}

Oid creation_schema(const ArrayName& name, bool temporary) {
  RangeVar* range_var = range_var_of(name);
  if (temporary) range_var->relpersistence = RELPERSISTENCE_TEMP;
  return server([&] { return RangeVarGetAndCheckCreationNamespace(range_var, NoLock, nullptr); });
}

Oid create_relations(Oid schema_oid, const std::string& name, const Schema& schema) {
  const std::string table_name = server([&] { return choose_chunk_table_name(name.c_str(), schema_oid); });
  run_command(fmt::format("CREATE TABLE {0} {1}; ALTER TABLE {0} {2}", qualified(schema_oid, table_name),
                          chunk_table_definition(), chunk_table_storage()));
  return create_foreign_table(schema_oid, name, schema, find_in(schema_oid, table_name));
}

Oid create_foreign_table(Oid schema_oid, const std::string& name, const Schema& schema, Oid chunk_table) {
  run_command(fmt::format(
      "CREATE FOREIGN TABLE {} ({}, CONSTRAINT {} CHECK ('{}'::pg_catalog.regclass IS NOT NULL)) SERVER scidb",
      qualified(schema_oid, name), column_definitions(schema, 0, ""), link_constraint, chunk_table));
  const Oid array = find_in(schema_oid, name);
  describe_columns(array, schema);
  const Oid owner = server([&] { return owner_of(chunk_table); });
  if (owner != GetUserId()) {
    const std::string owner_name = server([&] { return GetUserNameFromId(owner, false); });
    run_command(fmt::format("ALTER FOREIGN TABLE {} OWNER TO {}", qualified_name(array), quoted_name(owner_name)));
  }
  server([&] { copy_grants(array); });
  return array;
}

void change_columns(Oid array, const std::string& actions) {
  struct Permit {
    Permit() { changing_columns = true; }
    ~Permit() { changing_columns = false; }
  } permit;
  run_command(fmt::format("ALTER FOREIGN TABLE {} {}", qualified_name(array), actions));
}

bool is_changing_columns() { return changing_columns; }

void add_columns(Oid array, const Schema& schema, size_t first) {
  change_columns(array, column_definitions(schema, shown_dimensions(schema) + first, "ADD COLUMN "));
}

void drop_array(Oid array) { run_command("DROP FOREIGN TABLE " + qualified_name(array)); }

void rename_array(Oid array, const ArrayName& new_name) {
  range_var_of(new_name);
  const auto alter = [&](std::string_view action, const std::string& name) {
    run_command(fmt::format("ALTER FOREIGN TABLE {} {} {}", qualified_name(array), action, quoted_name(name)));
  };
  const Oid from = server([&] { return get_rel_namespace(array); });
  const Oid to = new_name.space.empty() ? from : creation_schema(new_name, false);
  if (to == from) return alter("RENAME TO", new_name.name);

  const std::string old_name = relation_name(array);
  const bool renames = new_name.name != old_name;
  // Between the two steps the array needs a name that is free.
  const bool renames_first = renames && OidIsValid(find_in(to, old_name));
  if (renames_first) alter("RENAME TO", new_name.name);
  alter("SET SCHEMA", new_name.space);
  if (renames && !renames_first) alter("RENAME TO", new_name.name);
}

}  // namespace scidb::pg
