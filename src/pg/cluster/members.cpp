#include "pg/cluster/members.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "array/text.h"
#include "cluster/placement.h"
#include "pg/guard.h"
#include "pg/query_rows.h"
#include "pg/relations.h"

#include "pg/lists.h"

extern "C" {
#include <access/genam.h>
#include <access/htup_details.h>
#include <access/table.h>
#include <catalog/pg_authid.h>
#include <catalog/pg_foreign_server.h>
#include <commands/defrem.h>
#include <foreign/foreign.h>
#include <utils/builtins.h>
#include <utils/fmgrprotos.h>
#include <utils/syscache.h>
}

namespace scidb::pg {
namespace {

// The VERSION of a foreign server that has joined is `scidb_pg RELEASE, seat NUMBER`. So a dump keeps both.
constexpr std::string_view joined_mark = "scidb_pg ", seat_mark = ", seat ";

constexpr std::pair<const char*, const char*> wanted_options[] = {{"connect_timeout", "5"},
                                                                  {"keepalives_idle", "10"},
                                                                  {"keepalives_interval", "5"},
                                                                  {"keepalives_count", "3"},
                                                                  {"tcp_user_timeout", "30000"}};

// Those of postgres_fdw that libpq does not know.
constexpr std::string_view wrapper_options[] = {
    "analyze_sampling", "async_capable", "batch_size",        "extensions",          "fdw_startup_cost",
    "fdw_tuple_cost",   "fetch_size",    "keep_connections",  "parallel_abort",      "parallel_commit",
    "truncatable",      "updatable",     "password_required", "use_remote_estimate", "use_scram_passthrough"};

const ForeignServer* find_server(const std::string& name) {
  return server([&] { return name.size() < NAMEDATALEN ? GetForeignServerByName(name.c_str(), true) : nullptr; });
}

const ForeignServer& existing_server(const std::string& name) {
  const ForeignServer* found = find_server(name);
  if (!found) throw error(sqlstate::undefined_object, "server \"{}\" does not exist", name);
  const char* wrapper = server([&] { return GetForeignDataWrapper(found->fdwid)->fdwname; });
  if (std::strcmp(wrapper, "postgres_fdw") == 0) return *found;
  throw error(sqlstate::wrong_object_type, "server \"{}\" is not one of postgres_fdw", name);
}

bool has_joined(const ForeignServer& foreign) {
  return foreign.serverversion && std::string_view(foreign.serverversion).starts_with(joined_mark);
}

size_t first_free_seat() {
  std::set<std::optional<size_t>> taken;
  for (const std::string& name : joined_servers()) taken.insert(seat_of(name));
  for (size_t seat = 0; seat < cluster::max_servers; ++seat) {
    if (!taken.contains(seat)) return seat;
  }
  throw error(sqlstate::limit_exceeded, "at most {} servers can join", cluster::max_servers);
}

// As a clause of ALTER SERVER.
std::string missing_options(const ForeignServer& foreign) {
  std::string added;
  for (const auto& wanted : wanted_options) {
    bool is_set = false;
    for (const DefElem* option : Each<DefElem*>(foreign.options))
      is_set |= std::strcmp(option->defname, wanted.first) == 0;
    if (!is_set) added += fmt::format("{}ADD {} '{}'", added.empty() ? "" : ", ", wanted.first, wanted.second);
  }
  return added.empty() ? "" : "OPTIONS (" + added + ")";
}

}  // namespace

void mark_as_joined(const std::string& name) {
  const ForeignServer& foreign = existing_server(name);
  const std::optional<size_t> seat = seat_of(name);
  run_command(fmt::format("ALTER SERVER {} VERSION '{}{}{}{}' {}", quoted_name(foreign.servername), joined_mark,
                          SCIDB_VERSION, seat_mark, seat ? *seat : first_free_seat(), missing_options(foreign)));
}

std::optional<size_t> seat_of(const std::string& name) {
  const ForeignServer* foreign = find_server(name);
  const std::string_view version = foreign && has_joined(*foreign) ? foreign->serverversion : "";
  const size_t mark = version.find(seat_mark);
  if (mark == std::string_view::npos) return std::nullopt;
  const std::optional<Value> seat = parse_value(TypeId::UInt64, version.substr(mark + seat_mark.size()));
  return seat && seat->as<uint64_t>() < cluster::max_servers ? std::optional(seat->as<uint64_t>()) : std::nullopt;
}

std::vector<std::string> joined_servers() {
  List* const all = server([] {
    List* found = NIL;
    Relation catalog = table_open(ForeignServerRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, ForeignServerOidIndexId, true, nullptr, 0, nullptr);
    while (HeapTuple tuple = systable_getnext(scan)) {
      const Oid oid = reinterpret_cast<Form_pg_foreign_server>(GETSTRUCT(tuple))->oid;
      if (ForeignServer* foreign = GetForeignServerExtended(oid, FSV_MISSING_OK)) found = lappend(found, foreign);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
  });
  std::vector<std::string> names;
  for (const ForeignServer* foreign : Each<ForeignServer*>(all)) {
    if (has_joined(*foreign)) names.emplace_back(foreign->servername);
  }
  return names;
}

bool may_use_server(const std::string& name, Oid role) {
  const ForeignServer* foreign = find_server(name);
  return foreign && server([&] {
           return DatumGetBool(DirectFunctionCall3(has_server_privilege_id_id, ObjectIdGetDatum(role),
                                                   ObjectIdGetDatum(foreign->serverid), CStringGetTextDatum("USAGE")));
         });
}

void require_server(const std::string& name, Oid role) {
  if (!has_joined(existing_server(name))) {
    throw error(sqlstate::wrong_state, "server \"{}\" has not joined", name).with_hint("Call scidb.add_server.");
  }
  if (may_use_server(name, role)) return;
  throw error(sqlstate::insufficient_privilege, "permission denied for server \"{}\"", name)
      .with_detail(fmt::format("Role \"{}\" needs USAGE on it to place data there.",
                               server([&] { return GetUserNameFromId(role, false); })));
}

bool has_user_mapping(const std::string& name, Oid role) {
  const ForeignServer* foreign = find_server(name);
  const auto exists = [&](Oid user) {
    return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(user), ObjectIdGetDatum(foreign->serverid));
  };
  return foreign && server([&] { return exists(role) || exists(InvalidOid); });
}

Route route_to(const std::string& name, Oid role) {
  const ForeignServer& foreign = existing_server(name);
  if (!has_user_mapping(name, role)) {
    throw error(sqlstate::undefined_object, "role \"{}\" has no user mapping for server \"{}\"",
                server([&] { return GetUserNameFromId(role, false); }), name);
  }
  Route route{"fallback_application_name=scidb_pg", role};
  for (const List* options :
       {foreign.options, server([&] { return GetUserMapping(role, foreign.serverid)->options; })}) {
    for (DefElem* option : Each<DefElem*>(options)) {
      const std::string_view key = option->defname;
      // Only a superuser can have set this.
      if (key == "password_required" && !server([&] { return defGetBoolean(option); }))
        route.connecting_role = BOOTSTRAP_SUPERUSERID;
      if (std::find(std::begin(wrapper_options), std::end(wrapper_options), key) != std::end(wrapper_options)) continue;
      route.options += fmt::format(" {}='", key);
      for (const char letter : std::string_view(server([&] { return defGetString(option); }))) {
        if (letter == '\'' || letter == '\\') route.options += '\\';
        route.options += letter;
      }
      route.options += '\'';
    }
  }
  return route;
}

}  // namespace scidb::pg
