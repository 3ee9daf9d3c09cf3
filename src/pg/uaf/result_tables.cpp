#include <algorithm>

#include "array/text.h"
#include "pg/relations.h"
#include "storage/rows.h"
#include "uaf/statement.h"

#include "pg/cluster/spreading.h"
#include "pg/query_rows.h"
#include "pg/store/array_relation.h"
#include "pg/store/definition.h"
#include "pg/store/heap_table.h"
#include "pg/store/link.h"
#include "pg/store/store.h"
#include "pg/types.h"
#include "pg/uaf/result_tables.h"

#include "pg/compat.h"
#include "pg/guard.h"

extern "C" {
#include <catalog/namespace.h>
#include <storage/lmgr.h>
#include <tcop/utility.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

std::shared_ptr<ChunkTable> open_layer(Oid relation, int64_t layer, Snapshot snapshot) {
  const Oid chunks = server([&] { return chunk_table_of(relation); });
  return open_chunk_table(chunks, relation_name(relation), snapshot, static_cast<int16>(layer));
}

Schema schema_in(ChunkTable& layer) {
  const std::optional<StoredRow> head = find_head(layer);
  if (!head) throw damaged(layer, "one of its layers is missing");
  return read_schema(layer, *head);
}

// The description is kept as a schema: an attribute stands for each layer, and the dimension for the whole.
Schema description_of(const uaf::Art& art) {
  Schema description{.attributes = {}, .dimensions = {{"layer"}}, .properties = art.properties};
  description.dimensions.front().properties = {{"function", art.function},
                                               {"identifiers", std::to_string(art.identifiers.size())}};
  for (const uaf::Layer& layer : art.layers) {
    const int axes = (layer.row_type != TypeId::Void) + (layer.column_type != TypeId::Void);
    description.attributes.push_back({.name = layer.name,
                                      .type = TypeId::Bool,
                                      .properties = {{"axes", std::to_string(axes)},
                                                     {"hidden", layer.hidden ? "1" : "0"},
                                                     {"content", std::to_string(layer.content ? *layer.content : 0)}}});
  }
  return description;
}

size_t number_in(const Properties& properties, std::string_view key, size_t most, const ChunkTable& table) {
  const std::string* text = find_property(properties, key);
  const std::optional<Value> number = text ? parse_value(TypeId::UInt64, *text) : std::nullopt;
  if (!number || number->as<uint64_t>() > most) throw damaged(table, "the description of its layers is wrong");
  return number->as<uint64_t>();
}

// Adds the next layer, and checks what kernels rely on, since the owner of a chunk table can write anything into it.
void add_layer(uaf::Art& art, const Schema& description, const Schema& stored, const ChunkTable& table) {
  const Attribute& about = description.attributes[art.layers.size()];
  std::vector<uaf::Field> fields;
  for (const RowColumn& column : row_columns(stored)) fields.push_back({column.name, column.type});
  const size_t identifiers = number_in(description.dimensions.front().properties, "identifiers", fields.size(), table);
  const size_t axes = number_in(about.properties, "axes", std::min<size_t>(fields.size() - identifiers, 2), table);
  const size_t content = number_in(about.properties, "content", uaf::MultivarAnytype, table);
  if (art.layers.empty()) art.identifiers.assign(fields.data(), fields.data() + identifiers);

  uaf::Layer& layer = art.layers.emplace_back(
      uaf::Layer{about.name, {fields.data() + identifiers + axes, fields.data() + fields.size()}});
  layer.row_type = axes > 0 ? fields[identifiers].type.id : TypeId::Void;
  layer.column_type = axes > 1 ? fields[identifiers + 1].type.id : TypeId::Void;
  layer.hidden = number_in(about.properties, "hidden", 1, table) == 1;
  if (content != 0) layer.content = static_cast<uaf::Content>(content);

  const auto is_axis = [](const uaf::Field& field) {
    return field.type.id == TypeId::Int64 || field.type.id == TypeId::Double || is_time(field.type.id);
  };
  const auto is_alike = [](const uaf::Field& left, const uaf::Field& right) { return left.type.id == right.type.id; };
  const size_t width = content & uaf::paired_contents ? 2 : 1, count = layer.columns.size();
  const bool fits_content = content == 0 || content == uaf::MultivarAnytype ||
                            (std::has_single_bit(content) && count >= width && count % width == 0);
  if (!stored.dataframe || !fits_content ||
      !std::all_of(fields.data() + identifiers, fields.data() + identifiers + axes, is_axis) ||
      !std::equal(art.identifiers.begin(), art.identifiers.end(), fields.begin(),
                  fields.begin() + static_cast<ptrdiff_t>(identifiers), is_alike)) {
    throw damaged(table, "a layer is not as its description says");
  }
}

bool has_columns(Oid relation, const Schema& schema) {
  const auto is_same = [](const RowColumn& left, const RowColumn& right) {
    return left.name == right.name && left.sql_type == right.sql_type;
  };
  const std::vector<RowColumn> wanted = row_columns(schema);
  std::vector<RowColumn> found;
  with_new_snapshot([&](Snapshot snapshot) { found = row_columns(open_array(relation, snapshot)->schema()); });
  return std::equal(wanted.begin(), wanted.end(), found.begin(), found.end(), is_same);
}

// The ART that has the name and may be replaced, if there is one. A volatile one would hide a permanent one.
Oid find_replaceable(const ArrayName& name, const uaf::Target& target) {
  const Oid schema = creation_schema(name, target.is_volatile);
  const Oid found = server([&] {
    const Oid hiding =
        name.space.empty() ? get_relname_relid(name.name.c_str(), LookupNamespaceNoError("pg_temp")) : InvalidOid;
    return OidIsValid(hiding) ? hiding : get_relname_relid(name.name.c_str(), schema);
  });
  if (!OidIsValid(found)) return InvalidOid;
  if (!target.replaces) {
    throw error(sqlstate::duplicate_array, "table \"{}\" already exists", name.text())
        .with_hint(load_art(found) ? "INTO OR REPLACE ART replaces it." : "");
  }
  if (!server([&] { return owns_relation(found, GetUserId()); })) {
    throw error(sqlstate::insufficient_privilege, "must be owner of table \"{}\"", name.text());
  }
  if (load_art(found)) return found;
  throw error(sqlstate::wrong_object_type, "\"{}\" is not an analytic result table, and is not replaced", name.text());
}

// The name may mean another table by the time the lock is granted.
Oid lock_replaceable(const ArrayName& name, const uaf::Target& target) {
  for (Oid locked = InvalidOid;;) {
    Oid found = InvalidOid;
    with_new_snapshot([&](Snapshot) { found = find_replaceable(name, target); });
    if (found == locked || !OidIsValid(found)) return found;
    server([&] { LockRelationOid(locked = found, AccessExclusiveLock); });
  }
}

// An array of that schema without cells or other layers. An ART that fits is emptied, and keeps its grants and views.
Oid empty_array(const ArrayName& name, const uaf::Target& target, const Schema& schema) {
  const Oid space = creation_schema(name, target.is_volatile);
  const Oid old = lock_replaceable(name, target);
  if (OidIsValid(old) && server([&] { return get_rel_namespace(old); }) == space && has_columns(old, schema)) {
    prepare_to_write(target.is_volatile);
    run_command("DELETE FROM ONLY " + qualified_name(server([&] { return chunk_table_of(old); })));
    with_new_snapshot([&](Snapshot snapshot) { StoredArray::initialize(*open_layer(old, 0, snapshot), schema); });
    return old;
  }
  if (OidIsValid(old)) drop_array(old);
  make_catalog()->create(name, schema, target.is_volatile);
  return server([&] { return get_relname_relid(name.name.c_str(), space); });
}

}  // namespace

std::shared_ptr<const uaf::Art> load_art(Oid relation) {
  if (!is_array(relation) || !OidIsValid(server([&] { return chunk_table_of(relation); }))) return nullptr;
  const std::shared_ptr<ChunkTable> table = open_layer(relation, result_description_layer, GetActiveSnapshot());
  if (!find_head(*table)) return nullptr;
  const Schema description = schema_in(*table);
  const std::string* function =
      description.rank() == 1 ? find_property(description.dimensions.front().properties, "function") : nullptr;
  if (!function || description.attributes.empty()) throw damaged(*table, "the description of its layers is wrong");
  const auto art = std::make_shared<uaf::Art>(uaf::Art{*function, description.properties});
  for (int64_t layer = 0; layer < std::ssize(description.attributes); ++layer) {
    const Schema stored =
        layer == 0 ? open_array(relation)->schema() : schema_in(*open_layer(relation, layer, GetActiveSnapshot()));
    add_layer(*art, description, stored, *table);
  }
  return art;
}

NodePtr scan_layer(Oid relation, int64_t layer) {
  server([&] { LockRelationOid(relation, AccessShareLock); });
  require_schema_of(relation);
  const std::string name = qualified_name(relation);
  if (server([&] { return pg_class_aclcheck(relation, GetUserId(), ACL_SELECT); }) != ACLCHECK_OK) {
    throw error(sqlstate::insufficient_privilege, "permission denied for table {}", name)
        .with_detail("Reading a layer needs SELECT on the whole table.");
  }
  const std::shared_ptr<const uaf::Art> art = load_art(relation);
  if (!art || layer < 0 || layer >= std::ssize(art->layers)) {
    throw error(sqlstate::undefined_object, "{} is not an analytic result table that has a layer {}", name, layer);
  }
  const std::shared_ptr<StoredArray> first = open_stored_array(relation, nullptr, Rights::CheckedAlready);
  const std::shared_ptr<ChunkTable> table = open_layer(relation, layer, GetActiveSnapshot());
  const std::shared_ptr<ArrayRelation> rights(first, &first->relation());
  return std::make_shared<StoredArray>(table, rights, schema_in(*table))->scan(std::nullopt, true);
}

void store_art(const ArrayName& name, const uaf::Target& target, const uaf::Art& art,
               FunctionRef<std::vector<NodePtr>()> compute) {
  server([] { PreventCommandIfReadOnly("INTO ART"); });
  find_replaceable(name, target);
  const std::vector<NodePtr> layers = compute();
  const Oid relation = empty_array(name, target, layers.front()->schema());
  // Whatever scidb.servers says: a table that takes no writes could not be moved later.
  gather_array(relation);
  with_new_snapshot([&](Snapshot snapshot) {
    for (int64_t layer = 1; layer < std::ssize(layers); ++layer)
      StoredArray::initialize(*open_layer(relation, layer, snapshot), layers[layer]->schema());
    const std::shared_ptr<StoredArray> first = open_stored_array(relation, snapshot, Rights::CheckedAlready);
    const std::shared_ptr<ArrayRelation> rights(first, &first->relation());
    for (int64_t layer = 0; layer < std::ssize(layers); ++layer) {
      make_writer(std::make_shared<StoredArray>(open_layer(relation, layer, snapshot), rights, layers[layer]->schema()))
          ->replace(layers[layer]);
    }
    const std::shared_ptr<ChunkTable> description = open_layer(relation, result_description_layer, snapshot);
    write_schema(*description, description_of(art));
    description->show_changes();
  });
}

}  // namespace scidb::pg
