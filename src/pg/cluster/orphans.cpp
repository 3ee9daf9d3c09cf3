// scidb.collect_orphans. The order of its steps is what makes it safe beside writers and readers:
//   1. The servers list this coordinator's payloads. An id is written once, so later writes are not among them.
//   2. Those whose transactions are still running are set aside. The rows of all the others can now be found.
//   3. So are those that any row names which somebody might still see.
//   4. What is left is removed, once the commits that made it garbage are on disk.
#include <algorithm>
#include <array>
#include <cstring>
#include <set>

#include "cluster/spread_table.h"
#include "engine/runtime.h"
#include "pg/cluster/connections.h"
#include "pg/datums.h"
#include "pg/results.h"

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <access/relation.h>
#include <access/table.h>
#include <access/tableam.h>
#include <access/xact.h>
#include <access/xloginsert.h>
#include <catalog/pg_attribute.h>
#include <catalog/pg_control.h>
#include <catalog/pg_foreign_server.h>
#include <catalog/pg_type.h>
#include <storage/lmgr.h>
#include <storage/procarray.h>
#include <tcop/utility.h>
#include <utils/fmgroids.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/rel.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

using cluster::Ask;
using cluster::Call;
using cluster::id_size;

// The payloads that may be garbage, over all servers.
class Candidates {
 public:
  void add(std::string_view id, size_t server) {
    entries_.push_back({id_of(id), static_cast<uint32_t>(server), false});
  }
  void close() {
    std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) { return a.id < b.id; });
  }
  // On whichever server it lies, since a row may know that one by another name.
  void keep(std::string_view id) {
    const Id wanted = id_of(id);
    auto entry = std::partition_point(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.id < wanted; });
    for (; entry != entries_.end() && entry->id == wanted; ++entry) entry->is_kept = true;
  }
  void write_garbage(std::span<ByteWriter> requests) const {
    for (const Entry& entry : entries_) {
      if (!entry.is_kept) requests[entry.server].append({entry.id.data(), id_size});
    }
  }

 private:
  using Id = std::array<char, id_size>;
  struct Entry {
    Id id;
    uint32_t server;
    bool is_kept;
  };

  static Id id_of(std::string_view bytes) {
    Id id;
    std::memcpy(id.data(), bytes.data(), id_size);
    return id;
  }

  Vector<Entry> entries_;
};

// The relations that might be chunk tables, also those that have lost their arrays. A server call.
List* relations_with_locations() {
  AcceptInvalidationMessages();
  InvalidateCatalogSnapshot();
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_attribute_atttypid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(TEXTARRAYOID));
  List* found = NIL;
  Relation catalog = table_open(AttributeRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, nullptr, 1, &key);
  while (HeapTuple tuple = systable_getnext(scan)) {
    const auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
    if (std::strcmp(NameStr(column->attname), "locations") == 0) found = lappend_oid(found, column->attrelid);
  }
  systable_endscan(scan);
  table_close(catalog, AccessShareLock);
  return found;
}

// Invalid if the table has no such column. A server call.
AttrNumber column_of(Oid table, const char* name, Oid type) {
  const AttrNumber column = get_attnum(table, name);
  return column > 0 && get_atttype(table, column) == type ? column : InvalidAttrNumber;
}

// Reads every row that VACUUM would leave.
void keep_those_named_in(Oid oid, Candidates& candidates) {
  const AttrNumber kind = server([&] { return column_of(oid, "kind", CHAROID); }),
                   locations = server([&] { return column_of(oid, "locations", TEXTARRAYOID); }),
                   payload = server([&] { return column_of(oid, "payload", BYTEAOID); });
  Relation table =
      kind && locations && payload ? server([&] { return try_relation_open(oid, AccessShareLock); }) : nullptr;
  if (!table) return;
  if (table->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(table))
    return server([&] { relation_close(table, AccessShareLock); });
  SnapshotData snapshot{};
  TupleTableSlot* slot = server([&] { return table_slot_create(table, nullptr); });
  TableScanDesc scan = server([&] {
    // It brings the horizon up to date.
    GetOldestNonRemovableTransactionId(table);
    InitNonVacuumableSnapshot(snapshot, GlobalVisTestFor(table));
    return table_beginscan(table, &snapshot, 0, nullptr);
  });
  ScratchContext scratch;
  while (server([&] { return table_scan_getnextslot(scan, ForwardScanDirection, slot); })) {
    checkpoint();
    server([&] { slot_getallattrs(slot); });
    const bool* nulls = slot->tts_isnull;
    if (nulls[kind - 1] || nulls[locations - 1] || nulls[payload - 1]) continue;
    if (DatumGetChar(slot->tts_values[kind - 1]) != static_cast<char>(RowKind::Cells)) continue;
    scratch.reset();
    const ContextSwitch in_scratch(scratch.get());
    const std::string_view stub = varlena_view(slot->tts_values[payload - 1]);
    for (size_t first = sizeof(cluster::Copies::size); first + id_size <= stub.size(); first += id_size) {
      candidates.keep(stub.substr(first, id_size));
    }
  }
  server([&] {
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    relation_close(table, AccessShareLock);
  });
}

// Until no new table shows up, in case rows are being moved to one.
void keep_those_named(Candidates& candidates) {
  std::set<Oid> read;
  for (size_t before = SIZE_MAX; before != read.size();) {
    before = read.size();
    const List* tables = server([] { return relations_with_locations(); });
    for (int place = 0; place < list_length(tables); ++place) {
      if (read.insert(list_nth_oid(tables, place)).second) keep_those_named_in(list_nth_oid(tables, place), candidates);
    }
  }
}

// Transactions that did not wait for the disk are seen as committed before they are there. A server call.
void flush_commits() {
  char nothing = 0;
  XLogBeginInsert();
  XLogRegisterData(&nothing, sizeof nothing);
  XLogFlush(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
}

void report(int level, const std::string& message, const std::string& hint) {
  server([&] { ereport(level, errmsg_internal("%s", printable_copy(message)), errhint("%s", printable_copy(hint))); });
}

void read_listing(const Call& listing, size_t place, Candidates& candidates) {
  ByteReader reply(listing.reply);
  for (ByteReader ids(reply.get_text()); ids.remaining() > 0;) {
    checkpoint();
    if (const std::string_view id = ids.take(id_size); !is_being_written(id)) candidates.add(id, place);
  }
  while (reply.remaining() > 0) {
    const std::string_view other = reply.get_text();
    report(NOTICE,
           fmt::format("server \"{}\" keeps {} bytes for another coordinator", listing.server, reply.get_count()),
           fmt::format("If this one has replaced it for good, run scidb.hand_over('{}', '{}') on that server.", other,
                       coordinator_name()));
  }
}

void collect_orphans(FunctionCallInfo fcinfo) {
  ResultRows rows(fcinfo);
  server([] {
    PreventCommandIfReadOnly("scidb.collect_orphans");
    PreventCommandDuringRecovery("scidb.collect_orphans");
  });
  // It might have dropped an array, and yet roll back.
  if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
    throw error({"25001"}, "scidb.collect_orphans cannot run in a transaction that has written");
  server([] { LockDatabaseObject(ForeignServerRelationId, InvalidOid, 1, ExclusiveLock); });

  const std::shared_ptr<cluster::Servers> servers = servers_of(GetUserId());
  std::vector<Call> calls;
  for (const std::string& name : joined_servers()) {
    if (may_use_server(name, GetUserId())) calls.push_back({name, cluster::start_request(Ask::List).bytes()});
  }
  servers->exchange(calls);
  Candidates candidates;
  std::vector<ByteWriter> removals;
  for (const Call& listing : calls) {
    if (!listing.failure) read_listing(listing, removals.size(), candidates);
    removals.push_back(cluster::start_request(Ask::Remove));
  }
  candidates.close();
  keep_those_named(candidates);
  candidates.write_garbage(removals);
  for (size_t place = 0; place < calls.size(); ++place) calls[place].request = removals[place].bytes();
  server([] { flush_commits(); });
  servers->exchange(calls);

  for (const Call& call : calls) {
    if (call.failure) {
      report(WARNING, call.failure->message, "Its orphans stay until the next call.");
      rows.add({make_text(call.server), std::nullopt, std::nullopt});
    } else {
      ByteReader reply(call.reply);
      rows.add({make_text(call.server), Int64GetDatum(reply.get_count()), Int64GetDatum(reply.get_count())});
    }
  }
}

}  // namespace

SCIDB_FUNCTION(scidb_collect_orphans) {
  collect_orphans(fcinfo);
  return 0;
}

}  // namespace scidb::pg
