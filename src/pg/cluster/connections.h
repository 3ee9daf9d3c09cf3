// The servers that have joined, and this process's connections to them. A server is a foreign server of postgres_fdw,
// whose options and user mappings say how to reach it. The traffic goes through dblink: it can have a request running
// on every server at once, commits each on its own, and lets a transaction go on when a server dies.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cluster/servers.h"

#include "pg/postgres.h"

namespace scidb::pg {

// Where cells that are not spread lie.
inline constexpr std::string_view local_server = "local";

// Both ends must have the same.
std::string protocol_name();
// Every request follows the secret of its connection, in hexadecimal between these.
inline constexpr std::string_view request_prefix = "SELECT scidb.serve($$\\x", request_suffix = "$$)";
inline constexpr size_t secret_size = 16;
std::string random_bytes(size_t count);

// Of this database in this data directory. A restored, cloned or promoted copy has another.
std::string coordinator_name();

// With the user mappings of that role.
std::shared_ptr<cluster::Servers> servers_of(Oid owner);

// In the order in which they were created.
std::vector<std::string> joined_servers();
bool may_use_server(const std::string& server, Oid role);
// Throws unless it has joined, and the role may place data there.
void require_server(const std::string& server, Oid role);

// Whether the transaction that made this id of a payload has yet to end.
bool is_being_written(std::string_view id);

}  // namespace scidb::pg
