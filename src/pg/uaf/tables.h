// The inputs of a UAF statement. An array's cells come from its chunks where they can, and all else from a query.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "afl/statement.h"
#include "uaf/environment.h"

#include "pg/sql_source.h"

namespace scidb::pg {

// The parameters must outlive the table.
std::shared_ptr<uaf::Table> open_relation(Oid relation, afl::Purpose purpose, std::span<const Argument> parameters);
std::shared_ptr<uaf::Table> open_query(std::string query, std::string alias, std::span<const Argument> parameters);

}  // namespace scidb::pg
