#include "pg/cluster/spreading.h"

#include <algorithm>
#include <map>

#include "cluster/spread_table.h"
#include "pg/cluster/connections.h"
#include "pg/datums.h"
#include "pg/messages.h"
#include "pg/query_rows.h"
#include "pg/relations.h"
#include "pg/results.h"
#include "pg/sql_arrays.h"
#include "pg/store/array_relation.h"
#include "pg/store/heap_table.h"
#include "pg/store/link.h"
#include "pg/store/store.h"

#include "pg/compat.h"
#include "pg/lists.h"

extern "C" {
#include <catalog/namespace.h>
#include <utils/guc.h>
#include <utils/inval.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
#include <utils/varlena.h>
}

namespace scidb::pg {
namespace {

using cluster::is_among;
using cluster::Placement;
using Names = std::vector<std::string>;
using Change = FunctionRef<std::optional<Placement>(StoredArray&)>;

char* default_servers = nullptr;
int copies_setting = 1;

void require_array(Oid relation) {
  if (is_array(relation)) return;
  throw error(sqlstate::wrong_object_type, "\"{}\" is not an array", relation_name(relation))
      .with_hint("Only arrays and materialized tables can lie on other servers.");
}

std::optional<Placement> seated(std::optional<Placement> placement) {
  if (!placement || placement->order != Placement::Order::Hash) return placement;
  for (const std::string& name : placement->servers()) {
    if (const std::optional<size_t> seat = seat_of(name)) placement->seats[name] = *seat;
  }
  return placement;
}

// The change sees the array once it is this writer's turn.
uint64_t change_placement(Oid relation, Change change) {
  require_array(relation);
  uint64_t copied = 0;
  take_turn(relation, Rights::OfCurrentUser, [&](const std::shared_ptr<StoredArray>& array, Snapshot) {
    array->relation().require(ArrayRelation::Right::Own);
    copied = place_array(relation, array, change(*array), [](const std::shared_ptr<StoredArray>&) {});
  });
  return copied;
}

// Those that the array's owner and the current user may both use.
Names usable_servers(Oid relation) {
  const Oid owner = server([&] { return owner_of(relation); });
  Names names = joined_servers();
  std::erase_if(names, [&](const std::string& name) {
    return !may_use_server(name, owner) || !may_use_server(name, GetUserId());
  });
  return names;
}

std::optional<Names> names_argument(FunctionCallInfo fcinfo, int place) {
  if (PG_ARGISNULL(place)) return std::nullopt;
  const SqlArray elements = unpack_array(PG_GETARG_DATUM(place));
  Names names;
  for (size_t element = 0; element < elements.values.size(); ++element) {
    if (elements.nulls[element]) throw error(sqlstate::invalid_parameter, "a name cannot be null");
    names.emplace_back(varlena_view(elements.values[element]));
  }
  return names;
}

size_t checked_copies(int copies, const Names& servers) {
  if (copies >= 1 && static_cast<size_t>(copies) <= servers.size()) return copies;
  throw error(sqlstate::invalid_parameter, "the count of copies must be from 1 to that of the servers, {}, not {}",
              servers.size(), copies);
}

size_t dimension_named(const Schema& schema, const std::string& name) {
  for (size_t place = 0; place < schema.rank(); ++place) {
    if (schema.dimensions[place].name == name) return place;
  }
  throw error(sqlstate::undefined_column, "array \"{}\" has no dimension \"{}\"", schema.name, name);
}

uint64_t spread(Oid relation, FunctionCallInfo fcinfo) {
  const std::string method(PG_ARGISNULL(3) ? "hash" : varlena_view(PG_GETARG_DATUM(3)));
  if (method != "hash" && method != "copy")
    throw error(sqlstate::invalid_parameter, "the method must be 'hash' or 'copy', not '{:.100}'", method);
  const Names dimensions = names_argument(fcinfo, 4).value_or(Names());
  if (method == "copy" && !dimensions.empty())
    throw error(sqlstate::invalid_parameter, "full copies are not spread by dimensions");
  return change_placement(relation, [&](StoredArray& array) {
    const std::optional<Names> named = names_argument(fcinfo, 1);
    Placement::Group group{named ? *named : usable_servers(relation), method == "hash" ? 1 : cluster::max_servers};
    if (group.servers.empty()) {
      throw error(sqlstate::invalid_parameter, "there is no server to spread array \"{}\" over", array.schema().name)
          .with_hint("A server needs scidb.add_server, and the array's owner needs USAGE on it.");
    }
    if (!PG_ARGISNULL(2)) group.copies = checked_copies(PG_GETARG_INT32(2), group.servers);
    Placement placement{method == "hash" ? Placement::Order::Hash : Placement::Order::Whole, {std::move(group)}};
    // A segment stays whole.
    if (method == "hash" && array.newest().segmentation) placement.order = Placement::Order::Stripe;
    for (const std::string& name : dimensions)
      placement.hashed_dimensions.push_back(dimension_named(array.schema(), name));
    return placement;
  });
}

uint64_t rebalance(Oid relation, const std::optional<Names>& servers) {
  return change_placement(relation, [&](StoredArray& array) {
    std::optional<Placement> placement = placement_of(array);
    if (!placement) {
      throw error(sqlstate::wrong_state, "array \"{}\" is not spread", array.schema().name)
          .with_hint("Call scidb.spread.");
    }
    if (placement->groups.size() > 1) {
      if (!servers) return placement;
      throw error(sqlstate::invalid_parameter, "\"{}\" lies on several groups of servers", array.schema().name)
          .with_hint("Materialize it again, or call scidb.spread.");
    }
    Names& own = placement->groups.front().servers;
    if (servers) own = *servers;
    for (const std::string& name : servers ? Names() : usable_servers(relation)) {
      if (!is_among(own, name)) own.push_back(name);
    }
    return placement;
  });
}

// The spread arrays of the database, whoever may see them, as the latest commits left them.
std::map<Oid, Placement> spread_arrays() {
  std::map<Oid, Placement> placements;
  const List* arrays = server([] { return all_arrays(); });
  for (int place = 0; place < list_length(arrays); ++place) {
    const Oid array = list_nth_oid(arrays, place);
    const Oid directory =
        server([&] { return isAnyTempNamespace(get_rel_namespace(array)) ? InvalidOid : chunk_table_of(array); });
    if (!OidIsValid(directory)) continue;
    const char* name = server([&] { return get_rel_name(array); });
    // It is not locked, and may have been dropped since.
    if (!name) continue;
    try {
      const std::optional<StoredRow> head = find_head(*open_chunk_table(directory, name, SnapshotSelf));
      if (head && !head->locations.empty()) placements.emplace(array, Placement::parse(head->locations));
    } catch (const Error& failure) {
      // Or anybody could block these commands for all, by spoiling an array of their own.
      if (failure.state == sqlstate::cancelled || failure.state == sqlstate::out_of_memory) throw;
      warn(fmt::format("array \"{}\" is left out: {}", name, failure.message));
    }
  }
  return placements;
}

uint64_t rebalance_all(const std::optional<Names>& servers) {
  uint64_t copied = 0;
  for (const auto& entry : spread_arrays()) {
    if (server([&] { return owns_relation(entry.first, GetUserId()); })) copied += rebalance(entry.first, servers);
  }
  return copied;
}

size_t copies_in(const Placement& placement) { return placement.servers_of("", 0).size(); }

uint64_t drain_array(Oid relation, const std::string& name) {
  return change_placement(relation, [&](StoredArray& array) -> std::optional<Placement> {
    const std::optional<Placement> before = placement_of(array);
    if (!before) return std::nullopt;
    Placement after = before->without(name);
    if (after.groups.empty()) {
      throw error(sqlstate::wrong_state, "array \"{}\" has no other server than \"{}\"", array.schema().name, name)
          .with_hint("Call scidb.rebalance to give it more, or scidb.gather to bring it to this server.");
    }
    if (copies_in(after) < copies_in(*before)) {
      warn(fmt::format("array \"{}\" now has too few servers for its {} copies", array.schema().name,
                       copies_in(*before)));
    }
    return after;
  });
}

// Without a valid OID, from every array.
uint64_t drain(const std::string& name, Oid only) {
  if (OidIsValid(only)) require_array(only);
  uint64_t copied = 0;
  bool is_known = is_among(joined_servers(), name);
  for (const auto& [relation, placement] : spread_arrays()) {
    if (!is_among(placement.servers(), name)) continue;
    is_known = true;
    if (!OidIsValid(only) || only == relation) copied += drain_array(relation, name);
  }
  if (!is_known) throw error(sqlstate::undefined_object, "no server \"{}\" has joined", name);
  return copied;
}

void show_chunks(Oid relation, FunctionCallInfo fcinfo) {
  ResultRows rows(fcinfo);
  require_array(relation);
  const std::shared_ptr<StoredArray> array = open_stored_array(relation, nullptr, Rights::OfCurrentUser);
  array->relation().require(ArrayRelation::Right::SeeVersions);
  const std::optional<Placement> placement = placement_of(*array);
  const Names here{std::string(local_server)};
  std::map<std::string, std::pair<int64_t, int64_t>> totals;
  for (const std::string& name : placement ? placement->servers() : here) totals[name];
  for_each_row(array->table(), {RowKind::Cells, {0, still_current}}, [&](const StoredRow& row) {
    for (const std::string& name : row.locations.empty() ? here : row.locations) {
      ++totals[name].first;
      totals[name].second += static_cast<int64_t>(row.payload_size);
    }
  });
  for (const auto& [name, total] : totals)
    rows.add({make_text(name), Int64GetDatum(total.first), Int64GetDatum(total.second)});
}

// Rows name their servers, so one that holds cells must stay under its name.
void refuse_if_holding(const Names& names) {
  if (names.empty()) return;
  for (const auto& entry : spread_arrays()) {
    for (const std::string& name : names) {
      if (!is_among(entry.second.servers(), name)) continue;
      throw error({"2BP01"}, "server \"{}\" holds cells of array \"{}\"", name, relation_name(entry.first))
          .with_hint("Move them with scidb.drain, or drop the array.");
    }
  }
}

Names joined_servers_in(const ::Node& command) {
  Names names;
  if (command.type == T_RenameStmt) names.emplace_back(strVal(reinterpret_cast<const RenameStmt&>(command).object));
  if (command.type == T_DropStmt) {
    for (String* name : Each<String*>(reinterpret_cast<const DropStmt&>(command).objects))
      names.emplace_back(name->sval);
  }
  const Names joined = joined_servers();
  std::erase_if(names, [&](const std::string& name) { return !is_among(joined, name); });
  return names;
}

// For an sql_drop trigger.
Names dropped_servers() {
  Names names;
  const SqlQuery query(
      "SELECT object_name FROM pg_catalog.pg_event_trigger_dropped_objects() "
      "WHERE object_type OPERATOR(pg_catalog.=) 'server'",
      false);
  query.read([&](const Batch& batch, size_t count) {
    for (size_t row = 0; row < count; ++row) names.emplace_back(batch[0].data<std::string_view>()[row]);
  });
  return names;
}

Oid relation_argument(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(0)) throw error(sqlstate::invalid_parameter, "the array cannot be null");
  return PG_GETARG_OID(0);
}

}  // namespace

void init_cluster() {
  server([] {
    DefineCustomStringVariable("scidb.servers", "The servers that new arrays are spread over.",
                               "Names separated by commas. With none, new arrays lie on this server.", &default_servers,
                               "", PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("scidb.copies", "How many servers get each chunk of a new array that is spread.", nullptr,
                            &copies_setting, 1, 1, cluster::max_servers, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  });
}

std::shared_ptr<ChunkTable> with_placement(std::shared_ptr<ChunkTable> table, const std::vector<std::string>& placement,
                                           Oid owner) {
  if (placement.empty()) return table;
  return std::make_shared<cluster::SpreadTable>(std::move(table), Placement::parse(placement), servers_of(owner));
}

std::optional<Placement> placement_of(const StoredArray& array) {
  const auto* table = dynamic_cast<const cluster::SpreadTable*>(&array.table());
  return table ? table->placement() : std::nullopt;
}

uint64_t place_array(Oid relation, const std::shared_ptr<StoredArray>& array, const std::optional<Placement>& placement,
                     FunctionRef<void(const std::shared_ptr<StoredArray>&)> write) {
  const std::optional<Placement> before = placement_of(*array);
  if (!before && !placement) {
    write(array);
    return 0;
  }
  if (array->is_temporary())
    throw error(sqlstate::not_supported, "temporary array \"{}\" cannot be spread", array->schema().name);
  const Oid owner = server([&] { return owner_of(relation); });
  if (placement) placement->check();
  const Names known = before ? before->servers() : Names();
  for (const std::string& name : placement ? placement->servers() : Names()) {
    if (is_among(known, name)) continue;
    for (const Oid role : {GetUserId(), owner}) require_server(name, role);
  }
  const std::shared_ptr<ChunkTable> own(array, &array->table());
  const auto table = before ? std::static_pointer_cast<cluster::SpreadTable>(own)
                            : std::make_shared<cluster::SpreadTable>(own, std::nullopt, servers_of(owner));
  // A plan with parallel workers holds only while the array is on this server.
  server([&] { CacheInvalidateRelcacheByRelid(relation); });
  table->set_placement(seated(placement));
  write(
      std::make_shared<StoredArray>(table, std::shared_ptr<ArrayRelation>(array, &array->relation()), array->schema()));
  return table->settle();
}

uint64_t gather_array(Oid relation) {
  return change_placement(relation, [](StoredArray&) { return std::nullopt; });
}

size_t default_copies() { return copies_setting; }

void place_by_default(Oid relation) {
  if (default_servers[0] == '\0' || server([&] { return isAnyTempNamespace(get_rel_namespace(relation)); })) return;
  List* listed = NIL;
  if (!server([&] { return SplitIdentifierString(pstrdup(default_servers), ',', &listed); }))
    throw error(sqlstate::invalid_parameter, "scidb.servers is not a list of names");
  Names names;
  for (const char* name : Each<const char*>(listed)) names.emplace_back(name);
  if (names.empty()) return;
  change_placement(relation, [&](StoredArray&) {
    return Placement{Placement::Order::Hash, {{names, checked_copies(copies_setting, names)}}};
  });
}

SCIDB_FUNCTION(scidb_spread) { PG_RETURN_INT64(spread(relation_argument(fcinfo), fcinfo)); }

SCIDB_FUNCTION(scidb_gather) { PG_RETURN_INT64(gather_array(PG_GETARG_OID(0))); }

SCIDB_FUNCTION(scidb_rebalance) {
  const std::optional<Names> servers = names_argument(fcinfo, 1);
  PG_RETURN_INT64(PG_ARGISNULL(0) ? rebalance_all(servers) : rebalance(PG_GETARG_OID(0), servers));
}

SCIDB_FUNCTION(scidb_drain) {
  if (PG_ARGISNULL(0)) throw error(sqlstate::invalid_parameter, "the server cannot be null");
  const Oid only = PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1);
  PG_RETURN_INT64(drain(std::string(varlena_view(PG_GETARG_DATUM(0))), only));
}

SCIDB_FUNCTION(scidb_chunks_by_server) {
  show_chunks(PG_GETARG_OID(0), fcinfo);
  return 0;
}

SCIDB_FUNCTION(scidb_keep_servers) {
  refuse_if_holding(joined_servers_in(event_command(fcinfo)));
  PG_RETURN_NULL();
}

SCIDB_FUNCTION(scidb_keep_servers_in_cascade) {
  refuse_if_holding(dropped_servers());
  PG_RETURN_NULL();
}

}  // namespace scidb::pg
