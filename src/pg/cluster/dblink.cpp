#include "pg/cluster/dblink.h"

#include <poll.h>
#include <sys/stat.h>

#include <cstring>
#include <set>
#include <vector>

#include "cluster/servers.h"
#include "pg/datums.h"

extern "C" {
#include <catalog/pg_type.h>
#include <executor/executor.h>
#include <foreign/foreign.h>
#include <utils/builtins.h>
#include <utils/fmgroids.h>
#include <utils/guc.h>
#include <utils/tuplestore.h>
#include <utils/wait_event.h>
}

namespace scidb::pg {
namespace {

struct Library {
  PGFunction connect, disconnect, send_query, is_busy, get_result;
};

// A server call.
Library load_library() {
  const auto find = [](const char* name) {
    return reinterpret_cast<PGFunction>(load_external_function("$libdir/dblink", name, true, nullptr));
  };
  return {find("dblink_connect"), find("dblink_disconnect"), find("dblink_send_query"), find("dblink_is_busy"),
          find("dblink_get_result")};
}

const Library& library() {
  static const Library functions = server([] { return load_library(); });
  return functions;
}

Error error_of(const ErrorData& data) {
  // An Error only borrows its code.
  static std::set<std::string> codes;
  const auto text = [](const char* words) { return std::string(words ? words : ""); };
  return Error({*codes.insert(unpack_sql_state(data.sqlerrcode)).first}, text(data.message))
      .with_detail(text(data.detail))
      .with_hint(text(data.hint));
}

// dblink holds no lock, pin or snapshot when it raises an error of its own, so that needs no subtransaction, which a
// parallel query could not start. Any other error, such as a cancel, goes on.
Datum call_dblink(FunctionRef<Datum()> call) {
  try {
    return server(call);
  } catch (const ServerError& failure) {
    if (!failure.data->filename || std::strcmp(failure.data->filename, "dblink.c") != 0) throw;
    const Error own = error_of(*failure.data);
    FreeErrorData(failure.data);
    throw own;
  }
}

// dblink does not tell its socket. But a new descriptor is the lowest that is free, so it is among the first few that
// held no socket before. Gives -1 unless exactly one of those holds one now.
int socket_opened_by(FunctionRef<void()> connect) {
  constexpr int spare_descriptors = 8;
  struct stat status {};
  std::vector<int> candidates;
  for (int descriptor = 0, unused = 0; unused < spare_descriptors; ++descriptor) {
    const bool is_open = fstat(descriptor, &status) == 0;
    unused += !is_open;
    if (!is_open || !S_ISSOCK(status.st_mode)) candidates.push_back(descriptor);
  }
  connect();
  std::erase_if(candidates,
                [&](int descriptor) { return fstat(descriptor, &status) != 0 || !S_ISSOCK(status.st_mode); });
  return candidates.size() == 1 ? candidates.front() : -1;
}

class RoleSwitch {
 public:
  explicit RoleSwitch(Oid role) {
    GetUserIdAndSecContext(&outer_role_, &outer_context_);
    SetUserIdAndSecContext(role, outer_context_ | SECURITY_LOCAL_USERID_CHANGE);
  }
  RoleSwitch(const RoleSwitch&) = delete;
  RoleSwitch& operator=(const RoleSwitch&) = delete;
  ~RoleSwitch() { SetUserIdAndSecContext(outer_role_, outer_context_); }

 private:
  Oid outer_role_ = InvalidOid;
  int outer_context_ = 0;
};

// The one value of the next result, or 0 if there is none. All of it stays in the current context. A server call.
Datum next_result(PGFunction get_result, Datum name) {
  TupleDesc row = CreateTemplateTupleDesc(1);
  TupleDescInitEntry(row, 1, "reply", TEXTOID, -1, 0);
  ReturnSetInfo set{};
  set.type = T_ReturnSetInfo;
  set.econtext = CreateStandaloneExprContext();
  set.expectedDesc = row;
  set.allowedModes = SFRM_Materialize;
  // dblink asks the catalog what it returns, and this function too returns a set of any record.
  FmgrInfo function{};
  function.fn_oid = F_JSON_TO_RECORDSET;
  function.fn_mcxt = CurrentMemoryContext;
  LOCAL_FCINFO(call, 1);
  InitFunctionCallInfoData(*call, &function, 1, InvalidOid, nullptr, reinterpret_cast<::Node*>(&set));
  call->args[0] = {name, false};

  // Otherwise a large reply would pass through a temporary file.
  const int level = NewGUCNestLevel();
  set_config_option("work_mem", "2047MB", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
  PG_TRY();
  { get_result(call); }
  PG_FINALLY();
  { AtEOXact_GUC(true, level); }
  PG_END_TRY();
  if (!set.setResult) return 0;
  TupleTableSlot* slot = MakeSingleTupleTableSlot(row, &TTSOpsMinimalTuple);
  bool is_null = true;
  const Datum value = tuplestore_gettupleslot(set.setResult, true, false, slot) ? slot_getattr(slot, 1, &is_null) : 0;
  return is_null ? 0 : value;
}

}  // namespace

Dblink::Dblink(const std::string& options, Oid role) {
  static uint64_t made = 0;
  name_ = fmt::format("scidb_pg {}", ++made);
  // dblink first takes the options for the name of a server.
  const std::string as_name = std::string(NAMEDATALEN - 1, ' ');
  if (server([&] { return GetForeignServerByName(as_name.c_str(), true); }))
    throw error(sqlstate::wrong_state, "a server whose name is all spaces is in the way");
  const Datum text = make_text(as_name + options), own_name = name();
  const PGFunction connect = library().connect;
  const RoleSwitch as_role(role);
  socket_ = socket_opened_by([&] { call_dblink([&] { return DirectFunctionCall2(connect, own_name, text); }); });
}

Dblink::~Dblink() {
  try {
    const PGFunction disconnect = library().disconnect;
    const Datum own_name = name();
    server([&] { DirectFunctionCall1(disconnect, own_name); });
  } catch (const ServerError&) {
    // SQL has closed it already.
    return;
  }
}

Datum Dblink::name() const {
  return server([&] { return CStringGetTextDatum(name_.c_str()); });
}

void Dblink::send(Datum query) {
  const Datum own_name = name();
  const PGFunction send_query = library().send_query;
  if (DatumGetInt32(call_dblink([&] { return DirectFunctionCall2(send_query, own_name, query); })) == 0)
    throw error(cluster::connection_failure, "The connection was lost.");
}

bool Dblink::is_busy() {
  const ScratchContext scratch;
  const ContextSwitch in_scratch(scratch.get());
  const PGFunction ask = library().is_busy;
  const Datum own_name = name();
  return DatumGetInt32(call_dblink([&] { return DirectFunctionCall1(ask, own_name); })) != 0;
}

std::string_view Dblink::receive() {
  const PGFunction get_result = library().get_result;
  const Datum own_name = name();
  const Datum value = call_dblink([&] { return next_result(get_result, own_name); });
  if (value == 0) throw error(cluster::connection_failure, "It sent no reply.");
  // The results end with none, which is when the other end has committed.
  for (const Dblink* self = this; is_busy();) wait_for_any({&self, 1});
  call_dblink([&] { return next_result(get_result, own_name); });
  return varlena_view(value);
}

// A signal ends the wait. The limit is for one that comes just before it, and for a socket that is not known.
void Dblink::wait_for_any(std::span<const Dblink* const> links) {
  std::vector<pollfd> sockets;
  int milliseconds = 50;
  for (const Dblink* link : links) {
    sockets.push_back({link->socket_, POLLIN, 0});
    if (link->socket_ < 0) milliseconds = 1;
  }
  server([&] {
    pgstat_report_wait_start(PG_WAIT_EXTENSION);
    poll(sockets.data(), sockets.size(), milliseconds);
    pgstat_report_wait_end();
    CHECK_FOR_INTERRUPTS();
  });
}

}  // namespace scidb::pg
