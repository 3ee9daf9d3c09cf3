// This process's connections to the servers that have joined. The traffic goes through dblink: it can have a request
// running on every server at once, commits each on its own, and lets a transaction go on when a server dies.
#pragma once

#include <memory>
#include <string>

#include "cluster/letters.h"
#include "cluster/servers.h"
#include "pg/cluster/members.h"

#include "pg/postgres.h"

namespace scidb::pg {

// Both ends must have the same.
std::string protocol_name();
// The session's. A server works in its coordinator's.
std::string time_zone_name();
// Every request follows the secret of its connection, as letters between these.
inline constexpr std::string_view request_prefix = "SELECT scidb.serve($$", request_suffix = "$$)";
inline constexpr size_t secret_size = 3 * cluster::bytes_spelt_together;
std::string random_bytes(size_t count);
// The caller fills it.
Datum allocate_text(size_t size, char*& content);

// Of this database in this data directory. A restored, cloned or promoted copy has another.
std::string coordinator_name();

// With the user mappings of that role.
std::shared_ptr<cluster::Servers> servers_of(Oid owner);

// Whether the transaction that made this id of a payload has yet to end.
bool is_being_written(std::string_view id);

}  // namespace scidb::pg
