// The servers that have joined. Each is a foreign server of postgres_fdw, whose options and user mappings say how to
// reach it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pg/postgres.h"

namespace scidb::pg {

// Where cells that are not spread lie.
inline constexpr std::string_view local_server = "local";

// As the current user, who must own the server. Gives it a seat, and the options that it lacks.
void mark_as_joined(const std::string& name);
// In the order in which they were created.
std::vector<std::string> joined_servers();
// Its number for cluster::Placement, if it has joined.
std::optional<size_t> seat_of(const std::string& name);

bool may_use_server(const std::string& name, Oid role);
// Throws unless it has joined, and the role may place data there.
void require_server(const std::string& name, Oid role);
bool has_user_mapping(const std::string& name, Oid role);

// How one role reaches one server.
struct Route {
  bool operator==(const Route&) const = default;

  std::string options;
  Oid connecting_role;  // whom dblink asks for a password, unless a superuser
};

Route route_to(const std::string& name, Oid role);

}  // namespace scidb::pg
