// The uaf functions.
#pragma once

#include <string_view>

#include "pg/calls.h"

namespace scidb::pg {

DescribedLiteral describe_uaf(std::string_view statement);
// For the C symbol of a function that returns a UAF result as a set. Null for any other.
CallBinder find_uaf_binder(std::string_view symbol);

}  // namespace scidb::pg
