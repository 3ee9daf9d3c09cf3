// Finding, making and writing arrays by name.
#include <algorithm>
#include <tuple>
#include <utility>

#include "pg/cluster/spreading.h"
#include "pg/declared_types.h"
#include "pg/store/array_relation.h"
#include "pg/store/definition.h"
#include "pg/store/heap_table.h"
#include "pg/store/link.h"
#include "pg/store/shared_cache.h"
#include "pg/store/store.h"

#include "pg/guard.h"

extern "C" {
#include <catalog/namespace.h>
#include <catalog/pg_foreign_table.h>
#include <commands/tablecmds.h>
#include <storage/lmgr.h>
#include <utils/lsyscache.h>
}

namespace scidb::pg {
namespace {

// Any relation. With a lock that keeps readers out, only its owner gets it.
Oid find_relation(const ArrayName& name, LOCKMODE lock) {
  RangeVar* range_var = range_var_of(name);
  return server([&] {
    return RangeVarGetRelidExtended(range_var, lock, RVR_MISSING_OK,
                                    lock == AccessExclusiveLock ? RangeVarCallbackOwnsRelation : nullptr, nullptr);
  });
}

Oid require_array(const ArrayName& name, LOCKMODE lock) {
  const Oid relation = find_relation(name, lock);
  if (!OidIsValid(relation)) throw error(sqlstate::undefined_array, "array \"{}\" does not exist", name.text());
  if (!is_array(relation)) throw error(sqlstate::wrong_object_type, "\"{}\" is not an array", name.text());
  return relation;
}

// AFL's writes, which keep to the lengths and the precisions of the array's columns.
class FittingWriter final : public ArrayWriter {
 public:
  explicit FittingWriter(const std::shared_ptr<StoredArray>& array) : writer_(make_writer(array)) {}

  NamedArray& array() override { return writer_->array(); }
  void replace(NodePtr source) override { writer_->replace(fitted(std::move(source))); }
  void upsert(NodePtr source) override { writer_->upsert(fitted(std::move(source))); }
  void append(NodePtr source, size_t dimension) override { writer_->append(fitted(std::move(source)), dimension); }
  void erase(NodePtr cells) override { writer_->erase(std::move(cells)); }
  void add_attributes(std::vector<Attribute> attributes) override { writer_->add_attributes(std::move(attributes)); }
  void remove_versions_before(int64_t oldest_kept) override { writer_->remove_versions_before(oldest_kept); }

 private:
  NodePtr fitted(NodePtr source) { return fit_to_columns(std::move(source), array().schema()); }

  std::unique_ptr<ArrayWriter> writer_;
};

class NameCatalog final : public RelationCatalog {
 public:
  explicit NameCatalog(Snapshot snapshot) : snapshot_(snapshot) {}

  void pin(const ArrayName& name, Oid relation) override { pinned_.push_back({name, relation}); }
  const std::vector<ResolvedName>& resolved() const override { return resolved_; }

  std::shared_ptr<NamedArray> find(const ArrayName& name) override {
    const auto is_named_so = [&](const ResolvedName& entry) { return entry.name == name; };
    const auto pinned = std::find_if(pinned_.begin(), pinned_.end(), is_named_so);
    const Oid relation = pinned == pinned_.end() ? find_relation(name, AccessShareLock) : pinned->relation;
    if (!is_array(relation)) return nullptr;
    if (std::none_of(resolved_.begin(), resolved_.end(), is_named_so)) resolved_.push_back({name, relation});
    std::shared_ptr<NamedArray> array = open_stored_array(relation, snapshot_, Rights::OfCurrentUser);
    std::erase_if(found_, [](const std::weak_ptr<NamedArray>& earlier) { return earlier.expired(); });
    found_.push_back(array);
    return array;
  }

  std::vector<std::shared_ptr<NamedArray>> arrays_in_use() const override {
    std::vector<std::shared_ptr<NamedArray>> arrays;
    for (const std::weak_ptr<NamedArray>& found : found_) {
      if (!found.expired()) arrays.push_back(found.lock());
    }
    return arrays;
  }

  std::vector<ArrayName> list() override {
    std::vector<ArrayName> names;
    const List* arrays = server([] { return all_arrays(); });
    for (int place = 0; place < list_length(arrays); ++place) {
      const Oid array = list_nth_oid(arrays, place);
      const char* name =
          server([&] { return isOtherTempNamespace(get_rel_namespace(array)) ? nullptr : get_rel_name(array); });
      if (!name || !is_known_to_user(array)) continue;
      const char* space =
          server([&] { return RelationIsVisible(array) ? nullptr : get_namespace_name(get_rel_namespace(array)); });
      names.push_back({space ? space : "", name});
    }
    std::sort(names.begin(), names.end(), [](const ArrayName& left, const ArrayName& right) {
      return std::tie(left.space, left.name) < std::tie(right.space, right.name);
    });
    return names;
  }

  void create(const ArrayName& name, const Schema& schema, bool temporary) override {
    const Oid schema_oid = reserve_array_name(name, temporary);
    const Oid found = find_relation(name, NoLock);
    const bool would_be_hidden = is_array(found) && server([&] { return isTempNamespace(get_rel_namespace(found)); });
    if (would_be_hidden || OidIsValid(server([&] { return get_relname_relid(name.name.c_str(), schema_oid); }))) {
      throw error(sqlstate::duplicate_array, "{} \"{}\" already exists", is_array(found) ? "array" : "relation",
                  name.text());
    }
    create_array(schema_oid, name.name, schema);
  }

  void remove(const ArrayName& name) override { drop_array(lock_for_ddl(name)); }
  void rename(const ArrayName& name, const ArrayName& new_name) override { rename_array(lock_for_ddl(name), new_name); }

  void write(const ArrayName& name, Intent intent, FunctionRef<void(ArrayWriter&)> change) override {
    write(intent == Intent::ChangeColumns ? lock_for_ddl(name) : require_array(name, AccessShareLock), change);
  }

  void store(const ArrayName& name, FunctionRef<NodePtr()> bind_source) override {
    const auto exists = [&] { return OidIsValid(find_relation(name, AccessShareLock)); };
    const Oid schema = exists() ? InvalidOid : reserve_array_name(name, false);
    if (!OidIsValid(schema) || exists()) {
      write(name, Intent::ChangeCells, [&](ArrayWriter& writer) { writer.replace(bind_source()); });
      return;
    }
    with_new_snapshot([&](Snapshot snapshot) {
      const SnapshotScope scope(*this, snapshot);
      const NodePtr source = bind_source();
      write(create_array(schema, name.name, source->schema()), [&](ArrayWriter& writer) { writer.replace(source); });
    });
  }

  void lock_arrays(bool locked) override { lock_all_arrays(locked); }

 private:
  class SnapshotScope {
   public:
    SnapshotScope(NameCatalog& catalog, Snapshot snapshot)
        : current_(catalog.snapshot_), outer_(std::exchange(current_, snapshot)) {}
    ~SnapshotScope() { current_ = outer_; }

   private:
    Snapshot& current_;
    Snapshot outer_;
  };

  // Readers go on while it waits for lock_arrays.
  static Oid lock_for_ddl(const ArrayName& name) {
    const Oid array = require_array(name, NoLock);
    prepare_to_write(server([&] { return isTempNamespace(get_rel_namespace(array)); }));
    return require_array(name, AccessExclusiveLock);
  }

  void write(Oid relation, FunctionRef<void(ArrayWriter&)> change) {
    take_turn(relation, Rights::OfCurrentUser, [&](const std::shared_ptr<StoredArray>& array, Snapshot snapshot) {
      const SnapshotScope scope(*this, snapshot);
      FittingWriter writer(array);
      change(writer);
    });
  }

  Snapshot snapshot_;
  std::vector<ResolvedName> pinned_, resolved_;
  std::vector<std::weak_ptr<NamedArray>> found_;
};

}  // namespace

Oid reserve_array_name(const ArrayName& name, bool temporary) {
  prepare_to_write(temporary);
  const Oid schema = creation_schema(name, temporary);
  server([&] {
    LockDatabaseObject(ForeignTableRelationId, static_cast<Oid>(hash_bytes(name.name, schema)), 0, ExclusiveLock);
  });
  return schema;
}

Oid create_array(Oid schema_oid, const std::string& name, const Schema& declared) {
  const Schema schema = storable(declared);
  check_limits(schema);
  const Oid array = create_relations(schema_oid, name, schema);
  with_new_snapshot([&](Snapshot snapshot) {
    StoredArray::initialize(*open_chunk_table(server([&] { return chunk_table_of(array); }), name, snapshot), schema);
  });
  place_by_default(array);
  return array;
}

void init_store() {
  define_cache_setting();
  init_cluster();
}

std::unique_ptr<RelationCatalog> make_catalog(Snapshot snapshot) { return std::make_unique<NameCatalog>(snapshot); }

}  // namespace scidb::pg
