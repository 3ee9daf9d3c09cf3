// scidb.serve: all that a coordinator ever calls on the servers that keep its payloads.
#include <algorithm>
#include <string>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cluster/keeper.h"
#include "pg/cluster/connections.h"
#include "pg/datums.h"
#include "pg/libraries.h"
#include "pg/query_rows.h"
#include "pg/store/heap_table.h"

#include "pg/compat.h"

extern "C" {
#include <access/xact.h>
#include <catalog/namespace.h>
#include <parser/analyze.h>
#include <tcop/utility.h>
#include <utils/guc.h>
#include <utils/lsyscache.h>
#include <utils/snapmgr.h>
}

namespace scidb::pg {
namespace {

using cluster::Ask;

// An ordinary table, so that pg_dump takes it. USAGE on its schema is the right to keep payloads there.
constexpr const char *store_schema = "scidb_store", *store_table = "payloads";

// A connection that has been greeted takes nothing but requests with its secret.
struct Session {
  std::string secret, token, coordinator, time_zone;
  bool is_serving = false;
  post_parse_analyze_hook_type next_hook = nullptr;
} session;

bool is_request(std::string_view query) {
  if (!query.starts_with(request_prefix)) return false;
  query.remove_prefix(request_prefix.size());
  return query.substr(std::min(query.find('$'), query.size())) == request_suffix;
}

void refuse_other_statements(ParseState* state, Query* query, JumbleState* jumble) {
  if (!session.is_serving && !(state->p_sourcetext && is_request(state->p_sourcetext))) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("this connection only serves a coordinator"));
  }
  if (session.next_hook) session.next_hook(state, query, jumble);
}

// A server call. False if the value is refused.
bool set_for_session(const char* name, const char* value) {
  return set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SET, true, DEBUG1, false) > 0;
}

// A server call. A write must be on disk before the coordinator commits the rows that name it.
void prepare_session() {
  if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF) set_for_session("synchronous_commit", "on");
  set_for_session("default_transaction_isolation", "read committed");
  set_for_session("client_connection_check_interval", "100");
}

// The server makes several copies of each request, and faulting their pages in anew would take most of its time. These
// are the limits up to which glibc adapts by itself.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

Bytes greet(std::string_view secret, ByteReader& request) {
  if (const std::string_view theirs = request.get_text(); theirs != protocol_name()) {
    throw error(sqlstate::not_supported, "it has {}, and the coordinator has {:.100}", protocol_name(), theirs);
  }
  const std::string_view coordinator = request.get_text();
  if (coordinator.size() >= NAMEDATALEN || coordinator.find_first_not_of("0123456789abcdef") != std::string_view::npos)
    throw error(sqlstate::invalid_parameter, "that is not the name of a coordinator");
  session.coordinator = coordinator;
  session.time_zone = request.get_text();
  if (session.secret.empty()) {
    server([] { prepare_session(); });
    keep_freed_memory();
    session.token = random_bytes(secret_size);
    session.secret = secret;
    session.next_hook = std::exchange(post_parse_analyze_hook, refuse_other_statements);
  }
  return Bytes::copy_of(session.token);
}

// If this server does not know it, the coordinator does the work itself.
void adopt_time_zone() {
  const char* zone = session.time_zone.c_str();
  if (time_zone_name() == zone) return;
  if (!server([&] { return set_for_session("TimeZone", zone); }))
    throw error(sqlstate::not_supported, "it does not know time zone \"{:.100}\"", zone);
}

// Invalid if there is none.
Oid find_store() {
  return server([] {
    const Oid schema = LookupExplicitNamespace(store_schema, true);
    return OidIsValid(schema) ? get_relname_relid(store_table, schema) : InvalidOid;
  });
}

void create_store() {
  run_command(fmt::format(
      "CREATE SCHEMA {0}; GRANT USAGE ON SCHEMA {0} TO PUBLIC; CREATE TABLE {0}.{1} {2}; ALTER TABLE {0}.{1} {3}; "
      "COMMENT ON TABLE {0}.{1} IS 'The cells that scidb_pg keeps here for the arrays of other servers'",
      store_schema, store_table, chunk_table_definition(), chunk_table_storage()));
}

Bytes use_store(Ask ask, ByteReader& request) {
  const Oid store = find_store();
  if (!OidIsValid(store)) {
    throw error(sqlstate::undefined_array, "it has no table {}.{}, and so none of the cells", store_schema, store_table)
        .with_hint("Restore that server from a backup. If it is meant to start empty, call scidb.add_server again.");
  }
  // To read a payload it is enough to know its id, so only the owner may learn them all.
  if ((ask == Ask::List || ask == Ask::Remove) && !server([&] { return owns_relation(store, GetUserId()); }))
    throw error(sqlstate::insufficient_privilege, "must be owner of table {}.{}", store_schema, store_table);
  if (ask == Ask::Put || ask == Ask::Remove) server([] { PreventCommandIfReadOnly("a write to an array"); });
  if (ask == Ask::Run) {
    load_listed_libraries();
    adopt_time_zone();
  }
  const std::shared_ptr<ChunkTable> payloads = open_chunk_table(store, store_table, GetActiveSnapshot());
  return cluster::answer(ask, request, *payloads, session.coordinator);
}

Bytes serve(std::string_view message) {
  ByteReader request(message);
  const std::string_view secret = message.size() > secret_size ? request.take(secret_size) : "";
  const Ask ask = secret.empty() ? Ask::Get : request.get<Ask>();
  if (secret.empty() || (session.secret.empty() ? ask != Ask::Greet : secret != session.secret))
    throw error(sqlstate::insufficient_privilege, "only a coordinator may call scidb.serve");
  if (ask == Ask::Greet) return greet(secret, request);
  if (ask != Ask::Join && ask != Ask::Identify) return use_store(ask, request);
  if (ask == Ask::Join && !OidIsValid(find_store())) create_store();
  return Bytes::copy_of(coordinator_name());
}

Datum serve_letters(std::string_view letters) {
  char* request = nullptr;
  const Datum bytes = allocate_text(cluster::bytes_in(letters.size()), request);
  cluster::read_letters(letters, request);
  const Bytes reply = serve(varlena_view(bytes));
  char* content = nullptr;
  const Datum text = allocate_text(cluster::letters_for(reply.size), content);
  cluster::write_letters(reply.view(), content);
  return text;
}

}  // namespace
}  // namespace scidb::pg

extern "C" {
PG_FUNCTION_INFO_V1(scidb_serve);

Datum scidb_serve(PG_FUNCTION_ARGS) {
  using namespace scidb::pg;
  // The statement is megabytes of cells, and has no place in the log.
  ErrorContextCallback hide{error_context_stack, [](void*) { errhidestmt(true); }, nullptr};
  error_context_stack = &hide;
  const Datum reply = entry_point([&] {
    struct Serving {
      Serving() { session.is_serving = true; }
      ~Serving() { session.is_serving = false; }
    } const serving;
    return serve_letters(varlena_view(PG_GETARG_DATUM(0)));
  });
  error_context_stack = hide.previous;
  return reply;
}
}
