#include "pg/cluster/connections.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <map>

#include "engine/runtime.h"
#include "pg/cluster/dblink.h"
#include "pg/cluster/members.h"
#include "pg/datums.h"
#include "pg/results.h"
#include "storage/rows.h"

extern "C" {
#include <access/transam.h>
#include <access/xact.h>
#include <access/xlog.h>
#include <mb/pg_wchar.h>
#include <pgtime.h>
#include <storage/procarray.h>
}

namespace scidb::pg {
namespace {

using cluster::Ask;
using cluster::Call;
using Clock = std::chrono::steady_clock;

constexpr int protocol_number = 3;
// For the answer to a greeting. A server that has let this pass, or was as slow to refuse a connection, is not asked
// again for a while by readers that have another copy.
constexpr std::chrono::seconds patience{10}, slow_failure{1}, time_to_shun{30};

// SQL can reach dblink's connections by name, and a reader may be using the owner's. So the other end obeys only
// requests that bear the secret, and proves with its token before each that it is still the other end.
struct Connection {
  Connection(const Route& route) : route(route), link(route.options, route.connecting_role) {}

  Route route;
  Dblink link;
  std::string secret = random_bytes(secret_size), token = {};
};

struct ServerState {
  std::unique_ptr<Connection> connection = {};
  Clock::time_point shunned_until = {};
  uint64_t bytes_sent = 0, bytes_received = 0;
};

// By server and role. It is never destroyed, since that would call into the server while it exits.
std::map<std::pair<std::string, Oid>, ServerState>& states() {
  static auto* const all = new std::map<std::pair<std::string, Oid>, ServerState>;
  return *all;
}

Datum request_text(std::string_view secret, std::string_view request) {
  const size_t letters = cluster::letters_for(secret.size() + request.size());
  char* next = nullptr;
  const Datum text = allocate_text(request_prefix.size() + letters + request_suffix.size(), next);
  next += request_prefix.copy(next, request_prefix.size());
  request_suffix.copy(cluster::write_letters(request, cluster::write_letters(secret, next)), request_suffix.size());
  return text;
}

Error naming(const std::string& name, Error failure) {
  if (failure.state.code.starts_with("22")) return failure;
  // The classes of a lost connection, and of a server that is shutting down.
  if (!failure.state.code.starts_with("08") && !failure.state.code.starts_with("57P")) {
    failure.message = fmt::format("server \"{}\" failed: {}", name, failure.message);
    return failure;
  }
  return error(cluster::connection_failure, "server \"{}\" does not answer", name)
      .with_detail(failure.detail.empty() ? failure.message : failure.detail);
}

class OwnersServers final : public cluster::Servers {
 public:
  explicit OwnersServers(Oid owner) : owner_(owner) {}

  void exchange(std::span<Call> calls) override {
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    greet(calls);
    send_and_wait(calls, Clock::time_point::max());
    for (const Call& call : calls) {
      if (call.failure && call.failure->state == cluster::connection_failure) answering_[call.server] = false;
    }
  }

  bool answers(const std::string& name) override {
    const auto [known, is_new] = answering_.try_emplace(name, false);
    if (!is_new || Clock::now() < state_of(name).shunned_until) return known->second;
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    Call probe{name, {}};
    greet({&probe, 1});
    return known->second = !probe.failure;
  }

  void require_usage(const std::string& name) override { require_server(name, owner_); }
  bool takes_users_cells(const std::string& name) override { return may_use_server(name, GetUserId()); }
  uint64_t owner() const override { return owner_; }

  std::string new_id() override {
    const TransactionId writer = server([] { return GetTopTransactionId(); });
    return std::string(reinterpret_cast<const char*>(&writer), sizeof writer) +
           random_bytes(cluster::id_size - sizeof writer);
  }

 private:
  ServerState& state_of(const std::string& name) const { return states()[{name, owner_}]; }

  // Leaves each call with a connection that has just answered, or with a failure. One that was there from before may
  // have outlived its server, and gets a second try.
  void greet(std::span<Call> calls) const {
    ByteWriter request = cluster::start_request(Ask::Greet);
    request.put_text(protocol_name());
    request.put_text(coordinator_name());
    request.put_text(time_zone_name());
    std::vector<Call*> open;
    for (Call& call : calls) open.push_back(&call);
    while (!open.empty()) {
      const Clock::time_point start = Clock::now();
      std::vector<Call> greetings;
      std::vector<bool> is_new;
      is_new.reserve(open.size());
      for (const Call* call : open)
        is_new.push_back(connect(greetings.emplace_back(Call{call->server, request.bytes()})));
      send_and_wait(greetings, Clock::now() + patience);
      const bool was_slow = Clock::now() - start > slow_failure;
      std::vector<Call*> again;
      for (size_t place = 0; place < open.size(); ++place) {
        if (is_genuine(greetings[place])) continue;
        if (!is_new[place] && !was_slow) {
          again.push_back(open[place]);
          continue;
        }
        open[place]->failure = std::move(greetings[place].failure);
        if (was_slow) state_of(open[place]->server).shunned_until = Clock::now() + time_to_shun;
      }
      open = std::move(again);
    }
  }

  // Returns whether it tried to make a new connection.
  bool connect(Call& call) const {
    std::unique_ptr<Connection>& connection = state_of(call.server).connection;
    std::optional<Route> route;
    try {
      route = route_to(call.server, owner_);
      if (connection && connection->route == *route) return false;
      connection.reset();
      connection = std::make_unique<Connection>(*route);
    } catch (Error& failure) {
      connection.reset();
      call.failure = route ? naming(call.server, std::move(failure)) : std::move(failure);
    }
    return true;
  }

  bool is_genuine(Call& greeting) const {
    if (greeting.failure) return false;
    ServerState& state = state_of(greeting.server);
    state.shunned_until = {};
    if (state.connection->token.empty()) state.connection->token = greeting.reply.view();
    if (state.connection->token == greeting.reply.view()) return true;
    state.connection.reset();
    greeting.failure = naming(greeting.server, {cluster::connection_failure, "Its connection was replaced."});
    return false;
  }

  // A connection is only given back once it has answered, so a failure or a cancel closes it, and its work stops.
  void send_and_wait(std::span<Call> calls, Clock::time_point deadline) const {
    std::map<Call*, std::unique_ptr<Connection>> busy;
    const auto attempt = [](Call& call, FunctionRef<void()> step) {
      try {
        step();
      } catch (Error& failure) {
        if (failure.state == sqlstate::out_of_memory) throw;
        call.failure = naming(call.server, std::move(failure));
      }
    };
    for (Call& call : calls) {
      if (call.failure) continue;
      ServerState& state = state_of(call.server);
      Connection& connection = *(busy[&call] = std::move(state.connection));
      const ScratchContext scratch;
      const ContextSwitch in_scratch(scratch.get());
      const Datum text = request_text(connection.secret, call.request.view());
      state.bytes_sent += varlena_view(text).size();
      attempt(call, [&] { connection.link.send(text); });
    }
    for (;;) {
      for (auto& entry : busy) {
        Call& call = *entry.first;
        if (!call.failure) attempt(call, [&] { take_reply(call, entry.second, deadline); });
      }
      std::erase_if(busy, [](const auto& entry) { return entry.first->failure || !entry.second; });
      if (busy.empty()) return;
      std::vector<const Dblink*> links;
      links.reserve(busy.size());
      for (const auto& entry : busy) links.push_back(&entry.second->link);
      Dblink::wait_for_any(links);
    }
  }

  void take_reply(Call& call, std::unique_ptr<Connection>& connection, Clock::time_point deadline) const {
    if (connection->link.is_busy()) {
      if (Clock::now() < deadline) return;
      throw error(cluster::connection_failure, "It did not answer a greeting in {} seconds.", patience.count());
    }
    const ScratchContext scratch;
    const ContextSwitch in_scratch(scratch.get());
    const std::string_view letters = connection->link.receive();
    const size_t size = cluster::bytes_in(letters.size());
    call.reply = {Buffer::allocate(size), size};
    cluster::read_letters(letters, call.reply.buffer.as<char>());
    ServerState& state = state_of(call.server);
    state.bytes_received += letters.size();
    state.connection = std::move(connection);
  }

  Oid owner_;
  std::map<std::string, bool> answering_;
};

void add_server(const std::string& name) {
  if (name == local_server) throw error(sqlstate::invalid_parameter, "\"{}\" stands for this server", name);
  mark_as_joined(name);
  // The reply is the name of the database there. Two servers that were one would hold each other's copies.
  std::vector<Call> calls{{name, cluster::start_request(Ask::Join).bytes()}};
  OwnersServers servers(GetUserId());
  for (const std::string& other : joined_servers()) {
    if (other != name && may_use_server(other, GetUserId()))
      calls.push_back({other, cluster::start_request(Ask::Identify).bytes()});
  }
  servers.exchange(calls);
  if (std::optional<Error>& failure = calls.front().failure) {
    if (failure->state != cluster::connection_failure && failure->state.code != "42501")
      failure->hint = fmt::format("Its database needs CREATE EXTENSION scidb_pg, in release {}.", SCIDB_VERSION);
    throw std::move(*failure);
  }
  for (const Call& other : std::span(calls).subspan(1)) {
    if (other.failure || other.reply.view() != calls.front().reply.view()) continue;
    throw error(sqlstate::invalid_parameter, "server \"{}\" is the same database as server \"{}\"", name, other.server);
  }
}

Datum describe_connection(const std::string& name, FunctionCallInfo fcinfo) {
  const bool may_ask = may_use_server(name, GetUserId()) && has_user_mapping(name, GetUserId());
  uint64_t sent = 0, received = 0;
  for (const auto& [key, state] : states()) {
    sent += key.first == name ? state.bytes_sent : 0;
    received += key.first == name ? state.bytes_received : 0;
  }
  const DatumOrNull is_online =
      may_ask ? DatumOrNull(BoolGetDatum(OwnersServers(GetUserId()).answers(name))) : std::nullopt;
  return result_row(fcinfo, {is_online, Int64GetDatum(sent), Int64GetDatum(received)});
}

}  // namespace

std::string protocol_name() {
  return fmt::format("scidb_pg {}, protocol {}, encoding {}", SCIDB_VERSION, protocol_number,
                     GetDatabaseEncodingName());
}

Datum allocate_text(size_t size, char*& content) {
  void* const text = server([&] { return palloc(VARHDRSZ + size); });
  SET_VARSIZE(text, VARHDRSZ + size);
  content = VARDATA(text);
  return PointerGetDatum(text);
}

std::string time_zone_name() {
  return server([] { return pg_get_timezone_name(session_timezone); });
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  if (!pg_strong_random(bytes.data(), count)) throw error(sqlstate::internal, "could not make a random number");
  return bytes;
}

// A physical copy has the system identifier of its original, but files of its own.
std::string coordinator_name() {
  struct stat first_file {};
  char host[256] = {};
  if (stat("PG_VERSION", &first_file) != 0 || gethostname(host, sizeof host - 1) != 0)
    throw error(sqlstate::io_error, "could not identify this server");
  const TimeLineID timeline = server([] { return RecoveryInProgress() ? 0 : GetWALInsertionTimeLine(); });
  return fmt::format("{:016x}", hash_bytes(fmt::format("{} {} {} {} {}", GetSystemIdentifier(), timeline, MyDatabaseId,
                                                       first_file.st_ino, host)));
}

std::shared_ptr<cluster::Servers> servers_of(Oid owner) { return std::make_shared<OwnersServers>(owner); }

bool is_being_written(std::string_view id) {
  TransactionId writer = InvalidTransactionId;
  std::memcpy(&writer, id.data(), sizeof writer);
  // One from the future was made before a restore, or before the numbers wrapped around.
  return server(
      [&] { return TransactionIdPrecedes(writer, ReadNextTransactionId()) && TransactionIdIsInProgress(writer); });
}

SCIDB_FUNCTION(scidb_add_server) {
  add_server(std::string(varlena_view(PG_GETARG_DATUM(0))));
  PG_RETURN_VOID();
}

SCIDB_FUNCTION(scidb_describe_connection) {
  return describe_connection(std::string(varlena_view(PG_GETARG_DATUM(0))), fcinfo);
}

}  // namespace scidb::pg
