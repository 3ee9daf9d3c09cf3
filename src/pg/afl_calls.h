// The afl functions.
#pragma once

#include <string_view>

#include "pg/calls.h"

namespace scidb::pg {

// A statement that returns no cells gives no node, here and below.
NodePtr bind_statement(const afl::Statement& statement, ServerEnvironment& environment, afl::Purpose purpose);
DescribedLiteral describe_afl(std::string_view statement);
// For the C symbol of a function that returns an array's cells as a set. Null for any other.
CallBinder find_afl_binder(std::string_view symbol);

}  // namespace scidb::pg
