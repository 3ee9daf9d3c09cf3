#include "pg/store/heap_table.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <optional>

#include "pg/datums.h"
#include "pg/sql_arrays.h"
#include "pg/store/shared_cache.h"
#include "pg/store/toast_reader.h"
#include "storage/rows.h"

#include "pg/compat.h"
#include "pg/lifetime.h"

extern "C" {
#include <access/detoast.h>
#include <access/genam.h>
#include <access/heapam.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <catalog/indexing.h>
#include <executor/tuptable.h>
#include <storage/bufmgr.h>
#include <utils/array.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

// The first five are the primary key.
enum ColumnPlace { Layer, Kind, LastVersion, Key, FirstVersion, Checksum, Summary, Locations, Payload, ColumnCount };
constexpr int key_column_count = Checksum;

constexpr struct {
  const char* name;
  const char* definition;
  Oid type;
} columns[ColumnCount] = {
    {"layer", "smallint NOT NULL", INT2OID},
    {"kind", "pg_catalog.\"char\" NOT NULL", CHAROID},
    {"last_version", "bigint NOT NULL", INT8OID},
    {"key", "pg_catalog.bytea NOT NULL", BYTEAOID},
    {"first_version", "bigint NOT NULL", INT8OID},
    {"checksum", "bigint NOT NULL", INT8OID},
    {"summary", "pg_catalog.bytea NOT NULL", BYTEAOID},
    {"locations", "pg_catalog.text[]", TEXTARRAYOID},
    {"payload", "pg_catalog.bytea", BYTEAOID},
};

bool has_our_columns(Relation table) {
  const TupleDesc description = RelationGetDescr(table);
  if (description->natts != ColumnCount) return false;
  for (int place = 0; place < ColumnCount; ++place) {
    const Form_pg_attribute column = TupleDescAttr(description, place);
    if (column->atttypid != columns[place].type || std::strcmp(NameStr(column->attname), columns[place].name) != 0)
      return false;
  }
  return true;
}

// The rest of these helpers are server calls.

[[noreturn]] void refuse_table(Relation table, const char* array, const char* fault, const char* hint = nullptr) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("chunk table \"%s\" of array \"%s\" %s", RelationGetRelationName(table), array, fault),
          errhint("%s", hint ? hint : "Undo that change. A chunk table must stay as scidb_pg made it."));
  pg_unreachable();
}

Relation open_checked(Oid oid, const char* array, LOCKMODE lock) {
  Relation table = table_open(oid, lock);
  if (RELATION_IS_OTHER_TEMP(table)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("cannot access temporary arrays of other sessions"));
  }
  if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_tableam != GetHeapamTableAmRoutine()) {
    refuse_table(table, array, "is not an ordinary table");
  }
  if (!has_our_columns(table)) refuse_table(table, array, "has other columns than it was made with");
  if (table->trigdesc) refuse_table(table, array, "has a trigger");
  if (table->rd_rules) refuse_table(table, array, "has a rule");
  if (table->rd_rel->relrowsecurity) refuse_table(table, array, "has row security");
  return table;
}

Relation open_primary_key(Relation table, const char* array) {
  list_free(RelationGetIndexList(table));
  Relation index = OidIsValid(table->rd_pkindex) ? index_open(table->rd_pkindex, AccessShareLock) : nullptr;
  bool is_ours = index && index->rd_index->indnkeyatts == key_column_count;
  for (int place = 0; is_ours && place < key_column_count; ++place)
    is_ours = index->rd_index->indkey.values[place] == place + 1;
  if (!is_ours) {
    refuse_table(table, array, "lacks its primary key",
                 "Finish the restore, or add PRIMARY KEY (layer, kind, last_version, key, first_version).");
  }
  return index;
}

CatalogIndexState open_indexes(Relation table, const char* array) {
  CatalogIndexState indexes = CatalogOpenIndexes(table);
  for (int place = 0; place < indexes->ri_NumIndices; ++place) {
    const IndexInfo* index = indexes->ri_IndexRelationInfo[place];
    if (index->ii_Expressions || index->ii_Predicate || index->ii_ExclusionOps) {
      refuse_table(table, array, "has an index with an expression or a condition");
    }
  }
  return indexes;
}

Datum make_bytea(std::string_view bytes) {
  return PointerGetDatum(cstring_to_text_with_len(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

Datum make_text_array(const std::vector<std::string>& texts) {
  if (texts.empty()) return 0;
  auto* elements = static_cast<Datum*>(palloc(texts.size() * sizeof(Datum)));
  std::transform(texts.begin(), texts.end(), elements, make_bytea);
  return PointerGetDatum(construct_array(elements, static_cast<int>(texts.size()), TEXTOID, -1, false, TYPALIGN_INT));
}

std::string_view view_of(Datum value) {
  const varlena* bytes = PG_DETOAST_DATUM_PACKED(value);
  return {VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

uint64_t place_of(const ItemPointerData& pointer) {
  return uint64_t{ItemPointerGetBlockNumber(&pointer)} << 16 | ItemPointerGetOffsetNumber(&pointer);
}

ItemPointerData pointer_to(const StoredRow& row) {
  ItemPointerData pointer;
  ItemPointerSet(&pointer, row.id.place >> 16, row.id.place & UINT16_MAX);
  return pointer;
}

class HeapCursor final : public RowCursor {
 public:
  HeapCursor(const ChunkTable& owner, Oid oid, Snapshot snapshot, int16 layer) : owner_(owner), layer_(layer) {
    const ContextSwitch memory(memory_.get());
    server([&] {
      table_ = open_checked(oid, owner.array_name().c_str(), AccessShareLock);
      index_ = open_primary_key(table_, owner.array_name().c_str());
      slot_ = table_slot_create(table_, nullptr);
      scan_ = begin_index_scan(table_, index_, snapshot, key_count);
    });
  }

  // After an error the abort does this.
  ~HeapCursor() override {
    if (std::uncaught_exceptions() > exceptions_) return;
    index_endscan(scan_);
    ExecDropSingleTupleTableSlot(slot_);
    index_close(index_, NoLock);
    table_close(table_, NoLock);
  }

  // The number of keys is fixed, so one with nothing to say repeats its neighbour.
  void seek(const RowRange& range) override {
    ScanKeyData keys[key_count];
    ScanKey next = keys;
    const auto add = [&](ColumnPlace column, StrategyNumber strategy, RegProcedure function, Datum argument) {
      ScanKeyInit(next++, column + 1, strategy, function, argument);
    };
    const auto repeat = [&] {
      *next = next[-1];
      ++next;
    };
    const ContextSwitch memory(memory_.get());
    server([&] {
      for (const Datum bound : key_bounds_) {
        if (bound != 0) pfree(DatumGetPointer(bound));
      }
      key_bounds_[0] = make_bytea(range.low_key ? std::string_view(*range.low_key) : "");
      key_bounds_[1] = make_bytea(range.high_key ? std::string_view(*range.high_key) : "");
      add(Layer, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(layer_));
      add(Kind, BTEqualStrategyNumber, F_CHAREQ, CharGetDatum(static_cast<char>(range.kind)));
      if (range.last_versions.low == range.last_versions.high) {
        add(LastVersion, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(range.last_versions.low));
        repeat();
      } else {
        add(LastVersion, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(range.last_versions.low));
        add(LastVersion, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(range.last_versions.high));
      }
      const bool is_one_key = range.high_key && range.low_key == range.high_key && !range.below_high_key;
      add(Key, is_one_key ? BTEqualStrategyNumber : BTGreaterEqualStrategyNumber, is_one_key ? F_BYTEAEQ : F_BYTEAGE,
          key_bounds_[0]);
      if (is_one_key || !range.high_key) {
        repeat();
      } else if (range.below_high_key) {
        add(Key, BTLessStrategyNumber, F_BYTEALT, key_bounds_[1]);
      } else {
        add(Key, BTLessEqualStrategyNumber, F_BYTEALE, key_bounds_[1]);
      }
      add(FirstVersion, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(range.greatest_first_version));
      index_rescan(scan_, keys, key_count, nullptr, 0);
    });
  }

  std::optional<StoredRow> next() override {
    const ContextSwitch memory(memory_.get());
    const bool found = server([&] {
      if (!index_getnext_slot(scan_, BackwardScanDirection, slot_)) return false;
      slot_getallattrs(slot_);
      return true;
    });
    if (!found) return std::nullopt;
    const bool* const nulls = slot_->tts_isnull;
    if (std::any_of(nulls, nulls + Locations, [](bool is_null) { return is_null; }) || nulls[Payload]) {
      throw damaged(owner_, "a row has a null where it needs a value");
    }
    const Datum* const values = slot_->tts_values;
    StoredRow row{static_cast<RowKind>(DatumGetChar(values[Kind])),
                  copy_of(values[Key]),
                  DatumGetInt64(values[FirstVersion]),
                  DatumGetInt64(values[LastVersion]),
                  copy_of(values[Summary]),
                  static_cast<uint64_t>(DatumGetInt64(values[Checksum]))};
    if (!nulls[Locations]) row.locations = locations_in(values[Locations]);
    const HeapTuple tuple = ExecFetchSlotHeapTuple(slot_, false, nullptr);
    row.id = {place_of(tuple->t_self), HeapTupleHeaderGetRawXmin(tuple->t_data)};
    row.committed = !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
    const char* const payload = DatumGetPointer(values[Payload]);
    // Cells that lie on other servers have only the names of their copies here.
    if (VARATT_IS_EXTERNAL_ONDISK(payload) && (row.kind != RowKind::Cells || row.locations.empty())) {
      row.payload_size = toast_raw_datum_size(values[Payload]) - VARHDRSZ;
      row.payload_address.assign(payload, VARSIZE_EXTERNAL(payload));
    } else {
      row.payload = Bytes::copy_of(copy_of(values[Payload]));
      row.payload_size = row.payload.size;
    }
    return row;
  }

 private:
  static constexpr int key_count = 7;

  static std::string copy_of(Datum value) {
    const std::string_view view = server([&] { return view_of(value); });
    std::string bytes(view);
    const char* const stored = DatumGetPointer(value);
    if (VARATT_IS_COMPRESSED(stored) || VARATT_IS_EXTERNAL(stored)) pfree(const_cast<char*>(view.data()) - VARHDRSZ);
    return bytes;
  }

  std::vector<std::string> locations_in(Datum array) const {
    const ScratchContext scratch;
    const ContextSwitch memory(scratch.get());
    const SqlArray elements = unpack_array(array);
    std::vector<std::string> locations;
    for (size_t place = 0; place < elements.values.size(); ++place) {
      if (elements.nulls[place]) throw damaged(owner_, "a row has a null among its locations");
      locations.emplace_back(varlena_view(elements.values[place]));
    }
    return locations;
  }

  const ChunkTable& owner_;
  int16 layer_;
  int exceptions_ = std::uncaught_exceptions();
  ScratchContext memory_;
  Relation table_ = nullptr, index_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  IndexScanDesc scan_ = nullptr;
  Datum key_bounds_[2] = {};
};

class HeapTable final : public ChunkTable {
 public:
  HeapTable(Oid oid, std::string array_name, Snapshot snapshot, int16 layer)
      : oid_(oid), array_name_(std::move(array_name)), snapshot_(snapshot), layer_(layer) {
    server([&] {
      Relation table = open_checked(oid_, array_name_.c_str(), AccessShareLock);
      file_ = {MyDatabaseId, table->rd_rel->reltablespace, table->rd_rel->relfilenode};
      is_temporary_ = RelationUsesLocalBuffers(table);
      table_close(table, NoLock);
    });
  }

  const std::string& array_name() const override { return array_name_; }
  std::unique_ptr<RowCursor> cursor() override { return std::make_unique<HeapCursor>(*this, oid_, snapshot_, layer_); }
  bool read_payloads(std::span<const PayloadRead> reads) override { return toast_.read(reads); }
  void expect_read(const PayloadPart& part) override { toast_.expect(part); }

  ChunkCache* cache() override {
    if (!cache_) cache_ = is_temporary_ || cache_capacity() == 0 ? nullptr : open_cache(file_);
    return cache_->get();
  }

  void insert(const StoredRow& row, std::string_view payload) override {
    write([&](Relation table) {
      Datum values[ColumnCount] = {Int16GetDatum(layer_),
                                   CharGetDatum(static_cast<char>(row.kind)),
                                   Int64GetDatum(row.last_version),
                                   make_bytea(row.key),
                                   Int64GetDatum(row.first_version),
                                   Int64GetDatum(row.checksum),
                                   make_bytea(row.summary),
                                   make_text_array(row.locations),
                                   make_bytea(payload)};
      bool nulls[ColumnCount] = {};
      nulls[Locations] = row.locations.empty();
      CatalogIndexState indexes = open_indexes(table, array_name_.c_str());
      CatalogTupleInsertWithInfo(table, heap_form_tuple(RelationGetDescr(table), values, nulls), indexes);
      CatalogCloseIndexes(indexes);
    });
  }

  void update(const StoredRow& row) override {
    write([&](Relation table) {
      HeapTupleData old_tuple{};
      old_tuple.t_self = pointer_to(row);
      ::Buffer buffer = InvalidBuffer;
      if (!heap_fetch(table, SnapshotAny, &old_tuple, &buffer, false))
        elog(ERROR, "a row of a chunk table has vanished");
      int changed[] = {LastVersion + 1, Checksum + 1};
      Datum values[] = {Int64GetDatum(row.last_version), Int64GetDatum(row.checksum)};
      bool nulls[] = {false, false};
      HeapTuple tuple = heap_modify_tuple_by_cols(&old_tuple, RelationGetDescr(table), 2, changed, values, nulls);
      ReleaseBuffer(buffer);
      CatalogIndexState indexes = open_indexes(table, array_name_.c_str());
      CatalogTupleUpdateWithInfo(table, &old_tuple.t_self, tuple, indexes);
      CatalogCloseIndexes(indexes);
    });
  }

  void remove(const StoredRow& row) override {
    write([&](Relation table) {
      ItemPointerData pointer = pointer_to(row);
      simple_heap_delete(table, &pointer);
    });
  }

  void show_changes() override {
    server([&] {
      CommandCounterIncrement();
      snapshot_->curcid = GetCurrentCommandId(false);
    });
  }

 private:
  void write(FunctionRef<void(Relation)> change) {
    const ScratchContext scratch;
    const ContextSwitch memory(scratch.get());
    server([&] {
      Relation table = open_checked(oid_, array_name_.c_str(), RowExclusiveLock);
      change(table);
      table_close(table, NoLock);
    });
  }

  Oid oid_;
  std::string array_name_;
  Snapshot snapshot_;
  int16 layer_;
  ToastReader toast_;
  TableFile file_{};
  bool is_temporary_ = false;
  std::optional<std::unique_ptr<ChunkCache>> cache_;  // once it has been asked for
};

}  // namespace

std::string chunk_table_definition() {
  std::string definition = "(", key;
  for (int place = 0; place < ColumnCount; ++place) {
    definition += fmt::format("{} {}, ", columns[place].name, columns[place].definition);
    if (place < key_column_count) key += fmt::format("{}{}", place == 0 ? "" : ", ", columns[place].name);
  }
  return definition + "PRIMARY KEY (" + key + ")) USING heap";
}

// A payload is compressed already and is read in slices. ANALYZE has no business copying cells into pg_statistic.
std::string chunk_table_storage() {
  return "ALTER key SET STORAGE MAIN, ALTER summary SET STORAGE MAIN, ALTER payload SET STORAGE EXTERNAL, "
         "ALTER summary SET STATISTICS 0, ALTER payload SET STATISTICS 0";
}

std::shared_ptr<ChunkTable> open_chunk_table(Oid table, std::string array_name, Snapshot snapshot, int16 layer) {
  return std::make_shared<HeapTable>(table, std::move(array_name), snapshot, layer);
}

}  // namespace scidb::pg
